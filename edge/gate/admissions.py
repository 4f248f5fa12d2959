"""Recent admissions, so that a repeated request, such as a poll, does not go through the pure checks again.

Those checks depend only on the request without its query, on the policy and on the login. So an admission is
reused only:

- for the same method, path and header bytes, from the same peer and on the same kind of port;
- under the same policy, because a reload replaces the whole `Admissions`;
- while the login cache still holds the very result that it was made with.

The connection is no part of the key, because a pooling proxy sends a user's requests on any connection.
"""

import asyncio
from collections.abc import Callable

from edge.gate.context import RequestContext
from edge.gate.rates import RateKey
from edge.http.headers import FrozenHeaders
from edge.http.messages import Request

MAX_KEPT_HEAD_BYTES = 8 * 1024
MAX_KEPT_BYTES = 8 * 2**20
# The headers hold credentials, so all admissions are dropped this often.
MAX_KEPT_SECONDS = 10
MAX_SEEN = 16_000

_Key = tuple[str, str, bytes, str, bool, bool]


class Admission:
    """All that the checks wrote into an admitted request. Later requests share these values."""

    __slots__ = ("_forwarding", "_found", "login_is_cached", "rate_key")

    def __init__(
        self, context: RequestContext, login_is_cached: Callable[[], bool] | None, rate_key: RateKey | None
    ) -> None:
        self._found = context.client, context.match, context.decision, context.facts, context.caller
        headers = FrozenHeaders(context.kept_headers)
        self._forwarding = context.added_headers, headers, context.origin, context.upstream_host
        # None if the route needs no login.
        self.login_is_cached = login_is_cached
        self.rate_key = rate_key

    def apply(self, context: RequestContext) -> None:
        context.client, context.match, context.decision, context.facts, context.caller = self._found
        context.added_headers, context.kept_headers, context.origin, context.upstream_host = self._forwarding
        if self.login_is_cached:
            context.login_began, context.login_seconds = context.started, 0.0


class Admissions:
    def __init__(self) -> None:
        self._kept: dict[_Key, Admission] = {}
        self._seen: set[int] = set()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    def find(self, request: Request) -> Admission | None:
        found = self._kept.get(_key(request))
        return found if found and (found.login_is_cached is None or found.login_is_cached()) else None

    def offer(
        self, context: RequestContext, login_is_cached: Callable[[], bool] | None, rate_key: RateKey | None
    ) -> None:
        """Keep the admission that `context` has just got, if an identical request came before."""
        request = context.request
        head_bytes = len(request.target) + len(request.raw_headers)
        if not request.raw_headers or head_bytes > MAX_KEPT_HEAD_BYTES:
            return
        # Requests that never repeat, as with a `traceparent`, would cost time and push out those that do.
        if (seen := hash(key := _key(request))) not in self._seen:
            if len(self._seen) >= MAX_SEEN:
                self._seen.clear()
            self._seen.add(seen)
            return
        # An upper estimate: the head is held as bytes, and twice as text of up to four bytes a character.
        size = 1024 + 10 * head_bytes + 200 * (len(context.kept_headers) + len(context.match.segments))
        if self._bytes + size > MAX_KEPT_BYTES:
            self._clear()
        self._bytes += size
        self._kept[key] = Admission(context, login_is_cached, rate_key)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(MAX_KEPT_SECONDS, self._clear)

    def _clear(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._kept, self._bytes, self._timer = {}, 0, None


def _key(request: Request) -> _Key:
    path = request.target.partition("?")[0]
    return request.method, path, request.raw_headers, request.peer, request.secure, request.direct
