"""What `Gate.admit` writes into a request's context, with no socket."""

import asyncio
import re
from ipaddress import ip_network
from time import perf_counter

import orjson
import pytest

from edge.gate.address import MAX_HOPS, TrustedProxies
from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.http.header_lines import block_of
from edge.logins.caller import Caller, CheckUnavailable, TooManyFailures
from edge.logins.reasons import Reason
from edge.policies import Verdict
from tests.gate.builders import ADA, COOKIE, PEER, FakeLogins, admit, gate_of, request_of, settings_of
from tests.policies.builders import policy_of, route

APP = "https://app.test"
POLICY = policy_of(
    route("GET,POST /open", "public", max_body="1000B"),
    route("GET /app", "public", pass_login=False, keep_host=True),
    route("GET,POST /api", networks=["192.0.2.0/24", "2001:db8::/32"]),
    route("GET /admin", roles=["admin"], networks=[PEER]),
    route("GET,PUT /shared", origins=[APP], networks=[PEER]),
    route("POST /auth/logout", "public"),
)
FORWARDED = [("X-Forwarded-For", "203.0.113.9")]


def error_of(context):
    response = context.refusal()
    return response.status, orjson.loads(response.body)["error"]["code"]


@pytest.mark.parametrize("direct,client", [(False, "203.0.113.9"), (True, PEER)])
async def test_the_carriers_trusted_proxies_count_before_and_after_a_reload(direct, client):
    gate = Gate(POLICY, settings_of(), FakeLogins(), proxies=TrustedProxies([ip_network(PEER)]))
    for _ in range(2):
        assert (await admit(gate, "GET /open", FORWARDED, direct=direct)).client == client
        gate.policy = POLICY


async def test_the_login_check_is_timed_and_charged_to_the_clients_network():
    before, logins = perf_counter(), FakeLogins()
    context = await admit(gate_of(POLICY, logins), "GET /api?a=/b", COOKIE, peer="2001:db8::7")
    assert before <= context.login_began <= context.login_began + context.login_seconds <= perf_counter()
    assert (context.caller, logins.clients) == (ADA, ["2001:db8::/64"])


@pytest.mark.parametrize(
    "error,want,retry_after,reason",
    [
        (CheckUnavailable("", Reason.CHECK_TIMEOUT), (503, "auth_unavailable"), "2", Reason.CHECK_TIMEOUT),
        (TooManyFailures(6.2), (429, "rate_limited"), "7", Reason.TOO_MANY_FAILURES),
        (TooManyFailures(0), (429, "rate_limited"), "1", Reason.TOO_MANY_FAILURES),
    ],
)
async def test_a_login_that_cannot_be_checked_says_when_to_try_again(error, want, retry_after, reason):
    context = await admit(gate_of(POLICY, FakeLogins(error=error)), "GET /api", COOKIE)
    assert (error_of(context), context.reason, context.decision.route.id) == (want, reason, "r2")
    assert dict(context.refusal().headers)["Retry-After"] == retry_after
    assert context.decision.message.endswith(".")


async def test_a_canceled_request_keeps_its_forwarded_address():
    gate = gate_of(POLICY, FakeLogins(error=asyncio.CancelledError()), trusted_proxy=["10.0.0.1"])
    context = RequestContext(request_of("GET /api", [("X-Forwarded-For", PEER)], "10.0.0.1"))
    with pytest.raises(asyncio.CancelledError):
        await gate.admit(context)
    assert context.client == PEER


@pytest.mark.parametrize(
    "headers,peer,caller",
    [(COOKIE, PEER, ADA), (COOKIE, "10.0.0.1", None), ([("X-Api-Key", key) for key in "ab"], PEER, None)],
    ids=["a listed network", "a network that no route takes", "two keys"],
)
async def test_help_checks_a_login_only_where_a_route_would(headers, peer, caller):
    context = await admit(gate_of(POLICY), "GET /help", headers, peer=peer)
    assert (context.decision.page, context.caller) == ("help", caller)


@pytest.mark.parametrize("path,kept", [("/open", "a=b; lab=ada"), ("/app", "a=b")])
async def test_a_public_route_passes_the_login_only_if_it_may(path, kept):
    gate = gate_of(POLICY, cookie_name="lab", identity_header=["X-User=id"])
    sent = [("Accept", "*/*"), ("X_User", "root"), ("Cookie", "a=b; lab=ada")]
    assert (await admit(gate, f"GET {path}", sent)).upstream_headers == [
        ("Accept", "*/*"),
        ("Cookie", kept),
        ("X-Forwarded-For", PEER),
        ("X-Forwarded-Proto", "http"),
        ("X-Request-Id", "req_1"),
    ]


@pytest.mark.parametrize(
    "line,origin,ended",
    [
        ("POST /auth/logout/", [], ["ada"] * 2),
        ("POST /open", [], []),
        ("POST /auth/logout", [("Origin", APP)], []),
    ],
    ids=["a logout", "another path", "a refused logout"],
)
async def test_a_logout_forgets_the_login_on_the_request_and_again_on_the_response(line, origin, ended):
    gate = gate_of(POLICY, logins := FakeLogins(), cookie_name="lab")
    gate.on_response(await admit(gate, line, [("Cookie", "lab=ada"), *origin]), block_of([]))
    assert logins.ended == ended


@pytest.mark.parametrize("origin,allowed", [(APP, APP), ("https://other.test", None)])
async def test_only_a_listed_origin_may_read_a_refusal(origin, allowed):
    headers = dict((await admit(gate_of(POLICY), "GET /shared", [("Origin", origin)])).refusal().headers)
    assert (headers["Vary"], headers.get("Access-Control-Allow-Origin")) == ("Origin", allowed)


@pytest.mark.parametrize(
    "roles,reason,words",
    [
        ((), Reason.NO_ROLE, "Your login has no role."),
        (("user", "a\nb"), Reason.WRONG_ROLE, r"Your roles: user, a\nb."),
        (("r" * 194, "x" * 5), Reason.WRONG_ROLE, f"Your roles: {'r' * 194}, ...."),
    ],
    ids=["none", "others", "too many to show"],
)
async def test_a_caller_without_the_role_is_told_which_roles_were_found(roles, reason, words):
    context = await admit(gate_of(POLICY, FakeLogins(Caller("ada", roles))), "GET /admin", COOKIE)
    assert (context.reason, context.decision.message) == (reason, f"This route is for role admin. {words}")


LENGTHS = {
    "1000": None,
    "1001": (413, "body_too_large"),
    "0" * 20: None,
    "0" * 21: (400, "bad_request"),
    "-1": (400, "bad_request"),
    "١": (400, "bad_request"),
}


@pytest.mark.parametrize("length,want", LENGTHS.items(), ids=LENGTHS)
async def test_an_announced_length_is_a_short_ascii_number_within_the_limit(length, want):
    context = await admit(gate_of(POLICY), "POST /open", [("Content-Length", length)])
    assert (None if context.admitted else error_of(context)) == want


async def test_a_refusal_of_the_gate_keeps_the_route_and_gives_its_cause():
    context = await admit(gate_of(POLICY), "POST /open", [("Content-Length", "1001")])
    assert (context.decision.verdict, context.decision.route.id) == (Verdict.REFUSE, "r0")
    assert orjson.loads(context.refusal().body) == {
        "error": {"code": "body_too_large", "message": "This route takes a body of at most 1,000 bytes."},
        "serviceId": "hwlab-cloud-web",
        "requestId": "req_1",
    }


JSON = [
    ("Content-Type", "application/json"),
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
]


@pytest.mark.parametrize(
    "line,more",
    [
        ("PUT /open", [("Allow", "GET, HEAD, POST")]),
        ("GET /api", [("WWW-Authenticate", 'Bearer realm="hwlab-cloud-web"')]),
        ("GET /api/a", []),
    ],
)
async def test_the_headers_of_a_refusal(line, more):
    assert (await admit(gate_of(POLICY), line)).refusal().headers == JSON + more


BAD_REQUESTS = {
    "The Host header is not a host name.": ([*COOKIE, ("Host", "lab test")], ADA),
    "The request carries two different API keys; send one.": ([("X-Api-Key", key) for key in "ab"], ADA),
    "Content-Length is not a number.": ([*COOKIE, ("Content-Length", "a")], ADA),
    "Your user id cannot be sent in a header.": (COOKIE, Caller(" root")),
}


@pytest.mark.parametrize("message", BAD_REQUESTS)
async def test_a_bad_request_says_what_is_wrong(message):
    headers, caller = BAD_REQUESTS[message]
    gate = gate_of(POLICY, FakeLogins(caller), identity_header=["X-User=id"])
    context = await admit(gate, "GET /api", headers)
    assert (error_of(context), context.decision.message) == ((400, "bad_request"), message)


@pytest.mark.parametrize("raw", [b"", b"Accept: */*\r\n"], ids=["checked", "a reused admission"])
async def test_a_request_over_the_rate_limit_is_told_the_limit(raw):
    gate = gate_of(policy_of(route("GET /a", "public", rate_limit="2/hour")))
    *_, last = [await admit(gate, "GET /a", raw_headers=raw) for _ in range(3)]
    assert (error_of(last), last.decision.message) == ((429, "rate_limited"), "This route allows 2/hour.")


async def test_a_request_with_no_login_has_the_login_checks_reason():
    assert (await admit(gate_of(POLICY), "GET /api")).reason is Reason.NO_CREDENTIAL


@pytest.mark.parametrize(
    "headers,secure,origin,host",
    [([("Host", "lab.test")], True, "https://lab.test", "lab.test"), ([], False, "", None)],
    ids=["over TLS", "with no Host"],
)
async def test_the_origin_that_the_client_used(headers, secure, origin, host):
    context = await admit(gate_of(POLICY), "GET /app", headers, secure=secure)
    assert (context.origin, context.upstream_host) == (origin, host)


async def test_a_signed_in_request_keeps_its_own_headers_beside_the_identity():
    gate = gate_of(policy_of(route("GET /a", pass_login=False)), identity_header=["X-User=id"])
    hops = [("Connection", "X-One"), ("Connection", "X-Two"), ("X-One", "1"), ("X-Two", "2")]
    context = await admit(gate, "GET /a", [("Accept", "*/*"), *hops, ("Cookie", "a=b; hwlab_session=ada")])
    assert context.upstream_headers[:3] == [("Accept", "*/*"), ("Cookie", "a=b"), ("X-User", "ada")]


async def test_a_long_list_of_forged_hops_does_not_hide_the_client():
    hops = ", ".join([*["10.0.0.7"] * 2 * MAX_HOPS, "203.0.113.9"])
    context = await admit(gate_of(POLICY, trusted_proxy=[PEER]), "GET /open", [("X-Forwarded-For", hops)])
    assert context.client == "203.0.113.9"


@pytest.mark.parametrize("line", ["GET /", "DELETE /api", "GET /admin"], ids=["bundle", "method", "network"])
async def test_a_request_that_no_login_could_let_in_costs_no_login_check(line):
    await admit(gate_of(POLICY, logins := FakeLogins()), line, COOKIE, peer="10.0.0.1")
    assert logins.clients == []


def test_a_request_id_has_a_fixed_form():
    assert re.fullmatch("req_[0-9a-f]{20}", RequestContext(request_of("GET /")).id)


@pytest.mark.parametrize("peer,code", [(PEER, None), ("10.0.0.1", "network_denied")])
async def test_a_write_with_no_origin_is_still_judged_by_its_address(peer, code):
    assert (await admit(gate_of(POLICY), "POST /api", COOKIE, peer=peer)).decision.code == code


async def test_a_forgotten_decision_leaves_no_host_for_the_backend():
    context = await admit(gate_of(POLICY), "GET /app", [("Host", "lab.test")])
    context.forget_decision()
    assert (context.upstream_host, context.sign_in_location, context.reason) == (None, None, None)


async def test_a_reused_admission_keeps_its_cors_headers_and_waits_for_no_login_check():
    gate = gate_of(POLICY, logins := FakeLogins())
    headers = [*COOKIE, ("Origin", APP)]
    *_, last = [await admit(gate, "GET /shared", headers, raw_headers=b"the same") for _ in range(3)]
    assert (len(logins.clients), last.login_seconds) == (2, 0)
    assert dict(last.added_headers)["Access-Control-Allow-Origin"] == APP
