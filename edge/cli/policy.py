"""The `hwlab-edge policy` commands.

The exit status is 0 for success, 1 if the command found a change, warning or failure, and 2 if it could not
produce a result.
"""

import io
import re
import sys
from typing import Any

import click

from edge.cli.policy_common import (
    base_path_option,
    exit_with_error,
    format_option,
    open_operations,
    optional_operations,
    parse_caller,
    print_json,
    print_lines,
)
from edge.cli.policy_diff import diff
from edge.cli.policy_draft import draft
from edge.cli.policy_source import from_option, open_policy, read_source
from edge.policies import PolicyError, Problem, RequestFacts, parse_policy
from edge.policies.core.problems import TooComplex
from edge.policies.core.routes import ANONYMOUS
from edge.policies.file.kinds import is_another_kind
from edge.policies.file.model import policy_schema
from edge.policies.file.values import parse_sender_origin
from edge.policies.review import reports
from edge.policies.review.drift import drift as find_drift
from edge.policies.review.expectations import run_tests
from edge.policies.review.explain import explain as explain_request
from edge.policies.review.lint import LintWarning, lint
from edge.policies.review.table import AccessTable, OperationTable

_METHOD = re.compile(r"[A-Za-z][A-Za-z_-]*").fullmatch


class _PolicyGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # So that any terminal can print a non-ASCII route id.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (PolicyError, TooComplex) as error:
            exit_with_error(str(error))


def _parse_roles(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    """Empty for an anonymous caller."""
    callers = {parse_caller(context, option, name): None for name in names}
    if ANONYMOUS in callers and len(callers) > 1:
        raise click.BadParameter("an anonymous caller has no role")
    return tuple(name for name in callers if name and name != ANONYMOUS)


@click.group(cls=_PolicyGroup)
def policy() -> None:
    """Check, explain, test and compare route policies.

    A policy or test file can also be given as a git object, such as main:edge/policies/hwlab-v02.yaml.
    """


policy.add_command(diff)
policy.add_command(draft)


@policy.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning.")
@click.option("--skip-others", is_flag=True, help="Skip files of another kind, such as a NetworkPolicy.")
@format_option("github")
def check(files: tuple[str, ...], strict: bool, skip_others: bool, output_format: str) -> None:
    """List all problems and warnings. Exit 2 if a file does not load."""
    errors: list[Problem] = []
    warnings: list[LintWarning] = []
    summaries = []
    for file in files:
        try:
            data = read_source(file)
            if skip_others and is_another_kind(data, file):
                summaries.append(f"{file} is not a route policy; skipped.")
                continue
            loaded = parse_policy(data, file)
        except PolicyError as error:
            errors += error.problems
            continue
        found = lint(loaded)
        warnings += found
        counts = f"{reports.counted(len(loaded.routes), 'route')}, {reports.counted(len(found), 'warning')}"
        summaries.append(f"{file} loads: {counts}.")
    status = 2 if errors else 1 if strict and warnings else 0
    if output_format == "json":
        print_json(reports.check_json(errors, warnings, ok=not status))
    elif output_format == "github":
        print_lines(reports.annotation("error", problem) for problem in errors)
        print_lines(reports.annotation("error" if strict else "warning", problem) for _, problem in warnings)
        print_lines(summaries)
    else:
        print_lines([*map(str, errors), *map(reports.warning_line, warnings), *summaries])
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
@format_option()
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
        print_json(reports.explain_json(explanation))
    else:
        caller = " and ".join(callers) or ANONYMOUS
        print_lines(reports.explain_text(f"{method} {path} as {caller}{facts}", explanation))


@policy.command()
@click.argument("file")
@click.argument("tests")
@click.option(
    "--min-coverage",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="The percentage of routes that passing tests must cover. Overrides the file's min_coverage.",
)
@format_option("github")
def test(file: str, tests: str, min_coverage: int | None, output_format: str) -> None:
    """Run tests and prove invariants. Exit 1 on a failure.

    A file with neither fails too, and so does coverage below the minimum.
    """
    run = run_tests(open_policy(file), read_source(tests), tests, min_coverage)
    if output_format == "json":
        print_json(reports.run_json(run))
    else:
        print_lines(
            reports.run_annotations(run, file)
            if output_format == "github"
            else map(str, reports.run_failures(run))
        )
        print_lines(reports.run_text(run))
    sys.exit(0 if run.ok else 1)


@policy.command()
@click.argument("file")
@click.argument("routes")
@base_path_option
@click.option("--allow-unused", is_flag=True, help="Do not fail on a route that matches no operation.")
@format_option()
def drift(file: str, routes: str, base_path: str | None, allow_unused: bool, output_format: str) -> None:
    """Compare with a backend's OpenAPI document. Exit 1 if they disagree."""
    found = find_drift(open_policy(file), open_operations(routes, base_path))
    if output_format == "json":
        print_json(reports.drift_json(found, found.ok(allow_unused)))
    else:
        print_lines(reports.drift_text(found))
    sys.exit(0 if found.ok(allow_unused) else 1)


@policy.command()
@click.argument("file")
@click.option(
    "--as",
    "caller",
    metavar="ROLE",
    callback=parse_caller,
    help="Show only the denies and the routes that allow this role.",
)
@click.option("--routes", metavar="OPENAPI", help="List the operations of this document, not the routes.")
@base_path_option
@format_option("markdown")
def table(
    file: str, caller: str | None, routes: str | None, base_path: str | None, output_format: str
) -> None:
    """Print who can reach what."""
    loaded, operations = open_policy(file), optional_operations(routes, base_path)
    rows = AccessTable(loaded, caller) if operations is None else OperationTable(loaded, operations, caller)
    if output_format == "json":
        print_json(rows.as_json())
    else:
        print_lines(rows.as_markdown() if output_format == "markdown" else rows.as_text())


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy, for editors."""
    print_json(policy_schema())
