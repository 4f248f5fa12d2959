"""Checks which routes and fields cloud-api has, and so which workbench and CLI features will work.

The routes come from the core's route table, and the responses are read by the same code that the clients use.
Only statuses and labels are printed, because the list of keys contains a secret and conversations are
private.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.paths import passes_login_on
from edge.cli.doctor.probe import ProbeResult, get
from edge.cli.doctor.report import DoctorReport, Hop, Level
from edge.cli.doctor.settings import DoctorSettings
from edge.client import core
from edge.client.api import workspace_in
from edge.client.dialect import rest_of_result_path
from edge.client.errors import Json
from edge.client.http import MAX_RESPONSE_BYTES
from edge.client.json_client import object_at, objects_at
from edge.logins.credentials import Credential
from edge.logins.settings import is_url, key_path
from edge.logins.tokens import is_jwt
from edge.policies import Policy

_WORKSPACE = "/v1/workbench/workspace"
_KNOWN_EVENT_LABELS = ("agentrun:backend:", "agentrun:run:", "agentrun:command:", "agentrun:runner-job:")
_RUN_A_TURN_ADVICE = "Run a turn, for example with `hwlab-cli -p hello`, and give its id in --trace-id."


class _Feature(NamedTuple):
    name: str
    # The response fields that the clients read, separated by spaces. `a[].b` is field `b` of each item of the
    # list `a`.
    fields: str
    # What stops working if the route or a field is missing.
    if_missing: str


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


def _lacks_field(value: object, field: str) -> bool:
    name, _, rest = field.partition(".")
    if not isinstance(value, dict) or name.removesuffix("[]") not in value:
        return True
    inner = value[name.removesuffix("[]")]
    if name.endswith("[]"):
        return not isinstance(inner, list) or any(_lacks_field(item, rest) for item in inner)
    return bool(rest) and _lacks_field(inner, rest)


def _is_missing_route(response: ProbeResult) -> bool:
    return bool(core.call("isMissingRoute", {"status": response.status, "body": response.json}))


@dataclass(frozen=True, slots=True)
class _FeatureChecker:
    report: DoctorReport
    base: str
    timeout: float
    key: Credential
    # The policy that the requests pass, if they go through the edge.
    policy: Policy | None

    async def get(self, path: str) -> ProbeResult:
        if passes_login_on(self.policy, path):
            return ProbeResult(0, "was not tried, because its route passes the key to a named backend")
        return await get(self.base + path, self.timeout, self.key, MAX_RESPONSE_BYTES)

    def add_finding(self, check: str, level: Level, message: str, advice: str | None = None) -> None:
        self.report.add(Hop.FEATURES, check, level, message, advice)

    async def read(self, check: str, resource_id: str = "") -> Json | None:
        """GET the first of a feature's routes that exists. Return its body, if the clients can read it."""
        feature = _FEATURES[check]
        routes = [f"GET {_WORKSPACE}"] if check == "workspace" else core.call("routes")[check]
        for route in routes:
            path = route.removeprefix("GET ").replace("{}", quote(resource_id, safe="", errors="replace"))
            response = await self.get(path)
            if not _is_missing_route(response):
                return self._check_response(check, route.replace("{}", "{id}"), response)
        named = " or ".join(routes).replace("{}", "{id}")
        if check in ("result", "trace"):
            message = f"{feature.name}: cloud-api does not know that turn, or has no {named}."
            self.add_finding(check, Level.WARN, message, _RUN_A_TURN_ADVICE)
        else:
            self.add_finding(check, Level.WARN, f"{feature.name}: there is no {named}.", feature.if_missing)
        return None

    def _check_response(self, check: str, route: str, response: ProbeResult) -> Json | None:
        feature, body = _FEATURES[check], response.json
        if response.edge_error or response.is_edge_page:
            how = f"with {response.edge_error}" if response.edge_error else "by serving a page of its own"
            message = f"{feature.name}: the edge refuses {route} {how}."
            self.add_finding(check, Level.WARN, message, "Check its policy, or give --upstream.")
            return None
        if not (200 <= response.status < 300 and body):
            code = object_at(body, "error").get("code")
            message = f"{feature.name}: {route} {response.summary}{f': {code}' if code else ''}."
            self.add_finding(check, Level.WARN, message, "That does not show whether the feature works.")
            return None
        if check == "workspace":
            body = workspace_in(body)
        elif check == "pods" and "specs" in body:
            body["pods"] = core.call("listedPods", body)
        if absent := [field for field in feature.fields.split() if _lacks_field(body, field)]:
            message = f"{feature.name}: the response to {route} lacks {', '.join(absent)}."
            self.add_finding(check, Level.WARN, message, feature.if_missing)
            return None
        empty = body.get(feature.fields.partition("[]")[0]) == []
        caveat = " It is empty, so its fields are not checked." if empty else ""
        self.add_finding(check, Level.OK, f"{feature.name}: {route}.{caveat}")
        return body

    def skip(self, checks: Iterable[str], reason: str, advice: str | None = None) -> None:
        for check in checks:
            self.add_finding(
                check, Level.SKIP, f"{_FEATURES[check].name}: not tried, because {reason}.", advice
            )


async def check_features(deployment: Deployment) -> None:
    report, settings = deployment.report, deployment.settings
    failed = {each.check for each in report.findings if each.level is Level.FAIL}
    if "key" in failed or not report.has(Hop.BACKEND, Level.OK):
        return
    skip = partial(report.add, Hop.FEATURES, "key", Level.SKIP)
    if not report.is_cloud_api:
        skip("Not tried: the upstream does not look like cloud-api.")
    elif not settings.api_key:
        skip("Not tried. Set HWLAB_API_KEY.")
    else:
        key = settings.key_credential(settings.api_key)
        # Through the edge if it works, because its policy can also refuse a route.
        faulty = any(report.has(hop, Level.FAIL) for hop in (Hop.EDGE, Hop.BACKEND, Hop.LOGIN))
        # The key goes straight to cloud-api only if that is also what checks it.
        checks_key = not (is_url(key_path(settings)) or (settings.jwt_bearer and is_jwt(key.secret)))
        direct = settings.upstream if checks_key else None
        if base := (direct if faulty else None) or deployment.forwarding_url or direct:
            policy = None if base == direct else deployment.policy
            await _check_all(_FeatureChecker(report, base, settings.timeout, key, policy), settings)


async def _check_all(checker: _FeatureChecker, settings: DoctorSettings) -> None:
    workspace = await checker.read("workspace") or {}
    listed = await checker.read("sessions") or {}
    selected = core.call("selectedSession", workspace)
    sessions = [each for each in (selected, *objects_at(listed, "sessions")) if each.get("sessionId")]
    if sessions:
        await checker.read("session", str(sessions[0]["sessionId"]))
    else:
        checker.skip(["session"], "this account has none")
    await checker.read("profiles")
    await checker.read("keys")
    if trace_id := settings.trace_id or next(
        filter(None, (each.get("lastTraceId") for each in sessions)), None
    ):
        await _check_turn(checker, str(trace_id), selected)
    else:
        checker.skip(["result", "trace"], "no session names a turn", _RUN_A_TURN_ADVICE)
    _check_messages(checker, workspace, selected.get("lastTraceId"))
    await _check_hardware(checker)
    message = (
        "GET cannot test these: turns, steers, cancels, saving a message, and changes to sessions and keys."
    )
    checker.add_finding("writes", Level.SKIP, message)


async def _check_turn(checker: _FeatureChecker, trace_id: str, selected: Json) -> None:
    result, trace = await checker.read("result", trace_id), await checker.read("trace", trace_id)
    if result is None:
        return
    if result.get("sessionId") == selected["sessionId"] is not None and not selected.get("lastTraceId"):
        advice = (
            "The workbench shows only turns that a browser started, and the CLI must be given each trace id."
        )
        checker.add_finding(
            "last-turn", Level.WARN, "The workspace does not name its session's last turn.", advice
        )
    if extra_path := rest_of_result_path(core.call("resultPath", trace_id), result):
        rest = await checker.get(extra_path)
        result |= rest.json if rest.status == 200 else {}
    outcome = core.call("turnOutcome", {"result": result, "trace": trace})
    summary = f"The turn's status is `{result['status']}`, read as {outcome['status']}"
    if outcome["status"] in ("running", "missing"):
        checker.add_finding(
            "reply",
            Level.SKIP,
            f"{summary}.",
            "If that turn has in fact ended, clients will wait for it forever.",
        )
    elif outcome["status"] != "completed":
        checker.add_finding("reply", Level.SKIP, f"{summary}, so it has no reply.", _RUN_A_TURN_ADVICE)
    elif outcome["reply"] is None:
        checker.add_finding(
            "reply", Level.WARN, f"{summary}, but it has no finalResponse.text.", "Turns show no reply."
        )
    else:
        reasons = ", ".join(outcome["completion"]["reasons"]).replace("_", " ")
        checker.add_finding(
            "reply",
            Level.OK,
            f"{summary}, with a reply. It is {f'not live: {reasons}' if reasons else 'live'}.",
        )
    rows = core.call("traceRows", trace)["rows"] if trace else []
    event_labels = sorted({row["label"] for row in rows if row["kind"] == "event"})
    if unknown := [label for label in event_labels if not label.startswith(_KNOWN_EVENT_LABELS)]:
        advice = "They are shown as plain rows."
        checker.add_finding(
            "labels", Level.WARN, f"The trace has unknown labels: {', '.join(unknown)}.", advice
        )


def _check_messages(checker: _FeatureChecker, workspace: Json, trace_id: object) -> None:
    if not trace_id:
        checker.add_finding(
            "messages", Level.SKIP, "Messages: not tried, because the selected session names no turn."
        )
        return
    holders = {"the conversation": "selectedConversation", "the inner workspace": "workspace"}
    for place, name in holders.items():
        if any(
            message.get("traceId") == trace_id
            for message in objects_at(object_at(workspace, name), "messages")
        ):
            checker.add_finding("messages", Level.OK, f"Messages: {place} has the messages of the last turn.")
            return
    advice = "The workbench tries to save the messages itself, and otherwise keeps them in the browser."
    checker.add_finding(
        "messages", Level.WARN, "Messages: cloud-api has written none for the last turn.", advice
    )


async def _check_hardware(checker: _FeatureChecker) -> None:
    listed = await checker.read("pods") or {}
    with_operations = [pod for pod in objects_at(listed, "pods") if objects_at(pod, "operations")]
    if with_operations:
        await checker.read("jobs", str(with_operations[0]["podId"]))
    elif objects_at(listed, "pods"):
        state = "" if "specs" not in listed else ", and a specification does not say whether a pod is ready"
        message = f"Jobs: no pod lists an operation{state}."
        checker.add_finding("jobs", Level.WARN, message, "The pods are listed, and offer no jobs.")
    else:
        checker.skip(["jobs"], "no pod is listed")
