"""Stores a user's workspace, agent sessions and messages, and builds their JSON."""

import uuid
from sqlite3 import Row

import orjson

from edge.devapi.accounts import actor
from edge.devapi.database import Database
from edge.devapi.options import Options
from edge.devapi.wire import ApiError, Json, now

PROJECT_ID = "prj_workbench"
PREVIEW_CHARACTERS = 80
# The kinds of message that a client saves. The backend writes the others.
CLIENT_KINDS = ("client-failure", "client")

# session status: (lifecycle status, next action, message for the user)
_LIFECYCLES = {
    "idle": ("idle", "continue", "The session is ready for the next message."),
    "running": ("running", "steer", "A turn is running; a message now steers it."),
    "canceled": ("interrupted", "retry", "The turn was canceled. Its input and trace are kept."),
    "failed": ("failed", "new_session", "The session has failed. Create or choose another."),
    "evicted": ("evicted", "new_session", "The session's storage is gone. Continue in the new session."),
}


def create(db: Database, user_id: str, session_id: str | None, **columns: str | None) -> Row:
    name, time = uuid.uuid4(), now()
    defaults = {"conversation_id": f"cnv_{name}", "status": "idle", "created_at": time, "updated_at": time}
    return db.insert("sessions", user_id=user_id, id=session_id or f"ses_{name}", **defaults | columns)


def find(db: Database, user_id: str, session_id: str | None) -> Row | None:
    return db.one("SELECT * FROM sessions WHERE user_id = ? AND id = ?", user_id, session_id)


def get(db: Database, user_id: str, session_id: str) -> Row:
    if (session := find(db, user_id, session_id)) is None:
        raise ApiError(404, "session_not_found", "You have no agent session with this id.")
    return session


def change(db: Database, user_id: str, session_id: str, **columns: str | None) -> None:
    db.update("sessions", {"user_id": user_id, "id": session_id}, updated_at=now(), **columns)
    bump_revision(db, user_id)


def workspace_of(db: Database, user_id: str) -> Row:
    return db.all("SELECT * FROM workspaces WHERE user_id = ?", user_id)[0]


def bump_revision(db: Database, user_id: str, **columns: object) -> None:
    """Set `columns` and increment the workspace's revision. Other tabs and clients detect changes by it."""
    revision = workspace_of(db, user_id)["revision"] + 1
    db.update("workspaces", {"user_id": user_id}, revision=revision, updated_at=now(), **columns)


def find_message(db: Database, user_id: str, message_id: str) -> Row | None:
    return db.one("SELECT * FROM messages WHERE user_id = ? AND id = ?", user_id, message_id)


def add_message(db: Database, session: Row, role: str, title: str | None = None, **columns: object) -> Row:
    return db.insert(
        "messages",
        user_id=session["user_id"],
        conversation_id=session["conversation_id"],
        session_id=session["id"],
        role=role,
        title=title or ("User" if role == "user" else "Code Agent"),
        created_at=now(),
        **columns,
    )


def message_view(message: Row) -> Json:
    return {
        **{name: message[name] for name in ("id", "kind", "role", "title", "text", "status")},
        "traceId": message["trace_id"],
        "conversationId": message["conversation_id"],
        "sessionId": message["session_id"],
        "createdAt": message["created_at"],
        "error": message["error"] and orjson.loads(message["error"]),
    }


def _summary(db: Database, session: Row) -> Json:
    """The fields that a session and its conversation have in common."""
    conversation_id = session["conversation_id"]
    first = db.one(
        "SELECT substr(text, 1, ?) FROM messages WHERE conversation_id = ? AND role = 'user' "
        "ORDER BY position LIMIT 1",
        PREVIEW_CHARACTERS,
        conversation_id,
    )
    return {
        "sessionId": session["id"],
        "conversationId": conversation_id,
        "threadId": session["thread_id"],
        "projectId": PROJECT_ID,
        "agentId": "hwlab-code-agent",
        "status": session["status"],
        "messageCount": db.value("SELECT count(*) FROM messages WHERE conversation_id = ?", conversation_id),
        "firstUserMessagePreview": first and " ".join(first[0].split()),
        "updatedAt": session["updated_at"],
    }


def _active_trace_id(session: Row) -> str | None:
    return session["last_trace_id"] if session["status"] == "running" else None


def session_view(db: Database, session: Row) -> Json:
    status, action, user_message = _LIFECYCLES[session["status"]]
    usable = session["status"] in ("idle", "running")
    return {
        **_summary(db, session),
        "title": session["title"],
        "usable": usable,
        "providerProfile": session["profile"],
        "lastTraceId": session["last_trace_id"],
        "activeTraceId": _active_trace_id(session),
        "nextSessionId": session["next_session_id"],
        "createdAt": session["created_at"],
        "lifecycle": {
            "status": status,
            "rawStatus": session["status"],
            "action": action,
            "reusable": usable,
            "busy": session["status"] == "running",
            "requiresNewSession": not usable,
            "userMessage": user_message,
        },
    }


def conversation_view(db: Database, session: Row, *, messages: bool = True) -> Json:
    view = _summary(db, session)
    view |= {"lastTraceId": session["last_trace_id"] or "", "startedAt": session["created_at"]}
    if messages:
        sql = "SELECT * FROM messages WHERE conversation_id = ? ORDER BY position"
        view["messages"] = [message_view(row) for row in db.all(sql, session["conversation_id"])]
    return view


def default_profile(workspace: Row, options: Options) -> str:
    chosen: str = workspace["profile"]
    return chosen if chosen in options.profiles else next(iter(options.profiles))


def workspace_view(db: Database, user: Row, options: Options) -> Json:
    workspace = workspace_of(db, user["id"])
    session = find(db, user["id"], workspace["session_id"])
    return {
        "workspaceId": workspace["id"],
        "ownerUserId": user["id"],
        "projectId": PROJECT_ID,
        "revision": workspace["revision"],
        "selectedConversationId": session and session["conversation_id"],
        "selectedAgentSessionId": session and session["id"],
        "activeTraceId": session and _active_trace_id(session),
        "providerProfile": default_profile(workspace, options),
        "selectedConversation": session and conversation_view(db, session),
        "workspace": {
            "sessionStatus": session and session["status"],
            "lastTraceId": session and session["last_trace_id"],
            "workspaceRevisionConflict": bool(workspace["conflict"]),
            "expectedWorkspaceRevision": workspace["expected_revision"],
            "actor": actor(user),
        },
        "updatedByClient": workspace["updated_by"],
        "updatedAt": workspace["updated_at"],
    }
