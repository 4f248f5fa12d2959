"""What counts as a difference when an access log is replayed."""

from itertools import product

import pytest

from edge.policies import parse_policy
from edge.traffic.formats.log_lines import parse_line
from edge.traffic.replay import log_rates
from edge.traffic.replay.log import caller_of, given_caller
from edge.traffic.replay.log_gate import LogGate
from edge.traffic.replay.offline import replay_traffic
from edge.traffic.replay.traffic import open_traffic
from tests.edges import POLICY as COMMON_ROUTES
from tests.traffic.logs import before_roles, caddy, combined, own, save_log

APP = "https://app.test"
POLICY = parse_policy(
    COMMON_ROUTES
    + f"""\
  - {{id: socket, methods: [GET], path: /open/socket, access: public, websocket: true}}
  - {{id: inside, methods: [GET], path: /open/inside, access: public, networks: [10.0.0.0/8]}}
  - {{id: shared, methods: [PUT], path: /v1/shared, access: public, origins: ["{APP}"]}}
  - {{id: brisk, methods: [GET], path: /open/brisk, access: public, rate_limit: 2/second}}
""",
    "policy.yaml",
)
LIMITED = "status 200 -> 429 rate_limited"


@pytest.fixture
def replay(tmp_path):
    def run(*lines, role="user", address=None):
        return replay_traffic(open_traffic(save_log(tmp_path, *lines)), POLICY, role, address)

    return run


def outcomes(report):
    results = sorted(report.results, key=lambda result: result.entry)
    return [
        f"skipped: {each.reason}" if each.reason else (each.differences or ["same"])[0] for each in results
    ]


PREFLIGHT = {"Origin": APP, "Access-Control-Request-Method": "PUT"}
WITH_A_ROLE = {
    "it works and is forwarded": (combined("GET /v1/a", 304), "same"),
    "it worked and is refused": (combined("GET /v1/admin/a"), "status 200 -> 403 role_required"),
    "a redirect worked too": (combined("PUT /b", 302), "status 302 -> 405 method_not_allowed"),
    "the bundle swallows it": (combined("GET /wiki"), "status 200 -> served by the edge"),
    "a scanner is refused": (combined("POST /xmlrpc.php", 404), "same"),
    "a scanner gets the bundle": (combined("GET /.env", 404), "same"),
    "nginx hung up on it": (combined("GET /v1/a", 444), "skipped: it was refused and is now forwarded"),
    "a proxy limited it": (combined("GET /v1/a", 429), "skipped: it was refused and is now forwarded"),
    "a 404 is forwarded": (combined("GET /v1/a", 404), "same"),
    "a 400 is refused": (combined("GET /v1/../a", 400), "same"),
    "a 401 is refused": (combined("GET /v1/admin/a", 401), "same"),
    "a 403 is forwarded": (combined("GET /v1/a", 403), "skipped: it was refused and is now forwarded"),
    "the client left": (combined("GET /v1/a", 499), "skipped: no response"),
    "a 502 is forwarded": (combined("GET /v1/a", 502), "same"),
    "a 502 is refused": (combined("GET /v1/leases/a", 502), "skipped: it got a server error"),
    "a WebSocket keeps its tunnel": (combined("GET /open/socket", 101), "same"),
    "a WebSocket loses it": (combined("GET /open/a", 101), "tunnelled -> forwarded"),
    "an address inside": (combined("GET /open/inside", client="10.0.0.1"), "same"),
    "an address outside": (combined("GET /open/inside"), "status 200 -> 403 network_denied"),
    "no address": (combined("GET /open/inside", client="unix:"), "skipped: the log does not show the client"),
    "perhaps a preflight": (combined("OPTIONS /v1/shared", 204), "skipped: the log does not show whether"),
    "a preflight": (caddy("OPTIONS /v1/shared", 204, headers=PREFLIGHT), "same"),
    "a write from elsewhere": (
        caddy("PUT /open/a", headers={"Origin": APP}),
        "status 200 -> 403 cross_origin",
    ),
    "a write from the site": (caddy("PUT /open/a", headers={"Origin": "https://lab.test"}), "same"),
    "a large body": (caddy("POST /open/small", bytes_read=1025), "status 200 -> 413 body_too_large"),
    "no credential at all": (caddy("GET /v1/a"), "skipped: it had no credential"),
    "edge: the line's role wins": (own("GET /v1/admin/a", role="admin"), "same"),
    "edge: an old line": (before_roles(own("GET /v1/admin/a", role="a")), "forwarded -> 403 role_required"),
    "edge: it was public": (own("GET /v1/a"), "same"),
    "edge: a widening": (own("GET /v1/a", 403, "role_required", role="a"), "403 role_required -> forwarded"),
    "edge: anonymous stays so": (own("GET /v1/a", 302, "unauthenticated"), "same"),
    "edge: another refusal": (own("GET /v1/admin/a", 403, "route_denied"), "403 route_denied -> 403 role_"),
    "edge: a 404 is denied": (own("GET /v1/leases/a", 404), "forwarded -> 403 route_denied"),
    "edge: a 404 loses its route": (own("PUT /b", 404), "same"),
    "edge: a refusal loses its route": (own("PUT /b", 401, "unauthenticated"), "same"),
    "edge: a 502 loses its route": (own("PUT /b", 502), "skipped: it got a server error"),
    "edge: a page is forwarded": (own("GET /open/a", verdict="local"), "served by the edge -> forwarded"),
    "edge: a lost tunnel": (own("GET /open/a", 101, websocket="tunnelled"), "tunnelled -> forwarded"),
    "edge: overload": (own("GET /v1/a", 503, "overloaded"), "skipped: refused by circumstance"),
    "edge: an origin": (
        own("PUT /open/a", 403, "cross_origin"),
        "skipped: the replay does not know the origin",
    ),
    "edge: a fragment": (own("GET /open/a", 400, "ambiguous_path"), "skipped: the log does not hold"),
    "edge: a long path": (own(f"GET /open/{'a' * 505}%"), "skipped: the log does not hold"),
    "edge: a limit is gone": (own("GET /open/a", 429, "rate_limited"), "429 rate_limited -> forwarded"),
    "edge: a lockout": (own("GET /v1/a", 429, "rate_limited"), "skipped: it was rate limited"),
}
WITHOUT_A_ROLE = {
    "a public route": (combined(), "same"),
    "no credential at all": (caddy("GET /v1/a"), "status 200 -> 401 unauthenticated"),
    "a denied route": (combined("GET /v1/leases/a"), "status 200 -> 403 route_denied"),
    "a route with a login": (combined("GET /v1/a", user="ada"), "skipped: the log does not show the caller;"),
    "edge: it was public": (own("GET /v1/a"), "skipped: the log does not show the caller;"),
    "edge: it was denied": (own("GET /v1/a", 403, "route_denied"), "403 route_denied -> forwarded if signed"),
    "edge: an old line": (before_roles(own("GET /v1/a", role="a")), "same"),
    "edge: its role": (before_roles(own("GET /v1/admin/a", role="a")), "skipped: the log does not show the"),
}


@pytest.mark.parametrize(("line", "expected"), WITH_A_ROLE.values(), ids=WITH_A_ROLE)
def test_a_line_as_user(replay, line, expected):
    assert outcomes(replay(line))[0].startswith(expected)


@pytest.mark.parametrize(("line", "expected"), WITHOUT_A_ROLE.values(), ids=WITHOUT_A_ROLE)
def test_a_caller_is_never_guessed(replay, line, expected):
    assert outcomes(replay(line, role=None))[0].startswith(expected)


def test_a_note_counts_the_paths_that_a_proxy_may_have_hidden(replay):
    report = replay(combined("GET /open/a", 404), combined("PUT /b", 404), combined("GET /open/a"))
    assert [note.partition(".")[0] for note in report.notes] == [
        "Requests that got 404 or 405 and would be forwarded: 1"
    ]


def test_a_secret_in_a_path_reaches_no_result(replay):
    assert [each.path for each in replay(combined("PUT /reset/swordfish")).results] == ["/reset/..."]


def test_from_replaces_the_address_but_does_not_pool_the_rate_counts(replay):
    lines = [combined("GET /open/scarce", client=f"192.0.2.{n}") for n in range(5)]
    assert replay(*lines, combined("GET /open/inside"), address="10.0.0.1").same == 6


def test_a_rate_limit_counts_a_named_user_and_else_the_address(replay):
    def four(make):
        return outcomes(replay(*(combined("GET /v1/scarce", at=n, **make(n)) for n in range(4))))[3]

    assert four(lambda n: {"user": "ada", "client": f"192.0.2.{n}"}) == LIMITED
    assert four(lambda n: {"user": f"user{n}"}) == "same"
    assert four(lambda n: {"client": f"2001:db8::{n}"}) == LIMITED
    assert four(lambda n: {"client": f"192.0.2.{n}"}) == "same"
    assert "not exact enough" in four(lambda n: {"client": "-"})


def test_whole_seconds_show_an_excess_only_where_it_is_certain(replay):
    def at(*times):
        found = outcomes(replay(*(combined("GET /open/brisk", at=time) for time in times)))
        return "".join({"same": ".", LIMITED: "x"}.get(each, "?") for each in found)

    assert at(0, 0, 0, 5, 5, 5) == "..x..x"
    # The window that began in second 0 may reach into second 1.
    assert at(0, 1, 1, 1, 1, 1) == "...??x"
    assert at(500, 500, 0, 0, 0) == "....x"


def test_the_edges_quick_refusals_may_come_before_the_requests_that_caused_them(replay):
    refused = own("GET /open/scarce", 429, "rate_limited", at=1.5)
    slow = own("GET /open/scarce", at=3.25, durationMs=2000)
    report = replay(refused, slow, slow, slow, refused)
    assert outcomes(report)[1:] == ["same"] * 4 and report.skipped == 1


def test_the_report_says_when_rate_counts_were_dropped(replay, monkeypatch):
    def notes(step):
        return replay(
            *(combined("GET /open/scarce", at=n * step, client=f"192.0.2.{n}") for n in range(4))
        ).notes

    monkeypatch.setattr(log_rates, "MAX_WINDOWS", 2)
    assert notes(61) == [] and "rate counts were open at once" in notes(1)[0]


def test_a_remembered_decision_is_the_one_that_the_checks_give():
    def decided(gate, line, role):
        decision, doubt = gate.decide(line, caller_of(line, given_caller(role)))
        return str(decision), decision.route, decision.page, doubt

    guarded = ["/v1/a", "/v1/admin/a", "/v1/ADMIN/a", "/v1/shared", "/v1/leases/a"]
    others = ["/open/small", "/open/inside", "/open/socket", "/help", "/page", "/a//b", "/a/../b"]
    extras = [{}, {"status": 101}, {"client": "10.0.0.1"}, {"host": "app.test"}, {"bytes_read": 1025}]
    experienced = LogGate(POLICY, None)
    for method, target, headers, more, role in product(
        ["GET", "POST", "PUT", "OPTIONS"],
        guarded + others,
        [{}, {"Cookie": "REDACTED"}, {"Origin": APP}, PREFLIGHT],
        extras,
        [None, "admin", "anonymous"],
    ):
        line = parse_line(caddy(f"{method} {target}", headers=headers, **more))
        assert decided(experienced, line, role) == decided(LogGate(POLICY, None), line, role), (line, role)
