"""`client agent`: the commands that send, steer, cancel and read turns."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edge.cli.client.commands import turns
from edge.cli.client.declare import (
    TEXT,
    CliGroup,
    CommandResult,
    argument_or_option,
    idle_option,
    session_option,
    wait_option,
)
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, print_stdout
from edge.cli.client.text_input import message_options, read_message
from edge.client import core, submit
from edge.client.errors import ClientError
from edge.client.follow import FinishedTurn
from edge.client.json_client import object_at, objects_at
from edge.client.retry import FIRST_REQUEST_DELAYS, read_with_retries

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

agent = CliGroup(
    "agent",
    help="Send, steer and read Code Agent turns. A turn is one message and the agent's work on it.",
    lazy={
        "trace": ("trace:trace", "Show the steps of a turn (its trace), or follow them live."),
        "session": ("sessions:session", "Create, list, select and read agent sessions."),
        "composer": ("composer:composer", "Act like the workbench's input box: start a turn, or steer one."),
    },
)

trace_argument = click.argument("trace", type=TEXT, required=False)
trace_option = click.option("--trace-id", type=TEXT, metavar="TRACE", help="The same as the TRACE argument.")


def running_trace(invocation: Invocation) -> str:
    composer_state = submit.composer_input(invocation.api, None)
    policy = core.call("composerPolicy", composer_state)
    if not policy["targetTraceId"]:
        raise ClientError("trace_id_required", "Give a trace id: no turn is running in the selected session.")
    # Name the session, because a browser tab or a script may have selected another one.
    title = object_at(composer_state, "session").get("title")
    invocation.notify(f"In the selected session, {policy['sessionId']}" + (f" ({title})" if title else ""))
    return str(policy["targetTraceId"])


def latest_trace(invocation: Invocation) -> str:
    composer_state = submit.composer_input(invocation.api, None)
    policy = core.call("composerPolicy", composer_state)
    found = policy["targetTraceId"] or object_at(composer_state, "session").get("lastTraceId")
    if not found:
        why = "the selected session has no turn yet" if policy["sessionId"] else "no session is selected"
        raise ClientError("trace_id_required", f"Give a trace id: {why}.")
    return str(found)


@agent.command()
@message_options
@session_option
@wait_option
@idle_option
@click.option(
    "--trace-id",
    type=TEXT,
    metavar="ID",
    help="Choose the turn's trace id. If a turn with this id exists, the message is not sent again.",
)
def send(
    invocation: Invocation,
    message: str | None,
    message_file: str | None,
    session_id: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
    trace_id: str | None,
) -> CommandResult:
    """Start a turn in an agent session.

    It never creates a session: run `hwlab-cli client agent session create` first. If the session's last turn
    was canceled, the new turn continues in the same session.
    """
    text = read_message(message, message_file)
    if trace_id and (
        known := submit.known_result(invocation.api, trace_id, FIRST_REQUEST_DELAYS if wait else ())
    ):
        invocation.notify(f"This message was not sent: {trace_id} is the id of an earlier turn.")
        earlier = submit.Submission("turn", trace_id, {})
        return turns.submit(invocation, earlier, wait=wait, idle_timeout_ms=idle_timeout_ms, sent=known)
    composer_state = submit.composer_input(invocation.api, session_id, keep_trying=wait)
    turn = submit.compose(composer_state, text, may_steer=False, retry=True, trace_id=trace_id)
    return turns.submit(invocation, turn, wait=wait, idle_timeout_ms=idle_timeout_ms)


@agent.command()
@trace_argument
@trace_option
@message_options
@wait_option
@idle_option
def steer(
    invocation: Invocation,
    trace: str | None,
    trace_id: str | None,
    message: str | None,
    message_file: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
) -> CommandResult:
    """Send a further message to a running turn.

    TRACE is the turn's trace id. The default is the running turn of the selected session.
    """
    text = read_message(message, message_file)
    target = argument_or_option(trace, trace_id, "--trace-id") or running_trace(invocation)
    return turns.submit(invocation, submit.steer(target, text), wait=wait, idle_timeout_ms=idle_timeout_ms)


@agent.command()
@trace_argument
@trace_option
def cancel(invocation: Invocation, trace: str | None, trace_id: str | None) -> CommandResult:
    """Cancel a running turn.

    TRACE is the turn's trace id. The default is the running turn of the selected session.
    """
    target = argument_or_option(trace, trace_id, "--trace-id") or running_trace(invocation)
    body = invocation.api.cancel(target)
    fields = {"traceId": target, "traceStatus": body.get("status")}
    return CommandResult(body, lambda screen: screen.line(("Canceled: ", "yellow"), target), fields)


@agent.command()
@trace_argument
@trace_option
@wait_option
@idle_option
def result(
    invocation: Invocation, trace: str | None, trace_id: str | None, wait: bool, idle_timeout_ms: int | None
) -> CommandResult:
    """Show a turn's status, and its reply if it has ended.

    TRACE is the turn's trace id. The default is the last turn of the selected session.
    """
    target = argument_or_option(trace, trace_id, "--trace-id") or latest_trace(invocation)
    body = read_with_retries(
        invocation.api.client, lambda: invocation.api.result(target), FIRST_REQUEST_DELAYS if wait else ()
    )
    invocation.main_request = invocation.api.client.last
    if wait:
        invocation.trace_id = target
        with turns.live_rows(invocation.screen if invocation.text_output else None) as rows:
            ended = turns.wait_for_end(invocation, rows, idle_timeout_ms)
        return turns.outcome_result(invocation, ended, reply_shown=True)
    ended = FinishedTurn(body, {})
    outcome = turns.outcome_of(ended)
    if outcome["status"] in ("completed", "failed") and not (outcome["reply"] or body.get("error")):
        # The result has no reply and no error, so read them from the trace. If that request fails, the result
        # is still shown.
        with suppress(ClientError):
            ended = FinishedTurn(body, invocation.api.trace(target))
    return turns.outcome_result(invocation, ended)


@agent.command()
@trace_argument
@trace_option
@session_option
@click.option("--conversation-id", type=TEXT, metavar="ID", help="Look up by this conversation id.")
@click.option("--thread-id", type=TEXT, metavar="ID", help="Look up by this thread id.")
def inspect(
    invocation: Invocation,
    trace: str | None,
    trace_id: str | None,
    session_id: str | None,
    conversation_id: str | None,
    thread_id: str | None,
) -> CommandResult:
    """Show the session, thread, runs and commands that belong to a turn.

    TRACE is the turn's trace id. You can give a session, conversation or thread id instead.
    """
    target = argument_or_option(trace, trace_id, "--trace-id")
    body = invocation.api.inspect(target, session_id, conversation_id, thread_id)

    def show(screen: "Screen") -> None:
        from edge.cli.client.commands.sessions import session_details
        from edge.cli.client.terminal.screen import local_time, status_text

        if not object_at(body, "session"):
            print_stdout(as_json(body))  # The response's format is only assumed, so show it as is.
            return
        screen.details(session_details(object_at(body, "session")))
        for turn in objects_at(body, "turns"):
            screen.line()
            screen.details(
                {
                    "Trace": turn.get("traceId"),
                    "Status": status_text(turn.get("status")),
                    "Started": local_time(turn.get("createdAt")),
                    "Run": turn.get("runId"),
                    "Command": turn.get("commandId"),
                    "Runner job": turn.get("jobName"),
                }
            )

    return CommandResult(body, show, {"traceId": target})
