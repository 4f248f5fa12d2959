"""Routes that start, steer, cancel and read turns."""

import asyncio
import time
from collections.abc import AsyncGenerator
from sqlite3 import Row

import orjson
from pydantic import ConfigDict

from edge.devapi import results, sessions, turns
from edge.devapi.routes.table import ApiRoutes, Body, NewId, Revision, RouteRequest, Text
from edge.devapi.traces import events_after
from edge.devapi.wire import Answer, ApiError, id_conflict, json_response, new_id

routes = ApiRoutes()

STREAM_POLL_SECONDS = 0.05
STREAM_KEEP_ALIVE_SECONDS = 15
STREAM_BATCH = 200

# The query parameters by which `inspect` can find a session, besides `traceId`, and their columns.
_SESSION_COLUMNS = {"sessionId": "id", "conversationId": "conversation_id", "threadId": "thread_id"}


class NewTurn(Body):
    model_config = ConfigDict(extra="allow")  # so that `send_turn` can detect and refuse a chat history

    message: Text
    trace_id: NewId | None = None
    session_id: str | None = None
    conversation_id: str | None = None
    thread_id: str | None = None
    provider_profile: str | None = None
    workspace_id: str | None = None
    expected_workspace_revision: Revision | None = None


class Cancel(Body):
    trace_id: str


class Steer(Cancel):
    message: Text
    steer_id: NewId | None = None


@routes.add("POST", "/v1/agent/chat", 202)
def send_turn(request: RouteRequest, body: NewTurn) -> Answer:
    """Start a turn. A repeat with the same `traceId` starts nothing."""
    db = request.db
    if {"messages", "conversationContext"} & body.model_fields_set:
        raise ApiError(400, "history_not_accepted", "Send only the current message; the thread is kept here.")
    if not body.session_id:
        raise ApiError(409, "session_required", "Create or choose an agent session, and send its sessionId.")
    if earlier := turns.find(db, request.user_id, body.trace_id):
        first_request = earlier["session_id"], turns.messages_of(db, earlier, "turn")[0]["text"]
        if first_request != (body.session_id, body.message):
            raise id_conflict("traceId")
        return json_response(results.accepted(db, earlier, duplicate=True), 202)
    session = sessions.get(db, request.user_id, body.session_id)
    _require_same_session(body, session)
    expected, revision = (
        body.expected_workspace_revision,
        sessions.workspace_of(db, request.user_id)["revision"],
    )
    stale = expected not in (None, revision)
    db.update("workspaces", {"user_id": request.user_id}, expected_revision=expected, conflict=stale)
    turn = request.runner.start(session, body.trace_id or new_id("trc"), body.message)
    return json_response(results.accepted(db, turn, duplicate=False), 202)


def _require_same_session(body: NewTurn, session: Row) -> None:
    claims = {
        "conversationId": (body.conversation_id, session["conversation_id"]),
        "threadId": (body.thread_id, session["thread_id"]),
        "providerProfile": (body.provider_profile, session["profile"]),
    }
    for name, (sent, actual) in claims.items():
        if sent and sent != actual:
            raise ApiError(409, "session_mismatch", f"This {name} is not the session's.", **{name: actual})


@routes.add("POST", "/v1/agent/chat/steer", 202)
def steer_turn(request: RouteRequest, body: Steer) -> Answer:
    """Add a message to a running turn. A repeat with the same `steerId` adds nothing."""
    turn, steer_id = turns.get(request.db, request.user_id, body.trace_id), body.steer_id or new_id("msg")
    earlier = sessions.find_message(request.db, request.user_id, steer_id)
    steer = earlier or turns.steer(request.db, turn, steer_id, body.message)
    if (steer["kind"], steer["trace_id"], steer["text"]) != ("steer", body.trace_id, body.message):
        raise id_conflict("steerId")
    ids = {"traceId": body.trace_id, "steerId": steer_id, "commandId": steer["command_id"]}
    return json_response(
        {"ok": True, "accepted": True, "status": "running", **ids, "duplicate": earlier is not None}, 202
    )


@routes.add("POST", "/v1/agent/chat/cancel")
def cancel_turn(request: RouteRequest, body: Cancel) -> Answer:
    """Cancel a running turn."""
    turn = turns.get(request.db, request.user_id, body.trace_id)
    if not (duplicate := turn["status"] == "canceled"):
        request.runner.cancel(turn)
    return json_response({"ok": True, "status": "canceled", "traceId": body.trace_id, "duplicate": duplicate})


@routes.add("GET", "/v1/agent/chat/result/{traceId}", 200, 202)
def get_result(request: RouteRequest) -> Answer:
    """A turn's result: 202 while it runs."""
    turn = turns.get(request.db, request.user_id, request.path["traceId"])
    return json_response(results.result(request.db, turn), 202 if turn["status"] == "running" else 200)


@routes.add("GET", "/v1/agent/chat/trace/{traceId}")
def get_trace(request: RouteRequest) -> Answer:
    """A turn's whole trace."""
    return json_response(
        results.trace(request.db, turns.get(request.db, request.user_id, request.path["traceId"]))
    )


@routes.add("GET", "/v1/agent/chat/trace/{traceId}/stream")
def stream_trace(request: RouteRequest) -> Answer:
    """A turn's trace as server-sent events, starting after `Last-Event-ID`."""
    turn = turns.get(request.db, request.user_id, request.path["traceId"])
    after = request.headers.get("last-event-id") or "0"
    if not (after.isdecimal() and len(after) < 16):
        raise ApiError(400, "invalid_request", "Last-Event-ID must be an event's seq.")
    headers = [("Content-Type", "text/event-stream; charset=utf-8"), ("Cache-Control", "no-store")]
    return Answer(200, headers, stream=_stream_events(request, turn, int(after)))


async def _stream_events(request: RouteRequest, turn: Row, seq: int) -> AsyncGenerator[bytes, None]:
    # Poll the database instead of listening to the agent, because the agent may run in another process.
    db, last_sent = request.db, time.monotonic()
    while not request.runner.closed:
        request.runner.end_orphaned_turns()
        turn = turns.get(db, turn["user_id"], turn["trace_id"])
        if events := events_after(db, turn["id"], seq, STREAM_BATCH):
            seq, last_sent = events[-1]["seq"], time.monotonic()
            yield b"".join(b"event: trace\nid: %d\ndata: %b\n\n" % tuple(event) for event in events)
        elif turn["status"] != "running":
            end = orjson.dumps({"traceId": turn["trace_id"], "status": turn["status"]})
            yield b"event: end\ndata: %b\n\n" % end
            return
        elif time.monotonic() - last_sent > STREAM_KEEP_ALIVE_SECONDS:
            last_sent = time.monotonic()
            yield b": keep-alive\n\n"
        else:
            await asyncio.sleep(STREAM_POLL_SECONDS)


@routes.add("GET", "/v1/agent/chat/inspect", query=("traceId", *_SESSION_COLUMNS))
def inspect_session(request: RouteRequest) -> Answer:
    """An agent session, its turns and one result, found by any of their ids."""
    db, trace_id = request.db, request.query.get("traceId")
    turn = turns.get(db, request.user_id, trace_id) if trace_id else None
    session = _session_to_inspect(request, turn)
    sql = "SELECT * FROM turns WHERE user_id = ? AND session_id = ? ORDER BY id"
    history = db.all(sql, request.user_id, session["id"])
    turn = turn or (history[-1] if history else None)
    return json_response(
        {
            "ok": True,
            "session": sessions.session_view(db, session),
            "conversation": sessions.conversation_view(db, session, messages=False),
            "turns": [results.summary(row) for row in history],
            "result": turn and results.result(db, turn),
        }
    )


def _session_to_inspect(request: RouteRequest, turn: Row | None) -> Row:
    wanted = {
        column: request.query[name] for name, column in _SESSION_COLUMNS.items() if request.query.get(name)
    }
    if turn:
        wanted["id"] = turn["session_id"]
    if not wanted:
        wanted["id"] = sessions.workspace_of(request.db, request.user_id)["session_id"]
        if not wanted["id"]:
            raise ApiError(409, "session_required", "No agent session is selected; name one, or a trace.")
    condition = " AND ".join(f"{column} = ?" for column in wanted)
    sql = f"SELECT * FROM sessions WHERE user_id = ? AND {condition} ORDER BY rowid DESC"
    if (session := request.db.one(sql, request.user_id, *wanted.values())) is None:
        raise ApiError(404, "session_not_found", "You have no agent session with these ids.")
    return session
