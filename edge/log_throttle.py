"""Limits repeated log lines, so that a fault that hits every request does not flood the log."""

import time
from collections.abc import Callable, Hashable

from cachetools import TTLCache

INTERVAL_SECONDS = 10
MAX_KINDS = 1024


class LogThrottle:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._recent: TTLCache[Hashable, bool] = TTLCache(MAX_KINDS, INTERVAL_SECONDS, clock)

    def allow(self, kind: Hashable) -> bool:
        if kind in self._recent:
            return False
        self._recent[kind] = True
        return True
