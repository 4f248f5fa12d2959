"""One connection to the backend, which carries one request at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from time import monotonic
from typing import cast

from edge.gate.upstream import UpstreamError, UpstreamRequest, UpstreamTimeout
from edge.server.sockets import keep_input_while_paused, leftover
from edge.server.tunnel import Handover
from edge.server.upstream.response import ResponseReader
from edge.server.upstream.wire import must_close_after
from edge.server.write_batch import WriteBatch
from edge.timeouts import PeerTimer

MAX_IDLE_CONNECTIONS = 256
# Shorter than the 5 s keep-alive timeout of Node and uvicorn. A POST is never retried, so it should not be
# sent on a connection that the backend is about to close.
MAX_IDLE_SECONDS = 4.0
# Reading pauses when this much of a response is unread. A request's body is written in pieces of this size.
BUFFER_BYTES = 128 * 1024
# In addition to the kernel's send buffer. Kept small, because uvloop uses nearly 1 KiB for each queued write,
# even one of a single byte.
_WRITE_BUFFER_BYTES = 256
# Added to an expired idle timeout, so that a response that arrived while the edge was stalled is still read.
_EXTRA_SECONDS = 0.06


class ClosedBeforeResponse(UpstreamError):
    """The connection ended before the first byte of a response."""


@dataclass(slots=True)
class PoolState:
    """A pool's connections. Each connection adds and removes itself."""

    open: set["UpstreamConnection"] = field(default_factory=set)
    # An ordered set. The newest is reused first, so that surplus connections stay idle and time out.
    idle: dict["UpstreamConnection", None] = field(default_factory=dict)
    write_batch: WriteBatch = field(default_factory=WriteBatch)


class UpstreamConnection(asyncio.Protocol):
    __slots__ = (
        "_buffered",
        "_close_after",
        "_deadline",
        "_drained",
        "_idle_timeout",
        "_pool",
        "_response",
        "_response_began",
        "_timer",
        "_timer_at",
        "_unsent",
        "_upload",
        "loop",
        "transport",
    )
    transport: asyncio.Transport

    def __init__(self, loop: asyncio.AbstractEventLoop, pool_state: PoolState) -> None:
        self.loop = loop
        self._pool = pool_state
        self._response: ResponseReader | None = None
        self._response_began = self._close_after = False
        self._buffered = 0
        self._unsent = b""
        self._upload: asyncio.Task[None] | None = None
        # Set to an Event while the write buffer is full.
        self._drained: asyncio.Event | None = None
        self._idle_timeout = self._deadline = self._timer_at = inf
        self._timer: asyncio.TimerHandle | PeerTimer | None = None

    def begin(self, request: UpstreamRequest, head: bytes) -> ResponseReader:
        response = self._response = ResponseReader(request.method, self, request.websocket)
        self._response_began = False
        self._idle_timeout = inf if request.idle_timeout is None else request.idle_timeout
        body = request.body
        # A backend that declines an upgrade may still have stopped reading the connection as HTTP.
        self._close_after = request.websocket or (body is not None and must_close_after(request))
        if body is None or (isinstance(body, bytes) and len(body) <= BUFFER_BYTES):
            self._unsent = head + body if body else head
            self._pool.write_batch.add(self)
        else:
            self.transport.write(head)
            pieces, length = (_once(body), len(body)) if isinstance(body, bytes) else (body, request.length)
            self._upload = self.loop.create_task(self._send_body(response, pieces, length))
        self._restart_idle_timer()
        return response

    def flush(self) -> None:
        data, self._unsent = self._unsent, b""
        if not self.transport.is_closing():
            self.transport.write(data)

    def want_more(self) -> None:
        paused, self._buffered = self._buffered > BUFFER_BYTES, 0
        if paused:
            self._restart_idle_timer()
            self.transport.resume_reading()

    def abort(self, error: BaseException | None = None) -> None:
        """Close at once. A request in progress fails with `error`."""
        self._pool.idle.pop(self, None)
        response, self._response = self._response, None
        if response is not None:
            response.source, response.error = None, error
            response.wake()
        if self._upload is not None:
            self._upload.cancel()
            self._upload = None
        self.transport.abort()

    def hand_over(self, received: bytes) -> Handover:
        """Leave the pool, and the transport to a tunnel."""
        self._response = None
        self._pool.open.discard(self)
        if self._timer is not None:
            self._timer.cancel()
        return Handover(self.transport, received, self._drained is not None)

    # The response

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        keep_input_while_paused(self.transport)
        self._pool.open.add(self)

    def data_received(self, data: bytes) -> None:
        response = self._response
        if response is None or self._unsent:
            self.abort(ClosedBeforeResponse("the backend spoke before it was asked"))
            return
        self._response_began = True
        try:
            response.feed(data)
        except UpstreamError as error:
            self.abort(error)
            return
        if response.complete:
            self._finish(response)
            return
        if response.pieces:
            self._buffered += len(data)
            if self._buffered > BUFFER_BYTES:
                self.transport.pause_reading()
        self._restart_idle_timer()
        if response.status:
            response.wake()

    def eof_received(self) -> None:
        if self._response is not None:
            self._response.feed_eof()
        self._on_closed()

    def connection_lost(self, exc: Exception | None) -> None:
        if exc is not None and self._response is not None:
            self._read_leftover(self._response)
        self._on_closed()
        self._pool.open.discard(self)
        if self._timer is not None:
            self._timer.cancel()

    def _finish(self, response: ResponseReader) -> None:
        idle = self._pool.idle
        all_sent = self._upload is None and not self.transport.get_write_buffer_size()
        if self._close_after or not (response.reusable and all_sent and len(idle) < MAX_IDLE_CONNECTIONS):
            self.abort()
            return
        self._response = response.source = None
        response.wake()
        if self._buffered:
            self.want_more()
        idle[self] = None
        self._set_deadline(monotonic() + MAX_IDLE_SECONDS)

    def _on_closed(self) -> None:
        if self._response is None or self._response.complete:
            self.abort()
        elif self._response_began:
            self.abort(UpstreamError("the backend's response was cut short"))
        else:
            self.abort(ClosedBeforeResponse("the backend closed the connection without an answer"))

    def _read_leftover(self, response: ResponseReader) -> None:
        """Read a response that is still in the kernel's receive buffer after a write has failed.

        A backend may refuse an upload and close the connection at once.
        """
        with suppress(UpstreamError):
            while not response.complete and (data := leftover(self.transport, BUFFER_BYTES)):
                self._response_began = True
                response.feed(data)

    # The request's body

    async def _send_body(
        self, response: ResponseReader, pieces: AsyncIterator[bytes], length: int | None
    ) -> None:
        try:
            sent = 0
            async for piece in pieces:
                sent += len(piece)
                if length is not None and sent > length:
                    raise ValueError("a request's body is longer than its stated length")
                for start in range(0, len(piece), BUFFER_BYTES):
                    part = piece[start : start + BUFFER_BYTES]
                    # Always yield to the event loop, or a fast upload would keep an early response from being
                    # read. Yield before the write and not after, so that this task has ended when the
                    # response to the last piece arrives.
                    await (asyncio.sleep(0) if self._drained is None else self._drained.wait())
                    if self.transport.is_closing():
                        return
                    self.transport.write(b"%x\r\n%b\r\n" % (len(part), part) if length is None else part)
            if length is not None and sent < length:
                raise ValueError("a request's body is shorter than its stated length")
            if self.transport.is_closing():
                return
            if length is None:
                self.transport.write(b"0\r\n\r\n")
        except BaseException as error:
            # `abort` cancels this task only after the request has ended. Any other exception goes to the
            # forwarder.
            if self._response is response:
                self._upload = None
                self.abort(error)
        else:
            self._upload = None
            self._restart_idle_timer()

    def pause_writing(self) -> None:
        self._drained = asyncio.Event()
        self._restart_idle_timer()

    def resume_writing(self) -> None:
        drained, self._drained = self._drained, None
        if drained is not None:
            drained.set()
        self._restart_idle_timer()

    # The idle timeout

    def _restart_idle_timer(self) -> None:
        """The idle timeout runs only while the edge waits for the backend, and not for the client."""
        if self._response is None:
            return
        waiting_for_client = self._buffered > BUFFER_BYTES or (self._upload and not self._drained)
        self._set_deadline(inf if waiting_for_client else monotonic() + self._idle_timeout)

    def _set_deadline(self, deadline: float) -> None:
        # Re-arm the timer when it fires, not on every read.
        self._deadline = deadline
        if deadline < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = deadline
            self._timer = self.loop.call_later(max(deadline - monotonic(), 0.001), self._on_timer)

    def _on_timer(self, extended: bool = False) -> None:
        self._timer, self._timer_at = None, inf
        if monotonic() < self._deadline:
            self._set_deadline(self._deadline)
        elif self._response is not None and not extended:
            self._timer_at = self._deadline
            self._timer = PeerTimer(_EXTRA_SECONDS, partial(self._on_timer, extended=True))
        else:
            self.abort(UpstreamTimeout(f"the backend was silent for {self._idle_timeout:g} s"))


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body
