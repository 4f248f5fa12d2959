"""Which routes and shapes cloud-api has, and so which features of the workbench and the CLI will work.

Routes come from the clients' own table, and answers are read by the clients' own code. Only statuses and
labels are printed: the list of keys holds a secret, and a conversation is its user's.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from edge.cli.doctor.probe import Reply, get
from edge.cli.doctor.report import Hop, Level, Report
from edge.cli.doctor.settings import DoctorSettings
from edge.client import core
from edge.client.api import workspace_in
from edge.client.dialect import rest_of_result
from edge.client.errors import Json
from edge.client.http import MAX_RESPONSE_BYTES
from edge.client.json_client import part, parts
from edge.logins.credentials import Credential

_WORKSPACE = "/v1/workbench/workspace"
_PLAIN_LABELS = ("agentrun:backend:", "agentrun:run:", "agentrun:command:", "agentrun:runner-job:")
_NO_TURN = "Run a turn, as with `hwlab-cli -p hello`, and give its id in --trace-id."


class _Feature(NamedTuple):
    name: str
    # What the clients read. `a[].b` is `b` of each item of the list `a`.
    fields: str
    without: str


_FEATURES = {
    "workspace": _Feature(
        "The workspace", "workspaceId revision selectedAgentSessionId", "Neither client can start a turn."
    ),
    "sessions": _Feature(
        "The session list",
        "sessions[].sessionId sessions[].status",
        "The workbench lists only the sessions that its browser has seen, and `agent session list` fails.",
    ),
    "session": _Feature(
        "One session",
        "session.sessionId session.status",
        "Only the selected session's state is known. Another is shown once it is selected.",
    ),
    "profiles": _Feature("Provider profiles", "profiles[].id", "A new session's profile has to be typed."),
    "keys": _Feature(
        "API keys",
        "keys[].id keys[].prefix keys[].status",
        "Neither client can show or make a key, and `auth login --username` fails.",
    ),
    "result": _Feature("A turn's result", "traceId status", "No turn can be followed to its end."),
    "trace": _Feature("A turn's trace", "events[].seq events[].label", "Turns show no rows."),
    "pods": _Feature("Device pods", "pods[].podId pods[].status", "The pod panel is empty."),
    "jobs": _Feature("Jobs", "jobs[].jobId jobs[].status", "A job's progress and output are not shown."),
}


def _absent(value: object, field: str) -> bool:
    name, _, rest = field.partition(".")
    if not isinstance(value, dict) or name.removesuffix("[]") not in value:
        return True
    inner = value[name.removesuffix("[]")]
    if name.endswith("[]"):
        return not isinstance(inner, list) or any(_absent(item, rest) for item in inner)
    return bool(rest) and _absent(inner, rest)


def _is_missing(reply: Reply) -> bool:
    return bool(core.call("isMissingRoute", {"status": reply.status, "body": reply.json}))


@dataclass(frozen=True, slots=True)
class _Survey:
    report: Report
    base: str
    timeout: float
    key: Credential

    def note(self, check: str, level: Level, message: str, advice: str | None = None) -> None:
        self.report.note(Hop.FEATURES, check, level, message, advice)

    async def read(self, check: str, of: str = "") -> Json | None:
        """The answer of the first of a feature's routes that exists, if the clients can read it."""
        feature = _FEATURES[check]
        routes = [f"GET {_WORKSPACE}"] if check == "workspace" else core.call("routes")[check]
        for route in routes:
            path = route.removeprefix("GET ").replace("{}", quote(of, safe="", errors="replace"))
            reply = await get(self.base + path, self.timeout, self.key, MAX_RESPONSE_BYTES)
            if not _is_missing(reply):
                return self._judge(check, route.replace("{}", "{id}"), reply)
        named = " or ".join(routes).replace("{}", "{id}")
        if check in ("result", "trace"):
            message = f"{feature.name}: cloud-api does not know that turn, or has no {named}."
            self.note(check, Level.WARN, message, _NO_TURN)
        else:
            self.note(check, Level.WARN, f"{feature.name}: there is no {named}.", feature.without)
        return None

    def _judge(self, check: str, route: str, reply: Reply) -> Json | None:
        feature, body = _FEATURES[check], reply.json
        if reply.edge_error:
            message = f"{feature.name}: the edge refuses {route} with {reply.edge_error}."
            self.note(check, Level.WARN, message, "Check its policy, or give --upstream.")
            return None
        if not (200 <= reply.status < 300 and body):
            code = part(body, "error").get("code")
            message = f"{feature.name}: {route} {reply.summary}{f': {code}' if code else ''}."
            self.note(check, Level.WARN, message, "That does not show whether the feature works.")
            return None
        if check == "workspace":
            body = workspace_in(body)
        elif check == "pods" and "specs" in body:
            body["pods"] = core.call("listedPods", body)
        if absent := [field for field in feature.fields.split() if _absent(body, field)]:
            message = f"{feature.name}: the answer of {route} lacks {', '.join(absent)}."
            self.note(check, Level.WARN, message, feature.without)
            return None
        empty = body.get(feature.fields.partition("[]")[0]) == []
        caveat = " It is empty, so its fields are not checked." if empty else ""
        self.note(check, Level.OK, f"{feature.name}: {route}.{caveat}")
        return body

    def skip(self, checks: Iterable[str], why: str, advice: str | None = None) -> None:
        for check in checks:
            self.note(check, Level.SKIP, f"{_FEATURES[check].name}: not tried, as {why}.", advice)


async def check_features(report: Report, settings: DoctorSettings, base: str) -> None:
    if not settings.api_key:
        report.note(Hop.FEATURES, "key", Level.SKIP, "Not tried. Set HWLAB_API_KEY.")
        return
    survey = _Survey(report, base, settings.timeout, Credential("Authorization", settings.api_key))
    workspace = await survey.read("workspace") or {}
    listed = await survey.read("sessions") or {}
    selected = core.call("selectedSession", workspace)
    sessions = [each for each in (selected, *parts(listed, "sessions")) if each.get("sessionId")]
    if sessions:
        await survey.read("session", str(sessions[0]["sessionId"]))
    else:
        survey.skip(["session"], "this account has none")
    await survey.read("profiles")
    await survey.read("keys")
    if trace_id := settings.trace_id or next(
        filter(None, (each.get("lastTraceId") for each in sessions)), None
    ):
        await _check_turn(survey, str(trace_id), selected)
    else:
        survey.skip(["result", "trace"], "no session names a turn", _NO_TURN)
    _check_messages(survey, workspace, selected.get("lastTraceId"))
    await _check_hardware(survey)
    message = (
        "A GET cannot show these: turns, steers, cancels, saving a message, and changes to sessions and keys."
    )
    survey.note("writes", Level.SKIP, message)


async def _check_turn(survey: _Survey, trace_id: str, selected: Json) -> None:
    result, trace = await survey.read("result", trace_id), await survey.read("trace", trace_id)
    if result is None:
        return
    if result.get("sessionId") == selected["sessionId"] is not None and not selected.get("lastTraceId"):
        advice = (
            "The workbench shows only turns that a browser started, and the CLI needs each trace id named."
        )
        survey.note("last-turn", Level.WARN, "The workspace does not name its session's last turn.", advice)
    if elsewhere := rest_of_result(core.call("resultPath", trace_id), result):
        rest = await get(survey.base + elsewhere, survey.timeout, survey.key, MAX_RESPONSE_BYTES)
        result |= rest.json if rest.status == 200 else {}
    outcome = core.call("turnOutcome", {"result": result, "trace": trace})
    said = f"The turn's status is `{result['status']}`, read as {outcome['status']}"
    if outcome["status"] in ("running", "missing"):
        survey.note("reply", Level.SKIP, f"{said}.", "If that turn has ended, a wait for it would not.")
    elif outcome["status"] != "completed":
        survey.note("reply", Level.SKIP, f"{said}, so it has no reply.", _NO_TURN)
    elif outcome["reply"] is None:
        survey.note("reply", Level.WARN, f"{said}, but it has no finalResponse.text.", "Turns show no reply.")
    else:
        reasons = ", ".join(outcome["completion"]["reasons"]).replace("_", " ")
        survey.note(
            "reply", Level.OK, f"{said}, with a reply. It is {f'not live: {reasons}' if reasons else 'live'}."
        )
    rows = core.call("traceRows", trace)["rows"] if trace else []
    plain = sorted({row["label"] for row in rows if row["kind"] == "event"})
    if strange := [label for label in plain if not label.startswith(_PLAIN_LABELS)]:
        advice = "They are shown as plain rows."
        survey.note("labels", Level.WARN, f"The trace has unknown labels: {', '.join(strange)}.", advice)


def _check_messages(survey: _Survey, workspace: Json, trace_id: object) -> None:
    if not trace_id:
        survey.note("messages", Level.SKIP, "Messages: not tried, as the selected session names no turn.")
        return
    holders = {"the conversation": "selectedConversation", "the inner workspace": "workspace"}
    for place, name in holders.items():
        if any(message.get("traceId") == trace_id for message in parts(part(workspace, name), "messages")):
            survey.note("messages", Level.OK, f"Messages: {place} has those of its last turn.")
            return
    advice = "The workbench tries to save its own, and otherwise keeps them in the browser."
    survey.note("messages", Level.WARN, "Messages: cloud-api has written none for the last turn.", advice)


async def _check_hardware(survey: _Survey) -> None:
    listed = await survey.read("pods") or {}
    offering = [pod for pod in parts(listed, "pods") if parts(pod, "operations")]
    if offering:
        await survey.read("jobs", str(offering[0]["podId"]))
    elif parts(listed, "pods"):
        state = "" if "specs" not in listed else ", and a specification does not say whether a pod is ready"
        message = f"Jobs: no pod lists an operation{state}."
        survey.note("jobs", Level.WARN, message, "The pods are listed, and offer no jobs.")
    else:
        survey.skip(["jobs"], "no pod is listed")
