"""The gate: path and route, then origin, caller and limits, then the headers that go on."""

from functools import lru_cache, partial
from math import ceil

from edge.gate.address import Proxies, limit_key
from edge.gate.headers import public_location, sort_request_headers, without_hop_by_hop
from edge.gate.messages import Admission, Request, error_answer, new_request_id
from edge.gate.origin import is_cross_origin_write, is_host
from edge.gate.rates import LocalRates, Rates
from edge.gate.settings import GateSettings
from edge.gate.shadow import Shadow
from edge.gate.upstream import Headers
from edge.logins.caller import TooManyFailures, Unknown
from edge.logins.credentials import Presented, issued_cookie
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


def refuse(admission: Admission, why: Refused) -> None:
    """Turn an admission into a refusal. Carriers use it too, for what shows only in the body."""
    route = admission.decision.route
    admission.decision = Decision(Verdict.REFUSE, why.status, why.code, str(why), route)
    headers = [] if why.retry_after is None else [("Retry-After", str(max(1, ceil(why.retry_after))))]
    admission.refusal = error_answer(why.status, why.code, str(why), admission.id, headers)


def _for_anyone(policy: Policy, method: str, path: str) -> tuple[Match, Decision]:
    found = match(policy, method, path)
    return found, decide(found, None)


class Gate:
    def __init__(
        self,
        policy: Policy,
        settings: GateSettings,
        identity: Identity,
        rates: Rates | None = None,
        proxies: Proxies | None = None,
    ) -> None:
        self.policy = policy
        self.shadow: Shadow | None = None
        self.identity = identity
        self.rates = rates or LocalRates()
        self._settings = settings
        self._proxies = proxies or Proxies(settings.trusted_proxy)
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

    async def admit(self, request: Request) -> Admission:
        policy, path = self._policy, request.target.partition("?")[0]
        judge = self._remembered if len(path) <= _MAX_REMEMBERED_PATH_CHARS else self._remembered.__wrapped__
        found, anonymous = judge(request.method, path)
        admission = self._open(request, found, anonymous)
        try:
            if found.needs_caller or admission.decision.verdict is Verdict.FORWARD:
                await self._admit_to_route(admission, found)
        except Refused as why:
            refuse(admission, why)
            return admission
        # A reload during the checks could not see this request among the open ones.
        if self._policy is not policy:
            return await self.admit(request)
        decision = admission.decision
        if self.shadow is not None:
            self.shadow.judge(admission, identified=found.needs_caller)
        if decision.status and decision.code and decision.message:
            allow = [("Allow", ", ".join(decision.allow))] if decision.allow else []
            admission.refusal = error_answer(
                decision.status, decision.code, decision.message, admission.id, allow
            )
        return admission

    def abandoned(self, request: Request) -> Admission:
        """For the log of a request whose client left before `admit` had judged it."""
        found = match(self.policy, request.method, request.target)
        return self._open(request, found, Decision(Verdict.REFUSE, route=found.route))

    def _open(self, request: Request, found: Match, decision: Decision) -> Admission:
        forwarded_for = () if request.direct else request.headers.getall("X-Forwarded-For", ())
        client = self._proxies.client(request.peer, forwarded_for)
        return Admission(new_request_id(), request, client, found.segments, decision)

    async def _admit_to_route(self, admission: Admission, found: Match) -> None:
        request = admission.request
        headers, credentials = sort_request_headers(request.headers)
        presented = Presented(credentials)
        # Another site's page can make a browser send cookies, but not a key.
        if not presented.keys and is_cross_origin_write(request, self._settings.public_origin):
            raise Refused(403, "cross_origin", "A write from a browser must come from this site's own pages.")
        if found.needs_caller:
            who = await self._identify(presented, admission.client)
            admission.caller = who.caller if who else None
            admission.decision = decide(found, who.caller.role if who else None)
            credentials = presented.only(who.credential if who else None)
        if admission.decision.verdict is Verdict.FORWARD and found.route is not None:
            await self._check_limits(admission, found.route)
            admission.headers = headers + credentials + self._forwarding_headers(admission)
            if found.segments == self._logout:
                admission.signing_out = presented
                self.identity.signed_out(presented)

    async def _identify(self, presented: Presented, client: str) -> Identified | None:
        if problem := presented.problem():
            raise Refused(400, "bad_request", problem)
        try:
            return await self.identity.identify(presented, limit_key(client))
        except Unknown:
            message = "Your login cannot be checked just now. You are not signed out; try again."
            raise Refused(503, "auth_unavailable", message, _UNKNOWN_RETRY_SECONDS) from None
        except TooManyFailures as error:
            message = "Too many invalid credentials came from your address."
            raise Refused(429, "rate_limited", message, error.retry_after) from None

    async def _check_limits(self, admission: Admission, route: Route) -> None:
        if (length := admission.request.headers.get("Content-Length")) is not None:
            if not (length.isascii() and length.isdigit() and len(length) <= 20):
                raise Refused(400, "bad_request", "Content-Length is not a number.")
            if int(length) > route.max_body:
                raise too_large(route)
        if (limit := route.rate_limit) is not None:
            who = f"user:{admission.caller.id}" if admission.caller else limit_key(admission.client)
            if (wait := await self.rates.hit(route.id, limit, who)) is not None:
                raise Refused(429, "rate_limited", f"This route allows {limit}.", wait)

    def _forwarding_headers(self, admission: Admission) -> list[tuple[str, str]]:
        request = admission.request
        if origin := self._settings.public_origin:
            scheme, _, host = origin.partition("://")
        else:
            scheme, host = "https" if request.secure else "http", request.headers.get("Host", "")
            if host and not is_host(host):
                raise Refused(400, "bad_request", "The Host header is not a host name.")
        headers = [
            ("X-Forwarded-For", admission.client),
            ("X-Forwarded-Proto", scheme),
            ("X-Request-Id", admission.id),
        ]
        if host:
            admission.origin = f"{scheme}://{host}"
            headers.append(("X-Forwarded-Host", host))
        return headers

    def answered(
        self, admission: Admission, headers: Headers
    ) -> tuple[list[tuple[str, str]], dict[str, str]]:
        """Take note of the backend's answer. Returns its headers as they go on, also by lower-case name."""
        # Again, because a check may have finished while the backend was still ending the login.
        if admission.signing_out is not None:
            self.identity.signed_out(admission.signing_out)
        kept, by_name = without_hop_by_hop(headers)
        if "set-cookie" in by_name or "location" in by_name:
            for index, (name, value) in enumerate(kept):
                if name.lower() == "location":
                    kept[index] = name, public_location(value, self._settings.upstream, admission.origin)
                elif name.lower() == "set-cookie" and (cookie := issued_cookie(value)):
                    self.identity.signed_in(cookie)
        return kept, by_name

    async def still_forwards(self, admission: Admission) -> bool:
        """Whether today's policy allows a request that an earlier one admitted."""
        request = admission.request
        found = match(self.policy, request.method, request.target)
        caller = admission.caller
        if found.needs_caller and caller is None:
            try:
                who = await self._identify(
                    Presented(sort_request_headers(request.headers)[1]), admission.client
                )
            except Refused:
                return False
            caller = who.caller if who else None
        return decide(found, caller.role if caller else None).verdict is Verdict.FORWARD
