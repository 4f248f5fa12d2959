"""Formats the results of check, explain, test and drift as text, as GitHub annotations and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from math import floor

from edge.escaping import printable
from edge.policies.core.problems import Problem, quoted
from edge.policies.core.routes import Route
from edge.policies.review.drift import DriftReport, OperationDecision
from edge.policies.review.expectations import PolicyTestRun
from edge.policies.review.explain import Explanation
from edge.policies.review.invariants import InvariantResult
from edge.policies.review.lint import LintWarning


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def annotation(level: str, problem: Problem) -> str:
    """Format a problem as a GitHub Actions workflow command, which GitHub shows next to the file's line."""
    file, message = (printable(text).replace("%", "%25") for text in (problem.file, problem.message))
    file = file.replace(":", "%3A").replace(",", "%2C")
    return f"::{level} file={file},line={problem.line},col={problem.column}::{message}"


def warning_line(warning: LintWarning) -> str:
    code, problem = warning
    return printable(f"{problem.file}:{problem.line}:{problem.column}: warning: {problem.message} [{code}]")


def check_json(errors: Sequence[Problem], warnings: Sequence[LintWarning], ok: bool) -> dict[str, object]:
    listed = [{**asdict(problem), "code": code} for code, problem in warnings]
    return {"ok": ok, "errors": [asdict(problem) for problem in errors], "warnings": listed}


def explain_text(request: str, explanation: Explanation) -> Iterator[str]:
    decision = explanation.decision
    how = ", as a WebSocket" if decision.tunnel else ", with CORS headers" if decision.cors else ""
    verdict = (f"{decision.verdict} {decision}" if decision.status else decision.verdict) + how
    yield from (f"{request}: {verdict}", f"  {explanation.reason}")
    if decision.route:
        yield f"  route:  {_route(decision.route)}"
    if decision.limits:
        yield "  limits: " + ", ".join(f"{key} {text}" for key, text in decision.limits.as_strings().items())
    if decision.limits and decision.route and (options := decision.route.options):
        yield "  keys:   " + ", ".join(f"{key} {text}" for key, text in options.items())
    for route, why in explanation.others:
        yield f"  {'rival' if decision.status == 400 else 'lost'}:".ljust(10) + f"{_route(route)}: {why}"


def explain_json(explanation: Explanation) -> dict[str, object]:
    others = [{"route": route.id, "line": route.line, "reason": why} for route, why in explanation.others]
    return {**explanation.decision.as_json(), "reason": explanation.reason, "others": others}


def run_failures(run: PolicyTestRun) -> list[Problem]:
    failed = [
        Problem(run.file, line, 1, f"{name + ': ' if name else ''}{request} as {caller}{facts}: {failure}")
        for line, name, request, caller, _, failure, facts in run.failures
    ]
    return failed + [Problem(run.file, result.line, 1, _breach(result)) for result in run.broken]


def _invariant(result: InvariantResult) -> str:
    return f"invariant '{result.name}'" if result.name else "an invariant"


def _breach(result: InvariantResult) -> str:
    assert result.counterexample
    request, _, failure = result.counterexample
    return f"{_invariant(result)} is broken by {request}: {failure}"


def run_annotations(run: PolicyTestRun, policy: str) -> Iterator[str]:
    yield from (annotation("error", problem) for problem in run_failures(run))
    # A pull request shows only the files that it changes, so the route gets the message too.
    for result in run.broken:
        if result.counterexample and (route := result.counterexample.decision.route):
            yield annotation("error", Problem(policy, route.line, route.column, _breach(result)))
    level = "error" if run.coverage < run.min_coverage else "notice"
    for route in run.uncovered if _measures_coverage(run) else ():
        message = f"route {quoted(route.id)} decides no passing test in {run.file}"
        yield annotation(level, Problem(policy, route.line, route.column, message))


def _measures_coverage(run: PolicyTestRun) -> bool:
    return bool(run.results or run.min_coverage)


def run_text(run: PolicyTestRun) -> Iterator[str]:
    if not run.empty:
        for result in run.invariants:
            if result.vacuous:
                note = f"note: {_invariant(result)} holds, but {result.vacuous}"
                yield str(Problem(run.file, result.line, 1, note))
        yield from (f"not covered: {_route(route)}" for route in run.uncovered if _measures_coverage(run))
    yield from run_totals(run)


def run_totals(run: PolicyTestRun) -> Iterator[str]:
    if run.empty:
        yield f"{run.file} has no tests, so nothing was checked."
        return
    if _measures_coverage(run):
        passed = len(run.results) - len(run.failures)
        covered = f"{run.routes - len(run.uncovered)} of {counted(run.routes, 'route')} covered"
        short = f", below the {run.min_coverage:g}% required" if run.coverage < run.min_coverage else ""
        yield f"{passed} passed, {len(run.failures)} failed; {covered} ({floor(run.coverage)}%){short}."
    if run.invariants:
        proven = counted(len(run.invariants) - len(run.broken), "invariant")
        yield f"{proven} proven, {len(run.broken)} broken."


def run_json(run: PolicyTestRun) -> dict[str, object]:
    return {
        "ok": run.ok,
        "passed": len(run.results) - len(run.failures),
        "failed": len(run.failures),
        "coverage": {
            "percent": run.coverage,
            "required": run.min_coverage,
            "routes": run.routes,
            "uncovered": [route.id for route in run.uncovered],
        },
        "results": [
            {
                "line": line,
                "name": name,
                "request": request,
                "as": caller,
                **facts.as_json(),
                "failure": failure,
                **decision.as_json(),
            }
            for line, name, request, caller, decision, failure, facts in run.results
        ],
        "invariants": [_invariant_json(result) for result in run.invariants],
    }


def _invariant_json(result: InvariantResult) -> dict[str, object]:
    found = result.counterexample
    return {
        "name": result.name,
        "line": result.line,
        "holds": found is None,
        "example": found and found.request.as_json(),
        "failure": found and found.failure,
        "decision": found and found.decision.as_json(),
    }


def drift_text(drift: DriftReport) -> Iterator[str]:
    sections = {
        "Operations with no route:": [
            f"{operation}: {decision if decision.status else 'the bundle would answer'}"
            for operation, decision in drift.unrouted
        ],
        "Routes that match no operation:": [_route(route) for route in drift.unused],
        "Operations withheld on purpose:": [
            f"{operation}: "
            + (f"denied by {_route(decision.route)}" if decision.route else "the edge's own page")
            for operation, decision in drift.withheld
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from (title, *(f"  {line}" for line in lines), "")
    total = len(drift.forwarded) + len(drift.unrouted) + len(drift.withheld)
    yield (
        f"{counted(total, 'operation')}: {len(drift.forwarded)} routed, {len(drift.unrouted)} with no route, "
        f"{len(drift.withheld)} withheld; {counted(len(drift.unused), 'route')} unused."
    )
    if drift.unrouted and not drift.forwarded:
        yield "None is routed. If the operations are mounted under another path, name it with --base-path."


def drift_json(drift: DriftReport, ok: bool) -> dict[str, object]:
    def listed(decisions: list[OperationDecision]) -> list[dict[str, object]]:
        return [{**operation._asdict(), **decision.as_json()} for operation, decision in decisions]

    return {
        "ok": ok,
        "routed": len(drift.forwarded),
        "unrouted": listed(drift.unrouted),
        "withheld": listed(drift.withheld),
        "unused": [{"route": route.id, "line": route.line, "path": route.path} for route in drift.unused],
    }


def _route(route: Route) -> str:
    return f"{route.id} (line {route.line}), {', '.join(route.methods) or 'any method on'} {route.path}"
