"""The JSON that scripts read. Its fields are those of the CLI that this one replaces."""

from datetime import UTC, datetime

from edge import __version__
from edge.cli.client.declare import Report
from edge.cli.client.invocation import ADDRESS_VARIABLE, Invocation
from edge.client import core
from edge.client.errors import ClientError, Json

KEY_PREFIX_LENGTH = 12


def key_prefix(key: str) -> str:
    # Of a short key, twelve characters would be most or all.
    return f"{key[: min(KEY_PREFIX_LENGTH, len(key) * 2 // 3)]}…"


def succeeded(run: Invocation, report: Report) -> Json:
    return _head(run, ok=True) | (report.fields or {}) | {"body": report.body}


def failed(run: Invocation, error: ClientError, advice: list[str]) -> Json:
    details = dict(error.details)
    if error.answer and (failure := core.call("answerFailure", error.answer)):
        details = core.failure_error(failure).details | details
    if advice:
        details["advice"] = advice
    envelope = _head(run, ok=False)
    if run.trace_id:
        envelope["traceId"] = details["traceId"] = run.trace_id
    envelope["error"] = {"code": error.code, "message": error.message, "details": details}
    if body := (error.answer or {}).get("body"):
        envelope["body"] = body
    return envelope


def _head(run: Invocation, *, ok: bool) -> Json:
    base_url = run.address.value if run.address else None
    head: Json = {
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "cli": "hwlab-cli",
        "version": __version__,
        "ok": ok,
        "action": run.action,
        "status": "succeeded" if ok else "failed",
        "baseUrl": base_url,
    }
    if run.address:
        source = run.address.source
        head["runtimeEndpoint"] = {
            "kind": "in-process" if run.flags.built_in else "web",
            "baseUrl": base_url,
            "source": {ADDRESS_VARIABLE: "runtime-env"}.get(
                source, "flag" if source[0] == "-" else "profile"
            ),
            "sourceName": source,
            "explicitOverride": source == "--base-url",
        }
    last = run.connection.last if run.connection else None
    if exchange := (run.exchange if ok else None) or last:
        status = exchange.response.status if exchange.response else None
        route = {"method": exchange.method, "path": exchange.path}
        head["httpStatus"] = status
        head["route"] = route
        head["request"] = route | {
            "url": f"{base_url}{exchange.path}",
            "httpStatus": status,
            "elapsedMs": exchange.elapsed_ms,
            "timeoutMs": exchange.timeout_ms,
        }
    head["auth"] = _auth(run, base_url)
    return head


def _auth(run: Invocation, base_url: str | None) -> Json:
    method = "api-key" if run.key else None
    return {
        "required": True,
        "authMethod": method,
        "requiredAuthMethod": "api-key",
        "credentialSource": method,
        "baseUrl": base_url,
        "apiKeySource": run.key.source if run.key else None,
        "apiKeyPrefix": key_prefix(run.key.value) if run.key else None,
        # This CLI never signs in by itself; scripts may still read these.
        **dict.fromkeys(["username", "cookieSource", "stateFile", "localSession"]),
        **dict.fromkeys(["autoLoginStatus", "autoLoginHttpStatus"]),
        **dict.fromkeys(["autoLoginAttempted", "retryAfterLogin"], False),
    }
