"""Socket operations that asyncio's transports do not offer."""

import asyncio
import select
import socket
import struct
import sys
from contextlib import suppress


def unacknowledged_bytes(transport: asyncio.Transport) -> int:
    """The bytes in the kernel's send buffer that the client has not acknowledged. 0 except on Linux."""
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


def reset(transport: asyncio.Transport) -> None:
    with suppress(OSError, AttributeError):
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
    transport.abort()
