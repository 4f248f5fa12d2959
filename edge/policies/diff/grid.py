"""The cells of two policies. A *cell* is a state of the product automaton together with a method."""

from collections.abc import Collection, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, decide, match
from edge.policies.core.paths import write_path
from edge.policies.core.problems import Budget
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access
from edge.policies.diff.changes import ChangeKind, ExampleRequest
from edge.policies.diff.effects import Comparison, Effect
from edge.policies.diff.examples import has_empty_rest, method_rank
from edge.policies.diff.product import Cells, ProductState, encoded_examples, reachable_states
from edge.policies.diff.regrouping import Succession
from edge.policies.diff.scopes import ScopeBuilder


class RankedExample(NamedTuple):
    rank: tuple[int, bool]  # lower is more worrying
    request: ExampleRequest


class Grid:
    """Raises TooComplex."""

    def __init__(self, old: Policy, new: Policy, budget: Budget) -> None:
        self.old, self.new, self._budget = old, new, budget
        # Each state, with a shortest path that leads to it.
        self.states = reachable_states(old, new, budget)
        routes = old.routes + new.routes
        named = {"GET", "HEAD", "POST"}.union(*(route.methods for route in routes))
        self.methods = (*sorted(named, key=METHODS.index), UNNAMED_METHOD)
        # Complete once every cell has been compared.
        self.successions: list[Succession] = []
        self._routes_with_options = {route.id for route in routes if route.options}
        self._comparisons: dict[Hashable, Comparison] = {}

    def comparison(self, state: ProductState, method: str) -> Comparison:
        before, after = state.decisions(method)
        old, new = before.route and before.route.id, after.route and after.route.id
        # Only the grants of a route depend on the method.
        by_method = old in self._routes_with_options or new in self._routes_with_options
        key = (before.code, before.page, old, after.code, after.page, new, by_method and method)
        if (known := self._comparisons.get(key)) is None:
            known = self._comparisons[key] = Comparison(before, after, method)
            self._budget.spend(known.steps)
            if before.route and after.route and before.limits and after.limits:
                self.successions.append(Succession(method, before.route, after.route))
        return known

    def routed_cells(self) -> Iterator[tuple[ProductState, str]]:
        """The cells of plain spellings that a route of either policy decides."""
        for state in filter(lambda state: state.plain_case, self.states):
            for method in self.methods:
                if any(decision.route for decision in state.decisions(method)):
                    yield state, method

    def decisions(self, request: ExampleRequest) -> tuple[Decision, Decision]:
        method, path, role, facts = request
        before, after = (decide(match(policy, method, path), role, facts) for policy in (self.old, self.new))
        return before, after

    @cached_property
    def scope_builder(self) -> ScopeBuilder:
        names = {route.pattern: route.path for route in self.old.routes + self.new.routes}
        return ScopeBuilder(self.states, self.methods, names, self._budget)

    def example(self, effect: Effect, cells: Cells) -> RankedExample | None:
        """None if the effect is on encoded paths, and the cells have none: a literal cannot be encoded."""
        granting = self.new if effect.kind is ChangeKind.WIDENED else self.old
        for method in sorted(cells, key=method_rank):
            if effect.encoded:
                paths = (path for state in cells[method] for path in self._encoded_examples.get(state, ()))
                path, bare = next((path for path in paths if match(granting, method, path).route), ""), False
            else:
                path, bare = self._plain_example(cells[method])
            if path:
                request = ExampleRequest(method, path, effect.role, effect.facts)
                return RankedExample((method_rank(method), bare), request)
        return None

    def _plain_example(self, states: Collection[ProductState]) -> tuple[str, bool]:
        """A path of one of the states, and its `has_empty_rest`, which is true only if they have no other."""
        paths = []
        for state in states:
            path = self.states[state]
            if not has_empty_rest(path, state.patterns()):
                paths.append(path)
            elif state.step(segment := next(state.next_segments())) in states:
                paths.append((*path, segment))
        best = max(paths, key=self._closeness, default=None)
        return write_path(self.states[next(iter(states))] if best is None else best), best is None

    def _closeness(self, path: tuple[str, ...]) -> int:
        """How many segments the path shares with a restricted route. Its neighbours may be sensitive too."""
        return sum(path[:length] in self._restricted_prefixes for length in range(1, len(path) + 1))

    @cached_property
    def _restricted_prefixes(self) -> set[tuple[str | None, ...]]:
        return {
            route.pattern.segments[:length]
            for route in self.old.routes + self.new.routes
            if route.roles or route.networks or route.access is Access.DENY
            for length in range(1, len(route.pattern.segments) + 1)
        }

    @cached_property
    def _encoded_examples(self) -> dict[ProductState, list[str]]:
        return encoded_examples(self.states, self._budget)
