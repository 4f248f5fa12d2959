"""The one narrow interface through which the edge reaches its backend."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from edge.http.messages import Headers


class UpstreamError(Exception):
    """The backend cannot be reached, or its answer is broken. The message quotes nothing from the wire."""


class UpstreamTimeout(UpstreamError):
    """The backend stayed silent for longer than the request's `idle_timeout`."""


@dataclass(slots=True)
class UpstreamRequest:
    """A request for the backend.

    `headers` holds no `Host`, hop-by-hop or framing header: the upstream writes `Host` and the framing, and
    nothing else. Bytes go with their length; an iterator goes with `length` if that is known, else chunked.
    Whatever the iterator raises aborts the request and reaches the caller unchanged.
    """

    method: str
    target: str
    headers: Headers
    body: bytes | AsyncIterator[bytes] | None = None
    length: int | None = None
    idle_timeout: float | None = None


class UpstreamResponse(Protocol):
    """An answer whose head has arrived. Its headers are as sent, its body unchunked but still encoded."""

    @property
    def status(self) -> int: ...

    @property
    def reason(self) -> str: ...

    @property
    def headers(self) -> Headers: ...

    def whole(self) -> bytes | None:
        """The entire body if all of it has arrived and none was read, which spares most answers a wait."""

    async def read(self) -> bytes:
        """The next piece, or `b""` at the true end. A body that was cut short raises `UpstreamError`."""

    def close(self) -> None:
        """Always called, once or more. Before the body's end, it aborts the request."""


class Upstream(Protocol):
    async def send(self, request: UpstreamRequest) -> UpstreamResponse:
        """Wait for the final answer's head. Cancelling this aborts the request."""

    async def close(self) -> None: ...
