"""Compiles the routes into a deterministic finite automaton whose input is the segments of a path.

Besides the routes' patterns, the automaton tracks the edge's own pages and the *reserved prefixes*. A route
for `/v1/pods` reserves `/v1/{rest...}`: a request there that matches no route gets 404 or 405. A path outside
every reserved prefix is served from the bundle, unless the policy turns that off.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import NamedTuple

from edge.policies.core.decisions import NOT_FOUND, SERVED, Decision, method_not_allowed, route_decision
from edge.policies.core.own_pages import OwnPages, Page
from edge.policies.core.paths import fold_case
from edge.policies.core.patterns import Pattern
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route

MAX_STEPS = 2_000_000
_STEPS_PER_STATE = 20
_READ_ONLY = method_not_allowed(("GET", "HEAD"))


@dataclass(slots=True, eq=False)
class PathState:
    """A state of the automaton: a set of paths that match the same patterns, with their decisions."""

    example: tuple[str, ...]  # a shortest path that leads to this state
    routes: tuple[Route, ...] = ()  # the routes whose pattern matches, whatever their methods
    own_page: Pattern | None = None
    reserved_prefixes: tuple[Pattern, ...] = ()  # the reserved prefixes that match
    decisions: dict[str, Decision] = field(default_factory=dict)  # by method
    default_decision: Decision = NOT_FOUND  # for every other method
    # The next state: by literal segment, by case-folded literal segment, and for any other segment.
    transitions: dict[str, "PathState"] = field(default_factory=dict, repr=False)
    folded_transitions: dict[str, "PathState"] = field(default_factory=dict, repr=False)
    default_transition: "PathState" = field(init=False, repr=False)

    def decision(self, method: str) -> Decision:
        return self.decisions.get(method, self.default_decision)

    def step(self, segment: str) -> "PathState":
        return self.transitions.get(segment, self.default_transition)


class Tie(NamedTuple):
    """Two routes that both match an example request, where neither is more specific than the other."""

    first: Route
    second: Route
    method: str
    example: tuple[str, ...]


class CaseConflict(NamedTuple):
    """Two literal segments that leave the same state and differ only in letter case."""

    first: Route | None  # None stands for one of the edge's own pages
    second: Route
    literals: tuple[str, str]


class _TrackedPattern(NamedTuple):
    """A pattern that the automaton tracks. `route` is None for an own page and for a reserved prefix."""

    pattern: Pattern
    route: Route | None = None


def reserved_prefix(route: Route) -> Pattern | None:
    """The route's first segment followed by `{rest...}`. A route for `/` reserves nothing."""
    segments, rest = route.pattern
    return Pattern(segments[:1] or (None,), rest=True) if segments or rest else None


def unused_segment(*taken: Container[str]) -> str:
    """A segment (`x`, `x1`, ...) that is not in `taken`, the sets of case-folded literals."""
    names = (f"x{number or ''}" for number in count())
    return next(name for name in names if not any(name in literals for literals in taken))


def select_route(routes: Iterable[Route], method: str) -> tuple[Route | None, list[Route]]:
    """Return the route that wins `method`, and the routes that tie with it. All `routes` match one path.

    A deny always wins. Otherwise the winner's pattern must be strictly inside each other route's pattern.
    """
    candidates = [route for route in routes if route.covers(method)]
    if len(candidates) <= 1:
        return (candidates[0] if candidates else None), []
    if denials := [route for route in candidates if route.access is Access.DENY]:
        return max(denials, key=lambda route: (route.pattern.specificity, route.id)), []
    best = max(candidates, key=lambda route: route.pattern.specificity)
    return best, [
        route
        for route in candidates
        if route is not best and (route.pattern == best.pattern or not route.pattern.contains(best.pattern))
    ]


class AutomatonBuilder:
    """Builds the automaton by subset construction, breadth first. Raises TooComplex.

    A state is identified by its depth (the number of segments read) and its *active* patterns: the tracked
    patterns that match the segments read so far.
    """

    def __init__(self, routes: Sequence[Route], pages: OwnPages) -> None:
        self._own_pages = pages.patterns()
        self._unclaimed = Page.BUNDLE if pages.bundle else None
        reserved_prefixes = dict.fromkeys(filter(None, map(reserved_prefix, routes)))
        self._entries = [
            *map(_TrackedPattern, self._own_pages),
            *(_TrackedPattern(r.pattern, r) for r in routes),
            *map(_TrackedPattern, reserved_prefixes),
        ]
        self._lengths = [len(entry.pattern.segments) for entry in self._entries]
        # The depth at which each pattern reaches its {rest...}.
        self._rest_depths = [len(segments) if rest else inf for (segments, rest), _ in self._entries]
        self._budget = Budget(MAX_STEPS, "checking this policy")
        # Many states match the same patterns. The first of them, and the steps that its decisions cost.
        self._decided: dict[tuple[int, ...], tuple[PathState, int]] = {}
        self._states_by_key: dict[tuple[int, tuple[int, ...]], PathState] = {}
        self._queue: list[tuple[PathState, tuple[int, ...]]] = []
        self.ties: dict[frozenset[Route], Tie] = {}
        self.case_conflicts: dict[tuple[str, str], CaseConflict] = {}
        self._state_for((), range(len(self._entries)))
        for state, active in self._queue:  # the loop appends new states to the queue
            self._set_decisions(state, active)
            self._add_transitions(state, active)
        self.states = tuple(self._states_by_key.values())

    def _state_for(self, example: tuple[str, ...], entries: Iterable[int]) -> PathState:
        """Return the state with these active patterns. A new state is queued to be filled in."""
        active, depth = tuple(sorted(entries)), len(example)
        self._budget.spend(1 + len(active))
        # When every active pattern has reached its {rest...}, more segments change nothing. The depth is then
        # left out of the key, so the state's transition leads back to the state itself.
        loops = max(map(self._rest_depths.__getitem__, active), default=0) <= depth
        key = (-1 if loops else depth, active)
        if key not in self._states_by_key:
            self._budget.spend(_STEPS_PER_STATE)
            self._states_by_key[key] = PathState(example)
            self._queue.append((self._states_by_key[key], active))
        return self._states_by_key[key]

    def _add_transitions(self, state: PathState, active: tuple[int, ...]) -> None:
        depth = len(state.example)
        literals: dict[str, list[int]] = defaultdict(list)
        wildcards = []
        for index in active:
            segments, rest = self._entries[index].pattern
            if depth < len(segments) and (literal := segments[depth]):
                literals[literal].append(index)
            elif depth < len(segments) or rest:
                wildcards.append(index)
        spellings: dict[str, str] = {}
        for literal, entries in literals.items():
            child = self._state_for((*state.example, literal), entries + wildcards)
            state.transitions[literal] = state.folded_transitions[fold_case(literal)] = child
            first = spellings.setdefault(fold_case(literal), literal)
            if first != literal and (route := self._entries[entries[0]].route):
                other = self._entries[literals[first][0]].route
                self.case_conflicts.setdefault((first, literal), CaseConflict(other, route, (first, literal)))
        state.default_transition = self._state_for((*state.example, unused_segment(spellings)), wildcards)

    def _set_decisions(self, state: PathState, active: tuple[int, ...]) -> None:
        depth, lengths = len(state.example), self._lengths
        matched = tuple([index for index in active if lengths[index] <= depth])
        if matched not in self._decided:
            self._decided[matched] = state, self._decide(state, [self._entries[index] for index in matched])
            return
        alike, steps = self._decided[matched]
        # The limit also bounds `lint` and `diff`, which visit each state.
        self._budget.spend(steps)
        state.routes, state.own_page = alike.routes, alike.own_page
        state.reserved_prefixes = alike.reserved_prefixes
        state.decisions, state.default_decision = alike.decisions, alike.default_decision

    def _decide(self, state: PathState, matched: list[_TrackedPattern]) -> int:
        """Fill in the decisions of a state with these matching patterns. Returns the steps spent."""
        state.routes = tuple(entry.route for entry in matched if entry.route)
        state.reserved_prefixes = tuple(
            entry.pattern for entry in matched if not entry.route and entry.pattern.rest
        )
        state.own_page = next((e.pattern for e in matched if not e.route and not e.pattern.rest), None)
        named = {"GET", "HEAD"}.union(*(route.methods for route in state.routes))
        steps = 0 if state.own_page else len(named) * len(state.routes)
        self._budget.spend(steps)
        winners = {} if state.own_page else self._winners(state, named)
        unclaimed = None if state.reserved_prefixes else self._unclaimed
        if page := self._own_pages[state.own_page] if state.own_page else unclaimed:
            state.decisions, state.default_decision = dict.fromkeys(("GET", "HEAD"), SERVED[page]), _READ_ONLY
        elif allow := tuple(method for method, route in winners.items() if route.access is not Access.DENY):
            state.default_decision = method_not_allowed(allow)
        state.decisions.update((method, route_decision(route)) for method, route in winners.items())
        state.default_decision = state.decisions.pop(UNNAMED_METHOD, state.default_decision)
        return steps

    def _winners(self, state: PathState, named: set[str]) -> dict[str, Route]:
        winners = {}
        for method in (*sorted(named, key=METHODS.index), UNNAMED_METHOD):
            best, tied = select_route(state.routes, method)
            if best:
                winners[method] = best
                for other in tied:
                    first, second = sorted((best, other), key=lambda route: (route.line, route.column))
                    self.ties.setdefault(frozenset((best, other)), Tie(first, second, method, state.example))
        return winners
