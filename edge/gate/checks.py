"""The gate's checks, with no I/O and nothing to await.

They come in three steps, because admission waits for two things: the login check and the rate store.

    before_login  ->  (identify the caller)  ->  after_login  ->  (count the request)  ->  after_rate_limit

Each step fills in the `RequestContext`, and may raise `Refused`. `Gate.admit` runs the steps and awaits what
lies between them. `Checks.run` runs them in one call, for a caller who is already known.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from textwrap import shorten
from typing import NamedTuple

from edge.escaping import printable
from edge.gate.address import TrustedProxies, limit_key
from edge.gate.context import RequestContext
from edge.gate.cors import cors_headers
from edge.gate.facts import match_request, other_origin, read_facts
from edge.gate.guards import AFTER_LOGIN, BEFORE_LOGIN
from edge.gate.headers import filter_request_headers, forwarding_headers, identity_headers, plain_name
from edge.gate.rates import RateKey
from edge.gate.responses import Refused
from edge.gate.settings import GateSettings
from edge.gate.sign_in import challenges, sign_in_location
from edge.http.messages import Request
from edge.http.origins import is_host
from edge.logins.caller import Caller, Invalid
from edge.logins.credentials import PresentedCredentials
from edge.logins.identify import Identified
from edge.logins.reasons import Reason
from edge.logins.settings import credential_names
from edge.policies import Decision, Match, Policy, RateLimit, RequestFacts, decide, match
from edge.policies.core.conditions import SAFE_METHODS
from edge.policies.core.decisions import FORWARD
from edge.policies.core.own_pages import Page
from edge.policies.core.routes import Access

_MAX_CACHED_PATH_CHARS = 256
_MAX_SHOWN_ROLES_CHARS = 200


class Checks:
    """Bound to one policy. A reload creates a new `Checks`, so no request is checked against two policies."""

    def __init__(self, policy: Policy, settings: GateSettings, proxies: TrustedProxies | None = None) -> None:
        self.policy = policy
        self._settings = settings
        self._proxies = proxies or TrustedProxies(settings.trusted_proxy)
        self._names = credential_names(settings)
        self._identity_names = frozenset(map(plain_name, settings.identity_header))
        self._protected = [route for route in policy.routes if route.access is Access.AUTHENTICATED]
        # Cached, because most requests poll the same few paths.
        self._match = lru_cache(maxsize=2048)(partial(_match_as_anonymous, policy))

    def before_login(self, context: RequestContext) -> bool:
        """Find the client and the route, and filter the headers. Returns whether to identify the caller."""
        request = context.request
        forwarded_for = () if request.direct else request.headers.getall("X-Forwarded-For", ())
        context.client = self._proxies.client(request.peer, forwarded_for)
        path = request.target.partition("?")[0]
        find = self._match if len(path) <= _MAX_CACHED_PATH_CHARS else self._match.__wrapped__
        context.match, context.decision, reads_headers, reads_facts = find(request.method, path)
        if not reads_headers:
            return False
        context.forwarded_headers, credential_headers = filter_request_headers(
            request.headers, self._identity_names
        )
        context.credentials = PresentedCredentials(credential_headers, self._names)
        if request.method not in SAFE_METHODS and not reads_facts:
            reads_facts = other_origin(request, self._settings.public_origin) is not None
        if reads_facts and not self._check_facts(context):
            return False
        if (route := context.match.route) is None:
            # /help shows a visitor's own routes. It must not let a network test logins that no route would.
            reachable = any(each.takes_address(context.client) for each in self._protected)
            return reachable and not context.credentials.problem()
        for guard in BEFORE_LOGIN:
            guard(context, route, self._settings)
        if context.match.needs_caller:
            return True
        passed = credential_headers if route.forwarding.pass_login else context.credentials.without_login()
        context.forward_headers(passed)
        return False

    def _check_facts(self, context: RequestContext) -> bool:
        """Apply the route's conditions on address and origin. Returns whether the request may go on."""
        request = context.request
        context.facts = facts = read_facts(
            request, context.client, context.credentials, self._settings.public_origin
        )
        if request.method == "OPTIONS":
            context.match = match_request(self.policy, request, facts)
        context.decision = decision = decide(context.match, None, facts)
        if decision.route and decision.route.origins:
            context.added_headers = cors_headers(facts.origin if decision.cors else None)
        return decision.verdict is FORWARD or decision.code == "unauthenticated"

    def read_credentials(self, request: Request) -> PresentedCredentials:
        """For use after the checks, which do not keep them."""
        return PresentedCredentials(filter_request_headers(request.headers)[1], self._names)

    def read_facts(self, context: RequestContext) -> RequestFacts:
        """For another policy, whose route may depend on facts that the checks had no need to read."""
        credentials = self.read_credentials(context.request)
        return read_facts(context.request, context.client, credentials, self._settings.public_origin)

    def after_login(self, context: RequestContext, who: Identified | Invalid | None) -> RateKey | None:
        """Apply the policy to the caller. Returns what the rate store must count, if anything."""
        if isinstance(who, Identified):
            self._accept_login(context, who)
        elif context.decision.code == "unauthenticated":
            context.reason = None if who is None else who.reason
            self._ask_for_login(context)
        route = context.decision.route
        if route is None or context.decision.verdict is not FORWARD:
            return None
        for guard in AFTER_LOGIN:
            guard(context, route, self._settings)
        if route.rate_limit is None:
            return None
        counted = f"user:{context.caller.id}" if context.caller else limit_key(context.client)
        return route.id, route.rate_limit, counted

    def _accept_login(self, context: RequestContext, who: Identified) -> None:
        context.caller = who.caller
        context.decision = decision = decide(context.match, who.caller.roles, context.facts)
        if who.set_cookies:
            renewal = [("Set-Cookie", line) for line in who.set_cookies]
            context.added_headers = [*context.added_headers, *renewal]
        if decision.route is None or decision.verdict is not FORWARD:
            if decision.code == "role_required":
                _name_roles(context, who.caller)
            return
        if decision.route.forwarding.pass_login:
            # The backend gets only the credential that was checked, so it cannot act as another caller.
            renewed = who.renewed if who.set_cookies else None
            context.forward_headers(context.credentials.only(who.credential, renewed))
        else:
            context.forward_headers(context.credentials.without_login())
        if self._identity_names:
            context.forward_headers(identity_headers(who.caller, self._settings.identity_header))

    def _ask_for_login(self, context: RequestContext) -> None:
        if url := self._settings.sign_in_url:
            context.sign_in_location = sign_in_location(context.request, url, self._settings.public_origin)
        if not context.sign_in_location:
            context.added_headers = [
                *context.added_headers,
                *challenges(context.request, self._names.extra_schemes),
            ]

    def after_rate_limit(self, context: RequestContext, retry_after: float | None) -> None:
        """Add the forwarding headers. `retry_after` is the rate store's result: None if within the limit."""
        route = context.decision.route
        if route is None or context.decision.verdict is not FORWARD:
            return
        if route.rate_limit:
            check_rate(route.rate_limit, retry_after)
        request = context.request
        if origin := self._settings.public_origin:
            scheme, _, host = origin.partition("://")
        else:
            scheme, host = "https" if request.secure else "http", request.headers.get("Host", "")
            if host and not is_host(host):
                raise Refused(400, "bad_request", "The Host header is not a host name.")
        context.origin = f"{scheme}://{host}" if host else ""
        context.forward_headers(forwarding_headers(context, scheme, host))
        if route.forwarding.keep_host:
            context.upstream_host = host or None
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


def check_rate(limit: RateLimit, retry_after: float | None) -> None:
    if retry_after is not None:
        raise Refused(429, "rate_limited", f"This route allows {limit}.", retry_after)


def _name_roles(context: RequestContext, caller: Caller) -> None:
    """Tell the caller which roles the edge found, as a wrong `--roles-from` looks like a wrong role."""
    context.reason = Reason.WRONG_ROLE if caller.roles else Reason.NO_ROLE
    roles = shorten(printable(", ".join(caller.roles)), _MAX_SHOWN_ROLES_CHARS, placeholder=" ...")
    found = f"Your roles: {roles}." if caller.roles else "Your login has no role."
    context.decision = replace(context.decision, message=f"{context.decision.message} {found}")


class _Matched(NamedTuple):
    match: Match
    anonymous: Decision
    reads_headers: bool
    # The decision depends on the `RequestFacts`, whatever the headers say.
    reads_facts: bool


def _match_as_anonymous(policy: Policy, method: str, path: str) -> _Matched:
    found = match(policy, method, path)
    route = found.route if found.decision.verdict is FORWARD else None
    conditional = route and (route.networks or route.origins or route.forwarding.websocket)
    # Any OPTIONS request may be the preflight of another route's request.
    reads_facts = bool(conditional) or method == "OPTIONS"
    reads_headers = reads_facts or route is not None or found.decision.page is Page.HELP
    return _Matched(found, decide(found, None), reads_headers, reads_facts)
