"""Checks the logins. Each credential is tried twice: by the doctor's own check, and at the edge.

The doctor's check knows why a credential is refused, which the edge tells no client. The edge has the last
word: where it works although the doctor's check does not, the doctor has other settings or another network,
and that is only a warning.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from edge.cli.doctor import attempts, paths
from edge.cli.doctor.attempts import Attempt, OwnCheck
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.edge_logins import EdgeLogins, lets_in
from edge.cli.doctor.probe import ProbeResult, get, without_query
from edge.cli.doctor.reasons import advice_for
from edge.cli.doctor.report import Hop, Level
from edge.logins.caller import CheckUnavailable, Invalid, Login
from edge.logins.credentials import Credential
from edge.logins.reasons import Reason
from edge.logins.renewal import renewed_cookie
from edge.logins.settings import SESSION_PATH
from edge.policies.core.forwarding import UPSTREAM

_EDGE_DIFFERS = (
    "The edge's own check works. So the doctor lacks the edge's login settings, "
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
    # The edge checks a made-up credential in another way than the doctor's settings say.
    differs: bool = False

    async def run(self) -> None:
        settings, add = self.deployment.settings, partial(self.deployment.report.add, Hop.LOGIN)
        await self.edge.check_without_credential()
        for attempt in attempts.made_up(settings):
            await self._try_made_up(attempt)
        for attempt in attempts.real(settings):
            await self._try_real(attempt)
        if not settings.api_key:
            add("key", Level.SKIP, "A real API key was not tested. Set HWLAB_API_KEY.")
        if not settings.cookie:
            add("cookie", Level.SKIP, "A real cookie was not tested. Set HWLAB_SESSION_COOKIE.")
        if self.deployment.report.is_cloud_api:
            await self._check_cloud_api()

    async def _at_edge(self, credential: Credential, is_real: bool) -> ProbeResult | None:
        upstream_is_down = self.deployment.report.has(Hop.BACKEND, Level.FAIL)
        if upstream_is_down and self.own.checker(credential).is_upstream:
            return None
        return await self.edge.send(credential, is_real)

    async def _try_made_up(self, attempt: Attempt) -> None:
        add = partial(self.deployment.report.add, Hop.LOGIN, attempt.check)
        checker = self.own.checker(attempt.credential)
        result = await self.own.run(attempt.credential)
        response = await self._at_edge(attempt.credential, is_real=False)
        edge_rejects = response is not None and response.edge_error == "unauthenticated"
        edge_fails = response is not None and response.edge_error == "auth_unavailable"
        no_route = edge_fails if result is None else _reason(result) is Reason.CHECK_BAD_RESPONSE
        if attempt.check == "made-up-key" and no_route and not edge_rejects and self._needs_no_keys():
            message = f"{checker.name} checks no API keys, so a request with one gets 503."
            level = Level.WARN if self.deployment.report.is_cloud_api else Level.SKIP
            add(level, message, "If programs use keys here, give --key-path.")
            return
        if isinstance(result, Invalid):
            add(Level.OK, self._rejects(attempt))
        elif result is None:
            self._skip(attempt)
        else:
            self.differs |= edge_rejects
            self._add_fault(attempt, result, edge_works=edge_rejects)
        if response:
            self.edge.judge_made_up(attempt, response, _reason(result))

    def _rejects(self, attempt: Attempt) -> str:
        if attempt.check != "jwt-keys":
            return f"{self.own.checker(attempt.credential).name} rejects {attempt.name}."
        if self.deployment.settings.jwks_url:
            return "The JWKS was fetched, and holds a signing key."
        return "The JWT secret file is usable."

    def _needs_no_keys(self) -> bool:
        """Whether keys go to /auth/session only by default, in a deployment whose logins are elsewhere."""
        settings = self.deployment.settings
        keys = [each.credential for each in attempts.real(settings) if each.check == "key"]
        if settings.key_path or any(self.own.checker(key).path for key in keys):
            return False
        own_route = settings.session_path != SESSION_PATH and settings.session_path.startswith("/")
        return self.differs or own_route or (settings.verifies_jwts and settings.session_path == SESSION_PATH)

    async def _try_real(self, attempt: Attempt) -> None:
        result = await self.own.run(attempt.credential)
        credential = attempt.credential
        if isinstance(result, Login):
            # A service that renews a cookie may have made the old value invalid.
            credential = renewed_cookie(result.set_cookies) or credential
        response = await self._at_edge(credential, is_real=True)
        edge_works = response is not None and lets_in(response)
        if isinstance(result, Login):
            self._add_login(attempt, result)
        elif result is None:
            self._skip(attempt)
        else:
            hint = None if edge_works else await self._wrong_route_advice(attempt, result)
            # The edge's cache can hide a timeout, if the doctor is known to check as the edge does.
            hidden = result.reason is Reason.CHECK_TIMEOUT and not self.differs
            self._add_fault(attempt, result, edge_works and not hidden, hint)
        if response:
            self.edge.judge_real(attempt, response, _reason(result), isinstance(result, Login))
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
        if key and not key.name and self.own.checker(key).is_upstream:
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
