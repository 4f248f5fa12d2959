"""Begins, steers and ends turns in the database. Call each of these functions inside one transaction."""

import uuid
from sqlite3 import Row
from typing import NamedTuple

import orjson

from edge.devapi import sessions
from edge.devapi.database import Database
from edge.devapi.options import ProviderProfile
from edge.devapi.traces import TraceWriter, runner_ids
from edge.devapi.wire import ApiError, Json, new_id, now

REUSE_SECONDS = 600
CANCELLED = "cancelled"
EVICTED = "session-store-evicted"
INTERRUPTED = "interrupted"


class _Ending(NamedTuple):
    """The final status of the turn and of its session, and the code and category of the error, if any."""

    turn: str
    session: str
    code: str | None = None
    category: str | None = None


# The keys are failure kinds. None means that the turn succeeded.
_ENDINGS = {
    None: _Ending("completed", "idle"),
    CANCELLED: _Ending("canceled", "canceled"),
    EVICTED: _Ending("failed", "evicted", "session_storage_evicted", "session-blocked"),
    INTERRUPTED: _Ending("failed", "idle", "turn_interrupted", "backend"),
    "backend-failed": _Ending("failed", "failed", "session_failed", "backend"),
    "provider-unavailable": _Ending("failed", "failed", "session_failed", "provider"),
    "provider-stream-disconnected": _Ending("failed", "failed", "session_failed", "provider"),
}


def find(db: Database, user_id: str, trace_id: str | None) -> Row | None:
    return db.one("SELECT * FROM turns WHERE user_id = ? AND trace_id = ?", user_id, trace_id)


def get(db: Database, user_id: str, trace_id: str) -> Row:
    if (turn := find(db, user_id, trace_id)) is None:
        raise ApiError(404, "trace_not_found", "You have no turn with this trace id.")
    return turn


def messages_of(db: Database, turn: Row, kind: str) -> list[Row]:
    sql = "SELECT * FROM messages WHERE user_id = ? AND trace_id = ? AND kind = ? ORDER BY position"
    return db.all(sql, turn["user_id"], turn["trace_id"], kind)


def terminal_status(status: str) -> str | None:
    """Convert a turn's status to AgentRun's `terminalStatus`, which spells "cancelled" with two Ls."""
    return {"running": None, "canceled": CANCELLED}.get(status, status)


def begin(
    db: Database,
    session: Row,
    trace_id: str,
    text: str,
    profile: ProviderProfile,
    process_id: str,
    *,
    new_run: bool,
) -> Row:
    _require_ready(session)
    user_id, thread_id = session["user_id"], session["thread_id"] or str(uuid.uuid4())
    sessions.add_message(
        db, session, "user", id=new_id("msg"), kind="turn", status="sent", text=text, trace_id=trace_id
    )
    reply = sessions.add_message(
        db, session, "agent", id=new_id("msg"), kind="reply", status="running", text="", trace_id=trace_id
    )
    turn = db.insert(
        "turns",
        user_id=user_id,
        trace_id=trace_id,
        session_id=session["id"],
        conversation_id=session["conversation_id"],
        thread_id=thread_id,
        message_id=reply["id"],
        process_id=process_id,
        status="running",
        profile=profile.id,
        provider=profile.provider,
        model=profile.model,
        command_id=new_id("cmd"),
        seq=0,
        started_at=now(),
        updated_at=now(),
        **_choose_run(find(db, user_id, session["last_trace_id"]), new_run),
    )
    sessions.change(db, user_id, session["id"], status="running", thread_id=thread_id, last_trace_id=trace_id)
    return turn


def _require_ready(session: Row) -> None:
    match session["status"]:
        case "running":
            message = "A turn is running in this session; steer or cancel it."
            raise ApiError(409, "turn_in_progress", message, activeTraceId=session["last_trace_id"])
        case "failed":
            raise ApiError(409, "session_failed", "This session has failed; create or choose another.")
        case "evicted":
            message = "This session's storage is gone; continue in the session that replaces it."
            raise ApiError(409, "session_storage_evicted", message, nextSessionId=session["next_session_id"])


def _choose_run(last: Row | None, new_run: bool) -> Json:
    if last is None:
        return {"reuse": "new", "run_id": new_id("run"), "source_seq": 0}
    if new_run or last["status"] != "completed" or last["finished_at"] < now(plus=-REUSE_SECONDS):
        return {"reuse": "resumed", "run_id": new_id("run"), "source_seq": 0}
    return {"reuse": "reused", "run_id": last["run_id"], "source_seq": last["source_seq"]}


def require_running(turn: Row) -> None:
    if turn["status"] != "running":
        raise ApiError(409, "turn_not_running", "This turn has ended.", turnStatus=turn["status"])


def steer(db: Database, turn: Row, steer_id: str, text: str) -> Row:
    require_running(turn)
    session = sessions.get(db, turn["user_id"], turn["session_id"])
    command_id, trace = new_id("cmd"), TraceWriter(db, turn)
    ids = {"runId": turn["run_id"], "commandId": command_id}
    trace.add_api_event("backend", "agentrun:steer:accepted", text, **ids)
    trace.add_api_event(
        "backend", "agentrun:steer:command-created", f"Steer command {command_id} created.", **ids
    )
    sessions.change(db, turn["user_id"], session["id"])
    columns = {"id": steer_id, "text": text, "trace_id": turn["trace_id"], "command_id": command_id}
    return sessions.add_message(db, session, "user", kind="steer", status="sent", **columns)


def end(trace: TraceWriter, db: Database, failure_kind: str | None, text: str) -> None:
    """End a running turn. `text` is the reply or, with a failure kind, what went wrong."""
    turn, ending = trace.turn, _ENDINGS[failure_kind]
    _write_end_events(trace, ending.turn, failure_kind, text)
    successor = _create_successor(db, turn) if failure_kind == EVICTED else None
    error = {"code": ending.code, "message": text, "category": ending.category, "failureKind": failure_kind}
    if successor:
        error["nextSessionId"] = successor
    db.update(
        "messages",
        {"user_id": turn["user_id"], "id": turn["message_id"]},
        status=ending.turn,
        text="" if failure_kind == CANCELLED else text,
        error=ending.code and orjson.dumps(error).decode(),
    )
    db.update(
        "turns",
        {"id": turn["id"]},
        status=ending.turn,
        failure_kind=failure_kind,
        failure_message=failure_kind and text,
        finished_at=now(),
    )
    sessions.change(db, turn["user_id"], turn["session_id"], status=ending.session, next_session_id=successor)


def _write_end_events(trace: TraceWriter, status: str, failure_kind: str | None, text: str) -> None:
    ids, terminal = runner_ids(trace.turn), terminal_status(status)
    if failure_kind == CANCELLED:
        trace.add_api_event("result", "agentrun:cancel:canceled", text, status=status, **ids)
    elif failure_kind:
        trace.add_runner_event(
            "error", f"agentrun:error:{failure_kind}", text, status="failed", errorCode=failure_kind
        )
    last: Json = {"status": status, "terminal": True}
    if failure_kind:
        last["errorCode"] = failure_kind
    trace.add_runner_event(
        "result", f"agentrun:terminal:{terminal}", f"The runner's command ended: {terminal}.", **last
    )
    trace.add_phases("command-terminal")
    trace.add_api_event(
        "result", f"agentrun:result:{status}", f"The turn is recorded as {status}.", **ids, **last
    )
    trace.add_phases("backend-turn-finished")


def _create_successor(db: Database, turn: Row) -> str:
    session = sessions.get(db, turn["user_id"], turn["session_id"])
    name = f"{session['id']}-reset-{turn['trace_id'][:8]}"
    while sessions.find(db, turn["user_id"], name):  # a client may already have used this id
        name += "-reset"
    inherited = {column: session[column] for column in ("conversation_id", "profile", "title")}
    sessions.create(db, turn["user_id"], name, **inherited)
    return name
