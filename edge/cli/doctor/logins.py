"""Checks the logins. Each credential is tried twice: by the doctor's own check, and at the edge.

The doctor's check knows why a credential is refused, which the edge tells no client. The edge has the last
word: where it works although the doctor's check does not, the doctor has other settings or another network,
and that is only a warning.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from edge.cli.doctor import attempts, paths
from edge.cli.doctor.attempts import Attempt, Checker, OwnCheck
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.edge_logins import EdgeLogins, lets_in, timed_out, where_logged
from edge.cli.doctor.probe import ProbeResult, get, without_query
from edge.cli.doctor.reasons import advice_for
from edge.cli.doctor.report import Hop, Level
from edge.logins.caller import CheckUnavailable, Invalid, Login
from edge.logins.credentials import Credential
from edge.logins.reasons import Reason
from edge.logins.renewal import renewed_cookie
from edge.logins.settings import SESSION_PATH
from edge.policies.core.forwarding import UPSTREAM

_LOGIN_FLAGS = "--session-path, --key-path, --jwt-secret-file or --jwks-url"
_EDGE_DIFFERS = (
    f"The edge's own check works. So the doctor lacks the edge's login settings ({_LOGIN_FLAGS}), "
    "or reaches the login service in another way."
)


async def check_logins(deployment: Deployment, base: str | None) -> list[Credential]:
    """Returns the real credentials that the edge takes. `base` is where the upstream's login route is."""
    async with AsyncExitStack() as stack:
        checks = _LoginChecks(deployment, OwnCheck(deployment, base, stack), EdgeLogins(deployment))
        await checks.run()
    return checks.accepted


@dataclass(slots=True)
class _LoginChecks:
    deployment: Deployment
    own: OwnCheck
    edge: EdgeLogins
    accepted: list[Credential] = field(default_factory=list)
    # The checkers that could not judge a made-up credential, although the edge could.
    not_the_edges: list[Checker] = field(default_factory=list)
    edge_checks_cookies: bool = False

    async def run(self) -> None:
        settings, add = self.deployment.settings, partial(self.deployment.report.add, Hop.LOGIN)
        await self.edge.check_without_credential()
        for attempt in attempts.made_up(settings):
            await self._try_made_up(attempt)
        for attempt in attempts.real(settings):
            await self._try_real(attempt)
        report = self.deployment.report
        has_verdict = any((each.hop, each.check) == (Hop.LOGIN, "edge") for each in report.findings)
        if report.has(Hop.BACKEND, Level.FAIL) and not has_verdict:
            add("edge", Level.SKIP, "The edge's own check was not tested. It needs the upstream.")
        if not settings.api_key:
            add("key", Level.SKIP, "A real API key was not tested. Set HWLAB_API_KEY.")
        if not settings.cookie:
            add("cookie", Level.SKIP, "A real cookie was not tested. Set HWLAB_SESSION_COOKIE.")
        if report.is_cloud_api:
            await self._check_cloud_api()

    async def _at_edge(self, credential: Credential, is_real: bool) -> ProbeResult | None:
        upstream_is_down = self.deployment.report.has(Hop.BACKEND, Level.FAIL)
        if upstream_is_down and self.own.checker(credential).is_upstream:
            return None
        return await self.edge.send(credential, is_real)

    async def _try_made_up(self, attempt: Attempt) -> None:
        add = partial(self.deployment.report.add, Hop.LOGIN, attempt.check)
        result = await self.own.run(attempt.credential)
        response = await self._at_edge(attempt.credential, is_real=False)
        edge_rejects = response is not None and response.edge_error == "unauthenticated"
        self.edge_checks_cookies |= edge_rejects and attempt.check == "made-up-cookie"
        is_optional = attempt.check == "made-up-key" and not edge_rejects and self._may_have_no_keys()
        if is_optional and await self._excuse_key(attempt, result, response):
            return
        if isinstance(result, Invalid):
            add(Level.OK, self._rejects(attempt))
        elif result is None:
            self._skip(attempt)
        else:
            if edge_rejects:
                self.not_the_edges.append(self.own.checker(attempt.credential))
            self._add_fault(attempt, result, edge_works=edge_rejects)
        if response:
            self.edge.judge_made_up(attempt, response, _reason(result))

    def _rejects(self, attempt: Attempt) -> str:
        if attempt.check != "jwt-keys":
            return f"{self.own.checker(attempt.credential).name} rejects {attempt.name}."
        if self.deployment.settings.jwks_url:
            return "The JWKS was fetched, and holds a signing key."
        return "The JWT secret file is usable."

    def _may_have_no_keys(self) -> bool:
        """Whether nothing says that keys are used, in a deployment that has another kind of login."""
        settings = self.deployment.settings
        keys = [each.credential for each in attempts.real(settings) if each.check == "key"]
        if settings.key_path or any(self.own.checker(key).path for key in keys):
            return False
        own_route = settings.session_path != SESSION_PATH and settings.session_path.startswith("/")
        return (
            self.edge_checks_cookies
            or own_route
            or (settings.verifies_jwts and settings.session_path == SESSION_PATH)
        )

    async def _excuse_key(
        self,
        attempt: Attempt,
        result: Login | Invalid | CheckUnavailable | None,
        response: ProbeResult | None,
    ) -> bool:
        """Whether the made-up key failed for want of a key route, or may have. If so, says so."""
        add = partial(self.deployment.report.add, Hop.LOGIN, attempt.check)
        edge_fails = response is not None and response.edge_error == "auth_unavailable"
        if response and (lets_in(response) or timed_out(response)):
            return False
        if result is None and response and edge_fails:
            message = "The edge cannot check a made-up key, and the cause is unknown. It may take no keys."
            advice = f"{where_logged(response)} Give --upstream, and the edge's {_LOGIN_FLAGS}."
            add(Level.WARN, message, advice, code=response.edge_error)
            return True
        if _reason(result) is Reason.CHECK_BAD_RESPONSE and await self.own.lacks_route(attempt.credential):
            name = self.own.checker(attempt.credential).name
            level = Level.WARN if self.deployment.report.is_cloud_api else Level.SKIP
            advice = "If programs use keys here, give --key-path."
            add(level, f"{name} checks no API keys, so a request with one gets 503.", advice)
            return True
        return False

    def _may_check(self, real: Credential) -> bool:
        """A service that is not the edge's login service must not get a real credential."""
        path = self.own.checker(real).path
        return path is None or all(each.path != path for each in self.not_the_edges)

    async def _try_real(self, attempt: Attempt) -> None:
        may_check = self._may_check(attempt.credential)
        result = await self.own.run(attempt.credential) if may_check else None
        credential = attempt.credential
        if isinstance(result, Login):
            # A service that renews a cookie may have made the old value invalid.
            credential = renewed_cookie(result.set_cookies) or credential
        response = await self._at_edge(credential, is_real=True)
        edge_works = response is not None and lets_in(response)
        if isinstance(result, Login):
            self._add_login(attempt, result)
        elif not may_check:
            name = self.own.checker(credential).name
            message = (
                f"The {attempt.check} was not sent to {name}, which could not judge a made-up credential."
            )
            self.deployment.report.add(Hop.LOGIN, attempt.check, Level.WARN, message, _EDGE_DIFFERS)
        elif result is None:
            self._skip(attempt)
        else:
            hint = None if edge_works else await self._wrong_route_advice(attempt, result)
            # The edge's cache can hide a timeout, if the doctor is known to check as the edge does.
            hidden = result.reason is Reason.CHECK_TIMEOUT and not self.not_the_edges
            self._add_fault(attempt, result, edge_works and not hidden, hint)
        if response:
            self.edge.judge_real(
                attempt, response, _reason(result), result if isinstance(result, Login) else None
            )
            if edge_works:
                self.accepted.append(credential)
                if result is None:
                    await self.edge.time_check(credential, response)

    def _add_login(self, attempt: Attempt, login: Login) -> None:
        add = partial(self.deployment.report.add, Hop.LOGIN, attempt.check)
        settings, checker = self.deployment.settings, self.own.checker(attempt.credential)
        takes = f"{checker.name} takes {attempt.name}"
        if roles := ", ".join(login.caller.roles):
            add(Level.OK, f"{takes}: {login.caller.id}, role {roles}.")
            return
        policy = self.deployment.policy
        level = Level.OK if policy and not any(route.roles for route in policy.routes) else Level.WARN
        where = settings.roles_from if checker.path else settings.jwt_roles_from
        advice = "Routes with `roles` will refuse this caller." if level is Level.WARN else None
        add(level, f"{takes}: {login.caller.id}, with no role at {where}.", advice, reason=Reason.NO_ROLE)

    def _add_fault(
        self,
        attempt: Attempt,
        result: Login | Invalid | CheckUnavailable,
        edge_works: bool,
        advice: str | None = None,
        level: Level = Level.FAIL,
    ) -> None:
        checker, reason = self.own.checker(attempt.credential), _reason(result)
        if isinstance(result, Login):
            message, advice = f"{checker.name} accepts {attempt.name}.", "Anyone can sign in."
        else:
            advice = advice or advice_for(
                result.reason, checker, attempt.credential, self.deployment.settings
            )
            if isinstance(result, Invalid):
                message = f"{checker.name} does not take {attempt.name}: {reason}."
            else:
                message = f"Given {attempt.name}, {result}."
        if edge_works:
            level, advice = Level.WARN, _EDGE_DIFFERS
        self.deployment.report.add(Hop.LOGIN, attempt.check, level, message, advice, reason=reason)

    def _skip(self, attempt: Attempt) -> None:
        if self.own.is_usable:
            path = self.own.checker(attempt.credential).name
            message = f"The doctor cannot check {attempt.name} itself: it has no way to {path}."
            advice = None if self.deployment.settings.upstream else "Give --upstream."
            self.deployment.report.add(Hop.LOGIN, attempt.check, Level.SKIP, message, advice)

    async def _wrong_route_advice(self, attempt: Attempt, result: Invalid | CheckUnavailable) -> str | None:
        """cloud-api may know the credential at its API, and not at the login route."""
        checker, settings = self.own.checker(attempt.credential), self.deployment.settings
        path = self._cloud_api_path()
        if not (path and settings.upstream and checker.is_upstream and isinstance(result, Invalid)):
            return None
        if (await get(settings.upstream + path, settings.timeout, attempt.credential)).status != 200:
            return None
        return f"{without_query(path)} does take it, so set {checker.flag} to a route that names its actor."

    def _cloud_api_path(self) -> str | None:
        """The protected path, if it is one of cloud-api's."""
        deployment, path = self.deployment, self.edge.path
        route = paths.forwarding_route(deployment.policy, path) if deployment.policy and path else None
        elsewhere = route is not None and route.forwarding.backend != UPSTREAM
        return path if deployment.report.is_cloud_api and not elsewhere else None

    async def _check_cloud_api(self) -> None:
        settings = self.deployment.settings
        key = settings.key_credential(settings.api_key) if settings.api_key else None
        if key and not key.name and self.own.checker(key).is_upstream and self._may_check(key):
            attempt = Attempt("x-api-key", "", "the key in X-Api-Key", Credential("X-Api-Key", key.secret))
            if isinstance(result := await self.own.run(attempt.credential), Login):
                self._add_login(attempt, result)
            elif result is not None:
                # Only a warning: hwlab-cli sends a Bearer token, so no client here depends on that header.
                self._add_fault(attempt, result, edge_works=False, level=Level.WARN)
        path, report = self._cloud_api_path(), self.deployment.report
        if not (settings.upstream and path) or report.has(Hop.BACKEND, Level.FAIL):
            return
        if 200 <= (await get(settings.upstream + path, settings.timeout)).status < 300:
            message = f"cloud-api serves {without_query(path)} to direct requests with no login."
            advice = "It has a public port, so it must authenticate every request itself."
            report.add(Hop.LOGIN, "judges", Level.WARN, message, advice)


def _reason(result: Login | Invalid | CheckUnavailable | None) -> Reason | None:
    return result.reason if isinstance(result, Invalid | CheckUnavailable) else None
