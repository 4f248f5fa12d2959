"""Writing one response to the client."""

import logging
from contextlib import suppress
from traceback import format_tb

from edge.gate.context import RequestContext
from edge.gate.recording import Tap
from edge.http.header_lines import HeaderBlock, block_of
from edge.http.messages import Response
from edge.server.downstream.aiohttp_adapter import RequestHead
from edge.server.downstream.connection import DownstreamConnection
from edge.server.downstream.heads import HTTP_1_1
from edge.server.downstream.wire import date_line, head
from edge.server.tunnel import Handover, Tunnel

log = logging.getLogger(__name__)

# Responses up to this size are batched. A larger one is written at once, so that back-pressure shows.
_SMALL_BYTES = 16 * 1024
# The edge's own large responses are written in pieces of this size. If a file were written at once, TLS would
# keep a full copy for each slow client.
_PIECE_BYTES = 128 * 1024


class ResponseWriter:
    """Call `send` or `send_in_pieces`; or else `start`, then `write` for each piece, then `end`.

    For a 101, call `switch_protocols`, `open_tunnel` and `wait_for_tunnel`.
    """

    __slots__ = (
        "_chunked",
        "_connection",
        "_ended_early",
        "_http_1_1",
        "_sends_body",
        "_tunnel",
        "context",
        "ended",
        "endless",
        "failure",
        "keep_alive",
        "mid_record",
        "sent",
        "status",
        "tap",
    )

    def __init__(self, connection: DownstreamConnection, head: RequestHead, context: RequestContext) -> None:
        self.context = context
        self.tap: Tap | None = None
        # 0 until the response's head has been written.
        self.status = 0
        # The bytes of the body that have been written.
        self.sent = 0
        self.ended = False
        # The error code of a failure in the backend or in the edge.
        self.failure: str | None = None
        # The response is a stream that never ends by itself, so a drain does not wait for it.
        self.endless = False
        # The stream is in the middle of a line. If it ended now, the client would take that line as complete.
        self.mid_record = False
        self.keep_alive = not head.should_close
        self._http_1_1 = head.version == HTTP_1_1
        self._connection = connection
        self._chunked = self._ended_early = False
        self._sends_body = head.method != "HEAD"
        self._tunnel: Tunnel | None = None

    def send(self, response: Response) -> None:
        self.start(response.status, "", block_of(response.headers), len(response.body), bytes(response.body))

    async def send_in_pieces(self, response: Response) -> None:
        """Like `send`, but with back-pressure, for a body of any size."""
        body = response.body
        if len(body) <= _PIECE_BYTES or not self._sends_body:
            self.send(response)
            return
        self.start(response.status, "", block_of(response.headers), len(body))
        for at in range(0, len(body), _PIECE_BYTES):
            await self.write(bytes(body[at : at + _PIECE_BYTES]))
        self.end()

    def start(
        self, status: int, reason: str, headers: HeaderBlock, length: int | None, body: bytes | None = None
    ) -> None:
        """Write the head. Pass `body` only if it is the complete body, which is then written too.

        `Date`, `X-Request-Id` and `Content-Length` are added if they are missing.
        """
        present = headers.by_name
        own_lines = "" if "x-request-id" in present else f"X-Request-Id: {self.context.id}\r\n"
        # RFC 9110, section 6.6.1: a proxy must add `Date` if it is missing.
        if "date" not in present:
            own_lines += date_line()
        bodiless = status in (204, 304)
        self._sends_body &= not bodiless
        if length is None:
            if self._sends_body:
                self._chunked = self._http_1_1
                own_lines += "Transfer-Encoding: chunked\r\n" if self._chunked else ""
                self.keep_alive &= self._chunked
        elif not bodiless and "content-length" not in present:
            own_lines += f"Content-Length: {length}\r\n"
        if not self._connection.reusable:
            self.keep_alive = False
        if not self.keep_alive:
            own_lines += "Connection: close\r\n"
        elif not self._http_1_1:
            own_lines += "Connection: keep-alive\r\n"
        data = head(status, reason, headers, own_lines)
        if body and self._sends_body:
            self.sent = len(body)
            data += body
        soon = body is not None and self.keep_alive and len(data) <= _SMALL_BYTES
        self._connection.write(data, soon=soon)
        self.status = status
        self.ended = body is not None or not self._sends_body
        if self.tap:
            self.tap.response_head(status, reason, headers.pairs())
            if self.sent and body:
                self.tap.response_body(body)

    async def write(self, piece: bytes) -> None:
        """Write a piece of the body, and wait while the client's write buffer is full."""
        if piece and not self.ended:
            self.sent += len(piece)
            self._connection.write(b"%x\r\n%b\r\n" % (len(piece), piece) if self._chunked else piece)
            if self.tap:
                self.tap.response_body(piece)
            if writable := self._connection.writable:
                await writable.wait()

    def end(self) -> None:
        if self._chunked and not self.ended:
            self._connection.write(b"0\r\n\r\n")
        self.ended = True

    @property
    def can_upgrade(self) -> bool:
        """RFC 9110, section 7.8: `Upgrade` in an HTTP/1.0 request is ignored."""
        return self._http_1_1 and self._connection.can_upgrade

    def switch_protocols(self, reason: str, block: HeaderBlock) -> None:
        """Write a 101 for WebSocket. Call `open_tunnel` at once afterwards."""
        # RFC 9110, section 8.6: a 1xx response has no `Content-Length`.
        headers = [header for header in block.pairs() if header[0].lower() != "content-length"]
        headers += [("Connection", "Upgrade"), ("Upgrade", "websocket")]
        own_lines = "" if "x-request-id" in block.by_name else f"X-Request-Id: {self.context.id}\r\n"
        self._connection.write(head(101, reason, block_of(headers), own_lines))
        self.status, self.endless, self.keep_alive = 101, True, False
        # A capture holds the handshake, and no frames.
        if tap := self.tap:
            self.tap = None
            tap.response_head(101, reason, headers)
            tap.end(True)

    def open_tunnel(self, backend: Handover, idle_timeout: float | None) -> None:
        self._tunnel = self._connection.open_tunnel(backend, idle_timeout)

    async def wait_for_tunnel(self) -> None:
        tunnel = self._tunnel
        assert tunnel is not None
        try:
            await tunnel.closed
        finally:
            tunnel.abort()
            self.sent, self.ended, self._ended_early = tunnel.sent, True, not tunnel.whole
            if tunnel.timed_out:
                self.failure = "upstream_timeout"

    @property
    def whole(self) -> bool:
        """Whether the response was complete: not cut short, and not ended by a drain."""
        return self.ended and not self._ended_early

    def fail(self, status: int, code: str, message: str) -> None:
        """Send an error response.

        If a response has begun, leave it unfinished, so the connection is reset.
        """
        self.failure = code
        if not self.status:
            with suppress(ConnectionError):
                self.send(self.context.error(status, code, message))

    def crash(self, error: Exception) -> None:
        """Handle an exception from the handler.

        It is a bug in the edge, unless the client has disconnected.
        """
        if isinstance(error, OSError) and not self._connection.is_open:
            return
        self.keep_alive = False
        self.fail(500, "internal_error", "The edge failed on this request. Its log has the cause.")
        # The exception's message is left out, because it may quote a header.
        stack = "".join(format_tb(error.__traceback__)) + type(error).__name__
        if self._connection.log_throttle.allow(stack):
            log.error("internal_error on %s\nTraceback (most recent call last):\n%s", self.context.id, stack)

    def end_early(self) -> None:
        """End a stream gracefully before the backend has ended it, and close the connection."""
        if self._tunnel is not None:
            self._tunnel.end()
            return
        self._ended_early = True
        with suppress(ConnectionError):
            self.end()
        self._connection.close()

    def abort(self) -> None:
        self._connection.abort()
