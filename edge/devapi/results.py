"""Builds the JSON that describes a turn: the 202 response to a new turn, the result and the trace."""

from sqlite3 import Row

import orjson

from edge.devapi import sessions, turns
from edge.devapi.database import Database
from edge.devapi.traces import KEPT_EVENTS, events_after, runner_ids
from edge.devapi.wire import Json, now, parse_time

EVENTS_IN_A_RESULT = 50


def accepted(db: Database, turn: Row, *, duplicate: bool) -> Json:
    workspace, trace_id = sessions.workspace_of(db, turn["user_id"]), turn["trace_id"]
    return {
        **_common_fields(turn),
        "status": "running",
        "duplicate": duplicate,
        "workspaceId": workspace["id"],
        "workspaceRevision": workspace["revision"],
        "traceUrl": f"/v1/agent/chat/trace/{trace_id}",
        "resultUrl": f"/v1/agent/chat/result/{trace_id}",
        "streamUrl": f"/v1/agent/chat/trace/{trace_id}/stream",
        "cancelUrl": "/v1/agent/chat/cancel",
        "polling": {"resultIntervalMs": 1000, "traceIntervalMs": 1000},
        "runnerTrace": trace(db, turn, EVENTS_IN_A_RESULT),
    }


def result(db: Database, turn: Row) -> Json:
    session, reply = sessions.get(db, turn["user_id"], turn["session_id"]), _reply(db, turn)
    view = {
        **_common_fields(turn),
        "threadId": _thread_at_start(turn),
        "messageId": turn["message_id"],
        "createdAt": turn["started_at"],
        "updatedAt": turn["updated_at"],
        "provider": turn["provider"],
        "model": turn["model"],
        "backend": f"built-in/{turn['profile']}",
        "infrastructureBackend": f"built-in/{turn['profile']}",
        "agentRun": _agent_run(turn),
        "session": sessions.session_view(db, session),
        "sessionReuse": {"sessionId": turn["session_id"], "status": turn["reuse"], **_reuse(turn)},
        "runnerTrace": trace(db, turn, EVENTS_IN_A_RESULT),
    }
    if turn["status"] == "completed":
        view["finalResponse"] = _final_response(reply)
    if reply["error"]:
        view["error"] = orjson.loads(reply["error"])
    return view


def trace(db: Database, turn: Row, newest: int = KEPT_EVENTS) -> Json:
    events = [orjson.Fragment(row["json"]) for row in events_after(db, turn["id"], turn["seq"] - newest)]
    elapsed = parse_time(turn["finished_at"] or now()) - parse_time(turn["started_at"])
    view = {
        "traceId": turn["trace_id"],
        "status": {"failed": "result"}.get(turn["status"], turn["status"]) if events else "missing",
        "startedAt": turn["started_at"] if events else None,
        "updatedAt": turn["updated_at"],
        "finishedAt": turn["finished_at"],
        "elapsedMs": max(0, round(elapsed * 1000)) if events else None,
        "eventCount": turn["seq"],
        "events": events,
        "lastEvent": events[-1] if events else None,
        "waitingFor": "agentrun-result" if turn["status"] == "running" else None,
        "sessionId": turn["session_id"],
        "sessionStatus": sessions.get(db, turn["user_id"], turn["session_id"])["status"],
    }
    if turn["status"] == "completed":
        view |= {
            "conversationId": turn["conversation_id"],
            "threadId": _thread_at_start(turn),
            "agentRun": _agent_run(turn),
            "finalResponse": _final_response(_reply(db, turn)),
            "traceSummary": {"sourceEventCount": turn["seq"], "terminalStatus": "completed"},
        }
    return view


def summary(turn: Row) -> Json:
    times = {"createdAt": turn["started_at"], "finishedAt": turn["finished_at"]}
    return {"traceId": turn["trace_id"], "status": turn["status"], **runner_ids(turn), **times}


def _common_fields(turn: Row) -> Json:
    return {
        "accepted": True,
        "status": turn["status"],
        "traceId": turn["trace_id"],
        "conversationId": turn["conversation_id"],
        "sessionId": turn["session_id"],
    }


def _reply(db: Database, turn: Row) -> Row:
    return turns.messages_of(db, turn, "reply")[0]


def _thread_at_start(turn: Row) -> str | None:
    return None if turn["reuse"] == "new" else turn["thread_id"]


def _reuse(turn: Row) -> Json:
    return {
        "threadId": turn["thread_id"],
        "reused": turn["reuse"] == "reused",
        "runnerReused": turn["reuse"] == "reused",
        "threadReused": turn["reuse"] != "new",
        "persistentResume": turn["reuse"] == "resumed",
    }


def _agent_run(turn: Row) -> Json:
    terminal = turns.terminal_status(turn["status"])
    common = {
        **runner_ids(turn),
        "traceId": turn["trace_id"],
        "backendProfile": turn["profile"],
        "terminalStatus": terminal,
    }
    provider_trace = {
        **common,
        "transport": "built-in",
        "model": turn["model"],
        "threadId": turn["thread_id"],
        "failureKind": turn["failure_kind"],
        "failureMessage": turn["failure_message"],
    }
    return {
        **common,
        **_reuse(turn),
        "sessionId": f"ses_agentrun_{turn['thread_id'].replace('-', '_')}",
        "status": terminal or "acknowledged",
        "lastSeq": turn["source_seq"],
        "providerTrace": provider_trace if terminal else None,
    }


def _final_response(reply: Row) -> Json:
    return {
        "text": reply["text"],
        "textChars": len(reply["text"]),
        "messageId": reply["id"],
        "role": "assistant",
        "status": "completed",
        "traceId": reply["trace_id"],
    }
