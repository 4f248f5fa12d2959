"""Six faults that look alike to a user. Each is told apart by one access line, and by one run of `doctor`."""

import asyncio
import json
from itertools import combinations
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from tests.cli.test_doctor import doctor
from tests.logins.test_tokens import SECRET, token
from tests.rig import Serve, free_port
from tests.wire import Backend, ask, until

POLICY = """\
version: 1
routes:
  - {id: api, methods: GET, path: "/api/{rest...}", access: authenticated}
  - {id: admin, methods: GET, path: /api/admin, access: authenticated, roles: [admin]}
  - {id: office, methods: GET, path: /api/office, access: authenticated, networks: [10.0.0.0/8]}
"""
DEAD_ROUTE = (
    '  - {id: graphs, methods: GET, path: "/graphs/{rest...}", access: authenticated, backend: graphs}\n'
)
DELAY_MS = 1200
# What a time in the access line can be, besides null. A busy machine can make any time long.
MEASURED, SLOW = "measured", "slow"
LOGIN = "login check"


class Fault(NamedTuple):
    path: str
    # The changes to a user's JWT, or a cookie for the login service.
    cookie: dict | str | None
    # code, reason, roles, client, loginMs, upstreamMs
    line: tuple
    broken: str | None
    # Every warning and failure: hop, check, level, code, reason
    findings: set
    words: str


FAULTS = {
    "no credential": Fault(
        "/api/runs",
        None,
        ("unauthenticated", "no_credential", None, "127.0.0.1", MEASURED, None),
        None,
        set(),
        "With no credential, /api/runs answered 401 unauthenticated.",
    ),
    "an expired token": Fault(
        "/api/runs",
        {"exp": -600},
        ("unauthenticated", "expired", None, "127.0.0.1", MEASURED, None),
        LOGIN,
        {
            (LOGIN, "cookie", "fail", None, "expired"),
            (LOGIN, "edge-cookie", "fail", "unauthenticated", "expired"),
        },
        "does not take the cookie: expired.",
    ),
    "a wrong role": Fault(
        "/api/admin",
        {},
        ("role_required", "wrong_role", ["user"], "127.0.0.1", MEASURED, None),
        None,
        {(LOGIN, "edge-cookie", "warn", "role_required", "wrong_role")},
        "This route is for role admin. Your roles: user.",
    ),
    "a wrong network": Fault(
        "/api/office",
        {},
        ("network_denied", None, None, "127.0.0.1", None, None),
        None,
        {(LOGIN, "edge", "warn", "network_denied", None)},
        "the edge sees it as 127.0.0.1.",
    ),
    "a slow login service": Fault(
        "/api/runs",
        "ada",
        (None, None, ["user"], "127.0.0.1", SLOW, MEASURED),
        None,
        {(LOGIN, "slow", "warn", None, None)},
        "which is over 1 s.",
    ),
    "a dead backend": Fault(
        "/graphs/cpu",
        {},
        ("upstream_unavailable", None, ["user"], "127.0.0.1", MEASURED, MEASURED),
        "backend graphs",
        {
            ("backend graphs", "direct", "fail", None, None),
            ("backend graphs", "edge", "fail", "upstream_unavailable", None),
            (LOGIN, "edge-cookie", "warn", "upstream_unavailable", None),
        },
        "Connection refused",
    ),
}


def test_no_two_faults_look_alike():
    for one, other in combinations(FAULTS.values(), 2):
        # Without the times, which a busy machine blurs.
        assert one.line[:4] != other.line[:4]
        assert one.findings != other.findings


@pytest.fixture
async def deployment(name, backend, tmp_path):
    """Browsers have a login service's cookie or a JWT. The service is slow only for the user `ada`."""
    is_dead = name == "a dead backend"
    (policy := tmp_path / "policy.yaml").write_text(POLICY + DEAD_ROUTE * is_dead)
    (secret := tmp_path / "secret").write_text(SECRET)

    async def check(request, writer):
        if request.get("cookie") == "hwlab_session=ada":
            await asyncio.sleep(DELAY_MS / 1000 + 0.05)
        writer.write(service.login_response(request))

    async with Backend() as service:
        service.check_reply = check
        flags = [
            *("--policy", policy, "--session-path", f"{service.url}/auth/session"),
            *("--jwt-secret-file", secret, "--jwt-bearer"),
            *["--backend", f"graphs=http://127.0.0.1:{free_port()}"] * is_dead,
        ]
        with Serve(backend.url, *flags) as edge:
            yield SimpleNamespace(edge=edge, flags=["--url", edge.url, "--upstream", backend.url, *flags])


@pytest.mark.parametrize("name", FAULTS)
async def test_the_access_line_and_the_doctor_name_the_fault(name, deployment):
    fault, edge = FAULTS[name], deployment.edge
    cookie = token(role="user", **fault.cookie) if isinstance(fault.cookie, dict) else fault.cookie
    await ask(edge, "GET", fault.path, [("Cookie", f"hwlab_session={cookie}")] if cookie else [])
    line = json.loads((await until(lambda: edge.stdout.split("\n")[1:-1]))[0])
    times = [None if line[field] is None else MEASURED for field in ("loginMs", "upstreamMs")]
    is_slow = fault.line[4] == SLOW
    if is_slow and line["loginMs"] >= DELAY_MS:
        times[0] = SLOW
    assert (line["code"], line["reason"], line["roles"], line["client"], *times) == fault.line

    # The edge has just cached that login, which must not hide a slow service.
    threshold = {"HWLAB_EDGE_SLOW_AFTER": None} if is_slow else {}
    report = await doctor(
        *deployment.flags, "--protected-path", fault.path, HWLAB_SESSION_COOKIE=cookie, **threshold
    )
    problems = {
        tuple(each[field] for field in ("hop", "check", "level", "code", "reason"))
        for each in report.found.values()
        if each["level"] in ("warn", "fail") and (each["check"] != "slow" or each["hop"] == LOGIN)
    }
    assert (report.broken, problems) == (fault.broken, fault.findings)
    assert fault.words in report.output
    assert (LOGIN in report.slow) == is_slow
