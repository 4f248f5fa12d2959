"""Builds the envelope, the JSON output for scripts. It has the fields of the CLI that this one replaces."""

from datetime import UTC, datetime

from edge import __version__
from edge.cli.client.declare import CommandResult
from edge.cli.client.invocation import URL_VARIABLE, Invocation
from edge.client import core
from edge.client.errors import ClientError, Json

KEY_PREFIX_LENGTH = 12


def key_prefix(key: str) -> str:
    # Show at most two thirds of the key: twelve characters could be most or all of a short key.
    return f"{key[: min(KEY_PREFIX_LENGTH, len(key) * 2 // 3)]}…"


def succeeded(invocation: Invocation, command_result: CommandResult) -> Json:
    return _common_fields(invocation, ok=True) | (command_result.fields or {}) | {"body": command_result.body}


def failed(invocation: Invocation, error: ClientError, advice: list[str]) -> Json:
    details = dict(error.details)
    if error.response_info and (failure := core.call("responseFailure", error.response_info)):
        details = core.failure_error(failure).details | details
    if advice:
        details["advice"] = advice
    envelope = _common_fields(invocation, ok=False)
    if invocation.trace_id:
        envelope["traceId"] = details["traceId"] = invocation.trace_id
    envelope["error"] = {"code": error.code, "message": error.message, "details": details}
    if body := (error.response_info or {}).get("body"):
        envelope["body"] = body
    return envelope


def _common_fields(invocation: Invocation, *, ok: bool) -> Json:
    base_url = invocation.base_url.value if invocation.base_url else None
    fields: Json = {
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "cli": "hwlab-cli",
        "version": __version__,
        "ok": ok,
        "action": invocation.action,
        "status": "succeeded" if ok else "failed",
        "baseUrl": base_url,
    }
    if invocation.base_url:
        source = invocation.base_url.source
        fields["runtimeEndpoint"] = {
            "kind": "in-process" if invocation.flags.built_in else "web",
            "baseUrl": base_url,
            "source": {URL_VARIABLE: "runtime-env"}.get(source, "flag" if source[0] == "-" else "profile"),
            "sourceName": source,
            "explicitOverride": source == "--base-url",
        }
    last = invocation.client.last if invocation.client else None
    if record := (invocation.main_request if ok else None) or last:
        status = record.response.status if record.response else None
        route = {"method": record.method, "path": record.path}
        fields["httpStatus"] = status
        fields["route"] = route
        fields["request"] = route | {
            "url": f"{base_url}{record.path}",
            "httpStatus": status,
            "elapsedMs": record.elapsed_ms,
            "timeoutMs": record.timeout_ms,
        }
    fields["auth"] = _auth(invocation, base_url)
    return fields


def _auth(invocation: Invocation, base_url: str | None) -> Json:
    method = "api-key" if invocation.key else None
    return {
        "required": True,
        "authMethod": method,
        "requiredAuthMethod": "api-key",
        "credentialSource": method,
        "baseUrl": base_url,
        "apiKeySource": invocation.key.source if invocation.key else None,
        "apiKeyPrefix": key_prefix(invocation.key.value) if invocation.key else None,
        # These fields describe automatic sign-in, which this CLI never does. Scripts may still read them.
        **dict.fromkeys(["username", "cookieSource", "stateFile", "localSession"]),
        **dict.fromkeys(["autoLoginStatus", "autoLoginHttpStatus"]),
        **dict.fromkeys(["autoLoginAttempted", "retryAfterLogin"], False),
    }
