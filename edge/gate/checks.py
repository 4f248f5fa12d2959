"""The gate's checks, with no I/O and nothing to await.

They come in three steps, because admission waits for two things: the login check and the rate store.

    before_login  ->  (identify the caller)  ->  after_login  ->  (count the request)  ->  after_rate_limit

Each step fills in the `RequestContext`, and may raise `Refused`. `Gate.admit` runs the steps and awaits what
lies between them. `Checks.run` runs them in one call, for a caller who is already known.
"""

from collections.abc import Callable
from functools import lru_cache, partial

from edge.gate.address import TrustedProxies, limit_key
from edge.gate.conditions import AFTER_LOGIN, BEFORE_LOGIN
from edge.gate.context import RequestContext
from edge.gate.headers import filter_request_headers, forwarding_headers
from edge.gate.rates import RateKey
from edge.gate.responses import Refused
from edge.gate.settings import GateSettings
from edge.http.origins import is_host
from edge.logins.caller import Caller
from edge.logins.credentials import PresentedCredentials
from edge.logins.identify import Identified
from edge.policies import Decision, Match, Policy, RateLimit, Verdict, decide, match

_MAX_CACHED_PATH_CHARS = 256


class Checks:
    """Bound to one policy. A reload creates a new `Checks`, so no request is checked against two policies."""

    def __init__(self, policy: Policy, settings: GateSettings, proxies: TrustedProxies | None = None) -> None:
        self.policy = policy
        self._settings = settings
        self._proxies = proxies or TrustedProxies(settings.trusted_proxy)
        # Cached, because most requests poll the same few paths.
        self._match = lru_cache(maxsize=2048)(partial(_match_as_anonymous, policy))

    def before_login(self, context: RequestContext) -> bool:
        """Find the client and the route, and filter the headers. Returns whether the route needs a login."""
        request = context.request
        forwarded_for = () if request.direct else request.headers.getall("X-Forwarded-For", ())
        context.client = self._proxies.client(request.peer, forwarded_for)
        path = request.target.partition("?")[0]
        find = self._match if len(path) <= _MAX_CACHED_PATH_CHARS else self._match.__wrapped__
        found, anonymous = find(request.method, path)
        # After a reload the steps run again on the same context, so earlier results are overwritten.
        context.match, context.decision, context.caller, context.admitted = found, anonymous, None, False
        if found.route is None or found.decision.verdict is not Verdict.FORWARD:
            return False
        context.upstream_headers, credential_headers = filter_request_headers(request.headers)
        context.credentials = PresentedCredentials(credential_headers)
        for condition in BEFORE_LOGIN:
            condition(context, found.route, self._settings)
        if not found.needs_caller:
            context.upstream_headers += credential_headers
        return found.needs_caller

    def after_login(self, context: RequestContext, who: Identified | None) -> RateKey | None:
        """Apply the policy to the caller. Returns what the rate store must count, if anything."""
        if who is not None:
            context.caller = who.caller
            context.decision = decide(context.match, who.caller.roles)
            # The backend gets only the credential that was checked, so it cannot act as another caller.
            context.upstream_headers += context.credentials.only(who.credential)
        route = context.decision.route
        if route is None or context.decision.verdict is not Verdict.FORWARD:
            return None
        for condition in AFTER_LOGIN:
            condition(context, route, self._settings)
        if route.rate_limit is None:
            return None
        counted = f"user:{context.caller.id}" if context.caller else limit_key(context.client)
        return route.id, route.rate_limit, counted

    def after_rate_limit(self, context: RequestContext, retry_after: float | None) -> None:
        """Add the forwarding headers. `retry_after` is the rate store's result: None if within the limit."""
        route = context.decision.route
        if route is None or context.decision.verdict is not Verdict.FORWARD:
            return
        if retry_after is not None:
            raise Refused(429, "rate_limited", f"This route allows {route.rate_limit}.", retry_after)
        request = context.request
        if origin := self._settings.public_origin:
            scheme, _, host = origin.partition("://")
        else:
            scheme, host = "https" if request.secure else "http", request.headers.get("Host", "")
            if host and not is_host(host):
                raise Refused(400, "bad_request", "The Host header is not a host name.")
        context.origin = f"{scheme}://{host}" if host else ""
        context.upstream_headers += forwarding_headers(context, scheme, host)
        context.admitted = True

    def run(
        self,
        context: RequestContext,
        caller: Caller | None,
        count: Callable[[str, RateLimit, str], float | None],
    ) -> None:
        """Run all three steps, with `caller` as the login check's result and `count` as the rate store."""
        try:
            needs_login = self.before_login(context)
            rate_key = self.after_login(context, Identified(caller, None) if needs_login and caller else None)
            self.after_rate_limit(context, count(*rate_key) if rate_key else None)
        except Refused as why:
            context.refuse(why)


def _match_as_anonymous(policy: Policy, method: str, path: str) -> tuple[Match, Decision]:
    found = match(policy, method, path)
    return found, decide(found, None)
