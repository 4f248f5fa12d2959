"""The exchanges that are open or waiting to be written, kept within one memory limit.

When the limit is reached, data is dropped from the largest exchange, not from the newest. So long streams
cannot use up the memory that later small exchanges need. The event loop and the writer thread share a lock,
which neither holds during I/O.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable

from edge.gate.context import RequestContext
from edge.http.messages import Headers
from edge.traffic.record.pending import MEMORY_FULL, PendingEntry

_TOO_FAST = "requests come faster than they can be written"


class BacklogTap:
    """The `Tap` that copies one exchange into the backlog.

    `pending` becomes None when the exchange is dropped or handed to the writer thread. Later calls record
    nothing.
    """

    __slots__ = ("_backlog", "_context", "memory_bytes", "pending")

    def __init__(self, backlog: "Backlog", context: RequestContext, pending: PendingEntry) -> None:
        self._backlog = backlog
        self._context = context
        self.pending: PendingEntry | None = pending
        # The size that the backlog's total currently includes for this exchange.
        self.memory_bytes = 0

    def request_body(self, piece: bytes) -> None:
        self._backlog.change(self, lambda pending: pending.request.add(piece))

    def response_head(self, status: int, reason: str, headers: Headers) -> None:
        self._backlog.change(self, lambda pending: pending.begin_response(status, headers))

    def response_body(self, piece: bytes) -> None:
        self._backlog.change(self, lambda pending: pending.response.add(piece))

    def end(self, whole: bool) -> None:
        if pending := self.pending:
            pending.end(self._context, whole)
        # Free the context. A tap that waits to be written would keep it alive, and its memory is not counted
        # in the limit.
        del self._context
        self._backlog.enqueue(self)


class Backlog:
    def __init__(self, max_bytes: int, max_waiting: int) -> None:
        self._max_bytes, self._max_waiting = max_bytes, max_waiting
        self._lock = threading.Condition()
        self._memory_bytes = 0
        # Taps in buckets by the bit length of their size, oldest first in each. This finds one of the largest
        # without a search through all taps.
        self._by_size = [OrderedDict[BacklogTap, None]() for _ in range(64)]
        self._waiting = OrderedDict[BacklogTap, None]()
        # Why data was lost since the last `take_causes`.
        self._causes: set[str] = set()
        self._stop_cause = ""
        self._closed = False
        self.opened = self.left_out = 0

    def open(self, context: RequestContext, pending: PendingEntry) -> BacklogTap:
        tap = BacklogTap(self, context, pending)
        with self._lock:
            self.opened += 1
            if self._stop_cause:
                self._leave_out(tap, self._stop_cause)
            else:
                self._recount(tap)
                self._make_room()
        return tap

    def change(self, tap: BacklogTap, apply: Callable[[PendingEntry], None]) -> None:
        with self._lock:
            if tap.pending:
                apply(tap.pending)
                self._recount(tap)
                self._make_room()

    def enqueue(self, tap: BacklogTap) -> None:
        with self._lock:
            if tap.pending and len(self._waiting) >= self._max_waiting:
                self._leave_out(tap, _TOO_FAST)
            elif tap.pending:
                self._waiting[tap] = None
                self._lock.notify()

    def wait(self) -> bool:
        """Block until there is an entry or a cause of loss to take. Return False if closed with neither."""
        with self._lock:
            self._lock.wait_for(lambda: self._waiting or self._causes or self._closed)
            return bool(self._waiting or self._causes)

    def take(self) -> PendingEntry | None:
        """Remove and return the waiting entry that ended first."""
        with self._lock:
            return self._remove(next(iter(self._waiting))) if self._waiting else None

    def take_causes(self) -> set[str]:
        with self._lock:
            causes, self._causes = self._causes, set()
            return causes

    def note_loss(self, cause: str, *, entries: int = 0) -> None:
        with self._lock:
            self.left_out += entries
            self._causes.add(cause)
            self._lock.notify()

    def stop(self, cause: str) -> None:
        """Drop every exchange that is open or waiting, and all future ones."""
        with self._lock:
            self._stop_cause = cause
            for tap in [tap for taps in self._by_size for tap in taps]:
                self._leave_out(tap, cause)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify()

    def _make_room(self) -> None:
        while self._memory_bytes > self._max_bytes:
            tap = next(iter(next(filter(None, reversed(self._by_size)))))
            if tap.pending and tap.pending.shrink():
                self._recount(tap)
                self.note_loss(MEMORY_FULL)
            else:
                self._leave_out(tap, MEMORY_FULL)

    def _recount(self, tap: BacklogTap) -> None:
        memory_bytes = tap.pending.memory_bytes if tap.pending else 0
        old, new = self._by_size[tap.memory_bytes.bit_length()], self._by_size[memory_bytes.bit_length()]
        if old is not new:
            old.pop(tap, None)
            if memory_bytes:
                new[tap] = None
        self._memory_bytes += memory_bytes - tap.memory_bytes
        tap.memory_bytes = memory_bytes

    def _remove(self, tap: BacklogTap) -> PendingEntry | None:
        pending, tap.pending = tap.pending, None
        self._recount(tap)
        self._waiting.pop(tap, None)
        return pending

    def _leave_out(self, tap: BacklogTap, cause: str) -> None:
        self._remove(tap)
        self.note_loss(cause, entries=1)
