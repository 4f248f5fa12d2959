"""`client agent trace`: shows a trace as rows. The core builds them, as it does for the workbench."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edge.cli.client.commands import turns
from edge.cli.client.commands.agent import latest_trace, trace_argument, trace_option
from edge.cli.client.declare import BoundedInt, CliCommand, CommandResult, argument_or_option, idle_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, print_stdout
from edge.client import core
from edge.client.errors import ClientError, Json
from edge.client.follow import with_result
from edge.client.retry import FIRST_REQUEST_DELAYS, read_with_retries

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

_COUNT = BoundedInt(0, 2**53)


@click.command(cls=CliCommand)
@trace_argument
@trace_option
@click.option(
    "--render",
    type=click.Choice(["web"], False),
    help="Show the same rows as the workbench. This is the default.",
)
@click.option("--raw", is_flag=True, help="Print cloud-api's JSON instead of rows.")
@click.option("--full", is_flag=True, help="Do not truncate long rows.")
@click.option(
    "--after-seq", type=_COUNT, metavar="N", help="Show only rows whose sourceSeq (event number) is above N."
)
@click.option("--tail", type=_COUNT, metavar="N", help="Show only the last N rows.")
@click.option("--limit", type=_COUNT, metavar="N", help="Show at most the first N of the selected rows.")
@click.option("-f", "--follow", is_flag=True, help="Keep showing new rows until the turn ends.")
@idle_option
def trace(
    invocation: Invocation,
    trace: str | None,
    trace_id: str | None,
    render: str | None,
    raw: bool,
    full: bool,
    after_seq: int | None,
    tail: int | None,
    limit: int | None,
    follow: bool,
    idle_timeout_ms: int | None,
) -> CommandResult:
    """Show the steps of a turn (its trace) as the same rows that the workbench shows.

    TRACE is the turn's trace id. The default is the last turn of the selected session.
    """
    target = argument_or_option(trace, trace_id, "--trace-id") or latest_trace(invocation)
    options = {"afterSeq": after_seq, "tail": tail, "limit": limit, "full": full}
    body = read_with_retries(
        invocation.api.client, lambda: invocation.api.trace(target), FIRST_REQUEST_DELAYS if follow else ()
    )
    invocation.main_request = invocation.api.client.last
    if follow:
        invocation.trace_id = target
        live = invocation.text_output and not raw
        skip = _skipped_row_ids(body, options) if live else frozenset()
        with turns.live_rows(invocation.screen if live else None, full=full, skip=skip) as rows:
            ended = turns.wait_for_end(invocation, rows, idle_timeout_ms)
        if live:
            return turns.outcome_result(invocation, ended, reply_shown=True)
        body = ended.trace or body
    if raw:
        return CommandResult(
            body,
            lambda screen: print_stdout(as_json(body)),
            {"traceId": target, "traceStatus": body.get("status")},
        )
    if body.get("status") in ("completed", None) and not body.get("finalResponse"):
        # The reply may be only in the turn's result. If that request fails, the trace is still shown.
        with suppress(ClientError):
            body = with_result(body, invocation.api.result(target))
    view = core.call("traceView", body, options)
    fields = {
        "traceId": target,
        "traceStatus": view["traceStatus"],
        "rendererWarnings": view["rendererWarnings"],
    }
    return CommandResult(view, lambda screen: _show(invocation, screen, target, view, full), fields)


def _skipped_row_ids(trace: Json, options: Json) -> frozenset[str]:
    """The ids of the existing rows that --after-seq or --tail excludes. Rows that arrive later are shown."""
    if options["afterSeq"] is None and options["tail"] is None:
        return frozenset()
    wanted = {row["rowId"] for row in core.call("traceView", trace, options | {"limit": None})["rows"]}
    return frozenset(row["rowId"] for row in core.call("traceRows", trace)["rows"]) - wanted


def _show(invocation: Invocation, screen: "Screen", trace_id: str, view: Json, full: bool) -> None:
    from edge.cli.client.terminal.rows import show_row
    from edge.cli.client.terminal.screen import status_text

    for row in view["rows"]:
        show_row(screen, row, full=full)
    shown, rendered = view["returnedRowCount"], view["renderedRowCount"]
    count = f"{shown} of {rendered}" if shown < rendered else str(shown)
    counts = (
        f"  {count} rows from {view['sourceEventCount']} events, {view['noiseEventCount']} hidden as noise"
    )
    screen.line()
    screen.line(status_text(view["turnStatus"]), (counts, "dim"))
    if any(warning["kind"] == "events_dropped" for warning in view["rendererWarnings"]):
        screen.hint("cloud-api no longer keeps this trace's first events.")
    if view["turnStatus"] in ("running", "missing"):
        screen.hint(f"Follow it: {invocation.command_line('agent', 'trace', trace_id, '--follow')}")
