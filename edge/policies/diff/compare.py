"""Compares two policies. It reports every difference in behaviour, and only real differences.

A *cell* is a state of the product automaton together with a method. There are finitely many cells and they
cover all requests, so comparing each cell for each class of caller, address and origin is exact.
Cells that have the same effect, caused by the same routes, form a *group*. Groups that are described by the
same sentence form a *change*.

Letter case is handled separately. A spelling such as `/v1/ADMIN` is either refused as ambiguous or treated
like the plain path `/v1/admin`, so it never gets more access than the plain path. Nearly every edit moves
some spellings from one treatment to the other, and would therefore count as both widened and narrowed. So
these differences are listed in `Diff.spellings`, and never count as widened.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from edge.policies.core.conditions import NO_FACTS, RequestFacts
from edge.policies.core.decisions import AMBIGUOUS_CASE, behaviour
from edge.policies.core.matching import Policy, decide, match
from edge.policies.core.paths import PathRefused, read_path, write_path
from edge.policies.core.patterns import EVERY_PATH
from edge.policies.core.problems import Budget, TooComplex
from edge.policies.core.readings import readings
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Roles, Route
from edge.policies.diff.causes import CauseFinder, Group
from edge.policies.diff.changes import Change, ChangeKind, ExampleRequest
from edge.policies.diff.effects import Comparison, Effect
from edge.policies.diff.product import ProductState, encoded_examples, reachable_states
from edge.policies.diff.regrouping import Succession, counter_changes, encoded_path_changes
from edge.policies.diff.scopes import PathSet, ScopeBuilder

__all__ = ["ChangeKind", "Diff", "TooComplex", "diff_policies"]

MAX_STEPS = 5_000_000

_NOW_AMBIGUOUS = Effect(ChangeKind.CHANGED, "other spellings of {where} now get 400 ambiguous_path")
_WAS_AMBIGUOUS = Effect(
    ChangeKind.CHANGED,
    "other spellings of {where} are now treated as the plain one; before, 400 ambiguous_path",
)
_SPELLINGS = (_NOW_AMBIGUOUS, _WAS_AMBIGUOUS)


@dataclass(slots=True)
class _GroupCells:
    """The cells of one group: for each method, its states in the order of `reachable_states`."""

    states: dict[str, dict[ProductState, None]] = field(default_factory=lambda: defaultdict(dict))


class Diff:
    """The differences between two policies. Raises TooComplex if the budget runs out.

    - `changes`: the changes of behaviour, widenings first.
    - `spellings`: their side effects on paths that are written in another letter case.
    - `counter_changes`, `encoded_path_changes`: the side effects of splitting or merging routes. No caller
      gains or loses a plain request by them, so they are reported as notes and not as changes.
    """

    def __init__(self, old: Policy, new: Policy, *, budget: Budget | None = None) -> None:
        self.old, self.new = old, new
        self._budget = budget or Budget(MAX_STEPS, "comparing these policies")
        self._comparisons: dict[Hashable, Comparison] = {}
        self._successions: list[Succession] = []
        self._change_of: dict[Group, Change] = {}
        self._examples = reachable_states(old, new, self._budget)
        self._causes = CauseFinder(old, new)
        routes = old.routes + new.routes
        self._routes_with_options = {route.id for route in routes if route.options}
        named = {"GET", "HEAD", "POST"}.union(*(route.methods for route in routes))
        self._methods = (*sorted(named, key=METHODS.index), UNNAMED_METHOD)
        self.changes: list[Change] = []
        self.spellings: list[Change] = []
        if groups := self._groups():
            self._build_changes(groups)
        self.counter_changes = counter_changes(self._successions)
        self.encoded_path_changes = encoded_path_changes(self._successions)

    def find(self, method: str, target: str, role: Roles, facts: RequestFacts = NO_FACTS) -> Change | None:
        """The change that affects a request, or None if both policies treat the request in the same way."""
        matches = [match(policy, method, target) for policy in (self.old, self.new)]
        if facts.websocket and not any(decide(found, role, facts).tunnel for found in matches):
            facts = facts._replace(websocket=False)
        if len({behaviour(decide(found, role, facts)) for found in matches}) == 1:
            return None
        try:
            paths, encoded = [read_path(target)], False
        except PathRefused:
            paths, encoded = readings(target), True
        method = method if method in self._methods else UNNAMED_METHOD
        for path in paths:
            state = ProductState.at(self.old, self.new, path)
            effect = _spelling_effect(state, method) or self._comparison(state, method).effect_on(
                role, facts, encoded
            )
            if effect and (change := self._change_of.get(self._causes.group(effect, state, method))):
                return change
        return None

    def _comparison(self, state: ProductState, method: str) -> Comparison:
        before, after = state.decisions(method)
        old, new = before.route and before.route.id, after.route and after.route.id
        # Only the grants of a route depend on the method.
        by_method = old in self._routes_with_options or new in self._routes_with_options
        key = (before.code, before.page, old, after.code, after.page, new, by_method and method)
        if (known := self._comparisons.get(key)) is None:
            known = self._comparisons[key] = Comparison(before, after, method)
            self._budget.spend(known.steps)
            if before.route and after.route and before.limits and after.limits:
                self._successions.append(Succession(method, before.route, after.route))
        return known

    def _groups(self) -> dict[Group, _GroupCells]:
        groups: dict[Group, _GroupCells] = defaultdict(_GroupCells)
        for state in self._examples:
            for method in self._methods:
                spelling = _spelling_effect(state, method)
                effects = [spelling] if spelling else self._comparison(state, method).effects
                self._budget.spend(2 + 2 * len(effects))
                for effect in effects:
                    groups[self._causes.group(effect, state, method)].states[method][state] = None
        return groups

    def _build_changes(self, groups: dict[Group, _GroupCells]) -> None:
        names = {route.pattern: route.path for route in self.old.routes + self.new.routes}
        scope_builder = ScopeBuilder(self._examples, self._methods, names, self._budget)
        groups_by_change: dict[Hashable, dict[Group, _GroupCells]] = defaultdict(dict)
        examples: dict[Hashable, ExampleRequest] = {}
        for group, cells in groups.items():
            effect = group.effect
            # Report gained access under the new route that grants it, and lost access under the old route.
            subject = (
                (group.new if effect.kind is ChangeKind.WIDENED else group.old) if effect.per_route else None
            )
            if example := self._example(effect, cells):
                key: Hashable = effect.kind, effect.template, subject
                examples.setdefault(key, example)
                groups_by_change[key][group] = cells
        for key, change_groups in groups_by_change.items():
            change = self._change(change_groups, examples[key], scope_builder)
            self._change_of.update(dict.fromkeys(change_groups, change))
            is_spelling = next(iter(change_groups)).effect in _SPELLINGS
            (self.spellings if is_spelling else self.changes).append(change)
        self.changes.sort(key=_most_important_first)

    def _example(self, effect: Effect, cells: _GroupCells) -> ExampleRequest | None:
        """None if the effect is on encoded paths, and the cells have none: a literal cannot be encoded."""
        granting = self.new if effect.kind is ChangeKind.WIDENED else self.old
        for method, states in cells.states.items():
            for state in states:
                if not effect.encoded:
                    return ExampleRequest(
                        method, write_path(self._examples[state]), effect.role, effect.facts
                    )
                for path in self._encoded_examples.get(state, ()):
                    if match(granting, method, path).route:
                        return ExampleRequest(method, path, effect.role, effect.facts)
        return None

    @cached_property
    def _encoded_examples(self) -> dict[ProductState, list[str]]:
        return encoded_examples(self._examples, self._budget)

    def _change(
        self, groups: dict[Group, _GroupCells], example: ExampleRequest, scope_builder: ScopeBuilder
    ) -> Change:
        effect = next(iter(groups)).effect
        method, path, role, facts = example
        before, after = (decide(match(policy, method, path), role, facts) for policy in (self.old, self.new))
        path_sets = [
            each for group, cells in groups.items() for each in _path_sets(group, cells, scope_builder)
        ]
        scopes = tuple(scope_builder.scopes(path_sets, facts.websocket))
        return Change(effect.kind, effect.template, scopes, example, before, after, self._causes.of(groups))


def diff_policies(old: Policy, new: Policy, budget: Budget | None = None) -> list[Change]:
    """Return only `Diff.changes`, widenings first. Raises TooComplex if the budget runs out."""
    return Diff(old, new, budget=budget).changes


def _spelling_effect(state: ProductState, method: str) -> Effect | None:
    if state.plain_case:
        return None
    was, now = (decision is AMBIGUOUS_CASE for decision in state.decisions(method))
    return None if was == now else _NOW_AMBIGUOUS if now else _WAS_AMBIGUOUS


def _most_important_first(change: Change) -> tuple[object, ...]:
    return (
        list(ChangeKind).index(change.kind),
        change.refused_either_way,
        change.before.verdict is change.after.verdict,
        change.example.role is not None,
        change.scopes[0].path,
    )


def _path_sets(
    group: Group, cells: _GroupCells, scope_builder: ScopeBuilder
) -> Iterable[tuple[str, PathSet]]:
    for method, states in cells.states.items():
        if group.effect in _SPELLINGS:
            route = group.new if group.effect is _NOW_AMBIGUOUS else group.old
            route = route or group.old or group.new
            yield method, PathSet(route.pattern if isinstance(route, Route) else EVERY_PATH)
        else:
            yield method, scope_builder.path_set(states, method)
