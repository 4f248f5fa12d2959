"""Relates a backend's operations to a policy (who can reach each), and to a diff (which are affected)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, match
from edge.policies.core.paths import write_path
from edge.policies.core.problems import Budget
from edge.policies.diff.changes import Change, ExampleRequest
from edge.policies.diff.compare import Diff
from edge.policies.diff.evidence import AffectedOperation
from edge.policies.diff.examples import method_rank
from edge.policies.diff.product import ProductState
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.templates import PARAMETER, depth, expansions, instances

MAX_STEPS = 5_000_000
_STEPS_PER_REQUEST = 10


class _Instance(NamedTuple):
    operation: OpenApiOperation
    segments: tuple[str, ...]
    arbitrary: bool  # no parameter equals a literal of a policy


class Reach(NamedTuple):
    """The decision for an operation. `only_for` is a path, if only some parameter values get it."""

    operation: OpenApiOperation
    decision: Decision
    only_for: str | None


def _instances(policies: Sequence[Policy], operations: Iterable[OpenApiOperation]) -> Iterator[_Instance]:
    """Each request that the policies tell apart, under the operation that the backend would run for it.

    That is the one with the fewest parameters: OpenAPI matches `/users/me` before `/users/{id}`.
    """
    budget = Budget(MAX_STEPS, "comparing the policy with the document")
    roots, deepest = [policy.states[0] for policy in policies], depth(*policies)
    taken = set()
    for operation in sorted(operations, key=lambda each: len(PARAMETER.findall(each.path))):
        for template in expansions(operation.path, deepest):
            for index, path in enumerate(instances(roots, template, budget).values()):
                budget.spend(_STEPS_PER_REQUEST)
                if index == 0 or (operation.method, path) not in taken:
                    taken.add((operation.method, path))
                    yield _Instance(operation, path, index == 0)


def reaches(policy: Policy, operations: Iterable[OpenApiOperation]) -> list[Reach]:
    """Each operation once, and once more for each other decision that some of its paths get."""
    found: dict[OpenApiOperation, dict[object, Reach]] = defaultdict(dict)
    for operation, segments, _ in _instances([policy], operations):
        path = write_path(segments)
        decision, known = match(policy, operation.method, path).decision, found[operation]
        key = decision.route.rule if decision.route else decision.verdict
        known.setdefault(key, Reach(operation, decision, path if known else None))
    in_order = sorted(found, key=lambda each: (each.path, each.method))
    return [reach for operation in in_order for reach in found[operation].values()]


def affected_operations(
    diff: Diff, operations: Iterable[OpenApiOperation]
) -> dict[Change, list[AffectedOperation]]:
    """By change, the most harmful operation first. Raises TooComplex."""
    found: dict[Change, dict[OpenApiOperation, AffectedOperation]] = defaultdict(dict)
    for operation, segments, arbitrary in _instances([diff.old, diff.new], operations):
        state = ProductState.at(diff.old, diff.new, segments)
        for change, effect in diff.changes_in(state, operation.method).items():
            if operation not in found[change] or (arbitrary and found[change][operation].only_for):
                request = ExampleRequest(operation.method, write_path(segments), effect.role, effect.facts)
                found[change][operation] = AffectedOperation(
                    *operation, None if effect.encoded else request, None if arbitrary else request.path
                )
    return {
        change: sorted(
            listed.values(), key=lambda each: (bool(each.only_for), method_rank(each.method), each.path)
        )
        for change, listed in found.items()
    }
