"""The interface through which the server reaches its backend: a connection pool, or a capture."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from edge.http.header_lines import HeaderBlock
from edge.http.messages import Headers


class UpstreamError(Exception):
    """The backend is unreachable or its response is malformed. The message quotes none of its bytes."""


class UpstreamTimeout(UpstreamError):
    """The backend sent nothing for longer than the request's `idle_timeout`."""


@dataclass(slots=True)
class UpstreamRequest:
    """The request that is sent to the backend.

    `headers` has no `Host`, hop-by-hop or framing header. The `Upstream` adds `Host`, `X-Request-Id`
    and the framing, and nothing else.

    A body of bytes is sent with `Content-Length`. An iterator is sent with `length` if that is
    known, and otherwise chunked. If the iterator raises, the request is aborted and the same exception is
    raised by `send` or `read`.

    With `websocket`, the `Upstream` also adds `Connection` and `Upgrade`, and the response may be a 101.
    """

    method: str
    target: str
    headers: Headers
    body: bytes | AsyncIterator[bytes] | None = None
    length: int | None = None
    idle_timeout: float | None = None
    # The `Host` header. None means the backend's own.
    host: str | None = None
    websocket: bool = False
    request_id: str | None = None


class UpstreamResponse(Protocol):
    """The backend's response, once its head has arrived.

    The headers are as the backend sent them. The body has no chunked coding, but may be compressed.
    """

    @property
    def status(self) -> int: ...

    @property
    def reason(self) -> str: ...

    @property
    def headers(self) -> HeaderBlock: ...

    def whole(self) -> bytes | None:
        """The complete body if all of it has arrived and none was read, or else None.

        This avoids an await.
        """

    async def read(self) -> bytes:
        """The next piece of the body, or `b""` at its end. Raises `UpstreamError` if it was cut short."""

    def close(self) -> None:
        """Must be called, and may be called again. Before the end of the body, it aborts the request."""


class Upstream(Protocol):
    async def send(self, request: UpstreamRequest) -> UpstreamResponse:
        """Send the request, and wait for the head of the final response, or a 101. Canceling aborts it."""

    async def close(self) -> None: ...
