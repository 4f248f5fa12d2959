"""One client's connection: aiohttp parses it, and this holds it to the limits."""

import asyncio
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from aiohttp import StreamReader, web
from aiohttp.http_exceptions import LineTooLong

from edge.gate.upstream import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.server.carrier.limits import KEEP_ALIVE_SECONDS, LINGER_SECONDS, Limits
from edge.server.carrier.wire import last_words
from edge.server.outbox import Outbox

# Told of a refusal that no handler saw: its id, the peer, the status and the code.
OnRefusal = Callable[[str, str, int, str], None]

HEAD_TOO_LARGE = (
    431,
    "headers_too_large",
    f"A head may hold {MAX_HEADER_COUNT} headers and {MAX_HEAD_BYTES} bytes, and one line {MAX_LINE_BYTES}.",
)
MALFORMED = 400, "bad_request", "The request is not well-formed HTTP/1.1."


class BrokenUpload(Exception):
    """The client's chunks are malformed."""


class Sent(web.StreamResponse):
    """What a handler returns to aiohttp, once it has written the answer itself."""

    def __init__(self, keep_alive: bool) -> None:
        super().__init__()
        self._keep = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._keep

    async def prepare(self, request: web.BaseRequest) -> None:
        return None

    async def write_eof(self, data: bytes = b"") -> None:
        return None


KEEP, CLOSE = Sent(True), Sent(False)


class Connection(web.RequestHandler):
    def __init__(
        self,
        server: web.Server,
        peer: str,
        limits: Limits,
        outbox: Outbox,
        on_refusal: OnRefusal,
        on_lost: Callable[["Connection"], None],
    ) -> None:
        self.loop = asyncio.get_running_loop()
        super().__init__(
            server,
            loop=self.loop,
            access_log=None,  # type: ignore[arg-type]  # aiohttp documents None
            auto_decompress=False,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
            lingering_time=LINGER_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADER_COUNT,
            read_bufsize=64 * 1024,
        )
        self.peer = peer
        self.limits = limits
        self.secure = False
        self.busy = False
        self.idle_since = self.loop.time()
        # Set when the answer under way, or else the next one, is to be the last.
        self.closing = False
        self.overloaded = False
        self._outbox = outbox
        self._posted = b""
        self._on_refusal = on_refusal
        self._on_lost = on_lost
        self._wire: asyncio.Transport | None = None
        self._upload: StreamReader | None = None
        self._head_bytes = 0
        self._head_due = 0.0
        self.dismissed = False
        self._written = self._taken = 0
        self._taken_at = self.idle_since

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        # aiohttp forgets its transport on closing, while unsent bytes may hold the socket open.
        self._wire = cast(asyncio.Transport, transport)
        self.secure = transport.get_extra_info("sslcontext") is not None
        if self.overloaded:
            self.dismiss(503, "overloaded", "The edge has no room for another connection; try again.")

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._wire = self._upload = None
        self._on_lost(self)

    def data_received(self, data: bytes) -> None:
        if self.dismissed:
            return
        upload = self._upload
        if upload is not None and upload.is_eof():
            upload = None
        super().data_received(data)
        if upload is not None:
            # aiohttp queues a parse error as the next request and leaves the body waiting. No public hook
            # tells of it; should this name go, a malformed chunk would end in a 408 instead.
            if not upload.is_eof() and getattr(self, "_messages", None):
                self.closing = True
                upload.set_exception(BrokenUpload())
                # Or aiohttp would try to read the rest, and log the error.
                upload.feed_eof()
        elif data:
            if not self._head_bytes:
                self._head_due = self.loop.time() + self.limits.head_seconds
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                # These bytes may be a small head and its body. If so, the request has begun by then.
                self.loop.call_soon(self._refuse_endless_head)

    def _refuse_endless_head(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES and not self.busy:
            self.dismiss(*HEAD_TOO_LARGE)

    def begin(self, upload: StreamReader) -> None:
        self.busy = True
        self._head_bytes = 0
        self._upload = None if upload.is_eof() else upload

    def end(self) -> None:
        self.busy = False
        self.idle_since = self.loop.time()
        if self._head_bytes:
            self._head_due = self.idle_since + self.limits.head_seconds

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp's own answer and log line would quote the request, credentials included."""
        if status != 400:
            self.logger.error("a handler failed", exc_info=exc)
            self.abort()
            return CLOSE
        too_large = isinstance(exc, LineTooLong) or (message or "").startswith("Too many headers")
        self.dismiss(*(HEAD_TOO_LARGE if too_large else MALFORMED))
        return KEEP

    def dismiss(self, status: int, code: str, message: str) -> None:
        """Refuse the connection itself."""
        if self.dismissed or self._wire is None or self._wire.is_closing():
            return
        self.dismissed = True
        request_id, answer = last_words(status, code, message)
        self.write(answer)
        self._on_refusal(request_id, self.peer, status, code)
        self.busy = False
        if self._wire.can_write_eof():
            with suppress(OSError):
                self._wire.write_eof()
            self.loop.call_later(LINGER_SECONDS, self.force_close)
        else:
            self.force_close()

    @property
    def unsent(self) -> int:
        return self._wire.get_write_buffer_size() + len(self._posted) if self._wire else 0

    @property
    def idle(self) -> bool:
        """Closing it now would cut neither a request nor an answer."""
        return not (self.busy or self._head_bytes or self.unsent)

    def write(self, data: bytes, *, soon: bool = False) -> None:
        """`soon` lets it wait for the loop's next turn. It is for a connection that stays open."""
        if self._wire is None or self._wire.is_closing():
            raise ConnectionResetError("the client has left")
        if self._posted:
            self.flush()
        self._written += len(data)
        if soon:
            self._posted = data
            self._outbox.post(self)
        else:
            self._wire.write(data)

    def flush(self) -> None:
        data, self._posted = self._posted, b""
        if data and self._wire is not None and not self._wire.is_closing():
            self._wire.write(data)

    def force_close(self) -> None:
        self.flush()
        super().force_close()

    def abort(self) -> None:
        """Reset the connection, which even an HTTP/1.0 client cannot take for the end of a body."""
        if self._wire is not None:
            with suppress(OSError, AttributeError):
                linger = struct.pack("ii", 1, 0)
                self._wire.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self._wire.abort()

    def enforce_limits(self, now: float) -> None:
        """Called often for every connection, which costs less than timers for every request."""
        if self._wire is None:
            return
        if self._head_bytes and not self.busy and now > self._head_due:
            self.dismiss(
                408, "request_timeout", f"The request's head took over {self.limits.head_seconds:g} s."
            )
        if unsent := self.unsent:
            unsent += _held_by_kernel(self._wire)
        if not unsent or self._written - unsent != self._taken:
            self._taken, self._taken_at = self._written - unsent, now
        elif now - self._taken_at > self.limits.stall_seconds:
            self.abort()


def _held_by_kernel(wire: asyncio.Transport) -> int:
    """The kernel takes more only once much of its buffer is free, which hides a slow reader's progress."""
    if sys.platform == "linux":
        from fcntl import ioctl
        from termios import TIOCOUTQ

        with suppress(OSError, ValueError, AttributeError):
            held = ioctl(wire.get_extra_info("socket").fileno(), TIOCOUTQ, bytes(4))
            return int.from_bytes(held, sys.byteorder)
    return 0
