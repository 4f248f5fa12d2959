"""Each dialect lacks the same routes and fields as its recordings, and all dialects share the same data."""

import pytest

from tests.devapi.api_client import CHAT, ApiClient

NEVER_RECORDED = [
    "GET /v1",
    "GET /v1/agent/sessions",
    "GET /v1/agent/sessions/ses_1",
    "PATCH /v1/agent/sessions/ses_1",
    "POST /v1/agent/sessions/ses_1/select",
    "GET /v1/agent/provider-profiles",
    "GET /v1/api-keys",
    "GET /v1/device-pods",
    "POST /v1/device-pods/sim-f103-01/jobs",
]


@pytest.fixture
def june(open_api):
    return ApiClient(open_api(dialect="june"), "engineer")


@pytest.fixture
def july(open_api):
    return ApiClient(open_api(dialect="july"), "engineer")


def messages(trace, label):
    return [event["message"] for event in trace["events"] if event["label"].startswith(label)]


async def test_a_route_that_was_never_recorded_is_a_404(me, june, july):
    for line in NEVER_RECORDED:
        for client in (june, july):
            assert (await client.request(*line.split())).status_and_code == (404, "not_found"), line
        assert (await me.request(*line.split())).json.get("error", {}).get("code") != "not_found", line


async def test_a_new_session_ignores_the_clients_id_and_title(june, july):
    for client, extras in ((june, True), (july, False)):
        created = (await client.post("/v1/agent/sessions", sessionId="ses_mine", title="mine")).json
        assert created["session"]["sessionId"] != "ses_mine"
        assert "title" not in created["session"]
        assert ("workspace" in created, "usable" in created["session"]) == (extras, extras)


async def test_only_a_client_writes_messages_and_in_july_nobody(june, july):
    first = await june.new_session()
    await june.turn(first, "say: one")
    workspace = await june.workspace()
    assert (workspace["selectedConversation"]["messages"], "messages" in workspace["workspace"]) == (
        [],
        False,
    )
    save = (
        f"/v1/agent/sessions/{first}/messages",
        {"id": "msg_1", "kind": "client", "role": "user", "text": "hi"},
    )
    assert (await july.request("POST", *save)).status_and_code == (404, "not_found")
    assert (await june.request("POST", *save)).status == 201
    await june.new_session()
    [saved] = (await june.workspace())["workspace"]["messages"]
    assert (saved["text"], saved["sessionId"], "kind" in saved) == ("hi", first, False)
    assert "messages" not in (await july.workspace())["workspace"]


async def test_in_june_only_the_trace_has_the_reply_and_only_its_end_the_cause(june):
    session = await june.new_session()
    result = await june.turn(session, "say: done")
    assert "finalResponse" not in result
    assert (await june.trace(result["traceId"]))["finalResponse"]["text"] == "done"
    failed = await june.turn(session, "failed turn")
    trace = await june.trace(failed["traceId"])
    assert ("error" in failed, set(messages(trace, "agentrun:error:"))) == (False, {"AgentRun error"})
    assert "three times" in messages(trace, "agentrun:terminal:failed")[0]


async def test_in_june_a_steers_text_is_lost_and_a_results_events_are_the_oldest(june):
    trace_id = await june.send(await june.new_session(), "huge trace")
    await june.until(trace_id, "page 1199")
    await june.post(f"{CHAT}/steer", traceId=trace_id, message="slower")
    trace, result = await june.trace(trace_id), await june.get(f"{CHAT}/result/{trace_id}")
    assert messages(trace, "agentrun:steer:accepted") == ["The steer was accepted."]
    assert trace["eventCount"] == 6000 < trace["events"][-1]["seq"]
    assert result["runnerTrace"]["events"][-1]["seq"] < 200
    assert (result.status, "sessionId" in result.json) == (202, False)


async def test_in_july_a_running_turn_is_a_200_and_the_trace_has_moved(me, july):
    session = await july.new_session()
    accepted = await july.post(CHAT, sessionId=session, message="failing tool")
    trace_id = accepted["traceId"]
    running = await july.get(f"{CHAT}/result/{trace_id}")
    assert not {"resultUrl", "polling", "conversationId"} & set(accepted.json)
    assert (running.status, running["status"], running["message"]) == (200, "admitted", "failing tool")
    reply = (await me.result(trace_id))["finalResponse"]["text"]
    turn = await july.get(f"/v1/agent/turns/{trace_id}")
    assert (turn["terminal"], turn["finalResponse"]["text"], "session" in turn.json) == (True, reply, False)
    assert (await july.get(f"{CHAT}/trace/{trace_id}")).status_and_code == (404, "not_found")
    events = (await july.get(f"/v1/agent/traces/{trace_id}"))["events"]
    assert (events[0]["seq"] > 1000, events[0]["label"]) == (True, "agentrun:user:message")
    assert {event["label"] for event in events if "command" in event} == {"agentrun:tool:commandExecution"}
    assert [event["terminal"] for event in events if event["type"] == "error"] == [True]


async def test_a_specification_reads_ok_even_when_its_pod_is_not_available(june):
    plain, probed = await june.get("/v1/hwpod/specs"), await june.get("/v1/hwpod/specs?probe=1")
    assert (plain["availableCount"], probed["availableCount"]) == (None, 0)
    assert {(spec["ok"], spec["status"]) for spec in probed["specs"]} == {(True, "discovered")}
