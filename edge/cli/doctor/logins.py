"""Whether cloud-api answers login checks as the edge assumes, and whether the edge's own check works."""

from functools import partial
from typing import NamedTuple

from edge.cli.doctor.probe import get
from edge.cli.doctor.report import Hop, Level, Report
from edge.cli.doctor.settings import DoctorSettings
from edge.logins.caller import CheckUnavailable
from edge.logins.credentials import Credential
from edge.logins.introspection import read_login_response

_MADE_UP_KEY = Credential("Authorization", "hwl_live_made-up-by-the-doctor")
_MADE_UP_COOKIE = Credential("Cookie", "made-up-by-the-doctor")
_SHAPE = "The edge needs 200 with actor.id, or else 401, 403 or JSON with no actor."


class _Real(NamedTuple):
    check: str
    name: str
    credential: Credential


def _real_credentials(settings: DoctorSettings) -> list[_Real]:
    found = []
    if key := settings.api_key:
        found.append(_Real("key", "the key as a Bearer token", Credential("Authorization", key)))
        found.append(_Real("x-api-key", "the key in X-Api-Key", Credential("X-Api-Key", key)))
    if settings.cookie:
        found.append(_Real("cookie", "the cookie", Credential("Cookie", settings.cookie)))
    return found


def _path(settings: DoctorSettings, credential: Credential) -> tuple[str, str]:
    if credential.header == "Cookie":
        return settings.session_path, "--session-path"
    return settings.key_path, "--key-path"


async def check_assumptions(report: Report, settings: DoctorSettings, backend: str) -> None:
    """Answers are read by the very function with which the edge reads them."""
    note = partial(report.note, Hop.LOGIN)
    for kind, credential in (("cookie", _MADE_UP_COOKIE), ("key", _MADE_UP_KEY)):
        path, flag = _path(settings, credential)
        reply = await get(backend + path, settings.timeout, credential)
        check = f"made-up-{kind}"
        try:
            if reply.edge_error:
                note(check, Level.SKIP, f"The edge does not pass {path} on. Give --upstream.")
            elif read_login_response(reply.status, reply.body) is None:
                note(check, Level.OK, f"{path} turns a made-up {kind} down.")
            else:
                note(check, Level.FAIL, f"{path} signs in a made-up {kind}.", "Anyone can pass the edge.")
        except CheckUnavailable:
            message = f"Given a made-up {kind}, {path} {reply.summary}, which the edge cannot read."
            note(check, Level.FAIL, message, f"{_SHAPE} Check {flag}.")
    for real in _real_credentials(settings):
        await _check_real(report, settings, backend, real)
    if not settings.api_key:
        note("key", Level.SKIP, "Whether it takes API keys is untested. Set HWLAB_API_KEY.")
    if not settings.cookie:
        note("cookie", Level.SKIP, "Its answer to a real cookie is untested. Set HWLAB_SESSION_COOKIE.")
    if backend == settings.upstream:
        reply = await get(backend + settings.protected_path, settings.timeout)
        if 200 <= reply.status < 300:
            message = f"cloud-api serves {settings.protected_path} to anyone who asks it directly."
            note(
                "judges", Level.WARN, message, "It has a public port, so it must judge every request itself."
            )


async def _check_real(report: Report, settings: DoctorSettings, backend: str, real: _Real) -> None:
    note = partial(report.note, Hop.LOGIN, real.check)
    # hwlab-cli sends a Bearer token, so nothing of ours depends on the other header.
    bad = Level.WARN if real.credential.header == "X-Api-Key" else Level.FAIL
    path, flag = _path(settings, real.credential)
    reply = await get(backend + path, settings.timeout, real.credential)
    if reply.edge_error:
        return
    try:
        login = read_login_response(reply.status, reply.body)
    except CheckUnavailable as error:
        note(bad, f"Given {real.name} at {path}, {error if reply.status else f'it {reply.summary}'}.", _SHAPE)
        return
    if login is None:
        advice = f"Either it is not valid, or {flag} must name a route that knows it. {_SHAPE}"
        if (await get(backend + settings.protected_path, settings.timeout, real.credential)).status == 200:
            advice = f"{settings.protected_path} does take it, so set {flag} to a route that names its actor."
        note(bad, f"{path} does not take {real.name}.", advice)
    elif login.caller.role:
        note(Level.OK, f"{path} takes {real.name}: {login.caller.id}, role {login.caller.role}.")
    else:
        advice = "Routes with `roles` will refuse this caller."
        note(Level.WARN, f"{path} takes {real.name}, but its answer has no actor.role.", advice)


async def check_through_edge(report: Report, settings: DoctorSettings, edge: str) -> None:
    note = partial(report.note, Hop.LOGIN)
    path = settings.protected_path
    advice = "The edge's log has the cause. Check its --session-path, --key-path and JWT settings."
    # A key, because a made-up cookie may be turned down without asking anyone.
    reply = await get(edge + path, settings.timeout, _MADE_UP_KEY)
    if reply.edge_error == "unauthenticated":
        note("edge", Level.OK, f"The edge turns a made-up key down at {path}.")
    elif reply.edge_error == "auth_unavailable" or not reply.status:
        note("edge", Level.FAIL, f"The edge cannot check a key: {path} {reply.summary}.", advice)
        return
    else:
        message = f"{path} {reply.summary}, which tells nothing of the edge's check."
        note("edge", Level.SKIP, message, "Give --protected-path, a route that needs a login.")
        return
    for real in _real_credentials(settings):
        if real.credential.header != "X-Api-Key":
            reply = await get(edge + path, settings.timeout, real.credential)
            if reply.edge_error in ("unauthenticated", "auth_unavailable") or not reply.status:
                message = f"With {real.name}, the edge {reply.summary} at {path}."
                note(f"edge-{real.check}", Level.FAIL, message, advice)
            else:
                note(f"edge-{real.check}", Level.OK, f"The edge takes {real.name}.")
