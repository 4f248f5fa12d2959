"""The `hwlab-edge policy` commands.

The exit status is 0 for success, 1 if the command found a change, warning or failure, and 2 if it could not
produce a result.
"""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from edge.cli.policy_source import from_option, open_policy, read_source
from edge.escaping import printable
from edge.policies import Policy, PolicyError, Problem, RequestFacts
from edge.policies.core.problems import TooComplex
from edge.policies.core.routes import ANONYMOUS
from edge.policies.diff import report as diff_report
from edge.policies.diff.compare import ChangeKind, Diff
from edge.policies.file.model import policy_schema
from edge.policies.file.values import parse_sender_origin
from edge.policies.review import reports
from edge.policies.review.drift import drift as find_drift
from edge.policies.review.expectations import run_tests
from edge.policies.review.explain import explain as explain_request
from edge.policies.review.lint import LintWarning, lint
from edge.policies.review.openapi import read_operations
from edge.policies.review.table import AccessTable

F = TypeVar("F", bound=Callable[..., Any])
_FILE = click.Path(path_type=Path, readable=False)
_METHOD = re.compile(r"[A-Za-z][A-Za-z_-]*").fullmatch


class _PolicyGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # So that any terminal can print a non-ASCII route id.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (PolicyError, TooComplex) as error:
            _exit_with_error(str(error))


def _exit_with_error(message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(2)


def _format_option(*more: str) -> Callable[[F], F]:
    choices = click.Choice(["text", "json", *more], case_sensitive=False)
    return click.option(
        "--format",
        "output_format",
        type=choices,
        default="text",
        show_default=True,
        help="The output format.",
    )


def _parse_caller(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name == "":
        raise click.BadParameter("name a role, or anonymous")
    return ANONYMOUS if name and name.lower() == ANONYMOUS else name


def _parse_roles(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    """Empty for an anonymous caller."""
    callers = {_parse_caller(context, option, name): None for name in names}
    if ANONYMOUS in callers and len(callers) > 1:
        raise click.BadParameter("an anonymous caller has no role")
    return tuple(name for name in callers if name and name != ANONYMOUS)


def _print_lines(lines: Iterable[str]) -> None:
    _write(f"{printable(line)}\n" for line in lines)


def _print_json(report: object) -> None:
    _write(chain(json.JSONEncoder(indent=2).iterencode(report), "\n"))


def _write(pieces: Iterator[str]) -> None:
    """Print in batches.

    Joining a whole long report takes several times its size in memory, and `echo` flushes on each call.
    """
    while batch := list(islice(pieces, 1000)):
        click.echo("".join(batch), nl=False)


@click.group(cls=_PolicyGroup)
def policy() -> None:
    """Check, explain, test and compare route policies.

    A policy or test file can also be given as a git object, such as main:edge/policies/hwlab-v02.yaml.
    """


@policy.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning.")
@_format_option("github")
def check(files: tuple[str, ...], strict: bool, output_format: str) -> None:
    """List all problems and warnings. Exit 2 if a file does not load."""
    errors: list[Problem] = []
    warnings: list[LintWarning] = []
    summaries = []
    for file in files:
        try:
            loaded = open_policy(file)
        except PolicyError as error:
            errors += error.problems
            continue
        found = lint(loaded)
        warnings += found
        counts = f"{reports.counted(len(loaded.routes), 'route')}, {reports.counted(len(found), 'warning')}"
        summaries.append(f"{file} loads: {counts}.")
    status = 2 if errors else 1 if strict and warnings else 0
    if output_format == "json":
        _print_json(reports.check_json(errors, warnings, ok=not status))
    elif output_format == "github":
        _print_lines(reports.annotation("error", problem) for problem in errors)
        _print_lines(reports.annotation("error" if strict else "warning", problem) for _, problem in warnings)
        _print_lines(summaries)
    else:
        _print_lines([*map(str, errors), *map(reports.warning_line, warnings), *summaries])
    sys.exit(status)


@policy.command()
@click.argument("file")
@click.argument("method")
@click.argument("path")
@click.option(
    "--as",
    "callers",
    metavar="ROLE",
    multiple=True,
    callback=_parse_roles,
    help="The caller's role. Repeat it for a caller with several. [anonymous]",
)
@from_option("The client's IP address. [outside every listed network]")
@click.option(
    "--origin", metavar="URL", type=parse_sender_origin, help="Another origin, whose page sends the request."
)
@click.option("--websocket", is_flag=True, help="The request asks for a WebSocket upgrade.")
@_format_option()
def explain(
    file: str,
    method: str,
    path: str,
    callers: tuple[str, ...],
    address: str | None,
    origin: str | None,
    websocket: bool,
    output_format: str,
) -> None:
    """Show a request's verdict, its route, and why others lost."""
    if not _METHOD(method):
        raise click.BadParameter("give a method first, as in GET /v1/api-keys", param_hint="METHOD")
    # Strip the scheme and host of a pasted URL with a regular expression. A URL parser would also normalize
    # the path, and could remove what the edge refuses.
    websocket = websocket or path.lower().startswith(("ws://", "wss://"))
    path = re.sub(r"(?i)^(?:http|ws)s?://[^/?#]*/?", "/", path)
    if not path.startswith("/"):
        raise click.BadParameter("a path starts with a slash, as in /v1/api-keys", param_hint="PATH")
    method = method.upper()
    facts = RequestFacts(address, origin, websocket)
    explanation = explain_request(open_policy(file), method, path, callers or None, facts)
    if output_format == "json":
        _print_json(reports.explain_json(explanation))
    else:
        caller = " and ".join(callers) or ANONYMOUS
        _print_lines(reports.explain_text(f"{method} {path} as {caller}{facts}", explanation))


@policy.command()
@click.argument("file")
@click.argument("tests")
@click.option(
    "--min-coverage",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="The percentage of routes that passing tests must cover. Overrides the file's min_coverage.",
)
@_format_option("github")
def test(file: str, tests: str, min_coverage: int | None, output_format: str) -> None:
    """Run tests and prove invariants. Exit 1 on a failure.

    A file with neither fails too, and so does coverage below the minimum.
    """
    run = run_tests(open_policy(file), read_source(tests), tests, min_coverage)
    if output_format == "json":
        _print_json(reports.run_json(run))
    else:
        _print_lines(
            reports.run_annotations(run, file)
            if output_format == "github"
            else map(str, reports.run_failures(run))
        )
        _print_lines(reports.run_text(run))
    sys.exit(0 if run.ok else 1)


@policy.command()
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
    "--traffic",
    type=_FILE,
    metavar="CAPTURE",
    help="Count the requests in this capture that each change affects.",
)
@click.option(
    "--as",
    "caller",
    metavar="ROLE",
    callback=_parse_caller,
    help="Treat every recorded request as made by this role.",
)
@from_option("Treat every recorded request as sent from this IP address.")
@click.option("--host", help="Which of the capture's hosts is the edge.")
@_format_option("markdown")
def diff(
    old: str,
    new: str,
    fail_on: str,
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
        raise click.UsageError("--as, --from and --host describe a capture; give one with --traffic")
    found = Diff(*_open_both(old, new))
    counts = _count_traffic(found, traffic, caller, address, host) if traffic else None
    if output_format == "json":
        _print_json(diff_report.as_json(found, counts))
    else:
        _print_lines(
            (diff_report.as_markdown if output_format == "markdown" else diff_report.as_text)(found, counts)
        )
    failing = {"any": list(ChangeKind), "widened": [ChangeKind.WIDENED], "never": []}[fail_on]
    kinds = {change.kind for change in found.changes + found.spellings}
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
) -> diff_report.TrafficCounts:
    from edge.traffic import CaptureError
    from edge.traffic.replay.capture import read_capture

    try:
        capture = read_capture(path, host=host, bodies=False)
    except CaptureError as error:
        _exit_with_error(printable(str(error)))
    for note in capture.notes(caller):
        click.echo(printable(note), err=True)
    requests = capture.requests(caller, address).items()
    return diff_report.TrafficCounts.of(
        found, ((seen.method, seen.target, seen.roles, seen.facts, n) for seen, n in requests)
    )


@policy.command()
@click.argument("file")
@click.argument("routes")
@click.option(
    "--base-path", metavar="PATH", help="The path prefix of the operations. Overrides the document's."
)
@click.option("--allow-unused", is_flag=True, help="Do not fail on a route that matches no operation.")
@_format_option()
def drift(file: str, routes: str, base_path: str | None, allow_unused: bool, output_format: str) -> None:
    """Compare with a backend's OpenAPI document. Exit 1 if they disagree."""
    if re.match("https?://", routes):
        raise click.BadParameter("save the document to a file first, as with curl -o", param_hint="ROUTES")
    found = find_drift(open_policy(file), read_operations(Path(routes), base_path))
    if output_format == "json":
        _print_json(reports.drift_json(found, found.ok(allow_unused)))
    else:
        _print_lines(reports.drift_text(found))
    sys.exit(0 if found.ok(allow_unused) else 1)


@policy.command()
@click.argument("file")
@click.option(
    "--as",
    "caller",
    metavar="ROLE",
    callback=_parse_caller,
    help="Show only the denies and the routes that allow this role.",
)
@_format_option("markdown")
def table(file: str, caller: str | None, output_format: str) -> None:
    """Print who can reach what."""
    rows = AccessTable(open_policy(file), caller)
    if output_format == "json":
        _print_json(rows.as_json())
    else:
        _print_lines(rows.as_markdown() if output_format == "markdown" else rows.as_text())


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy, for editors."""
    _print_json(policy_schema())
