"""`hwlab-edge policy diff`."""

import sys
from pathlib import Path

import click

from edge.cli.policy_common import (
    base_path_option,
    exit_with_error,
    format_option,
    optional_operations,
    parse_caller,
    print_json,
    print_lines,
)
from edge.cli.policy_source import from_option, open_policy
from edge.escaping import printable
from edge.policies import Policy, PolicyError, Problem
from edge.policies.diff import report
from edge.policies.diff.compare import ChangeKind, Diff
from edge.policies.diff.evidence import Evidence, RecordedRequest, TrafficCounts
from edge.policies.review.operations import affected_operations


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--fail-on",
    type=click.Choice(["any", "widened", "never"]),
    default="any",
    show_default=True,
    help="Which changes cause exit status 1.",
)
@click.option(
    "--routes", metavar="OPENAPI", help="Name the operations of this document that each change affects."
)
@base_path_option
@click.option(
    "--traffic",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Count the requests in this capture or access log that each change affects.",
)
@click.option(
    "--as",
    "caller",
    metavar="ROLE",
    callback=parse_caller,
    help="The role of every caller in a capture, and of those whom a log does not show.",
)
@from_option("Treat every recorded request as sent from this IP address.")
@click.option("--host", help="Which of the recorded hosts is the edge.")
@format_option("markdown", "html")
def diff(
    old: str,
    new: str,
    fail_on: str,
    routes: str | None,
    base_path: str | None,
    traffic: Path | None,
    caller: str | None,
    address: str | None,
    host: str | None,
    output_format: str,
) -> None:
    """Show every change of behaviour. Exit 0 if there is none, else 1.

    OLD and NEW are each a file, or a git object such as main:policy.yaml.
    """
    if traffic is None and (caller or address or host):
        raise click.UsageError(
            "--as, --from and --host describe recorded requests; give those with --traffic"
        )
    found = Diff(*_open_both(old, new))
    operations = optional_operations(routes, base_path)
    evidence = Evidence(
        _count_traffic(found, traffic, caller, address, host) if traffic else None,
        None if operations is None else affected_operations(found, operations),
    )
    if output_format == "json":
        print_json(report.as_json(found, evidence))
    elif output_format == "html":
        from edge.policies.diff.page import as_html

        click.echo(as_html(found, evidence).encode(), nl=False)
    else:
        print_lines((report.as_markdown if output_format == "markdown" else report.as_text)(found, evidence))
    failing = {"any": list(ChangeKind), "widened": [ChangeKind.WIDENED], "never": []}[fail_on]
    kinds = {change.kind for change in found.all_changes + found.spellings}
    if found.encoded_path_changes:
        kinds.add(ChangeKind.CHANGED)
    sys.exit(0 if kinds.isdisjoint(failing) else 1)


def _open_both(*names: str) -> list[Policy]:
    policies: list[Policy] = []
    problems: list[Problem] = []
    for name in names:
        try:
            policies.append(open_policy(name))
        except PolicyError as error:
            problems += error.problems
    if problems:
        raise PolicyError(problems)
    return policies


def _count_traffic(
    found: Diff, path: Path, caller: str | None, address: str | None, host: str | None
) -> TrafficCounts:
    from edge.cli.progress import reading_progress
    from edge.traffic import CaptureError
    from edge.traffic.redact.paths import reported_path
    from edge.traffic.replay.traffic import open_traffic

    try:
        with reading_progress() as progress:
            traffic = open_traffic(path, host=host, progress=progress)
            requests = (
                RecordedRequest(seen.method, seen.target, seen.roles, seen.facts, seen.caller_known)
                for seen in traffic.requests(caller, address)
            )
            counts = TrafficCounts.of(found, requests, reported_path)
    except CaptureError as error:
        exit_with_error(printable(str(error)))
    for note in traffic.notes(caller):
        click.echo(printable(note), err=True)
    return counts
