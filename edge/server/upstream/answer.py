"""The caller's side of an exchange."""

import asyncio
from typing import Protocol

from edge.gate.upstream import UpstreamError
from edge.server.upstream.wire import AnswerParser


class Source(Protocol):
    """What an answer may ask of the connection that feeds it."""

    def want_more(self) -> None: ...

    def abort(self, error: BaseException) -> None: ...


class Answer(AnswerParser):
    """Implements `Incoming`. Whatever arrived before a failure is read first, then the failure is raised."""

    __slots__ = ("_touched", "_waiter", "error", "source")

    def __init__(self, method: str, source: Source) -> None:
        super().__init__(method)
        # None once the exchange is over, when the connection may be serving someone else.
        self.source: Source | None = source
        self.error: BaseException | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._touched = False

    def news(self, loop: asyncio.AbstractEventLoop) -> asyncio.Future[None]:
        """Resolves at the next `wake`."""
        self._waiter = loop.create_future()
        return self._waiter

    def wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.set_result(None)

    def whole(self) -> bytes | None:
        return b"".join(self.pieces) if self.complete and not self._touched else None

    async def read(self) -> bytes:
        while not self.pieces:
            if self.complete:
                return b""
            if self.error is not None:
                raise self.error
            await self.news(asyncio.get_running_loop())
        self._touched = True
        piece = b"".join(self.pieces)
        self.pieces.clear()
        if self.source is not None:
            self.source.want_more()
        return piece

    def close(self) -> None:
        if self.source is not None:
            self.source.abort(UpstreamError("the request was aborted"))
