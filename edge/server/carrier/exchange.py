"""One request, and the means to answer it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import chain

from aiohttp import HttpVersion10, HttpVersion11, web

from edge.gate.admit import Refused
from edge.gate.messages import Answer, Request
from edge.gate.recording import Tap
from edge.gate.upstream import MAX_HEAD_BYTES, Headers
from edge.server.carrier.connection import HEAD_TOO_LARGE, MALFORMED, BrokenUpload, Connection
from edge.server.carrier.limits import MIN_UPLOAD_RATE
from edge.server.carrier.wire import date_line, head

_ABSOLUTE_FORM = re.compile(r"https?://[^/?#]*/?", re.IGNORECASE)
# A larger answer is written at once, so that the handler sees whether the client keeps up.
_SMALL_BYTES = 16 * 1024


def refusal_of_head(raw: web.BaseRequest) -> tuple[int, str, str] | None:
    """What is wrong with a head that aiohttp's parser let through."""
    target, version = raw.raw_path, raw.version
    if len(target) + len(b"".join(chain.from_iterable(raw.raw_headers))) > MAX_HEAD_BYTES:
        return HEAD_TOO_LARGE
    if version not in (HttpVersion11, HttpVersion10):
        return MALFORMED
    # RFC 9112, section 6.1. Any other coding would reach the backend unannounced.
    codings = raw.headers.getall("Transfer-Encoding", None)
    if codings is not None and (version == HttpVersion10 or ",".join(codings).lower() != "chunked"):
        return 400, "bad_request", "The only transfer coding that is accepted is chunked, in HTTP/1.1."
    if not target.startswith("/") and not _ABSOLUTE_FORM.match(target):
        return 400, "bad_request", "The request's target is not a path."
    return None


class Exchange:
    __slots__ = (
        "_chunked",
        "_connection",
        "_has_body",
        "_raw",
        "ended",
        "id",
        "keep_alive",
        "request",
        "sent",
        "started",
        "status",
        "tap",
    )

    def __init__(self, raw: web.BaseRequest, connection: Connection) -> None:
        target = raw.raw_path
        if target[0] != "/":
            target = _ABSOLUTE_FORM.sub("/", target, count=1)
        self.request = Request(raw.method, target, raw.headers, connection.peer, connection.secure)
        self.started = time.perf_counter()
        self.id = ""
        self.tap: Tap | None = None
        # 0 until the answer's head has gone out.
        self.status = 0
        self.sent = 0
        self.ended = False
        self.keep_alive = raw.keep_alive
        self._raw = raw
        self._connection = connection
        self._chunked = False
        self._has_body = True

    # The request's body.

    @property
    def length(self) -> int | None:
        length = self.request.headers.get("Content-Length")
        return None if length is None else int(length)

    @property
    def has_body(self) -> bool:
        return self._raw.body_exists

    async def body(self) -> AsyncIterator[bytes]:
        """Its pieces as they arrive. Raises `Refused` if they are malformed or too slow."""
        content, loop = self._raw.content, self._connection.loop
        expects = self.request.headers.get("Expect", "").lower() == "100-continue"
        if expects and self._raw.version == HttpVersion11:
            self._connection.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        patience = most = self._connection.limits.stall_seconds
        try:
            while not content.at_eof():
                if not (piece := content.read_nowait()):
                    began = loop.time()
                    async with asyncio.timeout(patience):
                        piece = await content.readany()
                    patience -= loop.time() - began
                patience = min(most, patience + len(piece) / MIN_UPLOAD_RATE)
                if piece:
                    if self.tap:
                        self.tap.request_body(piece)
                    yield piece
            if error := content.exception():
                raise error
        except TimeoutError:
            raise Refused(408, "request_timeout", "The request's body came too slowly.") from None
        except (BrokenUpload, web.RequestPayloadError):
            raise Refused(400, "bad_request", "The request's chunks are malformed.") from None

    @property
    def body_is_read(self) -> bool:
        return self._raw.content.at_eof()

    # The answer.

    def send(self, answer: Answer) -> None:
        self.start(answer.status, "", answer.headers, len(answer.body), body=answer.body)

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
        self._has_body = not bodiless and self.request.method != "HEAD"
        if length is None:
            if self._has_body:
                self._chunked = self._raw.version == HttpVersion11
                own += "Transfer-Encoding: chunked\r\n" if self._chunked else ""
                self.keep_alive &= self._chunked
        elif not bodiless and "content-length" not in present:
            own += f"Content-Length: {length}\r\n"
        # After an upload that we did not finish, nobody can tell where the next request starts.
        if self._connection.closing or not self._raw.content.is_eof():
            self.keep_alive = False
        if not self.keep_alive:
            own += "Connection: close\r\n"
        elif self._raw.version == HttpVersion10:
            own += "Connection: keep-alive\r\n"
        data = head(status, reason, headers, own)
        if body and self._has_body:
            self.sent = len(body)
            data += body
        soon = body is not None and self.keep_alive and len(data) <= _SMALL_BYTES
        self._connection.write(data, soon=soon)
        self.status = status
        self.ended = body is not None or not self._has_body
        if self.tap:
            self.tap.answer_head(status, reason, headers)
            if self.sent and body:
                self.tap.answer_body(body)

    async def write(self, piece: bytes) -> None:
        """Returns when the client is ready for more."""
        if piece and not self.ended:
            self.sent += len(piece)
            self._connection.write(b"%x\r\n%b\r\n" % (len(piece), piece) if self._chunked else piece)
            if self.tap:
                self.tap.answer_body(piece)
            await self._raw.writer.drain()

    def end(self) -> None:
        if self._chunked and not self.ended:
            self._connection.write(b"0\r\n\r\n")
        self.ended = True

    def hang_up(self) -> None:
        """End an endless answer in good order, from outside its handler."""
        if self._connection.connected:
            with suppress(ConnectionError):
                self.end()
            self._connection.force_close()

    def abort(self) -> None:
        self._connection.abort()
