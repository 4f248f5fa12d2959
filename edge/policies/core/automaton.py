"""The automaton: every class of paths that the routes tell apart, with its answer for each method."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from edge.policies.core.decisions import LOCAL, NOT_FOUND, Decision, by_route, not_allowed
from edge.policies.core.paths import fold
from edge.policies.core.patterns import Pattern
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route

OWN_PAGES = (Pattern(("health",)), Pattern(("health", "live")), Pattern(("help",)))
MAX_STEPS = 2_000_000
_STEPS_PER_PLACE = 20
_READ_ONLY = not_allowed(("GET", "HEAD"))


@dataclass(slots=True, eq=False)
class Place:
    example: tuple[str, ...]  # a shortest path that ends here
    routes: tuple[Route, ...] = ()  # those whose pattern matches, whatever their methods
    own_page: Pattern | None = None
    claims: tuple[Pattern, ...] = ()  # the first segments that keep this path from the bundle
    decisions: dict[str, Decision] = field(default_factory=dict)
    otherwise: Decision = NOT_FOUND
    by_literal: dict[str, "Place"] = field(default_factory=dict, repr=False)
    by_folded: dict[str, "Place"] = field(default_factory=dict, repr=False)
    by_other: "Place" = field(init=False, repr=False)

    def decision(self, method: str) -> Decision:
        return self.decisions.get(method, self.otherwise)

    def step(self, segment: str) -> "Place":
        return self.by_literal.get(segment, self.by_other)


class Tie(NamedTuple):
    first: Route
    second: Route
    method: str
    example: tuple[str, ...]


class CaseClash(NamedTuple):
    first: Route | None  # None is one of the edge's own pages
    second: Route
    literals: tuple[str, str]


class _Entry(NamedTuple):
    """A pattern to follow: a route's, an own page's, or the claim that routes lay on a first segment."""

    pattern: Pattern
    route: Route | None = None


def claim_of(route: Route) -> Pattern | None:
    segments, rest = route.pattern
    return Pattern(segments[:1] or (None,), rest=True) if segments or rest else None


def fresh_segment(*taken: Container[str]) -> str:
    """A segment that is none of these folded literals."""
    names = (f"x{number or ''}" for number in count())
    return next(name for name in names if not any(name in literals for literals in taken))


def contest(routes: Iterable[Route], method: str) -> tuple[Route | None, list[Route]]:
    """Among routes that match a path: the best for `method`, and those that it fails to beat."""
    candidates = [route for route in routes if route.covers(method)]
    if denials := [route for route in candidates if route.access is Access.DENY]:
        return max(denials, key=lambda route: (route.pattern.narrowness, route.id)), []
    if not candidates:
        return None, []
    best = max(candidates, key=lambda route: route.pattern.narrowness)
    return best, [
        route
        for route in candidates
        if route is not best and (route.pattern == best.pattern or not route.pattern.holds(best.pattern))
    ]


class Compiler:
    """Subset construction: a place is a depth and the entries that still match there."""

    def __init__(self, routes: Sequence[Route]) -> None:
        claims = dict.fromkeys(filter(None, map(claim_of, routes)))
        self._entries = [
            *map(_Entry, OWN_PAGES),
            *(_Entry(r.pattern, r) for r in routes),
            *map(_Entry, claims),
        ]
        self._budget = Budget(MAX_STEPS, "checking this policy")
        self._known: dict[tuple[int, tuple[int, ...]], Place] = {}
        self._queue: list[tuple[Place, tuple[int, ...]]] = []
        self.ties: dict[frozenset[Route], Tie] = {}
        self.clashes: dict[tuple[str, str], CaseClash] = {}
        self._place((), range(len(self._entries)))
        for place, alive in self._queue:  # grows as it goes
            self._answer(place, alive)
            self._link(place, alive)
        self.places = tuple(self._known.values())

    def _place(self, example: tuple[str, ...], entries: Iterable[int]) -> Place:
        alive, depth = tuple(sorted(entries)), len(example)
        self._budget.spend(1 + len(alive))
        patterns = (self._entries[index].pattern for index in alive)
        # Once only {rest...} is left, more segments change nothing: the place leads to itself.
        settled = all(pattern.rest and len(pattern.segments) <= depth for pattern in patterns)
        key = (-1 if settled else depth, alive)
        if key not in self._known:
            self._budget.spend(_STEPS_PER_PLACE)
            self._known[key] = Place(example)
            self._queue.append((self._known[key], alive))
        return self._known[key]

    def _link(self, place: Place, alive: tuple[int, ...]) -> None:
        depth = len(place.example)
        literals: dict[str, list[int]] = defaultdict(list)
        wild = []
        for index in alive:
            segments, rest = self._entries[index].pattern
            if depth < len(segments) and (literal := segments[depth]):
                literals[literal].append(index)
            elif depth < len(segments) or rest:
                wild.append(index)
        spellings: dict[str, str] = {}
        for literal, entries in literals.items():
            child = self._place((*place.example, literal), entries + wild)
            place.by_literal[literal] = place.by_folded[fold(literal)] = child
            first = spellings.setdefault(fold(literal), literal)
            if first != literal and (route := self._entries[entries[0]].route):
                rival = self._entries[literals[first][0]].route
                self.clashes.setdefault((first, literal), CaseClash(rival, route, (first, literal)))
        place.by_other = self._place((*place.example, fresh_segment(spellings)), wild)

    def _answer(self, place: Place, alive: tuple[int, ...]) -> None:
        entries = (self._entries[index] for index in alive)
        here = [entry for entry in entries if len(entry.pattern.segments) <= len(place.example)]
        place.routes = tuple(entry.route for entry in here if entry.route)
        place.claims = tuple(entry.pattern for entry in here if not entry.route and entry.pattern.rest)
        place.own_page = next((e.pattern for e in here if not e.route and not e.pattern.rest), None)
        winners = {} if place.own_page else self._winners(place)
        if place.own_page or not place.claims:
            place.decisions, place.otherwise = {"GET": LOCAL, "HEAD": LOCAL}, _READ_ONLY
        elif allow := tuple(method for method, route in winners.items() if route.access is not Access.DENY):
            place.otherwise = not_allowed(allow)
        place.decisions.update((method, by_route(route)) for method, route in winners.items())
        place.otherwise = place.decisions.pop(UNNAMED_METHOD, place.otherwise)

    def _winners(self, place: Place) -> dict[str, Route]:
        named = {"GET", "HEAD"}.union(*(route.methods for route in place.routes))
        self._budget.spend(len(named) * len(place.routes))
        winners = {}
        for method in (*sorted(named, key=METHODS.index), UNNAMED_METHOD):
            best, unbeaten = contest(place.routes, method)
            if best:
                winners[method] = best
                for rival in unbeaten:
                    first, second = sorted((best, rival), key=lambda route: (route.line, route.column))
                    self.ties.setdefault(frozenset((best, rival)), Tie(first, second, method, place.example))
        return winners
