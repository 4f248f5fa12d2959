"""A cache for work on requests that repeat, such as polls."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

MAX_KEPT_BYTES = 8 * 2**20
# Requests hold credentials, so all entries are dropped this often.
MAX_KEPT_SECONDS = 10
MAX_SEEN = 16_000

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class RepeatCache(Generic[K, V]):
    """Call `keep` only if `came_before`.

    Requests that never repeat, as with a `traceparent`, would cost time and push out those that do.
    """

    def __init__(self) -> None:
        self._kept: dict[K, V] = {}
        self._seen: set[int] = set()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self.get = self._kept.get

    def came_before(self, key: K) -> bool:
        """Only a hint: it remembers a limited number of hashes."""
        if (seen := hash(key)) in self._seen:
            return True
        if len(self._seen) >= MAX_SEEN:
            self._seen.clear()
        self._seen.add(seen)
        return False

    def keep(self, key: K, value: V, chars: int, strings: int) -> None:
        """`chars` and `strings` tell how much text the entry holds, and in how many pieces."""
        # An upper estimate. Text is held about twice, and takes up to four bytes for each character.
        size = 2048 + 8 * chars + 200 * strings
        if self._bytes + size > MAX_KEPT_BYTES:
            self._clear()
        self._bytes += size
        self._kept[key] = value
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(MAX_KEPT_SECONDS, self._clear)

    def _clear(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._kept.clear()
        self._bytes, self._timer = 0, None
