"""What only the kernel knows of a client's socket, or can do to it."""

import asyncio
import select
import socket
import struct
import sys
from contextlib import suppress


def unacknowledged_bytes(transport: asyncio.Transport) -> int:
    """Those that the kernel has taken from us, and the client has not yet received."""
    if sys.platform == "linux":
        from fcntl import ioctl
        from termios import TIOCOUTQ

        with suppress(OSError, ValueError, AttributeError):
            held = ioctl(transport.get_extra_info("socket").fileno(), TIOCOUTQ, bytes(4))
            return int.from_bytes(held, sys.byteorder)
    return 0


def peer_has_left(transport: asyncio.Transport) -> bool:
    """The event loop does not say so while reading is paused."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, AttributeError):
            poll = select.poll()
            poll.register(transport.get_extra_info("socket").fileno(), select.POLLRDHUP)
            return bool(poll.poll(0))
    return False


def reset(transport: asyncio.Transport) -> None:
    with suppress(OSError, AttributeError):
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
    transport.abort()
