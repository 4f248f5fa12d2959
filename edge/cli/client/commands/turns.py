"""Sends a turn, waits for it and reports its outcome, for all the commands that do so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edge.cli.client.advice import session_advice
from edge.cli.client.declare import CommandResult
from edge.cli.client.invocation import Invocation
from edge.client import core
from edge.client.errors import ClientError, Json
from edge.client.follow import FinishedTurn, follow
from edge.client.submit import Submission, deliver

if TYPE_CHECKING:
    from edge.cli.client.terminal.rows import LiveRows
    from edge.cli.client.terminal.screen import Screen

# The built-in backend is in this process, so frequent polling is cheap.
BUILT_IN_INTERVAL_MS = 200
_RUN_DESCRIPTIONS = {
    "new": "a new session",
    "reused": "the same run, reused",
    "replaced": "a replacement run, resuming the thread",
}


@contextmanager
def live_rows(
    screen: "Screen | None",
    *,
    full: bool = False,
    skip: frozenset[str] = frozenset(),
    hide_reply: bool = False,
) -> Iterator["LiveRows | None"]:
    if screen is None:
        yield None
        return
    from edge.cli.client.terminal.rows import LiveRows

    rows = LiveRows(screen, full=full, skip=skip, hide_reply=hide_reply)
    with rows.status_line():
        yield rows


def _connection_callback(invocation: Invocation, rows: "LiveRows | None") -> Callable[[str], None]:
    if rows:
        return rows.on_connection
    was_failing = False

    def notify(state: str) -> None:
        nonlocal was_failing
        if was_failing != (state != "ok"):
            was_failing = not was_failing
            invocation.notify("No response; trying again." if was_failing else "Connected again.")

    return notify


def send(
    invocation: Invocation, submission: Submission, rows: "LiveRows | None", *, keep_trying: bool
) -> Json:
    """Send the submission, and set `invocation.trace_id` to the turn to follow."""
    invocation.trace_id = submission.trace_id
    on_state = _connection_callback(invocation, rows) if keep_trying else lambda state: None
    try:
        accepted = deliver(
            invocation.api, submission, keep_trying=keep_trying, on_failure=lambda: on_state("retrying")
        )
    except ClientError as error:
        if submission.mode == "turn" and error.details.get("delivery") != "unknown":
            invocation.trace_id = None
        raise
    invocation.main_request = invocation.api.client.last
    if submission.mode == "turn" and isinstance(accepted.get("traceId"), str) and accepted["traceId"]:
        invocation.trace_id = accepted["traceId"]
    return accepted


def wait_for_end(
    invocation: Invocation, rows: "LiveRows | None", idle_timeout_ms: int | None
) -> FinishedTurn:
    assert invocation.trace_id
    return follow(
        invocation.api.client,
        invocation.trace_id,
        idle_timeout_ms=idle_timeout_ms,
        interval_ms=BUILT_IN_INTERVAL_MS if invocation.flags.built_in else None,
        on_trace=rows.on_trace if rows else None,
        on_connection=_connection_callback(invocation, rows),
    )


def submit(
    invocation: Invocation,
    submission: Submission,
    *,
    wait: bool,
    idle_timeout_ms: int | None,
    sent: Json | None = None,
) -> CommandResult:
    """Send the submission. Report that it was accepted or, with `wait`, how the turn ended.

    `sent` is the result of an existing turn with the same trace id. If it is given, nothing is sent.
    """
    # Always wait for a turn of the built-in backend, because the turn stops when this process exits.
    wait = wait or (invocation.flags.built_in and submission.mode == "turn")
    invocation.trace_id = submission.trace_id
    fields = {"submitMode": submission.mode, "duplicate": sent is not None}
    with live_rows(invocation.screen if wait and invocation.text_output else None) as rows:
        accepted = send(invocation, submission, rows, keep_trying=wait) if sent is None else sent
        ended = wait_for_end(invocation, rows, idle_timeout_ms) if wait else None
    if ended:
        command_result = outcome_result(invocation, ended, reply_shown=True)
        return command_result._replace(fields=(command_result.fields or {}) | fields | {"accepted": accepted})

    def show(screen: "Screen") -> None:
        done = "Already sent" if sent else "Steered" if submission.mode == "steer" else "Sent"
        screen.line((f"{done}: ", "green"), str(invocation.trace_id))
        screen.hint(
            f"Follow it: {invocation.command_line('agent', 'trace', str(invocation.trace_id), '--follow')}"
        )

    fields |= {
        "traceId": invocation.trace_id,
        "traceStatus": accepted.get("status"),
        "sessionId": accepted.get("sessionId"),
    }
    return CommandResult(accepted, show, fields)


def outcome_of(ended: FinishedTurn) -> Json:
    outcome: Json = core.call("turnOutcome", {"result": ended.result, "trace": ended.trace or None})
    return outcome


def outcome_result(
    invocation: Invocation, ended: FinishedTurn, *, reply_shown: bool = False
) -> CommandResult:
    outcome = outcome_of(ended)

    def show(screen: "Screen") -> None:
        if outcome["reply"] and not reply_shown:
            screen.markdown_block(outcome["reply"])
        if outcome["reply"] or reply_shown:
            screen.line()
        show_outcome(invocation, screen, outcome)

    fields = {
        "traceId": outcome["traceId"] or invocation.trace_id,
        "traceStatus": outcome["status"],
        "sessionId": outcome["sessionId"],
        "assistantText": outcome["reply"],
        "outcome": outcome,
    }
    return CommandResult(ended.result, show, fields)


def show_outcome(invocation: Invocation, screen: "Screen", outcome: Json) -> None:
    from edge.cli.client.terminal.screen import status_text

    status, completion, failure = status_text(outcome["status"]), outcome["completion"], outcome["failure"]
    if completion["live"]:
        status.append(f"  {completion['label']}", "bold green")
    elif outcome["status"] == "completed":
        status.append(f"  not live: {', '.join(completion['reasons']).replace('_', ' ')}", "yellow")
    screen.details(
        {
            "Turn": status,
            "Cause": f"{failure['message']} [{failure['code']}]" if failure else None,
            "Model": " / ".join(filter(None, [outcome["provider"], outcome["model"]])) or None,
            "Ran on": _RUN_DESCRIPTIONS.get(outcome["run"]["kind"]),
            "Session": outcome["sessionId"],
            "Trace": outcome["traceId"],
        }
    )
    screen.hint(*session_advice(invocation, failure or {}))
