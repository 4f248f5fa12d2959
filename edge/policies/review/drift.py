"""Whether a policy and a backend agree on which operations exist."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from edge.policies.core.automaton import Place, fresh_segment
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, match
from edge.policies.core.paths import write_path
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.review.openapi import Operation

MAX_STEPS = 5_000_000
_PARAMETER = re.compile(r"\{[^{}]*\}")
# OpenAPI has no form for many segments, so tools write {a+}, {a...}, {*a}, {a:path} or {a=**}.
_GREEDY = re.compile(r"\{(?:\*+[\w-]+|[\w-]+(?:\+|\*|\.\.\.|:path|=\*\*))\}").fullmatch


class Outcome(NamedTuple):
    operation: Operation
    decision: Decision


@dataclass(slots=True)
class Drift:
    forwarded: list[Outcome] = field(default_factory=list)
    unrouted: list[Outcome] = field(default_factory=list)  # refused, or lost to the bundle
    withheld: list[Outcome] = field(default_factory=list)  # denied on purpose, or one of the edge's own pages
    unused: list[Route] = field(default_factory=list)

    def ok(self, allow_unused: bool) -> bool:
        return not self.unrouted and (allow_unused or not self.unused)


def drift(policy: Policy, operations: Iterable[Operation]) -> Drift:
    """A deny is never unused: it may well guard a path that the document leaves out. Raises TooComplex."""
    report = Drift()
    reached: dict[Place, set[str]] = defaultdict(set)  # with the methods that get there
    deepest = max(len(place.example) for place in policy.places)
    fresh = cache(lambda place: fresh_segment(place.by_folded))
    budget = Budget(MAX_STEPS, "comparing this policy with the document")
    for operation in operations:
        template = [unquote(part) for part in operation.path.removesuffix("/").split("/")[1:]]
        readings = _readings(template, deepest)
        judged = [_judge(policy, operation.method, reading, fresh, budget) for reading in readings]
        decision, place = next((pair for pair in judged if not pair[0].limits), judged[0])
        if decision.limits:
            report.forwarded.append(Outcome(operation, decision))
        else:
            listed = report.withheld if decision.route or place.own_page else report.unrouted
            listed.append(Outcome(operation, decision))
        method = operation.method if operation.method in METHODS else UNNAMED_METHOD
        for reading in readings:
            for end in _reach(policy.places[0], reading, budget):
                reached[end].add(method)
    used = {
        route for end, methods in reached.items() for route in end.routes if any(map(route.covers, methods))
    }
    report.unused = [
        route for route in policy.routes if route not in used and route.access is not Access.DENY
    ]
    return report


def _readings(template: list[str], deepest: int) -> list[list[str]]:
    """A last parameter that takes many segments stands for every length that a route can tell apart."""
    if not template or not _GREEDY(template[-1]):
        return [template]
    return [template + ["{more}"] * extra for extra in range(max(2, deepest + 2 - len(template)))]


def _judge(
    policy: Policy, method: str, template: list[str], fresh: Callable[[Place], str], budget: Budget
) -> tuple[Decision, Place]:
    """An operation is routed only if any value of its parameters is, so it is judged on fresh ones."""
    budget.spend(len(template))
    place, example = policy.places[0], []
    for part in template:
        example.append(_PARAMETER.sub(fresh(place), part))
        place = place.step(example[-1])
    return match(policy, method, write_path(example)).decision, place


def _reach(root: Place, template: list[str], budget: Budget) -> set[Place]:
    """The places that some value of the parameters leads to."""
    places = {root}
    for part in template:
        fixed = _PARAMETER.split(part)
        if len(fixed) == 1:
            places = {place.step(part) for place in places}
        else:
            budget.spend(sum(len(place.by_literal) for place in places))
            places = {place.by_other for place in places} | {
                child
                for place in places
                for literal, child in place.by_literal.items()
                if literal.startswith(fixed[0]) and literal.endswith(fixed[-1])
            }
        budget.spend(len(places))
    return places
