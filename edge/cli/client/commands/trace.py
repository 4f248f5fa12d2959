"""`client agent trace`: the workbench's rows, from the workbench's own code."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edge.cli.client.commands import turns
from edge.cli.client.commands.agent import latest_trace, trace_argument, trace_option
from edge.cli.client.declare import Command, Number, Report, idle_option, one_of
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, say
from edge.client import core
from edge.client.errors import ClientError, Json
from edge.client.follow import with_result
from edge.client.retry import FIRST_CONTACT, read_patiently

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

_COUNT = Number(0, 2**53)


@click.command(cls=Command)
@trace_argument
@trace_option
@click.option("--render", type=click.Choice(["web"], False), help="The workbench's rows; the default.")
@click.option("--raw", is_flag=True, help="cloud-api's own JSON, in place of rows.")
@click.option("--full", is_flag=True, help="Clip no row's text.")
@click.option("--after-seq", type=_COUNT, metavar="N", help="Only rows after this sourceSeq.")
@click.option("--tail", type=_COUNT, metavar="N", help="Only the last N rows.")
@click.option("--limit", type=_COUNT, metavar="N", help="At most N rows.")
@click.option("-f", "--follow", is_flag=True, help="Go on until the turn ends.")
@idle_option
def trace(
    run: Invocation,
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
) -> Report:
    """Show a turn's trace as the workbench's rows, by default the selected session's last."""
    target = one_of(trace, trace_id, "--trace-id") or latest_trace(run)
    options = {"afterSeq": after_seq, "tail": tail, "limit": limit, "full": full}
    body = read_patiently(run.api.connection, lambda: run.api.trace(target), FIRST_CONTACT if follow else ())
    run.exchange = run.api.connection.last
    if follow:
        run.trace_id = target
        live = run.for_people and not raw
        skip = _left_out(body, options) if live else frozenset()
        with turns.live_rows(run.screen if live else None, full=full, skip=skip) as rows:
            ended = turns.wait_for_end(run, rows, idle_timeout_ms)
        if live:
            return turns.outcome_report(run, ended, reply_shown=True)
        body = ended.trace or body
    if raw:
        return Report(
            body, lambda screen: say(as_json(body)), {"traceId": target, "traceStatus": body.get("status")}
        )
    if body.get("status") in ("completed", None) and not body.get("finalResponse"):
        # The reply may be in the result alone, but the trace stands without it.
        with suppress(ClientError):
            body = with_result(body, run.api.result(target))
    view = core.call("traceView", body, options)
    fields = {
        "traceId": target,
        "traceStatus": view["traceStatus"],
        "rendererWarnings": view["rendererWarnings"],
    }
    return Report(view, lambda screen: _show(run, screen, target, view, full), fields)


def _left_out(trace: Json, options: Json) -> frozenset[str]:
    """The rows so far that --after-seq or --tail leaves out; all later rows are shown."""
    if options["afterSeq"] is None and options["tail"] is None:
        return frozenset()
    wanted = {row["rowId"] for row in core.call("traceView", trace, options | {"limit": None})["rows"]}
    return frozenset(row["rowId"] for row in core.call("traceRows", trace)["rows"]) - wanted


def _show(run: Invocation, screen: "Screen", trace_id: str, view: Json, full: bool) -> None:
    from edge.cli.client.terminal.rows import show_row
    from edge.cli.client.terminal.screen import state

    for row in view["rows"]:
        show_row(screen, row, full=full)
    shown, rendered = view["returnedRowCount"], view["renderedRowCount"]
    count = f"{shown} of {rendered}" if shown < rendered else str(shown)
    counts = (
        f"  {count} rows from {view['sourceEventCount']} events, {view['noiseEventCount']} hidden as noise"
    )
    screen.line()
    screen.line(state(view["turnStatus"]), (counts, "dim"))
    if any(warning["kind"] == "events_dropped" for warning in view["rendererWarnings"]):
        screen.hint("cloud-api no longer keeps this trace's first events.")
    if view["turnStatus"] in ("running", "missing"):
        screen.hint(f"Follow it: {run.command('agent', 'trace', trace_id, '--follow')}")
