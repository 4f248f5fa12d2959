"""`hwlab-cli -p TASK`: runs one turn, and prints only the reply on standard output."""

import sys

import click

from edge.cli.client import envelope
from edge.cli.client.advice import session_advice
from edge.cli.client.commands import turns
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, print_stderr, print_stdout
from edge.cli.client.text_input import read_message
from edge.client import core
from edge.client.api import session_in, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.follow import FinishedTurn
from edge.client.retry import FIRST_REQUEST_DELAYS, OUTAGE_DELAYS, read_with_retries
from edge.client.submit import compose, composer_input


def run_task(
    invocation: Invocation,
    task: str,
    session_id: str | None,
    provider_profile: str | None,
    idle_timeout_ms: int | None,
) -> int:
    invocation.action = "prompt"
    invocation.flags.format = invocation.flags.format or "text"
    if session_id and provider_profile:
        raise click.UsageError(
            "A session's provider cannot change: give --session-id or --provider-profile, not both."
        )
    message = read_message(task, None)
    invocation.flags.built_in = invocation.flags.built_in or invocation.find_base_url() is None
    if session_id:
        composer_state = composer_input(invocation.api, session_id, keep_trying=True)
    else:
        composer_state = _new_session(invocation, provider_profile)
    turn = compose(composer_state, message, may_steer=False, retry=True)
    if invocation.flags.built_in:
        _announce_built_in_agent(core.call("composerPolicy", composer_state)["providerProfile"])

    screen = None
    if sys.stderr.isatty():
        from edge.cli.client.terminal.screen import Screen

        screen = Screen(sys.stderr)
    with turns.live_rows(screen, hide_reply=True) as rows:
        turns.send(invocation, turn, rows, keep_trying=True)
        ended = turns.wait_for_end(invocation, rows, idle_timeout_ms)
    return _print_outcome(invocation, ended)


def _new_session(invocation: Invocation, provider_profile: str | None) -> Json:
    """Create an agent session, and return the input of the core's `composerPolicy` for it."""
    # Check the connection with a read first: a read is safe to retry, and creating a session is not.
    read_with_retries(invocation.api.client, invocation.api.workspace, FIRST_REQUEST_DELAYS)
    created = invocation.api.create_session(provider_profile, None)
    if not session_in(created).get("sessionId"):
        raise ClientError("invalid_response", "The server created a session, but did not return its id.")
    # Creating a session increases the workspace's revision. Some versions of cloud-api do not return the new
    # workspace, so fetch it if it is missing.
    workspace = workspace_in(created) or workspace_in(
        read_with_retries(invocation.api.client, invocation.api.workspace, OUTAGE_DELAYS)
    )
    return {"workspace": workspace, "session": session_in(created)}


def _announce_built_in_agent(provider_profile: str | None) -> None:
    if provider_profile == "scripted":
        print_stderr("Using the built-in backend: its agent is scripted, and its boards are simulated.")
    else:
        print_stderr("Using the built-in backend, with the model that HWLAB_EDGE_MODEL names.")


def _print_outcome(invocation: Invocation, ended: FinishedTurn) -> int:
    command_result = turns.outcome_result(invocation, ended)
    fields = command_result.fields or {}
    outcome = fields["outcome"]
    reply = fields["assistantText"] = (
        outcome["reply"] or core.call("traceView", ended.trace, {"tail": 0})["assistantText"]
    )
    completed = outcome["status"] == "completed"
    if not invocation.text_output:
        print_stdout(as_json(envelope.succeeded(invocation, command_result)))
        return 0 if completed else 1
    # Write to standard error first, so that the reply comes last even if both streams go to one place.
    if not completed:
        failure = outcome["failure"] or {}
        cause = f": {failure['message']} [{failure['code']}]" if failure else "."
        print_stderr(
            "\n  ".join(
                [f"The turn ended as {outcome['status']}{cause}", *session_advice(invocation, failure)]
            )
        )
    print_stderr(f"Session {outcome['sessionId']}, trace {invocation.trace_id}")
    if reply and sys.stdout.isatty():
        invocation.screen.line()
        invocation.screen.markdown_block(reply)
    elif reply:
        print_stdout(reply.rstrip())
    return 0 if completed else 1
