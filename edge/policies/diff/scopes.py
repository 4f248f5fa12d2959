"""Describes a set of requests for a reviewer: some methods, a path pattern, and exceptions to the pattern."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from edge.policies.core.decisions import AMBIGUOUS_CASE
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD
from edge.policies.diff.product import ProductState


class PathSet(NamedTuple):
    """The paths that match `pattern` and none of `excepted`."""

    pattern: Pattern
    excepted: tuple[Pattern, ...] = ()
    partly: bool = False  # there are more exceptions, which no pattern describes


class Scope(NamedTuple):
    """The requests that a change affects. `path` and `excepted` are the patterns of `path_set` as text."""

    # If this contains UNNAMED_METHOD, the scope covers every method except `other_methods`.
    methods: tuple[str, ...]
    other_methods: tuple[str, ...]
    path_set: PathSet
    path: str
    excepted: tuple[str, ...]
    websocket: bool = False  # only upgrade requests

    @property
    def method_words(self) -> str:
        if self.websocket:
            return "a WebSocket on"
        if UNNAMED_METHOD not in self.methods:
            return _listed(self.methods)
        return f"any method but {_listed(self.other_methods)} on" if self.other_methods else "any method on"

    def describe(self, max_exceptions: int | None = None) -> str:
        shown = self.excepted[:max_exceptions]
        more = f" and {len(self.excepted) - len(shown)} more" if shown != self.excepted else ""
        exceptions = f" (except {', '.join(shown)}{more})" if shown else ""
        return f"{self.method_words} {'parts of ' * self.path_set.partly}{self.path}{exceptions}"

    def __str__(self) -> str:
        return self.describe(2)


def _listed(methods: tuple[str, ...]) -> str:
    get = "GET" if "HEAD" in methods else "GET (not HEAD)"
    return ", ".join(get if m == "GET" else m for m in methods if m != "HEAD" or "GET" not in methods)


class ScopeBuilder:
    """Describes a set of product states with the patterns of the two policies.

    The description is the intersection of the patterns that all the states match. If states outside the set
    match that intersection too, patterns that only those states match are listed as exceptions.
    """

    def __init__(
        self,
        states: Iterable[ProductState],
        methods: tuple[str, ...],
        names: Mapping[Pattern, str],
        budget: Budget,
    ) -> None:
        self._methods = methods
        self._names = names
        self._budget = budget
        self._patterns: dict[ProductState, frozenset[Pattern]] = {}
        self._states_matching: dict[Pattern, list[ProductState]] = defaultdict(list)
        for state in states:
            self._patterns[state] = state.patterns() | {EVERY_PATH}
            budget.spend(len(self._patterns[state]))
            for pattern in self._patterns[state]:
                self._states_matching[pattern].append(state)

    def path_set(self, members: Collection[ProductState], method: str) -> PathSet:
        matched = [self._patterns[state] for state in members]
        matched_by_all, matched_by_any = frozenset.intersection(*matched), frozenset().union(*matched)
        candidates = min((self._states_matching[pattern] for pattern in matched_by_all), key=len)
        self._budget.spend(len(candidates))
        non_member_patterns = {
            self._patterns[state] - matched_by_any
            for state in candidates
            if state not in members and matched_by_all <= self._patterns[state]
            if state.plain_case
            and not any(decision is AMBIGUOUS_CASE for decision in state.decisions(method))
        }
        excepted: set[Pattern] = set()
        for patterns in sorted(filter(None, non_member_patterns), key=len):
            if excepted.isdisjoint(patterns):
                excepted.add(min(patterns, key=lambda pattern: (pattern.specificity, str(pattern))))
        return PathSet(
            reduce(Pattern.intersection, matched_by_all),
            tuple(sorted(excepted, key=str)),
            frozenset() in non_member_patterns,
        )

    def scopes(self, path_sets: Iterable[tuple[str, PathSet]], websocket: bool) -> list[Scope]:
        """Make one scope for each path set, with all the methods that have that path set."""
        methods_of: dict[PathSet, set[str]] = defaultdict(set)
        for method, path_set in path_sets:
            methods_of[path_set].add(method)
        return [
            Scope(
                tuple(method for method in self._methods if method in methods),
                tuple(method for method in self._methods if method not in methods and method in METHODS),
                path_set,
                self._name(path_set.pattern),
                tuple(map(self._name, path_set.excepted)),
                websocket,
            )
            for path_set, methods in sorted(methods_of.items(), key=lambda item: self._name(item[0].pattern))
        ]

    def _name(self, pattern: Pattern) -> str:
        return self._names.get(pattern) or str(pattern)
