"""aiohttp's server, fed one request at a time. No other file uses aiohttp's server internals.

On its own, aiohttp parses and queues all bytes that arrive, has no limit on a head's total size, and its C
parser adds one request's last trailer to the next request's headers. So aiohttp does not own the socket here.
A `DownstreamConnection` does, and calls an `Adapter` as an asyncio transport would.

`tests/server/downstream/test_aiohttp_adapter.py` checks each behaviour of aiohttp that this file relies on.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.http import RawRequestMessage
from aiohttp.http_exceptions import LineTooLong

from edge.http.framing import HeadTooLarge
from edge.http.limits import MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.repeat_cache import RepeatCache
from edge.server.downstream.limits import KEEP_ALIVE_SECONDS

RequestHead = RawRequestMessage
RequestBody = StreamReader

# aiohttp stops reading the socket while twice this much of a body waits for the handler.
_BODY_BUFFER_BYTES = 64 * 1024
# aiohttp keeps each read as its own object, so a body that arrives two bytes at a time would take 28 times
# its size in memory. Beyond this many pieces, they are joined.
_MAX_BODY_PIECES = 1024
# The bytes of a larger head are not kept, because an open stream would hold them too.
MAX_RAW_HEAD_BYTES = 8 * 1024


class MalformedHead(Exception):
    pass


class _Sent(web.StreamResponse):
    """A response that makes aiohttp write and close nothing, because `DownstreamConnection` does both."""

    @property
    def keep_alive(self) -> bool:
        return True

    async def prepare(self, request: web.BaseRequest) -> None:
        return None

    async def write_eof(self, data: bytes = b"") -> None:
        return None


_SENT = _Sent()


class _Request:
    """Replaces `web.BaseRequest`, which is not needed here and raises on some absolute-form targets."""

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
        # By a head's bytes: aiohttp's parse of it, and the bytes after the request line.
        self.parsed = RepeatCache[bytes, tuple[RequestHead, bytes]]()


class Adapter(web.RequestHandler):
    """Runs `respond` in a task after each complete head, and cancels the task if the connection is lost."""

    head: RequestHead
    # The bytes after the request line. Empty if the head is large, or came in several parts.
    raw_headers = b""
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
        self._parsed = server.parsed
        self._body_bytes = 0
        self._head_began = False

    def feed_head(self, data: bytes, last: bool) -> None:
        """The last part sets `head` and `body`. Raises `MalformedHead` or `HeadTooLarge`."""
        whole, self._head_began = last and not self._head_began, not last
        self._body_bytes = 0
        parsed = self._parsed.get(data) if whole else None
        if parsed and self._queue_if_idle(*parsed):
            return
        self.data_received(data)
        if not self._messages:
            if last:
                raise MalformedHead
            return
        message, self.body = self._messages[0]
        if not isinstance(message, RawRequestMessage):
            too_large = isinstance(message.exc, LineTooLong) or message.message.startswith("Too many headers")
            raise HeadTooLarge if too_large else MalformedHead
        # aiohttp's parser and the framing disagree about where the head ends.
        if not last or len(self._messages) > 1:
            raise MalformedHead
        self.head, self.raw_headers = message, b""
        if whole and len(data) <= MAX_RAW_HEAD_BYTES:
            self.raw_headers = data.partition(b"\n")[2]
            # Any other head leaves the parser in a new state, so it must be parsed every time.
            plain = self.body is EMPTY_PAYLOAD and not (message.upgrade or message.should_close)
            if plain and not parsed and self._parsed.came_before(data):
                self._parsed.keep(data, (message, self.raw_headers), len(data), 2 * len(message.headers))

    def _queue_if_idle(self, head: RequestHead, raw_headers: bytes) -> bool:
        """If aiohttp is waiting for a request, give it an earlier parse of the same bytes."""
        if self._waiter is None or self._waiter.done():
            return False
        self.head, self.raw_headers, self.body = head, raw_headers, EMPTY_PAYLOAD
        self._messages.append((self.head, self.body))
        self._waiter.set_result(None)
        return True

    def feed_body(self, data: bytes, last: bool) -> None:
        """`data` has no chunked coding.

        It is chunked again here if needed, so aiohttp never sees a trailer.
        """
        self._body_bytes += len(data)
        if self.head.chunked:
            data = (b"%x\r\n%b\r\n" % (len(data), data) if data else b"") + (b"0\r\n\r\n" if last else b"")
        self.data_received(data)
        if not self.body.is_eof() and len(self.body._buffer) > _MAX_BODY_PIECES:
            self.body._buffer = deque([b"".join(self.body._buffer)])

    def has_whole_body(self) -> bool:
        """Whether aiohttp and the framing agree on the body's end.

        aiohttp would parse any rest as a request.
        """
        return self.body.is_eof() and self.body.total_bytes == self._body_bytes

    def abandon_body(self, error: Exception) -> None:
        """Make further reads of the body raise `error`, and resume reading the socket if it was paused."""
        if not self.body.is_eof():
            self.body.set_exception(error)
            # Otherwise aiohttp would wait for the rest of the body, and then close the connection itself.
            self.body.feed_eof()

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        """There is nothing to write or log. Only after a declined upgrade must aiohttp reset its parser."""
        return await super().finish_response(request, resp, start_time) if self._upgraded else (resp, False)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        # Break the reference cycles with the connection and the body, to free them without the collector.
        self.respond, self.body = _nothing, EMPTY_PAYLOAD

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """Replaces aiohttp's error response and log line, which would quote the request's credentials."""
        # For a 400, `feed_head` has already raised, and the connection has sent the refusal.
        if status != 400:
            self.logger.error("a handler failed with %s", type(exc).__name__)
            self.force_close()
        return _SENT


async def _nothing() -> None:
    return None
