"""Sets of requests as a reviewer would name them: some methods, a path pattern, and its exceptions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from edge.policies.core.decisions import AMBIGUOUS_CASE
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD
from edge.policies.diff.product import Pair


class Region(NamedTuple):
    pattern: Pattern
    excepted: tuple[Pattern, ...] = ()
    partly: bool = False  # there are further exceptions, which no pattern names


class Scope(NamedTuple):
    methods: tuple[str, ...]  # if it has UNNAMED_METHOD, all but `other_methods`
    other_methods: tuple[str, ...]
    region: Region
    path: str
    excepted: tuple[str, ...]

    @property
    def method_words(self) -> str:
        if UNNAMED_METHOD not in self.methods:
            return _listed(self.methods)
        return f"any method but {_listed(self.other_methods)} on" if self.other_methods else "any method on"

    def spelt(self, most: int | None = None) -> str:
        shown = self.excepted[:most]
        more = f" and {len(self.excepted) - len(shown)} more" if shown != self.excepted else ""
        exceptions = f" (except {', '.join(shown)}{more})" if shown else ""
        return f"{self.method_words} {'parts of ' * self.region.partly}{self.path}{exceptions}"

    def __str__(self) -> str:
        return self.spelt(2)


def _listed(methods: tuple[str, ...]) -> str:
    get = "GET" if "HEAD" in methods else "GET (not HEAD)"
    return ", ".join(get if m == "GET" else m for m in methods if m != "HEAD" or "GET" not in methods)


class Atlas:
    """Names a set of pairs by the patterns its members share, and those that only outsiders match."""

    def __init__(
        self, pairs: Iterable[Pair], methods: tuple[str, ...], names: Mapping[Pattern, str], budget: Budget
    ) -> None:
        self._methods = methods
        self._names = names
        self._budget = budget
        self._patterns: dict[Pair, frozenset[Pattern]] = {}
        self._inside: dict[Pattern, list[Pair]] = defaultdict(list)
        for pair in pairs:
            self._patterns[pair] = pair.patterns() | {EVERY_PATH}
            budget.spend(len(self._patterns[pair]))
            for pattern in self._patterns[pair]:
                self._inside[pattern].append(pair)

    def region(self, members: Collection[Pair], method: str) -> Region:
        matched = [self._patterns[pair] for pair in members]
        shared, touched = frozenset.intersection(*matched), frozenset().union(*matched)
        nearby = min((self._inside[pattern] for pattern in shared), key=len)
        self._budget.spend(len(nearby))
        outsiders = {
            self._patterns[pair] - touched
            for pair in nearby
            if pair not in members and shared <= self._patterns[pair]
            if pair.plain and not any(decision is AMBIGUOUS_CASE for decision in pair.decisions(method))
        }
        excepted: set[Pattern] = set()
        for patterns in sorted(filter(None, outsiders), key=len):
            if excepted.isdisjoint(patterns):
                excepted.add(min(patterns, key=lambda pattern: (pattern.narrowness, str(pattern))))
        return Region(
            reduce(Pattern.overlap, shared), tuple(sorted(excepted, key=str)), frozenset() in outsiders
        )

    def scopes(self, regions: Iterable[tuple[str, Region]]) -> list[Scope]:
        """One scope for all the methods that have the same region."""
        methods_of: dict[Region, set[str]] = defaultdict(set)
        for method, region in regions:
            methods_of[region].add(method)
        return [
            Scope(
                tuple(method for method in self._methods if method in methods),
                tuple(method for method in self._methods if method not in methods and method in METHODS),
                region,
                self._name(region.pattern),
                tuple(map(self._name, region.excepted)),
            )
            for region, methods in sorted(methods_of.items(), key=lambda item: self._name(item[0].pattern))
        ]

    def _name(self, pattern: Pattern) -> str:
        return self._names.get(pattern) or str(pattern)
