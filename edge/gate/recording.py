"""The interface through which a carrier passes its traffic to a recorder."""

from collections.abc import Callable
from typing import Protocol

from edge.gate.context import RequestContext
from edge.http.messages import Headers


class Tap(Protocol):
    """Receives one request and its response, as the client sees them.

    It is called on the event loop, so no method may block or raise.
    """

    def request_body(self, piece: bytes) -> None: ...

    def response_head(self, status: int, reason: str, headers: Headers) -> None: ...

    def response_body(self, piece: bytes) -> None:
        """Without the chunked coding, but still compressed if `Content-Encoding` says so."""

    def end(self, whole: bool) -> None:
        """Always called, exactly once. `whole` is false if the response was cut short or never began."""


Recorder = Callable[[RequestContext], Tap]
