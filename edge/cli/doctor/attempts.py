"""The credentials that the doctor tries, and its own check of each, with the code that the edge runs."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import NamedTuple

import jwt

from edge.cli.doctor import paths
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.probe import get, without_query
from edge.cli.doctor.report import Hop, Level
from edge.cli.doctor.settings import DoctorSettings
from edge.gate.build import build_logins
from edge.gate.settings import NO_UPSTREAM, GateSettings, StartError
from edge.logins.caller import CheckResult, CheckUnavailable
from edge.logins.credentials import Credential, login_cookie
from edge.logins.identify import CHECK_SECONDS, Logins
from edge.logins.settings import LoginSettings, is_url, key_path
from edge.logins.tokens import TokenCheck
from edge.policies import Access
from edge.policies.core.forwarding import UPSTREAM


class Attempt(NamedTuple):
    # The `check` of the finding about the doctor's own check, and of the one about the edge's.
    check: str
    edge_check: str
    name: str
    credential: Credential


def made_up(settings: DoctorSettings) -> list[Attempt]:
    """New values on each run, so that the edge's cache cannot hide a slow check."""
    value = f"made-up-by-the-doctor-{secrets.token_hex(8)}"
    cookie, key = login_cookie(value, settings.cookie_name), settings.key_credential(f"hwl_live_{value}")
    found = [
        Attempt("made-up-cookie", "edge-made-up-cookie", "a made-up cookie", cookie),
        Attempt("made-up-key", "edge", "a made-up key", key),
    ]
    if settings.verifies_jwts:
        # An unknown `kid` makes the check fetch the JWKS.
        token = jwt.encode({"sub": value}, secrets.token_hex(32), headers={"kid": value})
        cookie = login_cookie(token, settings.cookie_name)
        found.insert(0, Attempt("jwt-keys", "edge-made-up-jwt", "a made-up JWT", cookie))
    return found


def real(settings: DoctorSettings) -> list[Attempt]:
    found = []
    if settings.api_key:
        key = settings.key_credential(settings.api_key)
        name = f"the key under the scheme {key.name}" if key.name else "the key as a Bearer token"
        found.append(Attempt("key", "edge-key", name, key))
    if settings.cookie:
        cookie = login_cookie(settings.cookie, settings.cookie_name)
        found.append(Attempt("cookie", "edge-cookie", "the cookie", cookie))
    return found


class Checker(NamedTuple):
    """What decides on a credential."""

    # The subject of a message, such as "/auth/session".
    name: str
    flag: str
    # The login service's path or URL. None for a JWT, which needs no service.
    path: str | None = None

    @property
    def is_upstream(self) -> bool:
        return self.path is not None and not is_url(self.path)


class OwnCheck:
    """The edge's login check, run in this process. It has no cache, and it gives the reason for a refusal."""

    def __init__(self, deployment: Deployment, base: str | None, stack: AsyncExitStack) -> None:
        """`base` is an origin at which the upstream's login route was reached."""
        self._deployment, self._base = deployment, base
        self._logins: Logins | None = None
        values = {name: getattr(deployment.settings, name) for name in LoginSettings.model_fields}
        logged = stack.enter_context(_captured_log())
        try:
            self._logins = build_logins(GateSettings(upstream=base or NO_UPSTREAM, **values), stack)
        except StartError as error:
            advice = "An edge with this file does not start. The doctor checks no credential itself."
            deployment.report.add(Hop.LOGIN, "jwt-keys", Level.FAIL, _sentence(str(error)), advice)
        if logged:
            deployment.report.add(Hop.LOGIN, "jwt-settings", Level.WARN, " ".join(map(_sentence, logged)))

    @property
    def is_usable(self) -> bool:
        return self._logins is not None

    def checker(self, credential: Credential) -> Checker:
        settings = self._deployment.settings
        if self._logins and isinstance(self._logins.check_for(credential), TokenCheck):
            flag = "--jwks-url" if settings.jwks_url else "--jwt-secret-file"
            return Checker(f"The JWT check ({flag})", flag)
        is_cookie = credential.header == "Cookie"
        path = settings.session_path if is_cookie else key_path(settings)
        return Checker(without_query(path), "--session-path" if is_cookie else "--key-path", path)

    async def run(self, credential: Credential) -> CheckResult | CheckUnavailable | None:
        """None if the doctor has no way to what decides on this credential."""
        deployment, checker = self._deployment, self.checker(credential)
        through_edge = checker.is_upstream and self._base != deployment.settings.upstream
        if self._logins is None or (checker.is_upstream and not self._base):
            return None
        if through_edge and not self._edge_passes(checker.path or ""):
            return None
        began = time.perf_counter()
        try:
            return await self._logins.check_for(credential)(credential)
        except CheckUnavailable as error:
            return error
        finally:
            seconds = time.perf_counter() - began
            deployment.report.add_time(
                Hop.LOGIN, deployment.beyond_edge(seconds) if through_edge else seconds
            )

    async def lacks_route(self, made_up: Credential) -> bool:
        """Whether the checker has no such route: it gives 404, 405, or a page of the application."""
        checker = self.checker(made_up)
        url = f"{self._base if checker.is_upstream else ''}{checker.path}"
        response = await get(url, CHECK_SECONDS, made_up)
        is_page = response.status == 200 and not response.body.lstrip().startswith((b"{", b"["))
        return is_page or response.status in (404, 405) or 300 <= response.status < 400

    def _edge_passes(self, path: str) -> bool:
        """Whether the edge forwards `path` to the upstream with its credential unchecked."""
        if (policy := self._deployment.policy) is None:
            # Only one login route was seen to be forwarded.
            return path == paths.login_path(None, self._deployment.settings)
        route = paths.forwarding_route(policy, path)
        if route is None or route.access is not Access.PUBLIC:
            return False
        return route.forwarding.backend == UPSTREAM and route.forwarding.pass_login


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())


@contextmanager
def _captured_log() -> Iterator[list[str]]:
    """With no handler, Python would print the login check's warnings in the middle of the report."""
    logger, handler = logging.getLogger("edge"), _Messages()
    logger.addHandler(handler)
    try:
        yield handler.texts
    finally:
        logger.removeHandler(handler)
