"""Describes a set of requests for a reviewer: some methods, a path pattern, and exceptions to the pattern."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from edge.policies.core.decisions import AMBIGUOUS_CASE
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD
from edge.policies.diff.product import Cells, ProductState

EXCEPTIONS_SHOWN = 2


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

    def describe(self, max_exceptions: int | None = None, code: Callable[[str], str] = str) -> str:
        """`code` marks up the parts that come from a policy."""
        depths = self._excepted_depths()
        others = [
            text
            for text, pattern in zip(self.excepted, self.path_set.excepted, strict=True)
            if pattern not in depths
        ]
        shown = others[:max_exceptions]
        more = f" and {len(others) - len(shown)} more" if shown != others else ""
        exceptions = f" (except {', '.join(shown)}{more})" if shown else ""
        partly = "parts of " * self.path_set.partly
        if not depths:
            return code(f"{self.method_words} {partly}{self.path}{exceptions}")
        # "/a/{rest...} except /a/{one}" hides what matters: that every deeper path is affected.
        top, deepest = code(self.path.removesuffix("/").rpartition("/")[0] or "/"), max(depths.values())
        below = f"{deepest + 1} or more segments below" if deepest else "below"
        itself = "" if 0 in depths.values() else f", and {top} itself"
        return f"{self.method_words} {partly}any path {below} {top}{itself}" + (
            exceptions and f" {code(exceptions[1:])}"
        )

    def _excepted_depths(self) -> dict[Pattern, int]:
        """The exceptions that leave out the first few levels of a `{rest...}`, each with its level."""
        (segments, rest), excepted = self.path_set.pattern, self.path_set.excepted
        depths: dict[Pattern, int] = {}
        for depth in range(len(excepted) + 1 if rest else 0):
            if (level := Pattern((*segments, *[None] * depth))) in excepted:
                depths[level] = depth
            elif depth:
                break
        return depths

    def __str__(self) -> str:
        return self.describe(EXCEPTIONS_SHOWN)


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

    def of_cells(self, groups: Iterable[Cells]) -> list[Scope]:
        path_sets = [(m, self.path_set(states, m)) for cells in groups for m, states in cells.items()]
        return self.scopes(path_sets, websocket=False)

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
