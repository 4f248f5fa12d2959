import socket
import subprocess
import sys
from pathlib import Path

import pytest

from edge.policies import SHIPPED_POLICY, RequestFacts, load_policy
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.offline import replay_offline
from edge.traffic.replay.traffic import open_traffic
from tests.traffic.captures import at, entry, gate_info, save, save_policy

VISIT = Path(__file__).parents[1] / "workbench-visit.har"
COOKIE = {"Cookie": "hwlab_session=abc"}
FROM_THE_EDGE = {"X-Request-Id": "req_0123456789ab00000001"}


@pytest.fixture
def replay(tmp_path):
    def run(*entries, role=None, changes=(), **more):
        policy = load_policy(save_policy(tmp_path, *changes))
        return replay_offline(read_capture(save(tmp_path, *entries, **more)), policy, role)

    return run


def outcomes(report):
    return [result.reason or (result.differences or ["same"])[0] for result in report.results]


def test_a_whole_workbench_visit_passes_the_shipped_policy_without_a_socket(replay_capture, monkeypatch):
    monkeypatch.setattr(socket.socket, "__init__", lambda *_: pytest.fail("a socket was opened"))
    report = replay_capture(VISIT, SHIPPED_POLICY)
    assert report.same == report.entries > 30
    visited = {result.route for result in report.results}
    assert visited >= {"password-login", "agent-sessions", "agent-turn", "trace-poll", "api-keys", "logout"}
    assert "json-rpc" in report.untouched_routes and visited.isdisjoint(report.untouched_routes)


async def test_the_fixture_works_inside_a_running_loop(replay_capture):
    report = replay_capture(VISIT, SHIPPED_POLICY, role="anonymous", check=False)
    assert set(outcomes(report)) == {"same", "forwarded -> 401 unauthenticated"}


def test_another_project_gets_the_fixture_by_installing_the_package(tmp_path):
    (tmp_path / "narrow.yaml").write_text(
        SHIPPED_POLICY.read_text("utf-8").replace("/v1/agent/chat\n", "/v2\n")
    )
    save(tmp_path, entry(status=0))
    (tmp_path / "test_it.py").write_text(
        f"def test_alike(replay_capture): replay_capture({str(VISIT)!r}, {str(SHIPPED_POLICY)!r})\n"
        f"def test_narrow(replay_capture): replay_capture({str(VISIT)!r}, 'narrow.yaml')\n"
        "def test_unanswered(replay_capture): replay_capture('capture.har', 'narrow.yaml')\n"
    )
    out = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert "2 failed, 1 passed" in out
    assert "Route agent-turn: 2 different" in out and "Nothing could be compared" in out


def test_a_change_of_verdict_differs_and_a_change_of_route_does_not(replay):
    report = replay(
        entry(url="/v1/a", **gate_info(role="user", route="renamed")),
        entry(url="/v1/admin/a", status=403, **gate_info("refuse", 403, "role_required", role="user")),
        entry(url="/v1/leases/a", **gate_info(role="admin")),
        changes=[("roles: [admin]", "roles: [admin, user]")],
    )
    assert outcomes(report) == ["same", "403 role_required -> forwarded", "forwarded -> 403 route_denied"]


def test_what_cannot_be_compared_is_skipped_with_its_reason(replay):
    urls = ["data:text/plain,secret", "ws://lab.test:19666/open/a", "http://lab.test:1/open/a"]
    report = replay(entry(), entry(status=0), entry(status=101), *(entry(url=url) for url in urls))
    assert outcomes(report)[1:] == [
        "no answer was recorded",
        "the connection left HTTP (an upgrade)",
        "not an HTTP request (data:)",
        "not an HTTP request (ws:)",
        "another host (lab.test:1)",
    ]
    assert (report.entries, report.same, report.different, report.skipped) == (6, 1, 0, 5)


def test_an_entry_with_a_status_and_no_body_is_judged(replay):
    def unsaved(url, status=200, headers=()):
        raw = entry(url=url, status=status, response_headers=headers)
        raw["response"]["content"] = {"size": 10}
        return raw

    assert outcomes(replay(unsaved("/open/a"), unsaved("/v1/leases/a"))) == [
        "same",
        "forwarded -> 403 route_denied",
    ]
    through_an_edge = [("/v1/leases/a", 403), ("/health", 200), ("/open/a", 200), ("/open/a", 403)]
    assert outcomes(replay(*(unsaved(*each, FROM_THE_EDGE) for each in through_an_edge))) == [
        *["same"] * 3,
        "no body was captured, so it does not show whether the edge refused",
    ]


def test_a_chrome_export_with_cookies_is_not_called_sanitised(replay):
    (note,) = replay(entry(headers={"Cookie": "grafana_session=a"}), creator="WebInspector").notes
    assert "sanitised" not in note and "--cookie-name" in note


def test_chromes_default_export_is_called_sanitised_and_takes_a_caller(replay):
    report = replay(entry(url="/v1/a"), creator="WebInspector")
    assert "looks sanitised" in report.notes[0] and "--as ROLE" in report.notes[0]
    assert outcomes(report) == ["forwarded -> 401 unauthenticated"]
    report = replay(entry(url="/v1/a"), creator="WebInspector", role="user")
    assert (outcomes(report), report.notes) == (["same"], [])
    assert replay(entry(headers=COOKIE), creator="WebInspector").notes == []


def test_a_role_is_taken_from_the_captured_login_and_never_guessed(replay):
    requests = [entry(url="/v1/a", headers=COOKIE), entry(url="/v1/admin/a", headers=COOKIE)]
    assert outcomes(replay(*requests)) == [
        "same",
        "the capture does not show the caller's role; give --as ROLE",
    ]
    login = entry(url="/auth/session", headers=COOKIE, response_body={"actor": {"id": "a", "role": "admin"}})
    assert outcomes(replay(*requests, login))[:2] == ["same", "same"]
    assert outcomes(replay(*requests, login, role="user"))[1] == "forwarded -> 403 role_required"


def test_the_edges_own_responses_are_recognised_in_another_tools_capture(replay):
    def own(url, status, **body):
        response = {"serviceId": "hwlab-cloud-web", **body}
        return entry(
            url=url, status=status, headers=COOKIE, response_body=response, response_headers=FROM_THE_EDGE
        )

    report = replay(
        own("/health", 200),
        own("/v1/a", 401, error={"code": "unauthenticated", "message": ""}),
        own("/v1/a", 502, error={"code": "upstream_unavailable", "message": ""}),
        entry(url="/page"),
    )
    assert outcomes(report) == ["same", "same", "same", "forwarded -> served by the edge"]


def test_rate_limits_run_on_the_captures_clock_for_each_client(replay):
    moments = [(0, "a"), (1, "a"), (2, "a"), (3, "b"), (4, "a"), (61, "a")]
    report = replay(
        *(entry(url="/open/scarce", **at(time), **gate_info(client=who)) for time, who in moments)
    )
    assert outcomes(report) == [*["same"] * 4, "forwarded -> 429 rate_limited", "same"]


def test_a_body_counts_with_the_size_that_was_sent(replay):
    report = replay(
        entry("POST", "/open/small", request_body="x" * 1025),
        entry("POST", "/open/small", request_body="x" * 1024),
    )
    assert outcomes(report) == ["forwarded -> 413 body_too_large", "same"]


def test_requests_are_counted_for_a_policy_diff(tmp_path):
    polls = [entry(url=f"/v1/a?n={n}", **gate_info(role="user")) for n in range(2)]
    file = save(tmp_path, *polls, entry("POST", request_body="abc", **gate_info()), entry(url="data:,"))
    facts = RequestFacts(read_capture(file).exchanges[0].entry.gate_info.client or None)
    assert [(r.method, r.target, r.roles, r.size, r.facts) for r in open_traffic(file).requests()] == [
        *[("GET", "/v1/a", ("user",), 0, facts)] * 2,
        ("POST", "/open/a", None, 3, facts),
    ]
    assert {seen.roles for seen in open_traffic(file).requests("admin")} == {("admin",)}


def test_anonymous_means_no_caller_in_any_letter_case(replay):
    report = replay(entry(url="/v1/a", **gate_info(role="user")), role="Anonymous")
    assert outcomes(report) == ["forwarded -> 401 unauthenticated"]


def test_callers_without_a_name_have_a_rate_limit_each(replay):
    def visits(credentials):
        return [entry(url="/v1/scarce", headers={"X-Api-Key": who}, **at(0)) for who in credentials]

    assert set(outcomes(replay(*visits("abcdefgh")))) == {"same"}
    assert "forwarded -> 429 rate_limited" in outcomes(replay(*visits("aaaaaaaa")))


def test_a_connect_tunnel_is_skipped(replay):
    assert outcomes(replay(entry("CONNECT", "https://lab.test"))) == ["a proxy's tunnel, not a request"]
