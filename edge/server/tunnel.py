"""A WebSocket after the backend's 101: bytes are copied both ways, and never parsed.

The tunnel takes both transports from their HTTP protocols. It runs in their callbacks, with no task or buffer
of its own: when one side's write buffer is full, the other side is not read.
"""

import asyncio
from contextlib import suppress
from math import inf
from typing import NamedTuple

from edge.server.sockets import is_tls, keep_input_while_paused, leftover, reset, unacknowledged_bytes

# How long a peer has to close its connection, after the tunnel has ended and its last bytes were delivered.
CLOSING_SECONDS = 2
# The most that is read from a connection after it broke. The kernel may hold more than a connection may use.
MAX_LEFTOVER_BYTES = 1024 * 1024
# In addition to the kernel's send buffer. Kept small, because uvloop uses nearly 1 KiB for each queued write.
_WRITE_BUFFER_BYTES = 256
_DELIVERY_POLL_SECONDS = 0.05


class Handover(NamedTuple):
    """A connection that has stopped speaking HTTP."""

    # None if the connection has already closed.
    transport: asyncio.Transport | None
    # The bytes that followed the HTTP head.
    received: bytes
    # `pause_writing` was called, and `resume_writing` not yet.
    write_paused: bool = False


class Tunnel:
    __slots__ = ("_backend", "_client", "_idle_timeout", "closed", "silent", "timed_out", "whole")

    def __init__(self, client: Handover, backend: Handover, idle_timeout: float | None) -> None:
        # Resolved when both connections have closed.
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # Whether a peer ended the tunnel by closing its connection in order. None while it is open.
        self.whole: bool | None = None
        self.timed_out = False
        # Seconds in which no byte was relayed or waited for delivery.
        self.silent = 0.0
        self._idle_timeout = inf if idle_timeout is None else idle_timeout
        self._client, self._backend = _Side(self, client.transport), _Side(self, backend.transport)
        self._client.other, self._backend.other = self._backend, self._client
        sides = (self._client, client), (self._backend, backend)
        for side, _ in sides:
            side.take_over()
        for side, handover in sides:
            if handover.write_paused:
                side.pause_writing()
            side.data_received(handover.received)
        for side, handover in sides:
            if handover.transport is None:
                side.connection_lost(None)

    @property
    def sent(self) -> int:
        """The bytes that were relayed to the client."""
        return self._client.written

    def end(self) -> None:
        """Relay nothing more. Each side still gets what was written to it, and is then closed."""
        self.ending(whole=False)
        self._client.stop_writing()
        self._backend.stop_writing()

    def abort(self) -> None:
        """Reset both connections."""
        for side in (self._client, self._backend):
            side.accepts = False
            if side.transport is not None:
                self.whole = False
                reset(side.transport)

    def enforce_limits(self, interval: float, stall_seconds: float) -> None:
        """Apply the timeouts. Called every `interval` seconds, so a stall of the edge counts only once."""
        client, backend = self._client, self._backend
        if client.check_delivery(interval) | backend.check_delivery(interval):
            self.silent = 0.0
            if max(client.stalled, backend.stalled) > stall_seconds:
                self.abort()
            return
        self.silent += interval
        if client.accepts and backend.accepts:
            if self.silent > self._idle_timeout:
                self.timed_out, self.silent = True, 0.0
                self.end()
        elif client.accepts or backend.accepts:
            # One side has closed its half. The other one may never do so.
            if self.silent > min(self._idle_timeout, stall_seconds):
                self.silent = 0.0
                self.end()
        elif self.silent > CLOSING_SECONDS:
            for side in (client, backend):
                if side.transport is not None:
                    side.transport.abort()

    def ending(self, *, whole: bool) -> None:
        """Record how the tunnel ends. The first cause counts."""
        if self.whole is None:
            self.whole, self.silent = whole, 0.0

    def side_closed(self) -> None:
        if self._client.transport is None and self._backend.transport is None and not self.closed.done():
            self.closed.set_result(None)


class _Side(asyncio.Protocol):
    """One of the two connections. What it receives is written to `other`."""

    __slots__ = ("_at_eof", "_delivered", "_tunnel", "accepts", "other", "stalled", "transport", "written")
    other: "_Side"

    def __init__(self, tunnel: Tunnel, transport: asyncio.Transport | None) -> None:
        self.transport = transport
        # False once nothing more is written to this side. The other side's input is then discarded.
        self.accepts = transport is not None
        self.written = self._delivered = 0
        # Seconds since this side last acknowledged a byte, while some were waiting.
        self.stalled = 0.0
        self._at_eof = False
        self._tunnel = tunnel

    def take_over(self) -> None:
        if self.transport is not None:
            self.transport.set_protocol(self)
            keep_input_while_paused(self.transport)
            self._set_reading(True)
            self.transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)

    # Relaying

    def data_received(self, data: bytes) -> None:
        other = self.other
        if data and other.accepts and other.transport is not None and not other.transport.is_closing():
            self._tunnel.silent = 0.0
            other.written += len(data)
            other.transport.write(data)

    def pause_writing(self) -> None:
        if self.accepts:
            self.other._set_reading(False)

    def resume_writing(self) -> None:
        self.other._set_reading(True)

    def _set_reading(self, reading: bool) -> None:
        if self.transport is None or self._at_eof or self.transport.is_closing():
            return
        if reading:
            self.transport.resume_reading()
        else:
            self.transport.pause_reading()

    def check_delivery(self, interval: float) -> bool:
        """Update `stalled`, and return whether any bytes are still on their way to this side."""
        if self._delivered == self.written:
            return False
        undelivered = self._undelivered()
        delivered = self.written - undelivered
        self.stalled = self.stalled + interval if delivered == self._delivered else 0.0
        self._delivered = delivered
        return undelivered > 0

    def _undelivered(self) -> int:
        if self.transport is None:
            return 0
        return self.transport.get_write_buffer_size() + unacknowledged_bytes(self.transport)

    # Closing

    def eof_received(self) -> bool:
        """Pass a half close on. Returns whether the connection stays open for writing."""
        self._at_eof = True
        self._tunnel.ending(whole=True)
        if self.transport is not None and is_tls(self.transport):
            self._discard_output()
        self.other.stop_writing()
        return self.accepts

    def connection_lost(self, exc: Exception | None) -> None:
        transport, self.transport = self.transport, None
        if exc is not None and transport is not None and self.other.accepts:
            self.data_received(leftover(transport, MAX_LEFTOVER_BYTES))
        self._tunnel.ending(whole=exc is None)
        self._discard_output()
        self.other.stop_writing()
        self._tunnel.side_closed()

    def stop_writing(self) -> None:
        """Tell this side that nothing more will come, after what was already written.

        It is still read: closing with unread input would send a TCP reset, which can destroy the last frames.
        """
        if not self.accepts:
            return
        self._discard_output()
        if self.transport is None or self.transport.is_closing():
            return
        if self._at_eof:
            self.transport.close()
        elif self.transport.can_write_eof():
            with suppress(OSError):
                self.transport.write_eof()
        else:
            self._close_when_delivered()

    def _discard_output(self) -> None:
        self.accepts = False
        self.other._set_reading(True)

    def _close_when_delivered(self) -> None:
        """TLS has no half close, and input after our close_notify would discard what is still unsent."""
        if self.transport is None or self.transport.is_closing():
            return
        if self._undelivered():
            asyncio.get_running_loop().call_later(_DELIVERY_POLL_SECONDS, self._close_when_delivered)
        else:
            self.other.stop_writing()
            self.transport.close()
