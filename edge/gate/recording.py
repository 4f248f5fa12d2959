"""The interface through which a carrier shows its traffic to a recorder."""

from collections.abc import Callable
from typing import Protocol

from edge.gate.context import RequestContext
from edge.http.messages import Headers


class Tap(Protocol):
    """One exchange as the client sees it. Called on the event loop: no method may block or raise."""

    def request_body(self, piece: bytes) -> None: ...

    def response_head(self, status: int, reason: str, headers: Headers) -> None: ...

    def response_body(self, piece: bytes) -> None:
        """Unchunked, and encoded as the head's `Content-Encoding` says."""

    def end(self, whole: bool) -> None:
        """Always called, once. `whole` is false if the answer was cut or never began."""


Recorder = Callable[[RequestContext], Tap]
