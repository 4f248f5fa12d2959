"""`client agent`: turns."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edge.cli.client.commands import turns
from edge.cli.client.declare import TEXT, Group, Report, idle_option, one_of, session_option, wait_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, say
from edge.cli.client.text_input import message_options, read_message
from edge.client import core, submit
from edge.client.errors import ClientError
from edge.client.follow import Ended
from edge.client.json_client import part, parts
from edge.client.retry import FIRST_CONTACT, read_patiently

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

agent = Group(
    "agent",
    help="Send, steer and read Code Agent turns.",
    lazy={
        "trace": ("trace:trace", "Show a turn's trace as the workbench's rows, or follow it."),
        "session": ("sessions:session", "Create, list, select and read agent sessions."),
        "composer": ("composer:composer", "Do what the workbench's input box would: start a turn, or steer."),
    },
)

trace_argument = click.argument("trace", type=TEXT, required=False)
trace_option = click.option("--trace-id", type=TEXT, metavar="TRACE", help="The same as the argument.")


def running_trace(run: Invocation) -> str:
    facts = submit.composer_facts(run.api, None)
    policy = core.call("composerPolicy", facts)
    if not policy["targetTraceId"]:
        raise ClientError("trace_id_required", "Name a trace: no turn is running in the selected session.")
    # A tab or a script may have moved the selection.
    title = part(facts, "session").get("title")
    run.remark(f"In the selected session, {policy['sessionId']}" + (f" ({title})" if title else ""))
    return str(policy["targetTraceId"])


def latest_trace(run: Invocation) -> str:
    facts = submit.composer_facts(run.api, None)
    policy = core.call("composerPolicy", facts)
    found = policy["targetTraceId"] or part(facts, "session").get("lastTraceId")
    if not found:
        why = "the selected session has no turn yet" if policy["sessionId"] else "no session is selected"
        raise ClientError("trace_id_required", f"Name a trace: {why}.")
    return str(found)


@agent.command()
@message_options
@session_option
@wait_option
@idle_option
@click.option(
    "--trace-id", type=TEXT, metavar="ID", help="Your own id for the turn. A known one is not sent again."
)
def send(
    run: Invocation,
    message: str | None,
    message_file: str | None,
    session_id: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
    trace_id: str | None,
) -> Report:
    """Start a turn in an agent session. It never creates a session.

    After a cancel, it asks again in the same session.
    """
    text = read_message(message, message_file)
    if trace_id and (known := submit.known_result(run.api, trace_id, FIRST_CONTACT if wait else ())):
        run.remark(f"This message was not sent: {trace_id} is the id of an earlier turn.")
        earlier = submit.Submission("turn", trace_id, {})
        return turns.submit(run, earlier, wait=wait, idle_timeout_ms=idle_timeout_ms, sent=known)
    facts = submit.composer_facts(run.api, session_id, patient=wait)
    turn = submit.compose(facts, text, may_steer=False, retry=True, trace_id=trace_id)
    return turns.submit(run, turn, wait=wait, idle_timeout_ms=idle_timeout_ms)


@agent.command()
@trace_argument
@trace_option
@message_options
@wait_option
@idle_option
def steer(
    run: Invocation,
    trace: str | None,
    trace_id: str | None,
    message: str | None,
    message_file: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
) -> Report:
    """Send a message into a running turn, by default the selected session's."""
    text = read_message(message, message_file)
    target = one_of(trace, trace_id, "--trace-id") or running_trace(run)
    return turns.submit(run, submit.steer(target, text), wait=wait, idle_timeout_ms=idle_timeout_ms)


@agent.command()
@trace_argument
@trace_option
def cancel(run: Invocation, trace: str | None, trace_id: str | None) -> Report:
    """Cancel a running turn, by default the selected session's."""
    target = one_of(trace, trace_id, "--trace-id") or running_trace(run)
    body = run.api.cancel(target)
    fields = {"traceId": target, "traceStatus": body.get("status")}
    return Report(body, lambda screen: screen.line(("Canceled: ", "yellow"), target), fields)


@agent.command()
@trace_argument
@trace_option
@wait_option
@idle_option
def result(
    run: Invocation, trace: str | None, trace_id: str | None, wait: bool, idle_timeout_ms: int | None
) -> Report:
    """Show how a turn stands or ended, by default the selected session's last."""
    target = one_of(trace, trace_id, "--trace-id") or latest_trace(run)
    body = read_patiently(run.api.connection, lambda: run.api.result(target), FIRST_CONTACT if wait else ())
    run.exchange = run.api.connection.last
    if wait:
        run.trace_id = target
        with turns.live_rows(run.screen if run.for_people else None) as rows:
            ended = turns.wait_for_end(run, rows, idle_timeout_ms)
        return turns.outcome_report(run, ended, reply_shown=True)
    ended = Ended(body, {})
    outcome = turns.outcome_of(ended)
    if outcome["status"] in ("completed", "failed") and not (outcome["reply"] or body.get("error")):
        # Only the trace is sure to hold the reply or the cause, but the result stands without it.
        with suppress(ClientError):
            ended = Ended(body, run.api.trace(target))
    return turns.outcome_report(run, ended)


@agent.command()
@trace_argument
@trace_option
@session_option
@click.option("--conversation-id", type=TEXT, metavar="ID")
@click.option("--thread-id", type=TEXT, metavar="ID")
def inspect(
    run: Invocation,
    trace: str | None,
    trace_id: str | None,
    session_id: str | None,
    conversation_id: str | None,
    thread_id: str | None,
) -> Report:
    """Show the session, thread, runs and commands behind a turn."""
    target = one_of(trace, trace_id, "--trace-id")
    body = run.api.inspect(target, session_id, conversation_id, thread_id)

    def show(screen: "Screen") -> None:
        from edge.cli.client.commands.sessions import session_facts
        from edge.cli.client.terminal.screen import local_time, state

        if not part(body, "session"):
            say(as_json(body))  # The answer's shape is only assumed.
            return
        screen.facts(session_facts(part(body, "session")))
        for turn in parts(body, "turns"):
            screen.line()
            screen.facts(
                {
                    "Trace": turn.get("traceId"),
                    "Status": state(turn.get("status")),
                    "Started": local_time(turn.get("createdAt")),
                    "Run": turn.get("runId"),
                    "Command": turn.get("commandId"),
                    "Runner job": turn.get("jobName"),
                }
            )

    return Report(body, show, {"traceId": target})
