"""Finds drift: backend operations that have no route, and routes that match no operation."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from edge.policies.core.automaton import PathState, unused_segment
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, match
from edge.policies.core.paths import write_path
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.templates import PARAMETER, depth, expansions, instances

MAX_STEPS = 5_000_000


class OperationDecision(NamedTuple):
    operation: OpenApiOperation
    decision: Decision


@dataclass(slots=True)
class DriftReport:
    forwarded: list[OperationDecision] = field(default_factory=list)
    # No route matches: refused, or served from the bundle.
    unrouted: list[OperationDecision] = field(default_factory=list)
    withheld: list[OperationDecision] = field(
        default_factory=list
    )  # denied on purpose, or one of the edge's own pages
    unused: list[Route] = field(default_factory=list)

    def ok(self, allow_unused: bool) -> bool:
        return not self.unrouted and (allow_unused or not self.unused)


def drift(policy: Policy, operations: Iterable[OpenApiOperation]) -> DriftReport:
    """Compare the policy with the operations. Raises TooComplex.

    A deny is never reported as unused, because it may protect a path that the document does not list.
    """
    report = DriftReport()
    # The methods of the operations that reach each state.
    reached: dict[PathState, set[str]] = defaultdict(set)
    deepest = depth(policy)
    unused_at = cache(lambda state: unused_segment(state.folded_transitions))
    budget = Budget(MAX_STEPS, "comparing this policy with the document")
    for operation in operations:
        templates = expansions(operation.path, deepest)
        decided = [
            _decide_template(policy, operation.method, expansion, unused_at, budget)
            for expansion in templates
        ]
        decision, state = next((pair for pair in decided if not pair[0].limits), decided[0])
        if decision.limits:
            report.forwarded.append(OperationDecision(operation, decision))
        else:
            listed = report.withheld if decision.route or state.own_page else report.unrouted
            listed.append(OperationDecision(operation, decision))
        method = operation.method if operation.method in METHODS else UNNAMED_METHOD
        for expansion in templates:
            for (end,) in instances(policy.states[:1], expansion, budget):
                reached[end].add(method)
    used = {
        route for end, methods in reached.items() for route in end.routes if any(map(route.covers, methods))
    }
    report.unused = [
        route for route in policy.routes if route not in used and route.access is not Access.DENY
    ]
    return report


def _decide_template(
    policy: Policy, method: str, template: list[str], unused_at: Callable[[PathState], str], budget: Budget
) -> tuple[Decision, PathState]:
    """Match an operation, with each parameter replaced by a value that is not a literal in the policy.

    An operation counts as routed only if it is routed for arbitrary values, not just for specific literals.
    """
    budget.spend(len(template))
    state, example = policy.states[0], []
    for part in template:
        example.append(PARAMETER.sub(unused_at(state), part))
        state = state.step(example[-1])
    return match(policy, method, write_path(example)).decision, state
