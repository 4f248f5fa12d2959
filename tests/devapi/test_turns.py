import itertools
import json

import pytest

from edge.devapi import traces, turns, wire
from edge.devapi.agents import runner
from tests.devapi.api_client import CHAT, ApiClient


def labels(trace):
    return [event["label"] for event in trace["events"]]


def said(trace):
    return [event["message"] for event in trace["events"] if event["type"] == "assistant"]


async def test_a_turn_without_a_session_is_refused_and_makes_none(me):
    assert (await me.post(CHAT, message="hello")).status_and_code == (409, "session_required")
    assert (await me.get("/v1/agent/sessions"))["sessions"] == []


async def test_a_turn_runs_to_a_reply_that_says_it_is_scripted(me, session):
    accepted = await me.post(CHAT, sessionId=session, message="Blink faster")
    assert (accepted.status, accepted["runnerTrace"]["status"]) == (202, "missing")
    assert (await me.workspace())["activeTraceId"] == accepted["traceId"]

    result = await me.result(accepted["traceId"])
    assert (result["status"], result["provider"], result["threadId"]) == ("completed", "fixture", None)
    assert result["session"]["threadId"] == result["agentRun"]["providerTrace"]["threadId"]
    reply = (await me.get(accepted["traceUrl"]))["finalResponse"]["text"]
    assert "```diff" in reply
    assert [(m["role"], m["status"], m["text"]) for m in await me.messages(session)] == [
        ("user", "sent", "Blink faster"),
        ("agent", "completed", reply),
    ]
    assert (await me.workspace())["activeTraceId"] is None


async def test_an_ordinary_trace_has_the_quirks_of_real_traces(me, session, monkeypatch):
    # With no delays, a whole turn can fit in one millisecond of the real clock.
    ticks = itertools.count()
    monkeypatch.setattr(traces, "now", lambda: wire.now(next(ticks) / 1000))
    trace = await me.trace((await me.turn(session, "Blink faster"))["traceId"])
    events = trace["events"]
    identities = [(event["runId"], event["sourceSeq"]) for event in events if "sourceSeq" in event]
    times = [event["createdAt"] for event in events]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert len(set(identities)) < len(identities)
    assert times != sorted(times)
    assert any(event["terminal"] for event in events) and not events[-1]["terminal"]
    assert {event["itemId"] for event in events if event["type"] == "assistant"} == {"msg_item_0"}
    messages = list(dict.fromkeys(said(trace)))
    assert "".join(messages[:3]) in messages


async def test_a_rebuilt_trace_starts_after_it_finishes(me, session):
    trace = await me.trace((await me.turn(session, "rebuilt trace"))["traceId"])
    assert trace["startedAt"] > trace["finishedAt"]
    assert trace["elapsedMs"] == 0


async def test_a_huge_trace_drops_its_oldest_events_and_keeps_growing(me, session):
    trace_id = await me.send(session, "huge trace")
    first = await me.until(trace_id, "page 1199")
    later = await me.until(trace_id, "Heartbeat 1")
    assert len(first["events"]) == len(later["events"]) == 6000
    assert later["eventCount"] > first["eventCount"] > 6000
    assert "agentrun:request:accepted" not in labels(later)
    assert 4.5e6 < len(json.dumps(later, separators=(",", ":"))) < 5.5e6


@pytest.mark.parametrize(
    "message,expected",
    [
        ("让灯闪快一点", "翻转"),
        ("看看有几个hwpod可用", "四个"),
        ("The UART is garbled", "8 MHz"),
        ("Help", "evict"),
    ],
)
async def test_the_reply_follows_the_topic_and_the_language(me, session, message, expected):
    assert expected in (await me.turn(session, message))["finalResponse"]["text"]


async def test_say_returns_the_text_untouched_whatever_words_it_holds(me, session):
    text = " <b>evict</b>\x1b[2J\x00 long turn\r\n\n**警告：**先断电 "
    assert (await me.turn(session, f"SAY: {text}"))["finalResponse"]["text"] == text


async def test_a_failing_tool_and_a_transient_error_do_not_fail_the_turn(me, session):
    result = await me.turn(session, "Show a Failing  Tool")
    trace = await me.trace(result["traceId"])
    assert result["status"] == "completed"
    assert {event["exitCode"] for event in trace["events"] if "exitCode" in event} == {0, 1}
    assert "agentrun:error:provider-stream-disconnected" in labels(trace)


async def test_a_failed_turn_fails_its_session(me, session):
    result = await me.turn(session, "failed turn")
    assert (result["status"], result["accepted"]) == ("failed", True)
    assert result["agentRun"]["providerTrace"]["failureKind"] == "provider-unavailable"
    assert result["session"]["lifecycle"]["action"] == "new_session"
    assert (await me.trace(result["traceId"]))["status"] == "result"
    assert (await me.post(CHAT, sessionId=session, message="again")).status_and_code == (
        409,
        "session_failed",
    )


async def test_an_eviction_opens_a_successor_and_leaves_the_choice_to_the_user(me, session):
    result = await me.turn(session, "evict", traceId="trc_12345678")
    successor = f"{session}-reset-trc_1234"
    assert result["error"]["code"] == "session_storage_evicted"
    assert (result["error"]["category"], result["error"]["nextSessionId"]) == ("session-blocked", successor)
    assert (await me.workspace())["selectedAgentSessionId"] == session
    refused = await me.post(CHAT, sessionId=session, message="again")
    assert refused["error"]["details"] == {"nextSessionId": successor}

    opened = (await me.get(f"/v1/agent/sessions/{successor}"))["session"]
    assert (opened["conversationId"], opened["threadId"]) == (result["conversationId"], None)
    assert (await me.turn(successor, "go on"))["sessionReuse"]["status"] == "new"
    conversation = (await me.get(f"/v1/agent/conversations/{result['conversationId']}"))["conversation"]
    assert (conversation["sessionId"], conversation["messageCount"]) == (successor, 4)


async def test_a_follow_up_reuses_the_run_unless_the_runner_is_replaced(me, session):
    results = [await me.turn(session, text) for text in ("one", "two", "replace runner")]
    first, second, third = (result["agentRun"] for result in results)
    assert [result["sessionReuse"]["status"] for result in results] == ["new", "reused", "resumed"]
    assert (first["runId"], first["jobName"]) == (second["runId"], second["jobName"])
    assert first["commandId"] != second["commandId"]
    assert (third["runId"] != first["runId"]) and third["threadId"] == first["threadId"]
    events = (await me.trace(second["traceId"]))["events"]
    assert min(event["sourceSeq"] for event in events if "sourceSeq" in event) == first["lastSeq"] + 1


async def test_a_run_is_not_reused_past_its_window(me, session, monkeypatch):
    await me.turn(session, "one")
    monkeypatch.setattr(turns, "REUSE_SECONDS", -1)
    assert (await me.turn(session, "two"))["sessionReuse"]["status"] == "resumed"


async def test_a_repeated_send_runs_once(me, session):
    body = {"sessionId": session, "message": "hello", "traceId": "trc_once"}
    responses = [await me.post(CHAT, **body), await me.post(CHAT, **body)]
    await me.result("trc_once")
    responses.append(await me.post(CHAT, **body))
    assert [(r.status, r["duplicate"]) for r in responses] == [(202, False), (202, True), (202, True)]
    assert len(await me.messages(session)) == 2
    assert (await me.post(CHAT, **body | {"message": "other"})).status_and_code == (409, "id_conflict")


async def test_a_steer_has_its_own_command_and_is_taken_once(me, session):
    trace_id = await me.send(session, "long turn")
    assert (await me.post(CHAT, sessionId=session, message="more")).status_and_code == (
        409,
        "turn_in_progress",
    )
    body = {"traceId": trace_id, "message": "finish now", "steerId": "steer_1"}
    steer = await me.post(f"{CHAT}/steer", **body)
    result = await me.result(trace_id)
    again = await me.post(f"{CHAT}/steer", **body)

    assert (steer.status, again.status, again["duplicate"]) == (202, 202, True)
    assert again["commandId"] == steer["commandId"] != result["agentRun"]["commandId"]
    own = [
        e["type"] for e in (await me.trace(trace_id))["events"] if e.get("commandId") == steer["commandId"]
    ]
    assert own == ["backend", "backend", "assistant"]
    assert [message["kind"] for message in await me.messages(session)] == ["turn", "reply", "steer"]
    assert (await me.post(f"{CHAT}/steer", **body | {"message": "x"})).status_and_code == (409, "id_conflict")


async def test_a_steer_just_before_the_end_still_gets_a_reply(me, session):
    trace_id = await me.send(session, "say: done")
    await me.post(f"{CHAT}/steer", traceId=trace_id, message="one more thing")
    await me.result(trace_id)
    assert "one more thing" in said(await me.trace(trace_id))[0]


@pytest.mark.parametrize("action", ["steer", "cancel"])
async def test_an_ended_or_unknown_turn_cannot_be_steered_or_canceled(me, session, action):
    ended = (await me.turn(session, "hello"))["traceId"]
    route = f"{CHAT}/{action}"
    assert (await me.post(route, traceId=ended, message="x")).status_and_code == (409, "turn_not_running")
    assert (await me.post(route, traceId="trc_no", message="x")).status_and_code == (404, "trace_not_found")


async def test_a_canceled_turn_keeps_its_events_and_adds_none_afterwards(me, session):
    trace_id = await me.send(session, "long turn")
    await me.until(trace_id, "round 2")
    responses = [await me.post(f"{CHAT}/cancel", traceId=trace_id) for _ in range(2)]
    result, trace = await me.result(trace_id), await me.trace(trace_id)
    assert [(r.status, r["duplicate"]) for r in responses] == [(200, False), (200, True)]
    assert (result["status"], result["agentRun"]["terminalStatus"]) == ("canceled", "cancelled")
    assert result["session"]["lifecycle"]["action"] == "retry"

    again = await me.turn(session, "hello", threadId=result["session"]["threadId"])
    assert again["sessionReuse"]["status"] == "resumed"
    assert "soak" not in json.dumps(await me.trace(again["traceId"]))
    assert (await me.trace(trace_id))["events"] == trace["events"]


REFUSED = {
    "a history": ({"messages": []}, (400, "history_not_accepted")),
    "a context": ({"conversationContext": "…"}, (400, "history_not_accepted")),
    "a blank message": ({"message": " \n"}, (400, "invalid_request")),
    "too long a message": ({"message": "x" * 200_001}, (400, "invalid_request")),
    "an id that cannot stand in a path": ({"traceId": "a/b"}, (400, "invalid_request")),
    "another profile": ({"providerProfile": "model"}, (409, "session_mismatch")),
    "another thread": ({"threadId": "t"}, (409, "session_mismatch")),
    "an unknown session": ({"sessionId": "ses_no"}, (404, "session_not_found")),
}


@pytest.mark.parametrize("change,expected", REFUSED.values(), ids=REFUSED)
async def test_a_refused_turn_leaves_nothing_behind(me, session, change, expected):
    before = await me.workspace()
    assert (
        await me.post(CHAT, **{"sessionId": session, "message": "hi", **change})
    ).status_and_code == expected
    assert await me.workspace() == before


async def test_a_stale_revision_is_accepted_and_flagged(me, session):
    await me.turn(session, "one", expectedWorkspaceRevision=0)
    workspace = await me.workspace()
    assert workspace["workspace"]["workspaceRevisionConflict"] is True
    await me.turn(session, "two", expectedWorkspaceRevision=workspace["revision"])
    assert (await me.workspace())["workspace"]["workspaceRevisionConflict"] is False


async def test_running_turns_are_limited_for_each_user(api, me, session, monkeypatch):
    monkeypatch.setattr(runner, "MAX_RUNNING_TURNS", 1)
    await me.send(session, "long turn")
    refused = await me.post(CHAT, sessionId=await me.new_session(), message="hi")
    assert refused.status_and_code == (409, "too_many_turns")
    other = ApiClient(api, "user-a")
    assert (await other.turn(await other.new_session(), "hi"))["status"] == "completed"


async def test_inspect_finds_a_session_by_any_of_its_ids(me, session):
    first, last = await me.turn(session, "one"), await me.turn(session, "two")
    for name in ("sessionId", "conversationId", "threadId"):
        found = await me.get(f"{CHAT}/inspect?{name}={last[name]}")
        assert (len(found["turns"]), found["result"]["traceId"]) == (2, last["traceId"])
    assert (await me.get(f"{CHAT}/inspect"))["session"]["sessionId"] == session
    by_trace = await me.get(f"{CHAT}/inspect?traceId={first['traceId']}")
    assert by_trace["result"]["traceId"] == first["traceId"]
    assert (await me.get(f"{CHAT}/inspect?threadId=no")).status_and_code == (404, "session_not_found")
