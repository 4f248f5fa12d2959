"""Code Agent turns, through the installed commands and a real edge."""

import http.client
import json
from contextlib import closing

import pytest

from edge import __version__
from tests.client.cli_and_tunnel import KEY, Cli, Tunnel, respond
from tests.client.node import call_in_node
from tests.rig import Demo, dialect_flags, wait_for


def get(demo, path):
    with closing(http.client.HTTPConnection("127.0.0.1", demo.port)) as client:
        client.request("GET", path)
        got = client.getresponse()
        return got.status, got.read().decode()


def test_the_page_and_the_health_check_come_from_this_edge(demo):
    (status, page), health = get(demo, "/"), json.loads(get(demo, "/health/live")[1])
    assert status == 200
    assert "data-auth-state" in page
    assert (health["serviceId"], health["version"]) == ("hwlab-cloud-web", __version__)


def test_a_send_needs_a_session_and_then_gives_a_result_and_a_trace(demo, dialect, tmp_path):
    cli = Cli(tmp_path, demo.url, demo.users[2].api_key)
    assert cli.ok("agent composer status")["body"]["sessionRequired"] is True
    cli.fails("session_required", "agent send --message hello")
    cli.fails("session_required", "agent composer submit --message hello")
    assert cli.ok("workspace")["body"]["workspace"]["selectedAgentSessionId"] is None
    if dialect:
        cli.lacks("agent session list")
    else:
        assert cli.ok("agent session list")["body"]["sessions"] == []

    session_id = cli.ok("agent session create")["body"]["session"]["sessionId"]
    sent = cli.ok("agent send --session-id", session_id, "--message", "say: 完成")
    assert (sent["httpStatus"], sent["route"]["path"]) == (202, "/v1/agent/chat")
    result = cli.ok("agent result --wait", sent["traceId"])
    assert (result["traceStatus"], result["assistantText"]) == ("completed", "完成")
    assert result["outcome"]["completion"]["label"] == "NOT-LIVE"
    assert cli.ok("agent trace --render web", sent["traceId"])["body"]["rows"][-1]["body"] == "完成"
    assert cli.ok("agent inspect --trace-id", sent["traceId"])["body"]["session"]["sessionId"] == session_id


def test_steering_returns_cloud_apis_own_responses(cli, session_id):
    trace_id = cli.ok("agent send -m", "long turn")["traceId"]
    assert cli.ok("agent steer", trace_id, "--message", "use 115200 baud")["httpStatus"] == 202
    assert cli.ok("agent steer --wait -m finish")["traceStatus"] == "completed"
    for code, target in (("turn_not_running", trace_id), ("trace_not_found", "trc_unknown")):
        refusal = cli.fails(code, "agent steer", target, "--message", "more")
        assert refusal["error"]["details"]["serviceId"] == "hwlab-cloud-api"


def test_the_composer_steers_a_running_turn(cli, tunnel, session_id):
    trace_id = cli.ok("agent composer submit -m", "long turn")["traceId"]
    policy = cli.ok("agent composer status")["body"]
    assert (policy["sessionId"], policy["targetTraceId"]) == (session_id, trace_id)
    assert (policy["submitMode"], policy["route"]) == ("steer", "/v1/agent/chat/steer")
    steered = cli.ok("agent composer submit --wait --message finish")
    assert (steered["route"]["path"], steered["traceId"]) == ("/v1/agent/chat/steer", trace_id)
    assert len(tunnel.turns()) == 1


def test_a_trace_renders_as_the_browsers_rows_in_the_known_envelope(cli, dialect, tunnel, session_id):
    trace_id = cli.ok("agent send --wait -m", "failing tool")["traceId"]
    envelope = cli.ok("agent trace", trace_id, "--render", "web", "--limit", "80")
    raw, result = (cli.ok(line, trace_id)["body"] for line in ("agent trace --raw", "agent result"))
    browser = call_in_node("traceRows", raw | call_in_node("fromResult", raw, result))
    rows = envelope["body"]["rows"]
    assert [{k: v for k, v in row.items() if k != "bodyChars"} for row in rows] == browser["rows"]
    assert {"request", "setup", "tool", "assistant", "final"} <= {row["kind"] for row in rows}
    assert envelope["body"]["noiseEventCount"] == browser["noiseEventCount"] > 0

    assert "events_dropped" not in json.dumps(envelope["rendererWarnings"])

    path = f"/v1/agent/{'traces' if dialect == 'july' else 'chat/trace'}/{trace_id}"
    assert (envelope["cli"], envelope["action"]) == ("hwlab-cli", "client.agent.trace")
    assert (envelope["route"], envelope["request"]["url"]) == (
        {"method": "GET", "path": path},
        tunnel.url + path,
    )
    assert envelope["auth"]["apiKeyPrefix"] == cli.env["HWLAB_API_KEY"][:12] + "…"
    assert cli.ok("agent trace --tail 2")["body"]["rows"] == rows[-2:]


def test_a_follow_up_reuses_the_run_and_a_models_result_is_live(tmp_path, dialect):
    with Tunnel() as model:
        model.faults["POST"] = [respond(200, {"choices": [{"message": {"content": text}}]}) for text in "AB"]
        with Demo(
            tmp_path / "demo",
            "--pace",
            "0",
            "--model-url",
            f"{model.url}/v1",
            "--model",
            "small-1",
            *dialect_flags(dialect),
        ) as demo:
            cli = Cli(tmp_path, demo.url, demo.users[1].api_key)
            cli.ok("agent session create")
            first, second = (cli.ok("agent send --wait -m", text) for text in ("one", "two"))
    before, after = first["body"]["agentRun"], second["body"]["agentRun"]
    assert (before["runId"], second["assistantText"]) == (after["runId"], "B")
    assert before["commandId"] != after["commandId"]
    if dialect == "july":
        # This dialect's result has no provider, model or runner, so the outcome reports them as unknown.
        outcome = second["outcome"]
        assert (outcome["run"]["kind"], outcome["completion"]["label"]) == ("unknown", "NOT-LIVE")
        return
    assert before["jobName"] == after["jobName"]
    assert [each["outcome"]["run"]["kind"] for each in (first, second)] == ["new", "reused"]
    assert second["outcome"]["completion"]["label"] == "DEV-LIVE"


def test_a_turn_after_a_cancel_sends_only_the_thread_id_and_shows_no_old_rows(cli, tunnel, session_id):
    old = cli.ok("agent send -m", "long turn")["traceId"]
    wait_for(lambda: any(row["kind"] == "tool" for row in cli.ok("agent trace", old)["body"]["rows"]))
    assert cli.ok("agent cancel")["traceId"] == old
    assert cli.ok("agent result", old)["traceStatus"] == "canceled"
    refusal = cli.fails("session_unusable", "agent composer submit -m again")
    assert "agent send" in refusal["error"]["details"]["advice"][0]

    again = cli.ok("agent send --wait -m", "say: fresh")
    assert again["sessionId"] == session_id
    request = tunnel.turns()[-1]
    assert request["threadId"] == cli.ok("agent session status")["body"]["session"]["threadId"] is not None
    assert [name for name in request if "thread" in name.lower()] == ["threadId"]
    assert not {"messages", "conversationContext"} & set(request)
    assert "long turn" not in json.dumps(request)
    rows = cli.ok("agent trace", again["traceId"])["body"]["rows"]
    assert not {"tool", "canceled"} & {row["kind"] for row in rows}
    assert rows[-1]["body"] == "fresh"


def test_a_failed_session_takes_no_more_turns(cli, tunnel, session_id):
    assert cli.ok("agent send --wait -m", "failed turn")["traceStatus"] == "failed"
    cli.fails("session_failed", "agent send -m again --session-id", session_id)
    assert len(tunnel.turns()) == 1


@pytest.mark.parametrize("code", ["not_found", "no_turn_yet"])
def test_a_session_that_no_route_describes_still_accepts_a_turn(cli, tunnel, session_id, code):
    tunnel.faults["GET /v1/agent/sessions/"] = [respond(404, {"error": {"code": "not_found"}})] * 20
    tunnel.faults["GET /v1/agent/chat/inspect"] = [respond(404, {"error": {"code": code}})] * 20
    assert cli.ok("agent send --wait -m", "say: one")["sessionId"] == session_id
    assert cli.ok("agent result")["assistantText"] == "one"
    assert cli.ok("agent session status")["body"]["session"]["status"] == "idle"
    assert cli.run("-p", "say: two").out == "two\n"
    assert cli.ok("agent send --wait --session-id", session_id, "-m", "say: 3")["sessionId"] == session_id
    cli.fails("not_found", "agent session status", session_id)
    cli.fails("session_not_found", "agent send -m four --session-id ses_unknown")


def test_an_evicted_session_is_reported_and_not_replaced_automatically(cli, session_id):
    failure = cli.ok("agent send --wait -m evict")["outcome"]["failure"]
    assert failure["category"] == "session-blocked"
    cli.fails("session_storage_evicted", "agent send -m again")
    assert failure["resetSessionId"] in cli.run("client", "agent", "composer", "status", "--format=text").out
    cli.ok("agent session select", failure["resetSessionId"])
    assert cli.ok("agent send --wait -m", "say: on")["sessionId"] == failure["resetSessionId"]


def test_a_pod_is_listed_as_ready_only_if_cloud_api_says_so(cli, dialect):
    pods = cli.ok("device-pod list")["body"]["pods"]
    assert [pod["status"] for pod in pods] == (
        ["unknown"] * 4 if dialect else ["ready", "ready", "offline", "blocked"]
    )
    assert {(pod["simulated"] or pod["source"] == "simulated", bool(pod["operations"])) for pod in pods} == {
        (True, not dialect)
    }
    cli.fails("device_pod_not_found", "device-pod status no-such-pod")


def test_a_refused_dry_run_gets_cloud_apis_4xx(cli, dialect):
    code, status = ("not_found", 404) if dialect else ("device_pod_blocked", 409)
    refusal = cli.fails(code, "device-pod job sim-nrf52-03 flash --dry-run")
    assert (refusal["httpStatus"], refusal["error"]["details"]["serviceId"]) == (status, "hwlab-cloud-api")


def test_a_job_is_a_dry_run_unless_executed(cli, dialect):
    if dialect:
        cli.lacks("device-pod job sim-f103-01 reset --execute --wait")
        return
    assert cli.ok("device-pod job sim-f103-01 reset")["body"]["job"]["dryRun"] is True
    job = cli.ok("device-pod job sim-f103-01 flash --param image=app.hex --execute --wait")["body"]["job"]
    assert (job["dryRun"], job["status"], job["params"]) == (False, "succeeded", {"image": "app.hex"})


def test_a_wrong_key_is_refused(cli):
    for line in ("workspace", "auth status", "agent trace trc_1 --follow"):
        cli.fails("unauthenticated", line, HWLAB_API_KEY=KEY)


def test_headless_runs_through_the_edge_when_a_url_is_set(cli, tunnel):
    done = cli.run("-p", "say: through")
    assert (done.status, done.out, len(tunnel.turns())) == (0, "through\n", 1)
    assert cli.ok("workspace")["body"]["workspace"]["workspace"]["workspaceRevisionConflict"] is False


def test_a_data_folder_that_a_url_overrides_is_reported(cli, tunnel, tmp_path):
    done = cli.run("-p", "say: hi", "--data-dir", str(tmp_path / "lab"))
    assert done.out == "hi\n"
    assert f"--data-dir is ignored without --built-in. Using {tunnel.url}." in done.err


def test_a_session_that_always_reports_idle_is_corrected_by_its_last_result(cli, tunnel, session_id):
    trace_id = cli.ok("agent send -m", "long turn")["traceId"]
    idle = {"session": {"sessionId": session_id, "status": "idle", "lastTraceId": trace_id}}
    tunnel.faults["GET /v1/agent/sessions/"] = [respond(200, idle)] * 9
    workspace = {"workspaceId": "wsp_1", "selectedAgentSessionId": session_id, "activeTraceId": None}
    tunnel.faults["GET /v1/workbench/workspace"] = [respond(200, workspace)] * 9
    assert cli.ok("agent composer status")["body"]["submitMode"] == "steer"
    assert cli.ok("agent cancel")["traceId"] == trace_id


def test_select_fails_if_cloud_api_did_not_change_the_selection(cli, tunnel, session_id):
    tunnel.faults["POST /v1/agent/sessions/"] = [respond(404, {"error": {"code": "not_found"}})]
    tunnel.faults["PATCH"] = [respond(200, {"workspace": {"selectedAgentSessionId": session_id}})]
    cli.fails("invalid_response", "agent session select ses_other")


def test_an_unknown_turn_is_not_reported_as_a_missing_feature(cli, tunnel):
    for route in ("chat/result", "turns"):
        tunnel.faults[f"GET /v1/agent/{route}"] = [respond(404, {"error": {"code": "not_found"}})]
    assert "does not know this id" in cli.fails("not_found", "agent result trc_typo")["error"]["message"]
