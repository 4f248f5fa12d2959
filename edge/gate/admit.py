"""The gate: path and route, then origin, caller and limits, then the headers that go on."""

from functools import lru_cache, partial
from math import ceil

from edge.gate.address import TrustedProxies, limit_key
from edge.gate.headers import public_location, sort_request_headers, without_hop_by_hop
from edge.gate.messages import Request, RequestContext, error_response, new_request_id
from edge.gate.origin import is_cross_origin_write, is_host
from edge.gate.rates import LocalRateStore, RateStore
from edge.gate.settings import GateSettings
from edge.gate.shadow import Shadow
from edge.gate.upstream import Headers
from edge.logins.caller import CheckUnavailable, TooManyFailures
from edge.logins.credentials import PresentedCredentials, issued_cookie
from edge.logins.identify import Identified, Identity
from edge.policies import Decision, Match, Policy, Route, Verdict, decide, match

_UNKNOWN_RETRY_SECONDS = 2
_MAX_REMEMBERED_PATH_CHARS = 256


class Refused(Exception):
    """A refusal that depends on more than the policy knows: the origin, the credentials or a limit."""

    def __init__(self, status: int, code: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after


def too_large(route: Route) -> Refused:
    return Refused(413, "body_too_large", f"This route takes a body of at most {route.max_body:,} bytes.")


def refuse(context: RequestContext, why: Refused) -> None:
    """Turn an admission into a refusal. Carriers use it too, for what shows only in the body."""
    route = context.decision.route
    context.decision = Decision(Verdict.REFUSE, why.status, why.code, str(why), route)
    headers = [] if why.retry_after is None else [("Retry-After", str(max(1, ceil(why.retry_after))))]
    context.refusal = error_response(why.status, why.code, str(why), context.id, headers)


def _for_anyone(policy: Policy, method: str, path: str) -> tuple[Match, Decision]:
    found = match(policy, method, path)
    return found, decide(found, None)


class Gate:
    def __init__(
        self,
        policy: Policy,
        settings: GateSettings,
        identity: Identity,
        rates: RateStore | None = None,
        proxies: TrustedProxies | None = None,
    ) -> None:
        self.policy = policy
        self.shadow: Shadow | None = None
        self.identity = identity
        self.rates = rates or LocalRateStore()
        self._settings = settings
        self._proxies = proxies or TrustedProxies(settings.trusted_proxy)
        self._logout = match(policy, "POST", settings.logout_path).segments

    @property
    def policy(self) -> Policy:
        """Replaced whole by a reload. Each verdict comes from one policy alone."""
        return self._policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._policy = policy
        # Most requests are polls of a few paths.
        self._remembered = lru_cache(maxsize=2048)(partial(_for_anyone, policy))

    async def admit(self, request: Request) -> RequestContext:
        policy, path = self._policy, request.target.partition("?")[0]
        judge = self._remembered if len(path) <= _MAX_REMEMBERED_PATH_CHARS else self._remembered.__wrapped__
        found, anonymous = judge(request.method, path)
        context = self._open(request, found, anonymous)
        try:
            if found.needs_caller or context.decision.verdict is Verdict.FORWARD:
                await self._admit_to_route(context, found)
        except Refused as why:
            refuse(context, why)
            return context
        # A reload during the checks could not see this request among the open ones.
        if self._policy is not policy:
            return await self.admit(request)
        decision = context.decision
        if self.shadow is not None:
            self.shadow.judge(context, identified=found.needs_caller)
        if decision.status and decision.code and decision.message:
            allow = [("Allow", ", ".join(decision.allow))] if decision.allow else []
            context.refusal = error_response(
                decision.status, decision.code, decision.message, context.id, allow
            )
        return context

    def abandoned(self, request: Request) -> RequestContext:
        """For the log of a request whose client left before `admit` had judged it."""
        found = match(self.policy, request.method, request.target)
        return self._open(request, found, Decision(Verdict.REFUSE, route=found.route))

    def _open(self, request: Request, found: Match, decision: Decision) -> RequestContext:
        forwarded_for = () if request.direct else request.headers.getall("X-Forwarded-For", ())
        client = self._proxies.client(request.peer, forwarded_for)
        return RequestContext(new_request_id(), request, client, found.segments, decision)

    async def _admit_to_route(self, context: RequestContext, found: Match) -> None:
        request = context.request
        headers, credentials = sort_request_headers(request.headers)
        presented = PresentedCredentials(credentials)
        # Another site's page can make a browser send cookies, but not a key.
        if not presented.keys and is_cross_origin_write(request, self._settings.public_origin):
            raise Refused(403, "cross_origin", "A write from a browser must come from this site's own pages.")
        if found.needs_caller:
            who = await self._identify(presented, context.client)
            context.caller = who.caller if who else None
            context.decision = decide(found, who.caller.role if who else None)
            credentials = presented.only(who.credential if who else None)
        if context.decision.verdict is Verdict.FORWARD and found.route is not None:
            await self._check_limits(context, found.route)
            context.headers = headers + credentials + self._forwarding_headers(context)
            if found.segments == self._logout:
                context.signing_out = presented
                self.identity.signed_out(presented)

    async def _identify(self, presented: PresentedCredentials, client: str) -> Identified | None:
        if problem := presented.problem():
            raise Refused(400, "bad_request", problem)
        try:
            return await self.identity.identify(presented, limit_key(client))
        except CheckUnavailable:
            message = "Your login cannot be checked just now. You are not signed out; try again."
            raise Refused(503, "auth_unavailable", message, _UNKNOWN_RETRY_SECONDS) from None
        except TooManyFailures as error:
            message = "Too many invalid credentials came from your address."
            raise Refused(429, "rate_limited", message, error.retry_after) from None

    async def _check_limits(self, context: RequestContext, route: Route) -> None:
        if (length := context.request.headers.get("Content-Length")) is not None:
            if not (length.isascii() and length.isdigit() and len(length) <= 20):
                raise Refused(400, "bad_request", "Content-Length is not a number.")
            if int(length) > route.max_body:
                raise too_large(route)
        if (limit := route.rate_limit) is not None:
            who = f"user:{context.caller.id}" if context.caller else limit_key(context.client)
            if (wait := await self.rates.hit(route.id, limit, who)) is not None:
                raise Refused(429, "rate_limited", f"This route allows {limit}.", wait)

    def _forwarding_headers(self, context: RequestContext) -> list[tuple[str, str]]:
        request = context.request
        if origin := self._settings.public_origin:
            scheme, _, host = origin.partition("://")
        else:
            scheme, host = "https" if request.secure else "http", request.headers.get("Host", "")
            if host and not is_host(host):
                raise Refused(400, "bad_request", "The Host header is not a host name.")
        headers = [
            ("X-Forwarded-For", context.client),
            ("X-Forwarded-Proto", scheme),
            ("X-Request-Id", context.id),
        ]
        if host:
            context.origin = f"{scheme}://{host}"
            headers.append(("X-Forwarded-Host", host))
        return headers

    def on_response(
        self, context: RequestContext, headers: Headers
    ) -> tuple[list[tuple[str, str]], dict[str, str]]:
        """Take note of the backend's answer. Returns its headers as they go on, also by lower-case name."""
        # Again, because a check may have finished while the backend was still ending the login.
        if context.signing_out is not None:
            self.identity.signed_out(context.signing_out)
        kept, by_name = without_hop_by_hop(headers)
        if "set-cookie" in by_name or "location" in by_name:
            for index, (name, value) in enumerate(kept):
                if name.lower() == "location":
                    kept[index] = name, public_location(value, self._settings.upstream, context.origin)
                elif name.lower() == "set-cookie" and (cookie := issued_cookie(value)):
                    self.identity.signed_in(cookie)
        return kept, by_name

    async def still_forwards(self, context: RequestContext) -> bool:
        """Whether today's policy allows a request that an earlier one admitted."""
        request = context.request
        found = match(self.policy, request.method, request.target)
        caller = context.caller
        if found.needs_caller and caller is None:
            try:
                who = await self._identify(
                    PresentedCredentials(sort_request_headers(request.headers)[1]), context.client
                )
            except Refused:
                return False
            caller = who.caller if who else None
        return decide(found, caller.role if caller else None).verdict is Verdict.FORWARD
