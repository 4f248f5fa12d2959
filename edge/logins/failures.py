"""Limiting the failed login checks of each client address, to protect the backend from guessing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from cachetools import LRUCache

from edge.logins.caller import CheckResult, TooManyFailures, UnreadableCredential

MAX_FAILURES = 60
WINDOW_SECONDS = 60
MAX_ADDRESSES = 20_000


@dataclass(slots=True)
class _Usage:
    window_ends: float = float("-inf")
    failures: int = 0
    running: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    settled: asyncio.Event = field(default_factory=asyncio.Event)


class FailureBudget:
    """Allows each address `MAX_FAILURES` failed checks in `WINDOW_SECONDS`.

    A running check may still fail, so it counts against the budget until it ends. When running checks fill
    the budget, further checks wait and are not refused. So many valid callers behind one address all get in,
    while a burst of invalid credentials gets no more checks than the budget allows.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._usages = LRUCache[str, _Usage](MAX_ADDRESSES)

    async def spend(self, client: str, run: Callable[[], Awaitable[CheckResult]]) -> CheckResult:
        if (usage := self._usages.get(client)) is None:
            usage = self._usages[client] = _Usage()
        async with usage.queue:
            while self._failures(usage) + usage.running >= MAX_FAILURES:
                if not usage.running:
                    raise TooManyFailures(usage.window_ends - self._clock())
                usage.settled.clear()
                await usage.settled.wait()
            usage.running += 1
        try:
            if not (login := await run()):
                self._charge(usage)
            return login
        except UnreadableCredential:
            self._charge(usage)
            raise
        finally:
            usage.running -= 1
            usage.settled.set()

    def _charge(self, usage: _Usage) -> None:
        if self._failures(usage) == 0:
            usage.window_ends = self._clock() + WINDOW_SECONDS
        usage.failures += 1

    def _failures(self, usage: _Usage) -> int:
        if self._clock() >= usage.window_ends:
            usage.failures = 0
        return usage.failures
