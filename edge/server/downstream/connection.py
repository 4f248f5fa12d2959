"""One client's socket: its bytes go through the framing to aiohttp, and it is held to the limits."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from edge.http.chunks import MalformedChunk
from edge.http.framing import BODY, CLOSED, DONE, HEAD, IDLE, MUST_CLOSE, Framing, HeadPart, HeadTooLarge
from edge.http.limits import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.log_throttle import LogThrottle
from edge.server.downstream.aiohttp_adapter import Adapter, MalformedHead, RequestBody, RequestHead, Server
from edge.server.downstream.heads import body_length
from edge.server.downstream.limits import LINGER_SECONDS, ConnectionLimits
from edge.server.downstream.sockets import peer_has_left, reset, unacknowledged_bytes
from edge.server.downstream.wire import connection_refusal
from edge.server.write_batch import WriteBatch

# Told of a refusal that no handler saw: its id, the peer, the status and the code.
OnRefusal = Callable[[str, str, int, str], None]

# Beyond the kernel's buffer. uvloop takes nearly 1 KiB for each write that waits, however small it is.
_WRITE_BUFFER_BYTES = 8 * 1024
_HEAD_TOO_LARGE = (
    f"A head may hold {MAX_HEADER_COUNT} headers and {MAX_HEAD_BYTES} bytes, and one line {MAX_LINE_BYTES}."
)


@dataclass(slots=True)
class ListenerState:
    """What the connections of one listener share."""

    limits: ConnectionLimits
    # Writes the response to one request, and says whether the connection may carry another.
    handle: Callable[["DownstreamConnection", RequestHead, RequestBody], Awaitable[bool]]
    on_refusal: OnRefusal
    on_lost: Callable[["DownstreamConnection"], None]
    # From now on, each response that begins is its connection's last.
    stopping: bool = False
    server: Server = field(default_factory=Server)
    write_batch: WriteBatch = field(default_factory=WriteBatch)
    log_throttle: LogThrottle = field(default_factory=LogThrottle)


class DownstreamConnection(asyncio.Protocol):
    def __init__(
        self, listener: ListenerState, peer: str, *, overloaded: bool = False, direct: bool = False
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.peer = peer
        self.direct = direct
        self.limits = listener.limits
        self.log_throttle = listener.log_throttle
        self.secure = False
        self.idle_since = self.loop.time()
        # Present while the client is not taking our bytes. If it leaves instead, the handler is canceled.
        self.writable: asyncio.Event | None = None
        self._listener = listener
        self._overloaded = overloaded
        self._framing = Framing()
        self._adapter = Adapter(listener.server, self._respond)
        self._transport: asyncio.Transport | None = None
        self._batched = b""
        self._written = self._acknowledged = 0
        # Seconds spent on the present head or on lingering, and since the client last took a byte.
        self._waited = self._stalled = 0.0

    # The state

    @property
    def has_socket(self) -> bool:
        return self._transport is not None

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    @property
    def responding(self) -> bool:
        return self._framing.state in (BODY, DONE, MUST_CLOSE)

    @property
    def reusable(self) -> bool:
        """Whether another request may follow a response that begins now."""
        return self._framing.state is DONE and self._adapter.has_whole_body() and not self._listener.stopping

    @property
    def idle(self) -> bool:
        """Closing it now would cut neither a request, a response nor a lingering close."""
        return self._framing.state in (IDLE, CLOSED) and not self._framing.dropped and not self.unsent

    @property
    def finished(self) -> bool:
        return self._framing.state is CLOSED

    @property
    def unsent(self) -> int:
        """The bytes that closing the socket now could lose."""
        if self._transport is None:
            return 0
        unsent = self._transport.get_write_buffer_size() + len(self._batched)
        # The kernel takes more only once much of its buffer is free, which hides a slow reader's progress.
        # It discards its buffer if input arrives after a close. A TLS transport undercounts its own.
        if unsent or (self.finished and (self._framing.dropped or self.secure)):
            unsent += unacknowledged_bytes(self._transport)
        return unsent

    # Reading

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self.secure = transport.get_extra_info("sslcontext") is not None
        self._adapter.connection_made(transport)
        if self._overloaded:
            self._refuse(503, "overloaded", "The edge has no room for another connection; try again.")

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._framing.close()
        self._adapter.connection_lost(exc)
        self._listener.on_lost(self)

    def data_received(self, data: bytes) -> None:
        """Only a body that the handler has yet to read pauses this."""
        framing, adapter = self._framing, self._adapter
        framing.receive(data)
        try:
            while (part := framing.next_event()) is not None:
                if isinstance(part, HeadPart):
                    adapter.feed_head(part.data, part.last)
                    if part.last:
                        framing.expect_body(body_length(adapter.head))
                else:
                    adapter.feed_body(part.data, part.last)
        except HeadTooLarge:
            self._refuse(431, "headers_too_large", _HEAD_TOO_LARGE)
        except MalformedHead as error:
            self._refuse(400, "bad_request", str(error) or "The request is not well-formed HTTP/1.1.")
        except MalformedChunk as error:
            adapter.abandon_body(error)

    async def _respond(self) -> None:
        framing = self._framing
        # aiohttp also calls this for a head that it accepts and we have refused.
        if framing.state is CLOSED:
            return
        keep_alive = await self._listener.handle(self, self._adapter.head, self._adapter.body)
        self.idle_since, self._waited = self.loop.time(), 0.0
        if not (keep_alive and framing.state is DONE):
            self._finish()
        elif framing.next_request():
            # On the next turn, when aiohttp too is done with this request.
            self.loop.call_soon(self.data_received, b"")

    # Writing

    def write(self, data: bytes, *, soon: bool = False) -> None:
        """`soon` lets it wait for the loop's next turn. It is for a connection that stays open."""
        if self._transport is None or self._transport.is_closing():
            raise ConnectionResetError("the client has left")
        if self._batched:
            self.flush()
        self._written += len(data)
        if soon:
            self._batched = data
            self._listener.write_batch.add(self)
        else:
            self._transport.write(data)

    def flush(self) -> None:
        data, self._batched = self._batched, b""
        if data and self._transport is not None and not self._transport.is_closing():
            self._transport.write(data)

    def pause_writing(self) -> None:
        self.writable = asyncio.Event()

    def resume_writing(self) -> None:
        writable, self.writable = self.writable, None
        if writable is not None:
            writable.set()

    # Closing

    def _refuse(self, status: int, code: str, message: str) -> None:
        """For a connection that has no usable request, and so no response under way."""
        if self.is_open:
            request_id, response = connection_refusal(status, code, message)
            self.write(response)
            self._listener.on_refusal(request_id, self.peer, status, code)
        self._finish()

    def _finish(self) -> None:
        """Send nothing more, but read on for a while: a reset could destroy the last response.

        RFC 9112, section 9.6. `enforce_limits` closes the socket if the client does not.
        """
        self._framing.close()
        self._adapter.abandon_body(ConnectionResetError("the response has ended"))
        self._waited = 0.0
        if self._transport is None or self._transport.is_closing():
            return
        self.flush()
        if self._transport.can_write_eof():
            with suppress(OSError):
                self._transport.write_eof()
        # TLS has no half close, and a client may be waiting for the end.
        elif not self._framing.dropped:
            self.close()

    def close(self) -> None:
        """In good order, once what was written has been sent."""
        self._framing.close()
        self.flush()
        if self._transport is not None and not self._transport.is_closing():
            self._transport.close()

    def abort(self) -> None:
        """Reset the connection, which even an HTTP/1.0 client cannot take for the end of a body."""
        self._framing.close()
        if self._transport is not None:
            reset(self._transport)

    def enforce_limits(self, interval: float) -> None:
        """Called every `interval` seconds, which costs less than timers for every request.

        It counts calls and reads no clock, so a client is not blamed for a stall of our own.
        """
        if self._transport is None:
            return
        # aiohttp closes an idle connection by itself.
        if self._transport.is_closing():
            self._framing.close()
        state, unsent = self._framing.state, self.unsent
        if not unsent or self._written - unsent != self._acknowledged:
            self._acknowledged, self._stalled = self._written - unsent, 0.0
        else:
            self._stalled += interval
        paused = self.responding and not self._transport.is_reading()
        if self._stalled > self.limits.stall_seconds or (paused and peer_has_left(self._transport)):
            self.abort()
        elif state is HEAD and self._waited >= self.limits.head_seconds:
            message = f"The request's head took over {self.limits.head_seconds:g} s."
            self._refuse(408, "request_timeout", message)
        elif state is CLOSED and not unsent and self._waited >= LINGER_SECONDS:
            # TLS would wait for the client's own close_notify.
            if self._transport.is_closing():
                self._transport.abort()
            self.close()
        elif state is HEAD or (state is CLOSED and not unsent):
            self._waited += interval
