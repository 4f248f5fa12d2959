"""Timeouts that count only the time that a peer was silent, not time in which the edge was stalled.

An ordinary timer keeps running while the event loop is busy or the process gets no CPU. It can then fire
before the loop has read a response that arrived long ago, or has even sent the request. These timeouts are
divided into `STEPS` steps, and a step that runs late still counts as one. So the peer always gets the full
time, and at least `STEPS` iterations of the event loop.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

# A new connection and a few round trips take about 20 iterations of the event loop.
STEPS = 30


class PeerTimer:
    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._expire = expire
        self._step_seconds = seconds / STEPS
        self._steps = 0
        self._began = self._loop.time()
        self._handle = self._loop.call_later(self._step_seconds, self._step)

    def _step(self) -> None:
        self._steps += 1
        if self._steps < STEPS:
            self._handle = self._loop.call_later(self._step_seconds, self._step)
        else:
            self._expire()

    @property
    def elapsed(self) -> float:
        """The seconds of the timeout that are used up."""
        return min(self._loop.time() - self._began, (self._steps + 1) * self._step_seconds)

    def cancel(self) -> None:
        self._handle.cancel()


@asynccontextmanager
async def peer_timeout(seconds: float) -> AsyncIterator[PeerTimer]:
    """Like `asyncio.timeout`, and raises the same `TimeoutError`."""
    async with asyncio.timeout(None) as timeout:
        timer = PeerTimer(seconds, lambda: timeout.reschedule(0))
        try:
            yield timer
        finally:
            timer.cancel()
