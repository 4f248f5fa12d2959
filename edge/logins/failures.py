"""The budget of failed checks that each client address has."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from cachetools import LRUCache

from edge.logins.caller import Login, TooManyFailures, UnreadableCredential

MAX_FAILURES = 60
WINDOW_SECONDS = 60
MAX_ADDRESSES = 20_000


@dataclass(slots=True)
class _Account:
    window_ends: float = float("-inf")
    failures: int = 0
    running: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    settled: asyncio.Event = field(default_factory=asyncio.Event)


class FailureBudget:
    """A running check may yet fail, so it holds a place in the budget.

    Further checks wait for those places instead of being refused: a crowd of valid callers behind one
    address all get in, while a burst of junk gets no more checks than the budget.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._accounts = LRUCache[str, _Account](MAX_ADDRESSES)

    async def spend(self, client: str, run: Callable[[], Awaitable[Login | None]]) -> Login | None:
        if (account := self._accounts.get(client)) is None:
            account = self._accounts[client] = _Account()
        async with account.queue:
            while self._failures(account) + account.running >= MAX_FAILURES:
                if not account.running:
                    raise TooManyFailures(account.window_ends - self._clock())
                account.settled.clear()
                await account.settled.wait()
            account.running += 1
        try:
            if (login := await run()) is None:
                self._charge(account)
            return login
        except UnreadableCredential:
            self._charge(account)
            raise
        finally:
            account.running -= 1
            account.settled.set()

    def _charge(self, account: _Account) -> None:
        if self._failures(account) == 0:
            account.window_ends = self._clock() + WINDOW_SECONDS
        account.failures += 1

    def _failures(self, account: _Account) -> int:
        if self._clock() >= account.window_ends:
            account.failures = 0
        return account.failures
