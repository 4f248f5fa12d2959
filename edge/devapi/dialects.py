"""Makes the built-in backend imitate the real cloud-api, as it was recorded in June or in July 2026.

The real service has fewer routes and fields than the built-in backend, and some quirks. A dialect is a subset
of the route table, plus a function for each route that rewrites the JSON response. A dialect has no rules or
data of its own, so the same data folder works in every dialect. Where no recording shows what the real
service does, a dialect does what is hardest for a client to handle.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, wraps

import orjson

from edge.devapi import turns
from edge.devapi.results import EVENTS_IN_A_RESULT
from edge.devapi.routes import ROUTES
from edge.devapi.routes.table import ApiRoute, Body, RouteRequest
from edge.devapi.sessions import CLIENT_KINDS, message_view
from edge.devapi.traces import KEPT_EVENTS, events_after
from edge.devapi.wire import Answer, Json, json_response

Reshape = Callable[[RouteRequest, Json], Json]

# In July, turns share one `seq` counter, so no trace begins at 1. Each turn gets an offset to imitate that.
_SEQS_PER_TURN = 10_000
_MESSAGE = "id role title text status traceId conversationId sessionId createdAt"
_SESSION = "sessionId projectId status conversationId providerProfile createdAt updatedAt"


def _only(value: Json, names: str) -> Json:
    return {name: value[name] for name in names.split() if name in value}


def _without(value: Json, names: str) -> Json:
    return {name: item for name, item in value.items() if name not in names.split()}


def _without_duplicate_flag(request: RouteRequest, body: Json) -> Json:
    """Remove the fields that would let a client distinguish a repeated request from the first one."""
    return _without(body, "duplicate steerId")


def _session(session: Json) -> Json:
    return _only(session, f"{_SESSION} agentId usable threadId lastTraceId")


def _conversation(conversation: Json) -> Json:
    no_messages = {"messages": [], "messageCount": 0, "firstUserMessagePreview": None}
    return conversation | no_messages | {"session": _only(conversation, "sessionId status")}


def _workspace(request: RouteRequest, body: Json) -> Json:
    """Show only messages that clients saved, from all conversations, in `workspace.workspace.messages`."""
    workspace = body["workspace"]
    sql = "SELECT * FROM messages WHERE user_id = ? AND kind IN (?, ?) ORDER BY position DESC LIMIT 200"
    saved = [
        _only(message_view(row), _MESSAGE) for row in request.db.all(sql, request.user_id, *CLIENT_KINDS)
    ]
    workspace["workspace"]["lastTraceId"] = saved[0]["traceId"] if saved else None
    if saved:
        workspace["workspace"]["messages"] = saved[::-1]
    if conversation := workspace["selectedConversation"]:
        workspace["selectedConversation"] = _conversation(conversation)
    return body


def _inspected(request: RouteRequest, body: Json) -> Json:
    return {"ok": True, "session": _session(body["session"]), "turns": body["turns"]}


def _specs(request: RouteRequest, body: Json) -> Json:
    found = {"ok": True, "status": "discovered", "source": {"kind": "simulated"}}
    specs = [spec | found | {"metadata": {"name": spec["name"]}} for spec in body["specs"]]
    return body | {"specs": specs, "availableCount": 0 if request.query.get("probe") == "1" else None}


def _june_created(request: RouteRequest, body: Json) -> Json:
    return _without(_workspace(request, body), "duplicate") | {"session": _session(body["session"])}


def _june_events(events: list[Json]) -> Iterator[Json]:
    """Remove the text of each steer, and move an error's cause from its own event to the terminal event."""
    cause = None
    for event in events:
        if event["label"] == "agentrun:steer:accepted":
            event["message"] = "The steer was accepted."
        elif event["type"] == "error":
            cause, event["message"] = event["message"], "AgentRun error"
        elif event["label"] == "agentrun:terminal:failed":
            event["message"] = cause or event["message"]
        yield event


def _june_trace(request: RouteRequest, trace: Json) -> Json:
    events = list(_june_events(trace["events"]))
    counted = {"eventCount": min(trace["eventCount"], KEPT_EVENTS), "sessionStatus": None}
    return trace | counted | {"events": events, "lastEvent": events[-1] if events else None}


def _june_result(request: RouteRequest, result: Json) -> Json:
    """A June result has no reply and no error, and holds the turn's oldest events instead of the newest."""
    turn = turns.get(request.db, request.user_id, result["traceId"])
    oldest = [
        orjson.loads(row["json"]) for row in events_after(request.db, turn["id"], 0, EVENTS_IN_A_RESULT)
    ]
    summary = _june_trace(request, result["runnerTrace"] | {"events": oldest})
    result["runnerTrace"] = _without(summary, "lastEvent finalResponse")
    if result["status"] == "running":
        return _only(result, "accepted status traceId agentRun runnerTrace")
    session = _session(result["session"]) | _only(result["session"], "lifecycle")
    return _without(result, "finalResponse error") | {"session": session}


def _july_workspace(request: RouteRequest, body: Json) -> Json:
    workspace = _workspace(request, body)["workspace"]
    workspace["workspace"] = _without(workspace["workspace"], "messages")
    return body


def _july_created(request: RouteRequest, body: Json) -> Json:
    return _only(body, "ok status") | {"session": _only(body["session"], _SESSION) | {"messages": []}}


def _july_accepted(request: RouteRequest, body: Json) -> Json:
    return {"ok": True} | _only(body, "status traceId accepted sessionId")


def _prompt(request: RouteRequest, trace_id: str) -> str:
    return str(
        turns.messages_of(request.db, turns.get(request.db, request.user_id, trace_id), "turn")[0]["text"]
    )


def _july_turn(request: RouteRequest, result: Json) -> Json:
    turn = {"ok": True, "ownerUserId": request.user_id, "message": _prompt(request, result["traceId"])}
    turn |= _only(result, "traceId sessionId conversationId status createdAt updatedAt finalResponse")
    if result["status"] == "running":
        return turn | {"status": "admitted"}
    run = result["agentRun"]
    return turn | {
        "terminal": True,
        "agentRun": _only(run, "runId commandId backendProfile status terminalStatus"),
        "failureKind": run["providerTrace"]["failureKind"],
    }


def _july_result(request: RouteRequest, result: Json) -> Json:
    """Keep only the fields that the recordings show. The recorded results are truncated before any reply."""
    return _without(_july_turn(request, result), "terminal agentRun finalResponse failureKind")


def _july_trace(request: RouteRequest, trace: Json) -> Json:
    events = _june_trace(request, trace)["events"]
    offset = turns.get(request.db, request.user_id, trace["traceId"])["id"] * _SEQS_PER_TURN
    if events and events[0]["type"] == "request":
        user_message = {
            "type": "user",
            "label": "agentrun:user:message",
            "message": _prompt(request, trace["traceId"]),
        }
        events.insert(0, events[0] | user_message | {"seq": 0})
    for event in events:
        event["seq"] += offset
        if event["type"] == "tool_call":
            event["label"] = "agentrun:tool:commandExecution"
            event.pop("toolName", None)
        event["terminal"] |= event["type"] == "error"
    return _only(trace, "traceId status startedAt finishedAt") | {"eventCount": len(events), "events": events}


# The keys are handler names. A dialect has only the routes that are listed here, and those under /auth/.
_BOTH: dict[str, Reshape] = {
    "steer_turn": _without_duplicate_flag,
    "cancel_turn": _without_duplicate_flag,
    "inspect_session": _inspected,
    "list_specs": _specs,
}
_DIALECTS: dict[str, dict[str, Reshape]] = {
    "june": _BOTH
    | {
        "get_workspace": _workspace,
        "change_workspace": _workspace,
        "create_session": _june_created,
        "save_message": lambda request, body: {"ok": True},
        "send_turn": _without_duplicate_flag,
        "get_result": _june_result,
        "get_trace": _june_trace,
    },
    "july": _BOTH
    | {
        "get_workspace": _july_workspace,
        "change_workspace": _july_workspace,
        "create_session": _july_created,
        "send_turn": _july_accepted,
        "get_result": _july_result,
        "get_trace": _july_trace,
    },
}


@cache
def routes_of(dialect: str | None) -> tuple[ApiRoute, ...]:
    if dialect is None:
        return ROUTES
    named = {route.handler.__name__: route for route in ROUTES}
    routes = {name: _reshaped(named[name], reshape) for name, reshape in _DIALECTS[dialect].items()}
    if dialect == "july":
        routes["get_trace"] = replace(routes["get_trace"], path="/v1/agent/traces/{traceId}")
        routes["get_turn"] = replace(
            _reshaped(named["get_result"], _july_turn), path="/v1/agent/turns/{traceId}"
        )
    return (*(route for route in ROUTES if route.path.startswith("/auth/")), *routes.values())


def _reshaped(route: ApiRoute, reshape: Reshape) -> ApiRoute:
    @wraps(route.handler)
    def handler(request: RouteRequest, *bodies: Body) -> Answer:
        if route.path == "/v1/agent/sessions":
            # Ignore the client's id and title: in the recordings, cloud-api chose every session's id, and no
            # session has a title.
            bodies = (bodies[0].model_copy(update={"session_id": None, "title": None}),)
        response = route.handler(request, *bodies)
        assert isinstance(response, Answer)
        reshaped = reshape(request, orjson.loads(response.body))
        return json_response(reshaped, 200 if reshaped.get("status") == "admitted" else response.status)

    return replace(route, handler=handler)
