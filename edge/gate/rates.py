"""Rate limits, counted in fixed windows. A client's window starts with its first request."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from cachetools import FIFOCache

from edge.policies import RateLimit
from edge.timeouts import peer_timeout

log = logging.getLogger(__name__)

MAX_WINDOWS = 200_000
STORE_SECONDS = 0.25
STORE_RETRY_SECONDS = 5

# What is counted: the route's id, its limit, and the user or the client address.
RateKey = tuple[str, RateLimit, str]


class RateStore(Protocol):
    async def hit(self, route_id: str, limit: RateLimit, counted: str) -> float | None:
        """Count a request.

        Returns None if it is within the limit, or else the seconds until the window ends.
        """


@dataclass(slots=True)
class _Window:
    ends: float
    count: int = 0


class LocalRateStore:
    """Counts in this process. The `limits` package's memory store is not used: its size has no bound."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._windows = FIFOCache[tuple[str, float, str], _Window](MAX_WINDOWS)

    async def hit(self, route_id: str, limit: RateLimit, counted: str) -> float | None:
        return self.count(route_id, limit, counted)

    def count(self, route_id: str, limit: RateLimit, counted: str) -> float | None:
        """The same as `hit`, for code that has no event loop."""
        now = self._clock()
        key = route_id, limit.seconds, counted
        window = self._windows.get(key)
        if window is None or window.ends <= now:
            window = self._windows[key] = _Window(now + limit.seconds)
        window.count += 1
        return window.ends - now if window.count > limit.count else None


class SharedRateStore:
    """Counts in Redis or Valkey, for all replicas. It counts locally too, as the fallback for an outage."""

    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        from limits.aio.storage import RedisStorage

        self._clock = clock
        self._local = LocalRateStore(clock)
        self._store = RedisStorage(
            f"async+{url}",
            implementation="valkey",
            key_prefix="hwlab-edge",
            wrap_exceptions=True,
            # Only `peer_timeout` applies. The Valkey client's own timeout uses `wait_for`, which on Python
            # 3.11 can swallow the cancellation that `peer_timeout` relies on.
            socket_timeout=None,  # type: ignore[arg-type]
        )
        self._retry_at = float("-inf")
        self.up = True

    async def hit(self, route_id: str, limit: RateLimit, counted: str) -> float | None:
        from limits.errors import StorageError

        wait = self._local.count(route_id, limit, counted)
        if wait is not None or self._clock() < self._retry_at:
            return wait
        try:
            async with peer_timeout(STORE_SECONDS):
                wait = await self._count(f"{route_id}/{limit.seconds}/{counted}", limit)
        except (StorageError, OSError, TimeoutError) as error:
            if self.up:
                log.warning("the rate-limit store failed (%s); counting per process", type(error).__name__)
            self.up = False
            self._retry_at = self._clock() + STORE_RETRY_SECONDS
            return None
        if not self.up:
            log.info("the rate-limit store is back")
        self.up = True
        return wait

    async def _count(self, key: str, limit: RateLimit) -> float | None:
        if await self._store.incr(key, int(limit.seconds)) <= limit.count:
            return None
        return await self._store.get_expiry(key) - time.time()

    async def close(self) -> None:
        # `limits` has no method to close a store, and its type hints lack `get_connection`.
        await self._store.bridge.get_connection().aclose()  # type: ignore[attr-defined]
