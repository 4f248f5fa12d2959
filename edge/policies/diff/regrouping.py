"""Finds routes that were split or merged. That changes no rule, but two things belong to a route itself.

Each route has its own rate counter, so a split allows more requests in total and a merge allows fewer. And an
encoded path passes only if one route wins all its readings, so a split refuses some and a merge admits some.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edge.policies.core.routes import Route


class Regrouping(NamedTuple):
    """The ids of routes that were split (one old, several new) or merged (the reverse)."""

    old: tuple[str, ...]
    new: tuple[str, ...]


class Succession(NamedTuple):
    """An old and a new route that forward the same request."""

    method: str
    old: Route
    new: Route


def counter_changes(successions: Iterable[Succession]) -> list[Regrouping]:
    limited = (each for each in successions if each.old.rate_limit and each.new.rate_limit)
    return _in_order(_regroupings(limited))


def encoded_path_changes(successions: Iterable[Succession]) -> list[Regrouping]:
    by_method: dict[str, list[Succession]] = defaultdict(list)
    for each in successions:
        by_method[each.method].append(each)
    return _in_order(
        (old, new)
        for group in by_method.values()
        for old, new in _regroupings(group)
        if all(any(route.forwarding.encoded_paths for route in side) for side in (old, new))
    )


def _regroupings(successions: Iterable[Succession]) -> Iterator[tuple[set[Route], set[Route]]]:
    successors: dict[Route, set[Route]] = defaultdict(set)
    predecessors: dict[Route, set[Route]] = defaultdict(set)
    for _, old, new in successions:
        successors[old].add(new)
        predecessors[new].add(old)
    yield from (({old}, new) for old, new in successors.items() if len(new) > 1)
    yield from ((old, {new}) for new, old in predecessors.items() if len(old) > 1)


def _in_order(regroupings: Iterable[tuple[set[Route], set[Route]]]) -> list[Regrouping]:
    """Splits first."""
    found = {
        Regrouping(*(tuple(sorted(route.id for route in side)) for side in each)) for each in regroupings
    }
    return sorted(found, key=lambda each: (len(each.old) > 1, each))
