"""A repeated request skips the pure checks, and still gets exactly what they would give."""

import asyncio
import tracemalloc
from dataclasses import fields
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from multidict import CIMultiDict

from edge import repeat_cache
from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.rates import LocalRateStore
from edge.gate.settings import GateSettings
from edge.http.header_lines import header_text
from edge.http.messages import Request
from edge.logins.cache import TTL_SECONDS
from edge.logins.caller import Caller, Invalid, Login
from edge.logins.identify import Logins
from edge.logins.reasons import Reason
from edge.policies import parse_policy

ROUTES = """
version: 1
routes:
  - {id: open, methods: [GET, POST], path: /open, access: public, keep_host: true}
  - {id: logout, methods: [POST], path: /auth/logout, access: public}
  - {id: api, methods: [GET, POST], path: /api, access: authenticated, origins: ["http://app.test"]}
  - {id: scarce, methods: [GET], path: /scarce, access: authenticated, rate_limit: 4/minute}
  - {id: admin, methods: [GET], path: /admin, access: authenticated, roles: [admin], networks: [10.0.0.0/8]}
"""
POLICY = parse_policy(ROUTES.encode(), "")
CLOSED = parse_policy(
    ROUTES.replace("access: authenticated,", "access: authenticated, roles: [x],", 2).encode(), ""
)
SETTINGS = GateSettings(
    upstream="http://backend", trusted_proxy=["10.0.0.1"], identity_header=["X-User=id", "X-Roles=roles"]
)
ADA, ROOT = ("Cookie", "hwlab_session=ada"), ("Cookie", "hwlab_session=root")


class Lab:
    """A gate on a fake clock. With `reuse` off, its requests have no bytes, so no admission is kept."""

    def __init__(self, reuse=True):
        self.reuse, self.now = reuse, 0.0
        self.roles = {"ada": "user", "root": "admin"}
        logins = Logins(self._check, self._check, lambda: self.now)
        self.gate = Gate(POLICY, SETTINGS, logins, LocalRateStore(lambda: self.now))

    async def _check(self, credential):
        role = self.roles.get(credential.secret)
        return Login(Caller(credential.secret, (role,))) if role else Invalid(Reason.TURNED_DOWN)

    async def ask(self, line, headers=(), peer="10.0.0.1", secure=False, direct=False, times=1):
        raw = header_text([("Host", "lab.test"), *headers]).encode() if self.reuse else b""
        for _ in range(times):
            request = Request(
                *line.split(), CIMultiDict([("Host", "lab.test"), *headers]), peer, secure, direct, raw
            )
            await self.gate.admit(context := RequestContext(request, "req_1"))
        return context

    async def poll(self, line="GET /api", headers=(ADA,)):
        """Enough times for the last request to be a reused admission."""
        return await self.ask(line, headers, times=3)


def outcome(context):
    """Every field, so that a new one that `Admission` does not copy fails the comparison."""
    found = {each.name: getattr(context, each.name) for each in fields(context)}
    for name in ("request", "started", "login_began"):
        del found[name]
    found |= {
        "login_seconds": context.login_seconds is None,
        "forwarded_headers": list(context.forwarded_headers),
    }
    # What a refused request would have been forwarded with is never read.
    return found if context.admitted else found | {"forwarded_headers": None, "origin": None}


CHOICES = {
    "line": [
        "GET /api",
        "GET /api?since=2",
        "POST /api",
        "GET /open",
        "GET /admin",
        "GET /scarce",
        "POST /auth/logout",
    ],
    "cookie": [[ADA], [ROOT], [], [ADA, ("Cookie", "hwlab_session=junk")], [("X-Api-Key", "ada")]],
    "other": [
        [],
        [("Origin", "http://app.test")],
        [("Origin", "http://other.test")],
        [("X-Forwarded-For", "192.0.2.9")],
    ],
    "peer": ["10.0.0.1", "10.0.0.2", "192.0.2.1"],
    "secure": [False, True],
    "direct": [False, True],
    "revoke": ["ada", "root"],
    "wait": [1, TTL_SECONDS, 60],
    "policy": [POLICY, CLOSED],
}
CHANGES = st.sampled_from([(what, value) for what, values in CHOICES.items() for value in values])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(CHANGES, min_size=6, max_size=16))
def test_a_gate_that_reuses_admissions_decides_as_one_that_does_not(changes):
    async def outcomes(lab):
        now, found = {what: values[0] for what, values in CHOICES.items()}, []
        for what, value in changes:
            now[what] = value
            if what == "revoke":
                lab.roles.pop(value, None)
            elif what == "wait":
                lab.now += value
            elif what == "policy":
                lab.gate.policy = value
            request = now["line"], now["cookie"] + now["other"], now["peer"], now["secure"], now["direct"]
            found += [outcome(await lab.ask(*request)) for _ in range(3)]
        return found

    async def compare():
        assert await outcomes(Lab(reuse=True)) == await outcomes(Lab(reuse=False))

    asyncio.run(compare())


@pytest.mark.parametrize("line,headers", [("GET /api", [ADA]), ("GET /open", []), ("GET /scarce", [ADA])])
async def test_a_poll_is_checked_twice_and_then_reused_whatever_its_query(checked, line, headers):
    lab = Lab()
    assert all([(await lab.ask(f"{line}?since={n}", headers)).admitted for n in range(4)])
    assert len(checked) == 2


async def test_an_admission_ends_with_its_entry_in_the_login_cache():
    lab = Lab()
    await lab.poll()
    del lab.roles["ada"]
    lab.now += TTL_SECONDS - 0.01
    assert (await lab.ask("GET /api", [ADA])).admitted
    lab.now += 0.01
    assert (await lab.ask("GET /api", [ADA])).decision.code == "unauthenticated"


async def test_a_newer_login_check_is_not_taken_for_the_one_that_was_admitted():
    lab = Lab()
    await lab.poll("GET /admin", [ROOT])
    lab.roles["root"] = "user"
    lab.now += TTL_SECONDS
    assert (await lab.ask("GET /api", [ROOT])).admitted
    assert (await lab.ask("GET /admin", [ROOT])).decision.code == "role_required"


async def test_every_logout_ends_the_admissions_of_its_login():
    lab = Lab()
    for _ in range(4):
        lab.roles["ada"] = "user"
        lab.now += TTL_SECONDS
        assert (await lab.poll()).admitted
        del lab.roles["ada"]
        await lab.ask("POST /auth/logout", [ADA])
        assert (await lab.ask("GET /api", [ADA])).decision.code == "unauthenticated"


async def test_a_reload_ends_every_admission():
    lab = Lab()
    await lab.poll()
    lab.gate.policy = CLOSED
    assert (await lab.ask("GET /api", [ADA])).decision.code == "role_required"


async def test_a_reload_while_a_repeated_request_is_counted_decides_it_again():
    lab = Lab()
    await lab.poll("GET /scarce")

    async def hit(*_):
        lab.gate.policy = CLOSED

    lab.gate.rates = Mock(hit=hit)
    context = await lab.ask("GET /scarce", [ADA])
    assert (context.decision.code, context.admitted) == ("role_required", False)


async def test_repeated_requests_count_against_the_rate_limit():
    lab = Lab()
    contexts = [await lab.ask("GET /scarce", [ADA]) for _ in range(6)]
    assert [(each.admitted, each.retry_after) for each in contexts] == [(True, None)] * 4 + [(False, 60)] * 2


async def test_a_shadow_policy_sees_every_request():
    lab = Lab()
    lab.gate.shadow = Mock()
    await lab.poll()
    assert lab.gate.shadow.compare.call_count == 3


async def test_credentials_are_dropped_on_time_even_if_no_request_follows(checked, monkeypatch):
    monkeypatch.setattr(repeat_cache, "MAX_KEPT_SECONDS", 0)
    lab = Lab()
    for times in (2, 3):
        await lab.poll("GET /open")
        assert len(checked) == times
        await asyncio.sleep(0.001)


async def test_a_forwarded_address_is_not_reused_on_the_direct_port():
    lab, headers = Lab(), [("X-Forwarded-For", "192.0.2.9")]
    assert (await lab.poll("GET /open", headers)).client == "192.0.2.9"
    assert (await lab.ask("GET /open", headers, direct=True)).client == "10.0.0.1"


async def test_requests_that_waited_across_a_reload_leave_no_admission_of_the_old_policy():
    lab = Lab()
    waiting = asyncio.gather(*(lab.ask("GET /api", [ADA]) for _ in range(3)))
    await asyncio.sleep(0)
    lab.gate.policy = CLOSED
    contexts = [*await waiting, await lab.ask("GET /api", [ADA])]
    assert {each.decision.code for each in contexts} == {"role_required"}


async def test_a_request_that_came_once_is_forgotten_after_many_others(checked, monkeypatch):
    monkeypatch.setattr(repeat_cache, "MAX_SEEN", 3)
    lab = Lab()
    for number in (0, 1, 2, 3, 0, 0, 0):
        await lab.ask("GET /open", [("X", str(number))])
    assert len(checked) == 6


@pytest.mark.parametrize(
    "headers,role",
    [
        ([("X", "😀" + "a" * 7000)], "user"),
        ([(f"X-{n}", f"value {n}") for n in range(99)], "user"),
        ([("X", "")], "😀" * 8000),
    ],
    ids=["a long header", "many headers", "a long identity header"],
)
async def test_the_memory_of_admissions_is_bounded(monkeypatch, headers, role):
    monkeypatch.setattr(repeat_cache, "MAX_KEPT_BYTES", limit := 2**19)
    lab = Lab()
    lab.roles["ada"] = role
    tracemalloc.start()
    try:
        for n in range(60):
            context = await lab.poll("GET /api", [ADA, *((name, f"{value}{n}") for name, value in headers)])
            header_text(context.forwarded_headers)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * limit
