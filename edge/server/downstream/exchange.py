"""One request, and the means to answer it."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from traceback import format_tb

from edge.gate.admit import Refused
from edge.gate.messages import Request, Response, error_response, new_request_id
from edge.gate.recording import Tap
from edge.gate.upstream import Headers
from edge.http.chunks import MalformedChunk
from edge.server.downstream.aiohttp_adapter import RequestBody, RequestHead
from edge.server.downstream.connection import DownstreamConnection
from edge.server.downstream.heads import HTTP_1_1, origin_form
from edge.server.downstream.limits import MIN_UPLOAD_RATE
from edge.server.downstream.wire import date_line, head
from edge.timeouts import peer_timeout

log = logging.getLogger(__name__)

# A larger answer is written at once, so that the handler sees whether the client keeps up.
_SMALL_BYTES = 16 * 1024
# A file of the bundle goes out in such pieces. Written at once, TLS would copy it for each slow client.
_PIECE_BYTES = 128 * 1024


class Exchange:
    __slots__ = (
        "_body",
        "_chunked",
        "_connection",
        "_http_1_1",
        "_hung_up",
        "_sends_body",
        "ended",
        "failure",
        "has_body",
        "id",
        "keep_alive",
        "request",
        "sent",
        "started",
        "status",
        "tap",
    )

    def __init__(self, connection: DownstreamConnection, head: RequestHead, body: RequestBody) -> None:
        target = head.path if head.path[0] == "/" else origin_form(head.path)
        self.request = Request(
            head.method, target, head.headers, connection.peer, connection.secure, connection.direct
        )
        self.started = time.perf_counter()
        self.id = ""
        self.tap: Tap | None = None
        # 0 until the answer's head has gone out.
        self.status = 0
        self.sent = 0
        self.ended = False
        # The code of what went wrong behind the gate, in the backend or in the edge.
        self.failure: str | None = None
        self.keep_alive = not head.should_close
        self.has_body = head.chunked or not body.at_eof()
        self._body = body
        self._http_1_1 = head.version == HTTP_1_1
        self._connection = connection
        self._chunked = self._hung_up = False
        self._sends_body = True

    # The request's body.

    @property
    def length(self) -> int | None:
        length = self.request.headers.get("Content-Length")
        return None if length is None else int(length)

    async def body(self) -> AsyncIterator[bytes]:
        """Its pieces as they arrive. Raises `Refused` if they are malformed or too slow."""
        content, connection = self._body, self._connection
        if self._http_1_1 and self.request.headers.get("Expect", "").lower() == "100-continue":
            connection.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        timeout = max_timeout = connection.limits.stall_seconds
        try:
            while not content.at_eof():
                if not (piece := content.read_nowait()):
                    async with peer_timeout(timeout) as timer:
                        piece = await content.readany()
                    timeout -= timer.elapsed
                timeout = min(max_timeout, timeout + len(piece) / MIN_UPLOAD_RATE)
                if piece:
                    if self.tap:
                        self.tap.request_body(piece)
                    yield piece
            if error := content.exception():
                raise error
        except TimeoutError:
            raise Refused(408, "request_timeout", "The request's body came too slowly.") from None
        except MalformedChunk:
            raise Refused(400, "bad_request", "The request's chunks are malformed.") from None

    @property
    def body_is_read(self) -> bool:
        return self._body.at_eof()

    # The answer.

    def send(self, response: Response) -> None:
        self.start(response.status, "", response.headers, len(response.body), body=response.body)

    async def send_in_pieces(self, response: Response) -> None:
        """As `send`, for a body of any size."""
        body = response.body
        if len(body) <= _PIECE_BYTES or self.request.method == "HEAD":
            self.send(response)
            return
        self.start(response.status, "", response.headers, len(body))
        for at in range(0, len(body), _PIECE_BYTES):
            await self.write(body[at : at + _PIECE_BYTES])
        self.end()

    def start(
        self,
        status: int,
        reason: str,
        headers: Headers,
        length: int | None,
        *,
        body: bytes | None = None,
        present: dict[str, str] | tuple[()] = (),
    ) -> None:
        """Send the head, and with it `body` if that is all of it.

        `present` names, in lower case, those headers that the carrier need not add.
        """
        own = "" if "x-request-id" in present else f"X-Request-Id: {self.id}\r\n"
        # RFC 9110, section 6.6.1, asks this of a proxy too.
        if "date" not in present:
            own += date_line()
        bodiless = status in (204, 304)
        self._sends_body = not bodiless and self.request.method != "HEAD"
        if length is None:
            if self._sends_body:
                self._chunked = self._http_1_1
                own += "Transfer-Encoding: chunked\r\n" if self._chunked else ""
                self.keep_alive &= self._chunked
        elif not bodiless and "content-length" not in present:
            own += f"Content-Length: {length}\r\n"
        if not self._connection.reusable:
            self.keep_alive = False
        if not self.keep_alive:
            own += "Connection: close\r\n"
        elif not self._http_1_1:
            own += "Connection: keep-alive\r\n"
        data = head(status, reason, headers, own)
        if body and self._sends_body:
            self.sent = len(body)
            data += body
        soon = body is not None and self.keep_alive and len(data) <= _SMALL_BYTES
        self._connection.write(data, soon=soon)
        self.status = status
        self.ended = body is not None or not self._sends_body
        if self.tap:
            self.tap.response_head(status, reason, headers)
            if self.sent and body:
                self.tap.response_body(body)

    async def write(self, piece: bytes) -> None:
        """Returns when the client is ready for more."""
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
    def whole(self) -> bool:
        """Whether the response reached an end of its own."""
        return self.ended and not self._hung_up

    def fail(self, status: int, code: str, message: str) -> None:
        """A response that has begun is left unended instead, and so the connection is reset."""
        self.failure = code
        self.id = self.id or new_request_id()
        if not self.status:
            with suppress(ConnectionError):
                self.send(error_response(status, code, message, self.id))

    def crash(self, error: Exception) -> None:
        """The handler raised `error`. Unless that says that the client has left, it is our own bug."""
        if isinstance(error, OSError) and not self._connection.is_open:
            return
        self.keep_alive = False
        self.fail(500, "internal_error", "The edge failed on this request. Its log has the cause.")
        # Without the error's message, which may quote a header.
        stack = "".join(format_tb(error.__traceback__)) + type(error).__name__
        if self._connection.log_throttle.allow(stack):
            log.error("internal_error on %s\nTraceback (most recent call last):\n%s", self.id, stack)

    def hang_up(self) -> None:
        """End an endless answer in good order, from outside its handler."""
        self._hung_up = True
        with suppress(ConnectionError):
            self.end()
        self._connection.close()

    def abort(self) -> None:
        self._connection.abort()
