"""One end of a WebSocket. Each message follows from the mark, the direction and its number.

So the receiver notices a message that is another tunnel's, changed, repeated, missing or out of order.
"""

import asyncio
from hashlib import shake_128

from wsproto import ConnectionType
from wsproto.connection import Connection
from wsproto.events import BytesMessage

# The largest is more than a socket's buffer takes at once, so the tunnel has to pause its sender.
_SIZES = [20] * 40 + [3000] * 23 + [300_000]


class WrongFrame(Exception):
    pass


def _message(mark: str, sender: ConnectionType, number: int) -> bytes:
    source = shake_128(f"{mark} {sender.name} {number}".encode())
    return source.digest(_SIZES[source.digest(1)[0] % len(_SIZES)])


class MessageStream:
    def __init__(
        self, mark: str, side: ConnectionType, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._mark, self._side, self._reader, self._writer = mark, side, reader, writer
        self._peer = ConnectionType.SERVER if side is ConnectionType.CLIENT else ConnectionType.CLIENT
        self._connection = Connection(side)
        self._partial = b""
        self.sent = self.received = 0

    def send(self) -> None:
        self._writer.write(self._connection.send(BytesMessage(_message(self._mark, self._side, self.sent))))
        self.sent += 1

    async def receive(self) -> None:
        """Read once, and count whole messages. Raises `WrongFrame`, `EOFError` or `ConnectionError`."""
        if not (data := await self._reader.read(1 << 20)):
            raise EOFError
        self._connection.receive_data(data)
        for event in self._connection.events():
            # wsproto reports bytes that are not a frame as a close event.
            if not isinstance(event, BytesMessage):
                raise WrongFrame
            self._partial += event.data
            if event.message_finished:
                if self._partial != _message(self._mark, self._peer, self.received):
                    raise WrongFrame
                self._partial = b""
                self.received += 1
