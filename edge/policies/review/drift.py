"""Finds drift: backend operations that have no route, and routes that match no operation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from edge.policies.core.automaton import PathState, unused_segment
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, match
from edge.policies.core.paths import write_path
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.review.openapi import OpenApiOperation

MAX_STEPS = 5_000_000
_PARAMETER = re.compile(r"\{[^{}]*\}")
# OpenAPI has no syntax for a parameter of several segments, so tools write {a+}, {a...}, {*a}, {a:path} or
# {a=**}.
_MULTI_SEGMENT = re.compile(r"\{(?:\*+[\w-]+|[\w-]+(?:\+|\*|\.\.\.|:path|=\*\*))\}").fullmatch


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
    deepest = max(len(state.example) for state in policy.states)
    unused_at = cache(lambda state: unused_segment(state.folded_transitions))
    budget = Budget(MAX_STEPS, "comparing this policy with the document")
    for operation in operations:
        template = [unquote(part) for part in operation.path.removesuffix("/").split("/")[1:]]
        expansions = _expansions(template, deepest)
        decided = [
            _decide_template(policy, operation.method, expansion, unused_at, budget)
            for expansion in expansions
        ]
        decision, state = next((pair for pair in decided if not pair[0].limits), decided[0])
        if decision.limits:
            report.forwarded.append(OperationDecision(operation, decision))
        else:
            listed = report.withheld if decision.route or state.own_page else report.unrouted
            listed.append(OperationDecision(operation, decision))
        method = operation.method if operation.method in METHODS else UNNAMED_METHOD
        for expansion in expansions:
            for end in _reachable_states(policy.states[0], expansion, budget):
                reached[end].add(method)
    used = {
        route for end, methods in reached.items() for route in end.routes if any(map(route.covers, methods))
    }
    report.unused = [
        route for route in policy.routes if route not in used and route.access is not Access.DENY
    ]
    return report


def _expansions(template: list[str], deepest: int) -> list[list[str]]:
    """Expand a final multi-segment parameter into one template per length that the policy tells apart."""
    if not template or not _MULTI_SEGMENT(template[-1]):
        return [template]
    return [template + ["{more}"] * extra for extra in range(max(2, deepest + 2 - len(template)))]


def _decide_template(
    policy: Policy, method: str, template: list[str], unused_at: Callable[[PathState], str], budget: Budget
) -> tuple[Decision, PathState]:
    """Match an operation, with each parameter replaced by a value that is not a literal in the policy.

    An operation counts as routed only if it is routed for arbitrary values, not just for specific literals.
    """
    budget.spend(len(template))
    state, example = policy.states[0], []
    for part in template:
        example.append(_PARAMETER.sub(unused_at(state), part))
        state = state.step(example[-1])
    return match(policy, method, write_path(example)).decision, state


def _reachable_states(root: PathState, template: list[str], budget: Budget) -> set[PathState]:
    """The states that the template leads to for at least one value of its parameters."""
    states = {root}
    for part in template:
        fixed = _PARAMETER.split(part)
        if len(fixed) == 1:
            states = {state.step(part) for state in states}
        else:
            budget.spend(sum(len(state.transitions) for state in states))
            states = {state.default_transition for state in states} | {
                child
                for state in states
                for literal, child in state.transitions.items()
                if literal.startswith(fixed[0]) and literal.endswith(fixed[-1])
            }
        budget.spend(len(states))
    return states
