"""Socket operations that asyncio's transports do not offer."""

import asyncio
import select
import socket
import struct
import sys
from contextlib import suppress


def unacknowledged_bytes(transport: asyncio.Transport) -> int:
    """The bytes in the kernel's send buffer that the peer has not acknowledged. 0 except on Linux."""
    if sys.platform == "linux":
        from fcntl import ioctl
        from termios import TIOCOUTQ

        with suppress(OSError, ValueError, AttributeError):
            held = ioctl(transport.get_extra_info("socket").fileno(), TIOCOUTQ, bytes(4))
            return int.from_bytes(held, sys.byteorder)
    return 0


def peer_has_left(transport: asyncio.Transport) -> bool:
    """Whether the client has closed the connection. asyncio does not report that while reading is paused."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, AttributeError):
            poll = select.poll()
            poll.register(transport.get_extra_info("socket").fileno(), select.POLLRDHUP)
            return bool(poll.poll(0))
    return False


def is_tls(transport: asyncio.Transport) -> bool:
    return transport.get_extra_info("sslcontext") is not None


def keep_input_while_paused(transport: asyncio.Transport) -> None:
    """Make a paused TLS transport stop reading its socket.

    Otherwise it reads 256 KiB ahead, and uvloop discards those bytes if the connection ends behind them.
    """
    if set_limits := getattr(transport, "set_read_buffer_limits", None):
        set_limits(1, 0)


def leftover(transport: asyncio.Transport, limit: int) -> bytes:
    """Up to `limit` bytes that are still in the kernel's receive buffer. Call it in `connection_lost`.

    A peer may send its last bytes and close while we are writing. asyncio then reports only the failed write.
    With TLS, these bytes cannot be read.
    """
    sock = transport.get_extra_info("socket")
    if sock is not None and not is_tls(transport):
        with suppress(OSError), sock.dup() as duplicate:
            duplicate.setblocking(False)
            return bytes(duplicate.recv(limit))
    return b""


def reset(transport: asyncio.Transport) -> None:
    with suppress(OSError, AttributeError):
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
    transport.abort()
