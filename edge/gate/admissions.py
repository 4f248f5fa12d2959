"""Recent admissions, so that a repeated request, such as a poll, does not go through the pure checks again.

Those checks depend only on the request without its query, on the policy and on the login. So an admission is
reused only:

- for the same method, path and header bytes, from the same peer and on the same kind of port;
- under the same policy, because a reload replaces the whole `Admissions`;
- while the login cache still holds the very result that it was made with.

The connection is no part of the key, because a pooling proxy sends a user's requests on any connection.
"""

from edge.gate.context import RequestContext
from edge.gate.rates import RateKey
from edge.http.header_lines import FrozenHeaders
from edge.http.messages import Request
from edge.logins.identify import Identified
from edge.repeat_cache import RepeatCache

_Key = tuple[str, str, bytes, str, bool, bool]


class Admission:
    """All that the checks wrote into an admitted request. Later requests share these values."""

    def __init__(self, context: RequestContext, who: Identified | None, rate_key: RateKey | None) -> None:
        self.who = who
        self.rate_key = rate_key
        self._client, self._caller, self._facts = context.client, context.caller, context.facts
        self._match, self._decision = context.match, context.decision
        self._origin, self._upstream_host = context.origin, context.upstream_host
        self._added_headers = context.added_headers
        self._forwarded_headers = FrozenHeaders(context.forwarded_headers)

    def apply(self, context: RequestContext) -> None:
        context.client, context.caller, context.facts = self._client, self._caller, self._facts
        context.match, context.decision = self._match, self._decision
        context.origin, context.upstream_host = self._origin, self._upstream_host
        context.added_headers, context.forwarded_headers = self._added_headers, self._forwarded_headers
        if self.who is not None:
            context.login_began, context.login_seconds = context.started, 0.0


class Admissions:
    def __init__(self) -> None:
        self._kept = RepeatCache[_Key, Admission]()

    def find(self, request: Request) -> Admission | None:
        found = self._kept.get(_key(request))
        return found if found and (found.who is None or found.who.is_cached()) else None

    def offer(self, context: RequestContext, who: Identified | None, rate_key: RateKey | None) -> None:
        """Keep the admission that `context` has just got, if an identical request came before.

        `who` is None if the route needs no login.
        """
        request = context.request
        if not (request.raw_headers and self._kept.came_before(key := _key(request))):
            return
        headers = [*context.forwarded_headers, *context.added_headers]
        chars = len(request.target) + len(request.raw_headers)
        chars += sum(len(name) + len(value) for name, value in headers)
        strings = len(headers) + len(context.match.segments)
        self._kept.keep(key, Admission(context, who, rate_key), chars, strings)


def _key(request: Request) -> _Key:
    path = request.target.partition("?")[0]
    return request.method, path, request.raw_headers, request.peer, request.secure, request.direct
