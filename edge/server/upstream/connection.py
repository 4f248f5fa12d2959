"""One socket to the backend, which carries one exchange at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from time import monotonic
from typing import cast

from edge.gate.upstream import Outgoing, UpstreamError, UpstreamTimeout
from edge.server.outbox import Outbox
from edge.server.upstream.answer import Answer
from edge.server.upstream.wire import is_last
from edge.timeouts import PeerTimer

MAX_IDLE_CONNECTIONS = 256
# Under the 5 s after which Node and uvicorn hang up, so that a POST seldom meets a closing connection.
MAX_IDLE_SECONDS = 4.0
# Reading stops when this much waits for the caller, and a body is written in pieces of this size.
BUFFER_BYTES = 128 * 1024
# Beyond the kernel's buffer. uvloop takes nearly 1 KiB for each write that waits, even one of a single byte.
_WRITE_BUFFER_BYTES = 256
# Added to an expired idle time-out, so that a response that came while our loop was stalled is still read.
_EXTRA_SECONDS = 0.06


class Unanswered(UpstreamError):
    """The connection ended before the first byte of an answer."""


@dataclass(slots=True)
class Roster:
    """A pool's connections, which enter and leave by themselves."""

    open: set["Connection"] = field(default_factory=set)
    # An ordered set. The newest is lent first, so that a surplus grows old and goes.
    idle: dict["Connection", None] = field(default_factory=dict)
    outbox: Outbox = field(default_factory=Outbox)


class Connection(asyncio.Protocol):
    __slots__ = (
        "_alarm",
        "_alarm_at",
        "_answer",
        "_buffered",
        "_deadline",
        "_drained",
        "_heard",
        "_last",
        "_patience",
        "_roster",
        "_unsent",
        "_upload",
        "loop",
        "transport",
    )
    transport: asyncio.Transport

    def __init__(self, loop: asyncio.AbstractEventLoop, roster: Roster) -> None:
        self.loop = loop
        self._roster = roster
        self._answer: Answer | None = None
        self._heard = self._last = False
        self._buffered = 0
        self._unsent = b""
        self._upload: asyncio.Task[None] | None = None
        # Present while the backend is not taking our bytes.
        self._drained: asyncio.Event | None = None
        self._patience = self._deadline = self._alarm_at = inf
        self._alarm: asyncio.TimerHandle | PeerTimer | None = None

    def begin(self, request: Outgoing, head: bytes) -> Answer:
        answer = self._answer = Answer(request.method, self)
        self._heard = False
        self._patience = inf if request.idle_timeout is None else request.idle_timeout
        body = request.body
        self._last = body is not None and is_last(request)
        if body is None or (isinstance(body, bytes) and len(body) <= BUFFER_BYTES):
            self._unsent = head + body if body else head
            self._roster.outbox.post(self)
        else:
            self.transport.write(head)
            pieces, length = (_once(body), len(body)) if isinstance(body, bytes) else (body, request.length)
            self._upload = self.loop.create_task(self._send_body(answer, pieces, length))
        self._restart_clock()
        return answer

    def flush(self) -> None:
        data, self._unsent = self._unsent, b""
        if not self.transport.is_closing():
            self.transport.write(data)

    def want_more(self) -> None:
        paused, self._buffered = self._buffered > BUFFER_BYTES, 0
        if paused:
            self._restart_clock()
            self.transport.resume_reading()

    def abort(self, error: BaseException | None = None) -> None:
        """Close at once. An exchange that is under way fails with `error`."""
        self._roster.idle.pop(self, None)
        answer, self._answer = self._answer, None
        if answer is not None:
            answer.source, answer.error = None, error
            answer.wake()
        if self._upload is not None:
            self._upload.cancel()
            self._upload = None
        self.transport.abort()

    # The answer

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self._roster.open.add(self)

    def data_received(self, data: bytes) -> None:
        answer = self._answer
        if answer is None or self._unsent:
            self.abort(Unanswered("the backend spoke before it was asked"))
            return
        self._heard = True
        try:
            answer.feed(data)
        except UpstreamError as error:
            self.abort(error)
            return
        if answer.complete:
            self._finish(answer)
            return
        if answer.pieces:
            self._buffered += len(data)
            if self._buffered > BUFFER_BYTES:
                self.transport.pause_reading()
        self._restart_clock()
        if answer.status:
            answer.wake()

    def eof_received(self) -> None:
        if self._answer is not None:
            self._answer.feed_eof()
        self._hang_up()

    def connection_lost(self, exc: Exception | None) -> None:
        if exc is not None and self._answer is not None:
            self._salvage(self._answer)
        self._hang_up()
        self._roster.open.discard(self)
        if self._alarm is not None:
            self._alarm.cancel()

    def _finish(self, answer: Answer) -> None:
        idle = self._roster.idle
        all_sent = self._upload is None and not self.transport.get_write_buffer_size()
        if self._last or not (answer.reusable and all_sent and len(idle) < MAX_IDLE_CONNECTIONS):
            self.abort()
            return
        self._answer = answer.source = None
        answer.wake()
        if self._buffered:
            self.want_more()
        idle[self] = None
        self._set_deadline(monotonic() + MAX_IDLE_SECONDS)

    def _hang_up(self) -> None:
        if self._answer is None or self._answer.complete:
            self.abort()
        elif self._heard:
            self.abort(UpstreamError("the backend's answer was cut short"))
        else:
            self.abort(Unanswered("the backend closed the connection without an answer"))

    def _salvage(self, answer: Answer) -> None:
        """Read what a failed write left in the kernel: a backend may refuse an upload and hang up at once."""
        socket = self.transport.get_extra_info("socket")
        if socket is None or self.transport.get_extra_info("sslcontext") is not None:
            return
        with suppress(OSError, UpstreamError), socket.dup() as duplicate:
            duplicate.setblocking(False)
            while not answer.complete and (data := duplicate.recv(BUFFER_BYTES)):
                self._heard = True
                answer.feed(data)

    # The request's body

    async def _send_body(self, answer: Answer, pieces: AsyncIterator[bytes], length: int | None) -> None:
        try:
            sent = 0
            async for piece in pieces:
                sent += len(piece)
                if length is not None and sent > length:
                    raise ValueError("a request's body is longer than its stated length")
                for start in range(0, len(piece), BUFFER_BYTES):
                    part = piece[start : start + BUFFER_BYTES]
                    # Always yield, or a fast source would keep an early answer from being read. Do it before
                    # the write, so that the upload is over by the time that its last piece is answered.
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
            # Our own cancellation comes only once the exchange is over; all else is the caller's to see.
            if self._answer is answer:
                self._upload = None
                self.abort(error)
        else:
            self._upload = None
            self._restart_clock()

    def pause_writing(self) -> None:
        self._drained = asyncio.Event()
        self._restart_clock()

    def resume_writing(self) -> None:
        drained, self._drained = self._drained, None
        if drained is not None:
            drained.set()
        self._restart_clock()

    # The clock

    def _restart_clock(self) -> None:
        """Silence counts only while it is the backend that we wait for."""
        if self._answer is None:
            return
        waiting_for_client = self._buffered > BUFFER_BYTES or (self._upload and not self._drained)
        self._set_deadline(inf if waiting_for_client else monotonic() + self._patience)

    def _set_deadline(self, deadline: float) -> None:
        # Re-arm the timer when it fires, not on every read.
        self._deadline = deadline
        if deadline < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm_at = deadline
            self._alarm = self.loop.call_later(max(deadline - monotonic(), 0.001), self._ring)

    def _ring(self, extended: bool = False) -> None:
        self._alarm, self._alarm_at = None, inf
        if monotonic() < self._deadline:
            self._set_deadline(self._deadline)
        elif self._answer is not None and not extended:
            self._alarm_at = self._deadline
            self._alarm = PeerTimer(_EXTRA_SECONDS, partial(self._ring, extended=True))
        else:
            self.abort(UpstreamTimeout(f"the backend was silent for {self._patience:g} s"))


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body
