"""Checks that cloud-api's login routes respond as the edge expects, and that the edge's login check works."""

from functools import partial
from typing import NamedTuple

from edge.cli.doctor.probe import get
from edge.cli.doctor.report import DoctorReport, Hop, Level
from edge.cli.doctor.settings import DoctorSettings
from edge.logins.caller import CheckUnavailable
from edge.logins.credentials import Credential, login_cookie
from edge.logins.introspection import LoginService
from edge.logins.settings import ID_FROM, is_url, key_path

_FAKE_KEY = "hwl_live_made-up-by-the-doctor"
_FAKE_COOKIE = "made-up-by-the-doctor"


def _expected_response(settings: DoctorSettings) -> str:
    missing = "actor" if settings.id_from == ID_FROM else "id"
    return f"The edge needs 200 with {settings.id_from}, or else 401, 403 or JSON with no {missing}."


class _RealCredential(NamedTuple):
    check: str
    name: str
    credential: Credential


def _real_credentials(settings: DoctorSettings) -> list[_RealCredential]:
    found = []
    if key := settings.api_key:
        credential = settings.key_credential(key)
        name = (
            f"the key under the scheme {credential.name}" if credential.name else "the key as a Bearer token"
        )
        found.append(_RealCredential("key", name, credential))
        if not credential.name:
            header = Credential("X-Api-Key", credential.secret)
            found.append(_RealCredential("x-api-key", "the key in X-Api-Key", header))
    if settings.cookie:
        cookie = login_cookie(settings.cookie, settings.cookie_name)
        found.append(_RealCredential("cookie", "the cookie", cookie))
    return found


def _login_path_and_flag(settings: DoctorSettings, credential: Credential) -> tuple[str, str]:
    if credential.header == "Cookie":
        return settings.session_path, "--session-path"
    return key_path(settings), "--key-path"


async def check_backend_logins(report: DoctorReport, settings: DoctorSettings, backend: str | None) -> None:
    """Send fake and real credentials to the login service, and read the responses as the edge does."""
    add_finding = partial(report.add, Hop.LOGIN)
    fakes = {
        "cookie": login_cookie(_FAKE_COOKIE, settings.cookie_name),
        "key": settings.key_credential(_FAKE_KEY),
    }
    for kind, credential in fakes.items():
        path, flag = _login_path_and_flag(settings, credential)
        check = f"made-up-{kind}"
        if not (backend or is_url(path)):
            add_finding(
                check, Level.SKIP, f"{path} is on the backend, which was not reached. Give --upstream."
            )
            continue
        service = LoginService(settings, backend or "", path)
        response = await get(service.url, settings.timeout, credential)
        try:
            if response.edge_error:
                add_finding(check, Level.SKIP, f"The edge does not forward {path}. Give --upstream.")
            elif not service.read(response.status, response.body, response.location):
                add_finding(check, Level.OK, f"{path} rejects a made-up {kind}.")
            else:
                add_finding(check, Level.FAIL, f"{path} accepts a made-up {kind}.", "Anyone can sign in.")
        except CheckUnavailable:
            message = f"Given a made-up {kind}, {path} {response.summary}, which the edge cannot read."
            add_finding(check, Level.FAIL, message, f"{_expected_response(settings)} Check {flag}.")
    for real in _real_credentials(settings):
        await _check_real_credential(report, settings, backend, real)
    if not settings.api_key:
        add_finding("key", Level.SKIP, "A real API key was not tested. Set HWLAB_API_KEY.")
    if not settings.cookie:
        add_finding("cookie", Level.SKIP, "A real cookie was not tested. Set HWLAB_SESSION_COOKIE.")
    if backend and backend == settings.upstream:
        response = await get(backend + settings.protected_path, settings.timeout)
        if 200 <= response.status < 300:
            message = f"cloud-api serves {settings.protected_path} to direct requests with no login."
            add_finding(
                "judges",
                Level.WARN,
                message,
                "It has a public port, so it must authenticate every request itself.",
            )


async def _check_real_credential(
    report: DoctorReport, settings: DoctorSettings, backend: str | None, real: _RealCredential
) -> None:
    add_finding = partial(report.add, Hop.LOGIN, real.check)
    # Only warn about X-Api-Key: hwlab-cli sends a Bearer token, so no client here depends on that header.
    failure_level = Level.WARN if real.credential.header == "X-Api-Key" else Level.FAIL
    path, flag = _login_path_and_flag(settings, real.credential)
    if not (backend or is_url(path)):
        return
    service = LoginService(settings, backend or "", path)
    response = await get(service.url, settings.timeout, real.credential)
    if response.edge_error:
        return
    try:
        login = service.read(response.status, response.body, response.location)
    except CheckUnavailable as error:
        add_finding(
            failure_level,
            f"Given {real.name} at {path}, {error if response.status else f'it {response.summary}'}.",
            _expected_response(settings),
        )
        return
    if not login:
        advice = f"Either it is not valid, or {flag} must name a route that knows it. "
        advice += _expected_response(settings)
        if (
            backend
            and (await get(backend + settings.protected_path, settings.timeout, real.credential)).status
            == 200
        ):
            advice = f"{settings.protected_path} does take it, so set {flag} to a route that names its actor."
        add_finding(failure_level, f"{path} does not take {real.name}.", advice)
    elif roles := ", ".join(login.caller.roles):
        add_finding(Level.OK, f"{path} takes {real.name}: {login.caller.id}, role {roles}.")
    else:
        advice = "Routes with `roles` will refuse this caller."
        add_finding(
            Level.WARN, f"{path} takes {real.name}, but its response has no {settings.roles_from}.", advice
        )


async def check_through_edge(report: DoctorReport, settings: DoctorSettings, edge: str) -> None:
    add_finding = partial(report.add, Hop.LOGIN)
    path = settings.protected_path
    advice = "The edge's log has the cause. Check its --session-path, --key-path and JWT settings."
    # Use a fake key, because the edge may reject a fake cookie itself, without a request to cloud-api.
    response = await get(edge + path, settings.timeout, settings.key_credential(_FAKE_KEY))
    if response.edge_error == "unauthenticated":
        add_finding("edge", Level.OK, f"The edge rejects a made-up key at {path}.")
    elif response.edge_error == "auth_unavailable" or not response.status:
        add_finding("edge", Level.FAIL, f"The edge cannot check a key: {path} {response.summary}.", advice)
        return
    else:
        message = f"{path} {response.summary}, which does not test the edge's login check."
        add_finding("edge", Level.SKIP, message, "Give --protected-path, a route that needs a login.")
        return
    for real in _real_credentials(settings):
        if real.credential.header != "X-Api-Key":
            response = await get(edge + path, settings.timeout, real.credential)
            if response.edge_error in ("unauthenticated", "auth_unavailable") or not response.status:
                message = f"With {real.name}, the edge {response.summary} at {path}."
                add_finding(f"edge-{real.check}", Level.FAIL, message, advice)
            else:
                add_finding(f"edge-{real.check}", Level.OK, f"The edge takes {real.name}.")
