"""Runs a file of policy tests. A test checks one request, and an invariant every request in its scope."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from edge.policies.core.conditions import RequestFacts
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, decide, match
from edge.policies.core.problems import quoted
from edge.policies.core.routes import ANONYMOUS, Route
from edge.policies.review.claims import by_route, has_outcome, named_keys, wrong_cors, wrong_key
from edge.policies.review.invariants import InvariantResult, prove
from edge.policies.review.testfile import Example, read_tests


class PolicyTestResult(NamedTuple):
    """The result of one test for one caller. `failure` is None if the test passed."""

    line: int
    name: str
    request: str
    caller: str
    decision: Decision
    failure: str | None
    facts: RequestFacts


@dataclass(frozen=True, slots=True)
class PolicyTestRun:
    file: str
    results: list[PolicyTestResult]
    invariants: list[InvariantResult]
    routes: int
    uncovered: list[Route]
    min_coverage: float

    @property
    def failures(self) -> list[PolicyTestResult]:
        return [result for result in self.results if result.failure]

    @property
    def broken(self) -> list[InvariantResult]:
        return [result for result in self.invariants if result.counterexample]

    @property
    def empty(self) -> bool:
        return not (self.results or self.invariants)

    @property
    def coverage(self) -> float:
        return 100 * (self.routes - len(self.uncovered)) / self.routes

    @property
    def ok(self) -> bool:
        return not (self.empty or self.failures or self.broken) and self.coverage >= self.min_coverage


def run_tests(policy: Policy, data: bytes, name: str, min_coverage: float | None = None) -> PolicyTestRun:
    """Run the tests and prove the invariants in `data`. Raises PolicyError if that file is invalid.

    A route counts as covered when it decides the request of a test that passes.
    """
    file = read_tests(data, name)
    results = [result for line, test in file.tests for result in _results(policy, test, line)]
    covered = {result.decision.route for result in results if not result.failure}
    return PolicyTestRun(
        name,
        results,
        prove(policy, file.invariants, name),
        len(policy.routes),
        [route for route in policy.routes if route not in covered],
        file.min_coverage if min_coverage is None else min_coverage,
    )


def _results(policy: Policy, test: Example, line: int) -> Iterator[PolicyTestResult]:
    found = match(policy, *test.request)
    facts = RequestFacts(test.address, test.origin, test.websocket)
    for caller in test.callers:
        decision = decide(found, None if caller.lower() == ANONYMOUS else caller, facts)
        yield PolicyTestResult(
            line, test.name, " ".join(test.request), caller, decision, _failure(test, decision), facts
        )


def _failure(test: Example, decision: Decision) -> str | None:
    by = by_route(decision)
    if not has_outcome(decision, test.expect):
        return f"expected {test.expect}, got {decision}{by}"
    if test.route and (decision.route is None or decision.route.id != test.route):
        return f"expected route {quoted(test.route)}, got {decision}{by or ' with no route'}"
    if failure := wrong_cors(test, decision):
        return failure
    if not decision.limits:
        # On a refused request, `websocket` only says that it is an upgrade.
        key = next((key for key in named_keys(test) if key != "websocket"), None)
        return key and f"the test names {key}, but limits apply only to a request that is forwarded"
    if test.websocket and not decision.tunnel:
        return f"expected websocket true, but the upgrade is declined{by}"
    return wrong_key(test, named_keys(test), decision)
