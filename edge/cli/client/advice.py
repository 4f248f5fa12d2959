"""Suggests what to do after a failure, with command lines that the user can copy."""

from edge.cli.client.invocation import KEY_VARIABLE, URL_VARIABLE, Invocation
from edge.client.errors import ClientError, Json


def advise(invocation: Invocation, error: ClientError) -> list[str]:
    if error.details.get("delivery") == "unknown" and invocation.trace_id:
        trace_command = invocation.command_line("agent", "trace", invocation.trace_id, "--follow")
        return [f"The message may have arrived. Check before you resend it: {trace_command}"]
    # No request failed, so the command itself stopped (Ctrl-C or a timeout), and the turn may still be
    # running.
    if error.response_info is None and invocation.trace_id:
        return reattach_advice(invocation, invocation.trace_id)
    if invocation.job and (error.response_info is None or error.status is None or error.status >= 500):
        pod, job = invocation.job
        job_command = invocation.command_line("device-pod", "job", pod, "--job-id", job, "--wait")
        return [f"The job may be running: {job_command}"]
    if lines := session_advice(invocation, error.details):
        return lines
    login = invocation.command_line("auth", "login")
    match error.code:
        case "api_key_required" | "base_url_required" if invocation.action != "client.auth.login":
            variables = f"{URL_VARIABLE} and {KEY_VARIABLE}" if invocation.base_url is None else KEY_VARIABLE
            return [f"Set {variables}, or save a profile: {login}"]
        case "unauthenticated" if invocation.key and invocation.action != "client.auth.login":
            return [f"The key came from {invocation.key.source}. To save another: {login}"]
        case "edge_unreachable" | "html_response" | "invalid_response" if invocation.base_url:
            source = invocation.base_url.source
            return [f"Check the URL (from {source}), and that the edge and its tunnel are up."]
        case "not_found" if invocation.base_url and not invocation.flags.built_in:
            return [f"To see the features: hwlab-edge doctor --public-origin {invocation.base_url.value}"]
        case "turn_in_progress":
            return [
                f"To steer it: {invocation.command_line('agent', 'composer', 'submit', '--message', 'TEXT')}"
            ]
    return []


def session_advice(invocation: Invocation, failure: Json) -> list[str]:
    """Advice for a failure that the core attributes to the agent session. Empty for other failures."""
    if reset := failure.get("resetSessionId"):
        select_command = invocation.command_line("agent", "session", "select", str(reset))
        return [f"Continue in the new session: {select_command}"]
    if failure.get("action") == "choose-session":
        send_command = invocation.command_line("agent", "send", "--message", "TEXT")
        return [
            *([f"Send again:     {send_command}"] if failure.get("canRetry") else []),
            f"New session:    {invocation.command_line('agent', 'session', 'create')}",
            f"Choose another: {invocation.command_line('agent', 'session', 'list')}",
        ]
    return []


def reattach_advice(invocation: Invocation, trace_id: str) -> list[str]:
    if invocation.flags.built_in:
        trace_command = invocation.command_line("agent", "trace", trace_id)
        return [f"The built-in backend's turn stops with this process. Its trace: {trace_command}"]
    return [
        "The turn was not canceled.",
        f"Re-attach: {invocation.command_line('agent', 'trace', trace_id, '--follow')}",
        f"Cancel:    {invocation.command_line('agent', 'cancel', trace_id)}",
    ]
