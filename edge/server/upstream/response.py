"""Reading the backend's response as it arrives."""

import asyncio
from typing import Protocol

from edge.gate.upstream import UpstreamError
from edge.server.tunnel import Handover
from edge.server.upstream.wire import ResponseParser


class BodySource(Protocol):
    """What a `ResponseReader` needs from the connection that feeds it."""

    def want_more(self) -> None: ...

    def abort(self, error: BaseException) -> None: ...

    def hand_over(self, received: bytes) -> Handover: ...


class ResponseReader(ResponseParser):
    """An `UpstreamResponse`. After a failure, `read` returns what had arrived, and then raises."""

    __slots__ = ("_waiter", "_was_read", "error", "source")

    def __init__(self, method: str, source: BodySource, websocket: bool = False) -> None:
        super().__init__(method, websocket)
        # None once the response has ended or failed. The connection may then be carrying another request.
        self.source: BodySource | None = source
        self.error: BaseException | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._was_read = False

    def next_event(self, loop: asyncio.AbstractEventLoop) -> asyncio.Future[None]:
        """A future that is resolved by the next call of `wake`."""
        self._waiter = loop.create_future()
        return self._waiter

    def wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.set_result(None)

    def whole(self) -> bytes | None:
        return b"".join(self.pieces) if self.complete and not self._was_read else None

    async def read(self) -> bytes:
        while not self.pieces:
            if self.complete:
                return b""
            if self.error is not None:
                raise self.error
            await self.next_event(asyncio.get_running_loop())
        self._was_read = True
        piece = b"".join(self.pieces)
        self.pieces.clear()
        if self.source is not None:
            self.source.want_more()
        return piece

    def hand_over(self) -> Handover:
        """After a 101: give up the connection, with the bytes that followed the head."""
        received = b"".join(self.pieces)
        self.pieces.clear()
        source, self.source = self.source, None
        return Handover(None, received) if source is None else source.hand_over(received)

    def close(self) -> None:
        if self.source is not None:
            self.source.abort(UpstreamError("the request was aborted"))
