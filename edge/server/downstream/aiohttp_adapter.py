"""aiohttp's server, fed one request at a time. No other file knows its internals.

Left to itself, aiohttp parses all that arrives and queues it, with no limit on a head's total size, and its C
parser adds one request's last trailer to the headers of the next. So it does not own the socket here: a
`DownstreamConnection` does, and calls an `Adapter` as a transport would.
`tests/server/downstream/test_aiohttp_adapter.py` checks each thing that this file relies on.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.http import RawRequestMessage
from aiohttp.http_exceptions import LineTooLong

from edge.http.framing import HeadTooLarge
from edge.http.limits import MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.server.downstream.limits import KEEP_ALIVE_SECONDS

RequestHead = RawRequestMessage
RequestBody = StreamReader

# aiohttp stops reading the socket while twice this much of a body waits for the handler.
_BODY_BUFFER_BYTES = 64 * 1024
# It keeps each read as an object, so a body that came two bytes at a time would take 28 times its size.
_MAX_BODY_PIECES = 1024


class MalformedHead(Exception):
    pass


class _Sent(web.StreamResponse):
    """Tells aiohttp to write nothing and to close nothing, since the connection does both."""

    @property
    def keep_alive(self) -> bool:
        return True

    async def prepare(self, request: web.BaseRequest) -> None:
        return None

    async def write_eof(self, data: bytes = b"") -> None:
        return None


_SENT = _Sent()


class _Request:
    """In place of `web.BaseRequest`, which nothing here reads, and which raises on some absolute targets."""

    __slots__ = ("_body", "_task", "adapter")

    def __init__(self, _head: object, body: RequestBody, adapter: "Adapter", *_: object) -> None:
        self._body = body
        self.adapter = adapter

    def _cancel(self, error: BaseException) -> None:
        self._body.set_exception(error)

    def _finish(self) -> None:
        return None


async def _handle(request: _Request) -> web.StreamResponse:
    await request.adapter.respond()
    return _SENT


class Server(web.Server):
    """What the adapters of one listener share."""

    def __init__(self) -> None:
        super().__init__(_handle, request_factory=_Request, handler_cancellation=True)  # type: ignore[arg-type]


class Adapter(web.RequestHandler):
    """Runs `respond` in a task after each whole head, and cancels it if the connection is lost."""

    head: RequestHead
    body: RequestBody = EMPTY_PAYLOAD

    def __init__(self, server: Server, respond: Callable[[], Awaitable[None]]) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]  # aiohttp documents None
            auto_decompress=False,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADER_COUNT,
            read_bufsize=_BODY_BUFFER_BYTES,
        )
        self.respond = respond
        self._body_bytes = 0

    def feed_head(self, data: bytes, last: bool) -> None:
        """The last part sets `head` and `body`. Raises `MalformedHead` or `HeadTooLarge`."""
        self.data_received(data)
        if not self._messages:
            if last:
                raise MalformedHead
            return
        message, self.body = self._messages[0]
        if not isinstance(message, RawRequestMessage):
            too_large = isinstance(message.exc, LineTooLong) or message.message.startswith("Too many headers")
            raise HeadTooLarge if too_large else MalformedHead
        # The parser saw the head end somewhere else than the framing did.
        if not last or len(self._messages) > 1:
            raise MalformedHead
        self.head, self._body_bytes = message, 0

    def feed_body(self, data: bytes, last: bool) -> None:
        """`data` is unchunked. aiohttp sees only chunks that are made here, and so never a trailer."""
        self._body_bytes += len(data)
        if self.head.chunked:
            data = (b"%x\r\n%b\r\n" % (len(data), data) if data else b"") + (b"0\r\n\r\n" if last else b"")
        self.data_received(data)
        if not self.body.is_eof() and len(self.body._buffer) > _MAX_BODY_PIECES:
            self.body._buffer = deque([b"".join(self.body._buffer)])

    def has_whole_body(self) -> bool:
        """Whether aiohttp ended the body where the framing did. It would parse any rest as a request."""
        return self.body.is_eof() and self.body.total_bytes == self._body_bytes

    def abandon_body(self, error: Exception) -> None:
        """Reading the rest of the body raises `error`, and the socket is read again if it was paused."""
        if not self.body.is_eof():
            self.body.set_exception(error)
            # Or aiohttp would wait for the rest, and then close the connection itself.
            self.body.feed_eof()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        # Breaks the cycles with the connection and the body, so that they need no garbage collection.
        self.respond, self.body = _nothing, EMPTY_PAYLOAD

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp's own response and log line would quote the request, credentials included."""
        # A 400 has been raised by `feed_head`, and dealt with.
        if status != 400:
            self.logger.error("a handler failed with %s", type(exc).__name__)
            self.force_close()
        return _SENT


async def _nothing() -> None:
    return None
