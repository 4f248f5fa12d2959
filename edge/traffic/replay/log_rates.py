"""Rate limits on a log's clock.

The gate's own store will not do here. A log's times may be whole seconds, and its lines are in the order in
which requests ended, so a count can only say that a request is over the limit, within it, or too close
to tell.
"""

from collections import OrderedDict
from dataclasses import dataclass
from enum import Enum, auto

from edge.policies import RateLimit

MAX_WINDOWS = 50_000
# How far a logged time may be from the moment at which the gate would have counted the request.
_WHOLE_SECONDS_ERROR, _FINE_ERROR = 1.0, 0.1


class Rate(Enum):
    WITHIN = auto()
    OVER = auto()
    UNSURE = auto()


# Aliases, because looking up an enum member is slow.
WITHIN, OVER, UNSURE = Rate.WITHIN, Rate.OVER, Rate.UNSURE


@dataclass(slots=True)
class _LoggedWindow:
    start: float
    # A request before this time may belong to the previous window.
    sure_from: float
    count: int = 0
    sure_count: int = 0


class LogRates:
    """Fixed windows that start with a caller's first request, as the gate's do."""

    def __init__(self) -> None:
        self._windows = OrderedDict[int, _LoggedWindow]()
        # Whether a window had to be dropped before its end.
        self.overflowed = False
        self._longest = 0.0

    def count(self, route_id: str, limit: RateLimit, counted: str, time: float) -> Rate:
        error = _FINE_ERROR if time % 1 else _WHOLE_SECONDS_ERROR
        # A hash, because a user's name may be as long as a line.
        key = hash((route_id, counted))
        window = self._windows.get(key)
        # Time jumps back where rotated logs were joined with the newest first.
        if window is None or not -limit.seconds < time - window.start < limit.seconds:
            follows = window is not None and window.start < time < window.start + limit.seconds + error
            window = _LoggedWindow(time, time + error if follows else 0)
            self._keep(key, window, limit)
        elif time < window.start and not window.sure_from:
            window.start = time
        window.count += 1
        sure = window.sure_from <= time and time + error <= window.start + limit.seconds
        window.sure_count += sure
        # Requests this close together fall in at most two windows, wherever those begin.
        if (sure and window.sure_count > limit.count) or window.count > 2 * limit.count:
            return OVER
        return UNSURE if window.count > limit.count else WITHIN

    def is_used_up(self, route_id: str, limit: RateLimit, counted: str, time: float) -> bool:
        """Whether one more request would be refused. It is not counted."""
        window = self._windows.get(hash((route_id, counted)))
        return window is not None and abs(time - window.start) < limit.seconds and window.count >= limit.count

    def _keep(self, key: int, window: _LoggedWindow, limit: RateLimit) -> None:
        windows = self._windows
        windows[key] = window
        windows.move_to_end(key)
        self._longest = max(self._longest, limit.seconds)
        has_ended = (
            abs(window.start - next(iter(windows.values())).start) >= self._longest + _WHOLE_SECONDS_ERROR
        )
        if has_ended or len(windows) > MAX_WINDOWS:
            windows.popitem(last=False)
            self.overflowed |= not has_ended
