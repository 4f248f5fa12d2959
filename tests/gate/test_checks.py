"""The gate's pure checks, with no socket and no event loop; and that `Gate.admit` agrees with them."""

import asyncio
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from multidict import CIMultiDict

from edge.gate import checks
from edge.gate.admit import Gate
from edge.gate.checks import Checks
from edge.gate.context import RequestContext
from edge.gate.rates import LocalRateStore
from edge.gate.responses import Refused
from edge.gate.settings import GateSettings
from edge.http.messages import Request
from edge.logins.caller import Caller
from edge.logins.identify import Identified
from edge.policies import Verdict, parse_policy

ROUTES = b"""
version: 1
routes:
  - {id: open, methods: [GET, POST], path: /open, access: public, max_body: 10B, rate_limit: 2/minute}
  - {id: api, methods: [GET, POST], path: /api, access: authenticated, max_body: 10B}
  - {id: admin, methods: [GET], path: /admin, access: authenticated, roles: [admin]}
  - {id: debug, methods: [GET], path: /debug, access: deny}
"""
POLICY = parse_policy(ROUTES, "policy.yaml")
SETTINGS = GateSettings(upstream="http://backend")
USER = Caller("ada", ("user",))
OTHER_SITE = ("Origin", "http://other.test")
LARGE = ("Content-Length", "11")
TWO_KEYS = [("X-Api-Key", "a"), ("Authorization", "Bearer b")]
BAD_HOST = ("Host", "lab test")


def context_of(line, headers=()):
    return RequestContext(Request(*line.split(), CIMultiDict(headers), "192.0.2.1"), "req_1")


def run(line, headers=(), caller=None, rates=None):
    context = context_of(line, headers)
    Checks(POLICY, SETTINGS).run(context, caller, (rates or LocalRateStore()).count)
    return context


CASES = {
    "a public route": ("GET /open", [], None, None),
    "a signed-in caller": ("POST /api", [], USER, None),
    "no login": ("GET /api", [], None, "unauthenticated"),
    "another role": ("GET /admin", [], USER, "role_required"),
    "a denied route": ("GET /debug", [], USER, "route_denied"),
    "the route comes before the origin": ("POST /admin", [OTHER_SITE], USER, "method_not_allowed"),
    "the origin comes before the login": ("POST /api", [OTHER_SITE], None, "cross_origin"),
    "two keys": ("GET /api", TWO_KEYS, USER, "bad_request"),
    "a public route ignores credentials": ("GET /open", TWO_KEYS, None, None),
    "the login comes before the size": ("POST /api", [LARGE], None, "unauthenticated"),
    "a large body": ("POST /api", [LARGE], USER, "body_too_large"),
    "a malformed host": ("GET /open", [BAD_HOST], None, "bad_request"),
}


@pytest.mark.parametrize("line,headers,caller,code", CASES.values(), ids=CASES)
def test_the_first_check_that_fails_gives_the_error(line, headers, caller, code):
    context = run(line, headers, caller)
    assert (context.decision.code, context.admitted) == (code, code is None)


def test_a_request_that_was_not_checked_is_refused():
    assert context_of("GET /open").decision.verdict is Verdict.REFUSE


def test_only_requests_that_reach_the_rate_limit_are_counted():
    rates = LocalRateStore(lambda: 0)
    for headers in ([LARGE], [OTHER_SITE], [], []):
        last = run("POST /open", headers, rates=rates)
    assert last.admitted
    refusal = run("POST /open", rates=rates).refusal()
    assert (refusal.status, dict(refusal.headers)["Retry-After"]) == (429, "60")


def test_the_headers_that_the_backend_gets():
    sent = [
        ("Host", "lab.test"),
        ("Accept", "*/*"),
        ("Connection", "X-Hop"),
        ("X-Hop", "1"),
        ("X_Forwarded_For", "203.0.113.9"),
        ("X-Original-URL", "/admin"),
        ("Cookie", "theme=dark; hwlab_session=unchecked"),
    ]
    assert run("GET /api", sent, USER).upstream_headers == [
        ("Accept", "*/*"),
        ("Cookie", "theme=dark"),
        ("X-Forwarded-For", "192.0.2.1"),
        ("X-Forwarded-Proto", "http"),
        ("X-Forwarded-Host", "lab.test"),
        ("X-Request-Id", "req_1"),
    ]


@pytest.mark.parametrize("table,anonymous", [("BEFORE_LOGIN", "closed"), ("AFTER_LOGIN", "unauthenticated")])
def test_a_new_condition_is_one_function_in_a_table(monkeypatch, table, anonymous):
    def close_the_api(context, route, settings):
        if route.id == "api":
            raise Refused(403, "closed", "Closed today.")

    monkeypatch.setattr(checks, table, (*getattr(checks, table), close_the_api))
    requests = [run("GET /api", caller=USER), run("GET /api"), run("GET /open")]
    assert [each.decision.code for each in requests] == ["closed", anonymous, None]


class LoginService:
    """An `Identity` that returns `caller`, after it has awaited `meanwhile`."""

    def __init__(self, caller, meanwhile=lambda: asyncio.sleep(0)):
        self.caller, self.meanwhile = caller, meanwhile

    async def identify(self, presented, client):
        await self.meanwhile()
        return self.caller and Identified(self.caller, None)


REQUESTS = st.tuples(
    st.sampled_from(
        [f"{method} /{path}" for method in ("GET", "POST") for path in ("open", "api", "admin", "debug", "")]
    ),
    st.lists(st.sampled_from([OTHER_SITE, LARGE, BAD_HOST, *TWO_KEYS, ("Cookie", "a=b")]), unique=True),
    st.sampled_from([None, USER, Caller("root", ("admin",))]),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(REQUESTS, max_size=12))
def test_the_gate_decides_as_the_pure_checks_do(requests):
    def result(context):
        return context.decision, context.caller, context.refusal(), context.upstream_headers

    logins, rates = LoginService(None), LocalRateStore(lambda: 0)
    gate = Gate(POLICY, SETTINGS, logins, LocalRateStore(lambda: 0))
    for line, headers, logins.caller in requests:
        asyncio.run(gate.admit(context := context_of(line, headers)))
        assert result(context) == result(run(line, headers, logins.caller, rates))


@pytest.mark.parametrize(
    "access,caller,names",
    [("deny", None, None), ("public", None, ["Cookie"]), ("authenticated", USER, ["Cookie"])],
)
async def test_a_reload_during_the_login_check_leaves_nothing_of_the_first_decision(access, caller, names):
    new = parse_policy(
        f"version: 1\nroutes: [{{path: /api, methods: [GET], id: a, access: {access}}}]".encode(), ""
    )

    async def reload():
        if gate.policy is POLICY:
            gate.policy = new

    gate = Gate(POLICY, SETTINGS, LoginService(USER, reload))
    await gate.admit(context := context_of("GET /api", [("Cookie", "a=b")]))
    assert (context.decision.route.id, context.caller, context.admitted) == ("a", caller, names is not None)
    if names:
        forwarded = [name for name, _ in context.upstream_headers]
        assert forwarded == [*names, "X-Forwarded-For", "X-Forwarded-Proto", "X-Request-Id"]


async def test_a_request_that_is_canceled_while_it_waits_is_not_logged_as_forwarded():
    class StuckRates:
        async def hit(self, *_):
            raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await Gate(POLICY, SETTINGS, LoginService(None), StuckRates()).admit(
            context := context_of("GET /open")
        )
    decision = context.decision
    assert (decision.verdict, decision.code, decision.route.id) == (Verdict.REFUSE, None, "open")


async def test_a_bug_after_the_last_check_is_not_logged_as_forwarded():
    gate = Gate(POLICY, SETTINGS, LoginService(USER))
    gate.shadow = Mock(compare=Mock(side_effect=KeyError))
    with pytest.raises(KeyError):
        await gate.admit(context := context_of("GET /api"))
    assert (context.decision.verdict, context.decision.route.id) == (Verdict.REFUSE, "api")
    assert (context.caller, context.admitted) == (None, False)


async def test_an_open_request_does_not_keep_its_parsed_cookies():
    context = context_of("GET /api", [("Cookie", "hwlab_session=ada; a=b")])
    await Gate(POLICY, SETTINGS, LoginService(USER)).admit(context)
    assert context.admitted
    assert (context.credentials.cookies, context.credentials.only(None)) == ([], [])
