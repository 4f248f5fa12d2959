"""One client's connection: it passes bytes through the framing to aiohttp, and enforces the limits."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from edge.http.chunks import MalformedChunk
from edge.http.framing import (
    BODY,
    CLOSED,
    DONE,
    HEAD,
    IDLE,
    MUST_CLOSE,
    UPGRADED,
    Framing,
    HeadPart,
    HeadTooLarge,
)
from edge.http.limits import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.http.messages import Request
from edge.log_throttle import LogThrottle
from edge.server.downstream.aiohttp_adapter import Adapter, MalformedHead, RequestBody, RequestHead, Server
from edge.server.downstream.heads import body_length, origin_form
from edge.server.downstream.limits import LINGER_SECONDS, ConnectionLimits
from edge.server.downstream.wire import connection_refusal
from edge.server.sockets import peer_has_left, reset, unacknowledged_bytes
from edge.server.tunnel import Handover, Tunnel
from edge.server.write_batch import WriteBatch

# Called for a refusal that never reached the handler, with (request id, peer, status, error code).
OnRefusal = Callable[[str, str, int, str], None]

# In addition to the kernel's send buffer. Kept small, because uvloop uses nearly 1 KiB for each queued write,
# however short it is.
_WRITE_BUFFER_BYTES = 8 * 1024
_HEAD_TOO_LARGE = (
    f"A head may hold {MAX_HEADER_COUNT} headers and {MAX_HEAD_BYTES} bytes, and one line {MAX_LINE_BYTES}."
)


@dataclass(slots=True)
class ListenerState:
    """What the connections of one listener share."""

    limits: ConnectionLimits
    # Writes the response to one request, and returns whether the connection may be kept alive.
    handle: Callable[["DownstreamConnection", Request, RequestHead, RequestBody], Awaitable[bool]]
    on_refusal: OnRefusal
    on_lost: Callable[["DownstreamConnection"], None]
    # Set during shutdown: each response that begins is then the last on its connection.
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
        # Set to an Event while the write buffer is full. If the client disconnects, the handler is canceled.
        self.writable: asyncio.Event | None = None
        self._listener = listener
        self._overloaded = overloaded
        self._framing = Framing()
        self._adapter = Adapter(listener.server, self._respond)
        self._transport: asyncio.Transport | None = None
        self._tunnel: Tunnel | None = None
        self._batched = b""
        self._written = self._acknowledged = 0
        # `_waited`: seconds spent receiving the current head, or lingering after the last response.
        # `_stalled`: seconds since the client last acknowledged a byte.
        self._waited = self._stalled = 0.0

    # The state

    @property
    def has_socket(self) -> bool:
        return self._transport is not None or self._tunnel is not None

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    @property
    def responding(self) -> bool:
        return self._framing.state in (BODY, DONE, UPGRADED, MUST_CLOSE)

    @property
    def reusable(self) -> bool:
        """Whether another request may follow a response that begins now."""
        return self._framing.state is DONE and self._adapter.has_whole_body() and not self._listener.stopping

    @property
    def can_upgrade(self) -> bool:
        """Whether the request is complete, and no byte after it was dropped."""
        return self._framing.state is DONE

    @property
    def idle(self) -> bool:
        """Whether closing now would interrupt no request, no response and no lingering close."""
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
        # Count the kernel's send buffer too, in three cases. (1) We have bytes queued: the kernel accepts
        # more only when much of its buffer is free, which would hide a slow client's progress. (2) The client
        # is still sending: input after a close makes the kernel discard its buffer. (3) TLS: that transport
        # reports less than it has buffered.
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
        self._transport = self._tunnel = None
        self._framing.close()
        self._adapter.connection_lost(exc)
        self._listener.on_lost(self)

    def data_received(self, data: bytes) -> None:
        """Feed the framing. Reading pauses only while the handler is behind with a request's body."""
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
        # aiohttp also calls this for a head that its parser accepted and that the edge has already refused.
        if framing.state is CLOSED:
            return
        head, raw_headers = self._adapter.head, self._adapter.raw_headers
        target = head.path if head.path[0] == "/" else origin_form(head.path)
        request = Request(head.method, target, head.headers, self.peer, self.secure, self.direct, raw_headers)
        keep_alive = await self._listener.handle(self, request, head, self._adapter.body)
        self.idle_since, self._waited = self.loop.time(), 0.0
        if not (keep_alive and framing.state is DONE):
            self._finish()
        elif framing.next_request():
            # Read the pipelined request in the next event-loop iteration, when aiohttp has finished this one.
            self.loop.call_soon(self.data_received, b"")

    # Writing

    def write(self, data: bytes, *, soon: bool = False) -> None:
        """With `soon`, the write is batched until the next event-loop iteration.

        Use it only for keep-alive.
        """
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

    # After a 101

    def open_tunnel(self, backend: Handover, idle_timeout: float | None) -> Tunnel:
        """Give the transport to a tunnel. This counts as a connection until both of its sides have closed."""
        client = Handover(self._transport, self._framing.upgrade(), self.writable is not None)
        self._transport = self.writable = None
        self._tunnel = Tunnel(client, backend, idle_timeout)
        self._tunnel.closed.add_done_callback(self._on_tunnel_closed)
        return self._tunnel

    def _on_tunnel_closed(self, _closed: object) -> None:
        # In the next iteration, so that the handler ends by itself and is not canceled.
        self.loop.call_soon(self.connection_lost, None)

    # Closing

    def _refuse(self, status: int, code: str, message: str) -> None:
        """Refuse a connection that has no valid request, and therefore no response in progress."""
        if self.is_open:
            request_id, response = connection_refusal(status, code, message)
            self.write(response)
            self._listener.on_refusal(request_id, self.peer, status, code)
        self._finish()

    def _finish(self) -> None:
        """Start a lingering close (RFC 9112, section 9.6): stop sending, but keep reading for a while.

        Closing with unread input would send a TCP reset, which can destroy the last response before the
        client reads it. `enforce_limits` closes the socket if the client does not.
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
        # TLS cannot close only the sending side, and the client may be waiting for the connection to end.
        elif not self._framing.dropped:
            self.close()

    def close(self) -> None:
        """Close gracefully, after everything that was written has been sent."""
        self._framing.close()
        self.flush()
        if self._transport is not None and not self._transport.is_closing():
            self._transport.close()

    def abort(self) -> None:
        """Send a TCP reset. Even an HTTP/1.0 client cannot mistake that for the end of a body."""
        self._framing.close()
        if self._transport is not None:
            reset(self._transport)
        elif self._tunnel is not None:
            self._tunnel.abort()

    def enforce_limits(self, interval: float) -> None:
        """Apply the timeouts.

        Called every `interval` seconds, which is cheaper than a timer for each request.

        It adds up intervals and does not read the clock, so time in which the edge was stalled does not count
        against the client.
        """
        if self._transport is None:
            if self._tunnel is not None:
                self._tunnel.enforce_limits(interval, self.limits.stall_seconds)
            return
        # aiohttp closes the transport itself when the keep-alive timeout expires.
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
            # A graceful TLS close would wait for the client's close_notify.
            if self._transport.is_closing():
                self._transport.abort()
            self.close()
        elif state is HEAD or (state is CLOSED and not unsent):
            self._waited += interval
