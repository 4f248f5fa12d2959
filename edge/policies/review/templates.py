"""Follows the path template of an OpenAPI operation, such as `/users/{id}`, through automata."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from edge.policies.core.automaton import PathState, unused_segment
from edge.policies.core.matching import Policy
from edge.policies.core.patterns import DEEPEST
from edge.policies.core.problems import Budget

PARAMETER = re.compile(r"\{[^{}]*\}")
# OpenAPI has no syntax for a parameter of several segments, so tools write {a+}, {a...}, {*a}, {a:path} or
# {a=**}.
_MULTI_SEGMENT = re.compile(r"\{(?:\*+[\w-]+|[\w-]+(?:\+|\*|\.\.\.|:path|=\*\*))\}").fullmatch


def depth(*policies: Policy) -> int:
    """The longest path that the policies need to tell their states apart."""
    return max(len(state.example) for policy in policies for state in policy.states)


def expansions(path: str, deepest: int) -> list[list[str]]:
    """The template's segments. A final multi-segment parameter gives one list per length up to `deepest`."""
    template = [unquote(part) for part in path.removesuffix("/").split("/")[1:]]
    if not template or not _MULTI_SEGMENT(template[-1]):
        return [template]
    return [template + ["{more}"] * extra for extra in range(max(2, deepest + 2 - len(template)))]


def instances(
    roots: Sequence[PathState], template: list[str], budget: Budget
) -> dict[tuple[PathState, ...], tuple[str, ...]]:
    """The states that the template leads to for some values of its parameters, each with such a path.

    The first is for arbitrary values. In the others, a parameter equals a literal of a policy.
    """
    found: dict[tuple[PathState, ...], tuple[str, ...]] = {tuple(roots): ()}
    for part in template[:DEEPEST]:
        previous, found = found, {}
        for states, path in previous.items():
            for segment in _values(part, states, budget):
                found.setdefault(tuple([state.step(segment) for state in states]), (*path, segment))
        budget.spend(len(found))
    return found


def _values(part: str, states: Sequence[PathState], budget: Budget) -> list[str]:
    fixed = PARAMETER.split(part)
    if len(fixed) == 1:
        return [part]
    literals = [literal for state in states for literal in state.transitions]
    budget.spend(len(literals))
    arbitrary = PARAMETER.sub(unused_segment(*(state.folded_transitions for state in states)), part)
    return [arbitrary, *(each for each in literals if each.startswith(fixed[0]) and each.endswith(fixed[-1]))]
