"""What the commands that submit or follow a turn have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edge.cli.client.advice import for_session
from edge.cli.client.declare import Report
from edge.cli.client.invocation import Invocation
from edge.client import core
from edge.client.errors import ClientError, Json
from edge.client.follow import Ended, follow
from edge.client.submit import Submission, deliver

if TYPE_CHECKING:
    from edge.cli.client.terminal.rows import LiveRows
    from edge.cli.client.terminal.screen import Screen

# With no network between, asking often costs nothing.
BUILT_IN_INTERVAL_MS = 200
_RUNS = {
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


def _on_connection(run: Invocation, rows: "LiveRows | None") -> Callable[[str], None]:
    if rows:
        return rows.on_connection
    troubled = False

    def remark(state: str) -> None:
        nonlocal troubled
        if troubled != (state != "ok"):
            troubled = not troubled
            run.remark("No answer; trying again." if troubled else "Connected again.")

    return remark


def send(run: Invocation, submission: Submission, rows: "LiveRows | None", *, patient: bool) -> Json:
    """Deliver it, and leave `run.trace_id` at the turn to follow."""
    run.trace_id = submission.trace_id
    trouble = _on_connection(run, rows) if patient else lambda state: None
    try:
        accepted = deliver(run.api, submission, patient=patient, on_trouble=lambda: trouble("retrying"))
    except ClientError as error:
        if submission.mode == "turn" and error.details.get("delivery") != "unknown":
            run.trace_id = None
        raise
    run.exchange = run.api.connection.last
    if submission.mode == "turn" and isinstance(accepted.get("traceId"), str) and accepted["traceId"]:
        run.trace_id = accepted["traceId"]
    return accepted


def wait_for_end(run: Invocation, rows: "LiveRows | None", idle_timeout_ms: int | None) -> Ended:
    assert run.trace_id
    return follow(
        run.api.connection,
        run.trace_id,
        window_ms=idle_timeout_ms,
        interval_ms=BUILT_IN_INTERVAL_MS if run.flags.built_in else None,
        on_trace=rows.on_trace if rows else None,
        on_connection=_on_connection(run, rows),
    )


def submit(
    run: Invocation,
    submission: Submission,
    *,
    wait: bool,
    idle_timeout_ms: int | None,
    sent: Json | None = None,
) -> Report:
    """Send it, unless its answer is given as `sent`, and report on it or on the turn's end."""
    # The built-in backend's turns stop with this process.
    wait = wait or (run.flags.built_in and submission.mode == "turn")
    run.trace_id = submission.trace_id
    fields = {"submitMode": submission.mode, "duplicate": sent is not None}
    with live_rows(run.screen if wait and run.for_people else None) as rows:
        accepted = send(run, submission, rows, patient=wait) if sent is None else sent
        ended = wait_for_end(run, rows, idle_timeout_ms) if wait else None
    if ended:
        report = outcome_report(run, ended, reply_shown=True)
        return report._replace(fields=(report.fields or {}) | fields | {"accepted": accepted})

    def show(screen: "Screen") -> None:
        done = "Already sent" if sent else "Steered" if submission.mode == "steer" else "Sent"
        screen.line((f"{done}: ", "green"), str(run.trace_id))
        screen.hint(f"Follow it: {run.command('agent', 'trace', str(run.trace_id), '--follow')}")

    fields |= {
        "traceId": run.trace_id,
        "traceStatus": accepted.get("status"),
        "sessionId": accepted.get("sessionId"),
    }
    return Report(accepted, show, fields)


def outcome_of(ended: Ended) -> Json:
    outcome: Json = core.call("turnOutcome", {"result": ended.result, "trace": ended.trace or None})
    return outcome


def outcome_report(run: Invocation, ended: Ended, *, reply_shown: bool = False) -> Report:
    outcome = outcome_of(ended)

    def show(screen: "Screen") -> None:
        if outcome["reply"] and not reply_shown:
            screen.markdown_block(outcome["reply"])
        if outcome["reply"] or reply_shown:
            screen.line()
        show_outcome(run, screen, outcome)

    fields = {
        "traceId": outcome["traceId"] or run.trace_id,
        "traceStatus": outcome["status"],
        "sessionId": outcome["sessionId"],
        "assistantText": outcome["reply"],
        "outcome": outcome,
    }
    return Report(ended.result, show, fields)


def show_outcome(run: Invocation, screen: "Screen", outcome: Json) -> None:
    from edge.cli.client.terminal.screen import state

    status, completion, failure = state(outcome["status"]), outcome["completion"], outcome["failure"]
    if completion["live"]:
        status.append(f"  {completion['label']}", "bold green")
    elif outcome["status"] == "completed":
        status.append(f"  not live: {', '.join(completion['reasons']).replace('_', ' ')}", "yellow")
    screen.facts(
        {
            "Turn": status,
            "Cause": f"{failure['message']} [{failure['code']}]" if failure else None,
            "Model": " / ".join(filter(None, [outcome["provider"], outcome["model"]])) or None,
            "Ran on": _RUNS.get(outcome["run"]["kind"]),
            "Session": outcome["sessionId"],
            "Trace": outcome["traceId"],
        }
    )
    screen.hint(*for_session(run, failure or {}))
