"""Routes for the workspace, agent sessions and conversations."""

from sqlite3 import Row
from typing import Annotated, Literal

from pydantic import Field

from edge.devapi import sessions
from edge.devapi.routes.table import MAX_MESSAGE, ApiRoutes, Body, Name, NewId, Revision, RouteRequest, Text
from edge.devapi.wire import Answer, ApiError, Json, id_conflict, json_response

routes = ApiRoutes()


class ChangeByClient(Body):
    updated_by_client: Name | None = None


class WorkspaceChange(ChangeByClient):
    expected_revision: Revision
    selected_agent_session_id: str | None = None
    provider_profile: str | None = None


class NewSession(ChangeByClient):
    session_id: NewId | None = None
    provider_profile: str | None = None
    title: Name | None = None


class Rename(Body):
    title: Name | None


class ClientMessageError(Body):
    code: Name
    message: Annotated[str, Field(max_length=MAX_MESSAGE)] | None = None
    category: Name | None = None


class ClientMessage(Body):
    id: NewId
    text: Text
    kind: Literal["client-failure", "client"] = "client-failure"
    role: Literal["user", "agent"] | None = None
    status: Name | None = None
    title: Name | None = None
    trace_id: Name | None = None
    error: ClientMessageError | None = None


@routes.add("GET", "/v1/workbench/workspace")
def get_workspace(request: RouteRequest) -> Answer:
    """The caller's workspace. An account has one, which all of its clients share."""
    return json_response({"ok": True, "workspace": _workspace(request)})


@routes.add("PATCH", "/v1/workbench/workspace")
def change_workspace(request: RouteRequest, body: WorkspaceChange) -> Answer:
    """Change the selection or the default profile, unless another client changed the workspace first."""
    revision = sessions.workspace_of(request.db, request.user_id)["revision"]
    if body.expected_revision != revision:
        message = "The workspace has changed since you read it; load it again."
        raise ApiError(
            409,
            "workspace_revision_conflict",
            message,
            expectedRevision=body.expected_revision,
            revision=revision,
        )
    columns: Json = {}
    if "selected_agent_session_id" in body.model_fields_set:
        chosen = body.selected_agent_session_id
        columns["session_id"] = sessions.get(request.db, request.user_id, chosen)["id"] if chosen else None
    if body.provider_profile:
        columns["profile"] = _known_profile(request, body.provider_profile)
    sessions.bump_revision(request.db, request.user_id, updated_by=body.updated_by_client, **columns)
    return get_workspace(request)


@routes.add("POST", "/v1/agent/sessions", 201)
def create_session(request: RouteRequest, body: NewSession) -> Answer:
    """Create an agent session and select it."""
    session = earlier = sessions.find(request.db, request.user_id, body.session_id)
    if session is None:
        default = sessions.default_profile(
            sessions.workspace_of(request.db, request.user_id), request.options
        )
        profile = _known_profile(request, body.provider_profile or default)
        session = sessions.create(
            request.db, request.user_id, body.session_id, profile=profile, title=body.title
        )
        _select(request, session, body)
    elif body.provider_profile and body.provider_profile != session["profile"]:
        raise id_conflict("sessionId")
    commands = [
        f"hwlab-cli client agent send --session-id {session['id']} --message TEXT",
        f"hwlab-cli client agent session status {session['id']}",
    ]
    payload = _selection(request, session, "created")
    return json_response(payload | {"duplicate": earlier is not None, "nextCommands": commands}, 201)


@routes.add("GET", "/v1/agent/sessions")
def list_sessions(request: RouteRequest) -> Answer:
    """The caller's agent sessions, last changed first."""
    sql = "SELECT * FROM sessions WHERE user_id = ? ORDER BY updated_at DESC, rowid DESC"
    views = [sessions.session_view(request.db, row) for row in request.db.all(sql, request.user_id)]
    selected = sessions.workspace_of(request.db, request.user_id)["session_id"]
    return json_response(
        {"ok": True, "count": len(views), "selectedAgentSessionId": selected, "sessions": views}
    )


@routes.add("GET", "/v1/agent/sessions/{sessionId}")
def get_session(request: RouteRequest) -> Answer:
    """One agent session, with its conversation."""
    session = _session(request)
    view, conversation = (
        sessions.session_view(request.db, session),
        sessions.conversation_view(request.db, session),
    )
    return json_response({"ok": True, "session": view, "conversation": conversation})


@routes.add("PATCH", "/v1/agent/sessions/{sessionId}")
def rename_session(request: RouteRequest, body: Rename) -> Answer:
    """Give an agent session a title."""
    sessions.change(request.db, request.user_id, _session(request)["id"], title=body.title)
    return json_response({"ok": True, "session": sessions.session_view(request.db, _session(request))})


@routes.add("POST", "/v1/agent/sessions/{sessionId}/select")
def select_session(request: RouteRequest, body: ChangeByClient) -> Answer:
    """Select an agent session in the workspace."""
    session = _session(request)
    _select(request, session, body)
    return json_response(_selection(request, session, "selected"))


@routes.add("POST", "/v1/agent/sessions/{sessionId}/messages", 201, 200)
def save_message(request: RouteRequest, body: ClientMessage) -> Answer:
    """Save a failure that only the client saw, or its own copy of a message. A repeat saves nothing."""
    session = _session(request)
    message = earlier = sessions.find_message(request.db, request.user_id, body.id)
    if message is None:
        message = sessions.add_message(
            request.db,
            session,
            body.role or "agent",
            body.title,
            id=body.id,
            kind=body.kind,
            status=body.status or "failed",
            text=body.text,
            trace_id=body.trace_id,
            error=body.error and body.error.model_dump_json(exclude_none=True),
        )
        sessions.change(request.db, request.user_id, session["id"])
    elif (message["kind"], message["session_id"], message["text"]) != (body.kind, session["id"], body.text):
        raise id_conflict("message id")
    payload = {"ok": True, "duplicate": earlier is not None, "message": sessions.message_view(message)}
    return json_response(payload, 200 if earlier else 201)


@routes.add("GET", "/v1/agent/conversations")
def list_conversations(request: RouteRequest) -> Answer:
    """The caller's conversations, without their messages."""
    sql = "SELECT * FROM sessions WHERE user_id = ? AND next_session_id IS NULL ORDER BY updated_at DESC"
    rows = request.db.all(sql, request.user_id)
    views = [sessions.conversation_view(request.db, row, messages=False) for row in rows]
    return json_response({"ok": True, "conversations": views})


@routes.add("GET", "/v1/agent/conversations/{conversationId}")
def get_conversation(request: RouteRequest) -> Answer:
    """One conversation, with its messages."""
    sql = "SELECT * FROM sessions WHERE user_id = ? AND conversation_id = ? AND next_session_id IS NULL"
    if (session := request.db.one(sql, request.user_id, request.path["conversationId"])) is None:
        raise ApiError(404, "conversation_not_found", "You have no conversation with this id.")
    return json_response({"ok": True, "conversation": sessions.conversation_view(request.db, session)})


def _session(request: RouteRequest) -> Row:
    return sessions.get(request.db, request.user_id, request.path["sessionId"])


def _workspace(request: RouteRequest) -> Json:
    return sessions.workspace_view(request.db, request.user, request.options)


def _known_profile(request: RouteRequest, name: str) -> str:
    if name not in request.options.profiles:
        message = f"The provider profiles are: {', '.join(request.options.profiles)}."
        raise ApiError(400, "unknown_provider_profile", message)
    return name


def _select(request: RouteRequest, session: Row, change: ChangeByClient) -> None:
    sessions.bump_revision(
        request.db, request.user_id, session_id=session["id"], updated_by=change.updated_by_client
    )


def _selection(request: RouteRequest, session: Row, status: str) -> Json:
    view = sessions.session_view(request.db, session)
    return {"ok": True, "status": status, "session": view, "workspace": _workspace(request)}
