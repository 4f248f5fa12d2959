"""`hwlab-cli -p TASK`: one turn. Standard output gets the reply and nothing else."""

import sys

import click

from edge.cli.client import envelope
from edge.cli.client.advice import for_session
from edge.cli.client.commands import turns
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, note, say
from edge.cli.client.text_input import read_message
from edge.client import core
from edge.client.api import session_in, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.follow import Ended
from edge.client.retry import FIRST_CONTACT, OUTAGE, read_patiently
from edge.client.submit import compose, composer_facts


def run_task(
    run: Invocation,
    task: str,
    session_id: str | None,
    provider_profile: str | None,
    idle_timeout_ms: int | None,
) -> int:
    run.action = "prompt"
    run.flags.format = run.flags.format or "text"
    if session_id and provider_profile:
        raise click.UsageError(
            "A session keeps its provider: give --session-id or --provider-profile, not both."
        )
    message = read_message(task, None)
    run.flags.built_in = run.flags.built_in or run.find_address() is None
    if session_id:
        facts = composer_facts(run.api, session_id, patient=True)
    else:
        facts = _new_session(run, provider_profile)
    turn = compose(facts, message, may_steer=False, retry=True)
    if run.flags.built_in:
        _say_who_answers(core.call("composerPolicy", facts)["providerProfile"])

    screen = None
    if sys.stderr.isatty():
        from edge.cli.client.terminal.screen import Screen

        screen = Screen(sys.stderr)
    with turns.live_rows(screen, hide_reply=True) as rows:
        turns.send(run, turn, rows, patient=True)
        ended = turns.wait_for_end(run, rows, idle_timeout_ms)
    return _finish(run, ended)


def _new_session(run: Invocation, provider_profile: str | None) -> Json:
    """Creates one, and returns what the composer policy reads of it."""
    # A read comes first, since it can be tried again and a create cannot.
    read_patiently(run.api.connection, run.api.workspace, FIRST_CONTACT)
    created = run.api.create_session(provider_profile, None)
    if not session_in(created).get("sessionId"):
        raise ClientError("invalid_response", "The server created a session, but did not say its id.")
    # Creating raised the workspace's revision, and not every version of cloud-api says to what.
    workspace = workspace_in(created) or workspace_in(
        read_patiently(run.api.connection, run.api.workspace, OUTAGE)
    )
    return {"workspace": workspace, "session": session_in(created)}


def _say_who_answers(provider_profile: str | None) -> None:
    if provider_profile == "scripted":
        note("Using the built-in backend: its agent is scripted, and its boards are simulated.")
    else:
        note("Using the built-in backend, with the model that HWLAB_EDGE_MODEL names.")


def _finish(run: Invocation, ended: Ended) -> int:
    report = turns.outcome_report(run, ended)
    fields = report.fields or {}
    outcome = fields["outcome"]
    reply = fields["assistantText"] = (
        outcome["reply"] or core.call("traceView", ended.trace, {"tail": 0})["assistantText"]
    )
    completed = outcome["status"] == "completed"
    if not run.for_people:
        say(as_json(envelope.succeeded(run, report)))
        return 0 if completed else 1
    # Before the reply, so that the reply is last even where both streams go to one place.
    if not completed:
        failure = outcome["failure"] or {}
        cause = f": {failure['message']} [{failure['code']}]" if failure else "."
        note("\n  ".join([f"The turn ended as {outcome['status']}{cause}", *for_session(run, failure)]))
    note(f"Session {outcome['sessionId']}, trace {run.trace_id}")
    if reply and sys.stdout.isatty():
        run.screen.line()
        run.screen.markdown_block(reply)
    elif reply:
        say(reply.rstrip())
    return 0 if completed else 1
