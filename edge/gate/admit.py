"""The gate as a carrier uses it: the pure `Checks`, plus the login check and the rate store to await."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

from edge.gate import cors
from edge.gate.address import TrustedProxies, limit_key
from edge.gate.admissions import Admissions
from edge.gate.checks import Checks, check_rate
from edge.gate.context import NO_CREDENTIALS, RequestContext
from edge.gate.locations import URL_HEADERS, public_url
from edge.gate.rates import LocalRateStore, RateStore
from edge.gate.responses import Refused
from edge.gate.settings import GateSettings
from edge.gate.shadow import Shadow
from edge.http.header_lines import HeaderBlock, block_of
from edge.http.messages import Headers
from edge.log_throttle import LogThrottle
from edge.logins.caller import CheckUnavailable, Invalid, TooManyFailures
from edge.logins.credentials import PresentedCredentials, issued_cookie, set_cookie_name
from edge.logins.identify import Identified, Identity
from edge.logins.reasons import Reason
from edge.logins.settings import login_origin
from edge.policies import Decision, Policy, Verdict, decide, load_policy, match
from edge.policies.core.forwarding import Forwarding
from edge.policies.core.own_pages import Page

log = logging.getLogger(__name__)

_AUTH_UNAVAILABLE_RETRY_SECONDS = 2
_INSPECTED = URL_HEADERS | {"set-cookie"}


class Gate:
    def __init__(
        self,
        policy: Policy,
        settings: GateSettings,
        identity: Identity,
        rates: RateStore | None = None,
        proxies: TrustedProxies | None = None,
        load: Callable[[Path], Policy] = load_policy,
    ) -> None:
        # Raises `PolicyError`, also for a policy that this edge cannot serve.
        self.load = load
        self.shadow: Shadow | None = None
        self.identity = identity
        self.rates = rates or LocalRateStore()
        # Why the policy file on disk is not the policy in force. None if it is.
        self.reload_error: str | None = None
        self._settings = settings
        self._proxies = proxies
        self.policy = policy
        self._logout_segments = match(policy, "POST", settings.logout_path).segments
        self._login_origin = login_origin(settings, settings.upstream)
        self._log_throttle = LogThrottle()

    @property
    def policy(self) -> Policy:
        return self._checks.policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._checks = Checks(policy, self._settings, self._proxies)
        self._admissions = Admissions()

    async def admit(self, context: RequestContext) -> None:
        """Decide on a request, and write the result into `context`."""
        checks, admissions = self._checks, self._admissions
        try:
            if (admission := admissions.find(context.request)) is None:
                await self._run_checks(context, checks, admissions)
            else:
                admission.apply(context)
                if admission.rate_key:
                    check_rate(admission.rate_key[1], await self.rates.hit(*admission.rate_key))
                context.admitted = True
        except Refused as why:
            # /help needs no login, so it is served even while logins cannot be checked.
            if context.decision.page is not Page.HELP:
                context.refuse(why)
            return
        except BaseException:
            # The client left, or the edge has a bug. The access log must not show a half-made decision.
            context.decision = Decision(Verdict.REFUSE, route=context.match.route)
            context.caller, context.admitted = None, False
            context.client = context.client or context.request.peer
            raise
        finally:
            # Free the parsed cookies: a head full of short ones takes 0.7 MiB, and a stream may stay open.
            context.credentials = NO_CREDENTIALS
        # A reload re-checks only the requests that were already forwarded, so it missed this one.
        if self._checks is not checks:
            context.forget_decision()
            await self.admit(context)

    async def _run_checks(self, context: RequestContext, checks: Checks, admissions: Admissions) -> None:
        who = None
        if checks.before_login(context):
            context.login_began = perf_counter()
            try:
                who = await self._identify(context.credentials, context.client)
            finally:
                context.login_seconds = perf_counter() - context.login_began
        rate_key = checks.after_login(context, who)
        checks.after_rate_limit(context, await self.rates.hit(*rate_key) if rate_key else None)
        logged_out = self._forget_login_on_logout(context)
        if self.shadow is not None:
            if self._checks is checks:
                self.shadow.compare(context, checks.read_facts(context))
        # A logout, like the shadow policy, has work to do on every request, so its admission is not kept.
        elif context.admitted and not logged_out and not isinstance(who, Invalid):
            admissions.offer(context, who, rate_key)

    def on_response(self, context: RequestContext, headers: HeaderBlock) -> HeaderBlock:
        """Handle the headers of the backend's response. Returns those to forward."""
        # A second time, because a login check may have been cached while the backend was ending the login.
        self._forget_login_on_logout(context)
        headers = headers.end_to_end()
        if not _INSPECTED.isdisjoint(headers.by_name) and (forwarding := context.decision.forwarding):
            headers = block_of(list(self._inspected(context, forwarding, headers.pairs())))
        return _with_added_headers(context, headers) if context.added_headers else headers

    def _inspected(
        self, context: RequestContext, forwarding: Forwarding, headers: Headers
    ) -> Iterator[tuple[str, str]]:
        backend, cookie_name = self._settings.backends[forwarding.backend], self._settings.cookie_name
        for name, value in headers:
            if name.lower() in URL_HEADERS:
                yield name, public_url(value, backend, context.origin, forwarding.keep_host)
            elif name.lower() != "set-cookie" or set_cookie_name(value) != cookie_name:
                yield name, value
            # A backend that is not trusted with the login must not sign a user out, or in as somebody else.
            elif forwarding.pass_login or backend == self._login_origin:
                if cookie := issued_cookie(value, cookie_name):
                    self.identity.signed_in(cookie)
                yield name, value
            elif self._log_throttle.allow(forwarding.backend):
                log.warning(
                    "removed the %s cookie that backend %s set: its route needs pass_login: true",
                    *(cookie_name, forwarding.backend),
                )

    async def still_forwards(self, context: RequestContext) -> bool:
        """Whether the current policy allows an open request, in the form in which it was forwarded."""
        checks, caller, admitted = self._checks, context.caller, context.decision
        facts = checks.read_facts(context)._replace(websocket=admitted.tunnel)
        found = match(checks.policy, context.request.method, context.request.target)
        # The route was public, and now needs a login.
        if found.needs_caller and caller is None:
            credentials = checks.read_credentials(context.request)
            try:
                who = None if credentials.problem() else await self._identify(credentials, context.client)
            except Refused:
                return False
            caller = who.caller if who else None
        was, now = admitted.delivery, decide(found, caller.roles if caller else None, facts).delivery
        return now is not None and not (was and was.exceeds(now))

    async def _identify(self, credentials: PresentedCredentials, client: str) -> Identified | Invalid:
        try:
            return await self.identity.identify(credentials, limit_key(client))
        except CheckUnavailable as error:
            message = "Your login cannot be checked just now. You are not signed out; try again."
            raise Refused(
                503, "auth_unavailable", message, _AUTH_UNAVAILABLE_RETRY_SECONDS, error.reason
            ) from None
        except TooManyFailures as error:
            message = "Too many invalid credentials came from your address."
            raise Refused(429, "rate_limited", message, error.retry_after, Reason.TOO_MANY_FAILURES) from None

    def is_logout(self, context: RequestContext) -> bool:
        return context.match.segments == self._logout_segments

    def _forget_login_on_logout(self, context: RequestContext) -> bool:
        """Returns whether the request is a logout."""
        if logout := context.admitted and self.is_logout(context):
            self.identity.signed_out(self._checks.read_credentials(context.request))
        return logout


def _with_added_headers(context: RequestContext, block: HeaderBlock) -> HeaderBlock:
    headers, by_name = block.pairs(), block.by_name
    added = [header for header in context.added_headers if header[0] == "Set-Cookie"]
    if added:
        # Otherwise a shared cache could give this caller's renewed cookie to others.
        added.append(("Cache-Control", "private"))
    if context.decision.cors:
        headers = [header for header in headers if header[0].lower() not in cors.REPLACED]
        added += cors.cors_headers(
            context.facts.origin, sorted(by_name.keys() - cors.REPLACED - {"set-cookie"})
        )
    elif context.decision.route and context.decision.route.origins:
        added += cors.cors_headers(None)
    # Ours come first, so that a cookie that the backend sets or clears wins over the renewed one.
    return block_of([*added, *headers])
