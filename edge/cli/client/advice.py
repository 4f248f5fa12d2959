"""What to do next after a failure, as lines that can be copied."""

from edge.cli.client.invocation import ADDRESS_VARIABLE, KEY_VARIABLE, Invocation
from edge.client.errors import ClientError, Json


def advise(run: Invocation, error: ClientError) -> list[str]:
    if error.details.get("delivery") == "unknown" and run.trace_id:
        look = run.command("agent", "trace", run.trace_id, "--follow")
        return [f"It may have arrived. Look before you send it again: {look}"]
    # With no answer to blame, the command stopped by itself, and what it started goes on.
    if error.answer is None and run.trace_id:
        return way_back(run, run.trace_id)
    if run.job and (error.answer is None or error.status is None or error.status >= 500):
        pod, job = run.job
        return [f"The job may be running: {run.command('device-pod', 'job', pod, '--job-id', job, '--wait')}"]
    if lines := for_session(run, error.details):
        return lines
    login = run.command("auth", "login")
    match error.code:
        case "api_key_required" | "base_url_required" if run.action != "client.auth.login":
            variables = f"{ADDRESS_VARIABLE} and {KEY_VARIABLE}" if run.address is None else KEY_VARIABLE
            return [f"Set {variables}, or save a profile: {login}"]
        case "unauthenticated" if run.key and run.action != "client.auth.login":
            return [f"The key came from {run.key.source}. To save another: {login}"]
        case "edge_unreachable" | "html_response" | "invalid_response" if run.address:
            return [
                f"Check the address (from {run.address.source}), and that the edge and its tunnel are up."
            ]
        case "not_found" if run.address and not run.flags.built_in:
            return [f"To see what it offers: hwlab-edge doctor --public-origin {run.address.value}"]
        case "turn_in_progress":
            return [f"To steer it: {run.command('agent', 'composer', 'submit', '--message', 'TEXT')}"]
    return []


def for_session(run: Invocation, failure: Json) -> list[str]:
    """The way on from a failure that the core blames on the agent session."""
    if reset := failure.get("resetSessionId"):
        return [f"Go on in the new session: {run.command('agent', 'session', 'select', str(reset))}"]
    if failure.get("action") == "choose-session":
        again = run.command("agent", "send", "--message", "TEXT")
        return [
            *([f"Ask again:      {again}"] if failure.get("canRetry") else []),
            f"New session:    {run.command('agent', 'session', 'create')}",
            f"Choose another: {run.command('agent', 'session', 'list')}",
        ]
    return []


def way_back(run: Invocation, trace_id: str) -> list[str]:
    if run.flags.built_in:
        look = run.command("agent", "trace", trace_id)
        return [f"A turn that this process ran has stopped with it. Its trace: {look}"]
    return [
        "The turn was not canceled.",
        f"Re-attach: {run.command('agent', 'trace', trace_id, '--follow')}",
        f"Cancel:    {run.command('agent', 'cancel', trace_id)}",
    ]
