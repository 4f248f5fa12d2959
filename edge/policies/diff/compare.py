"""Every difference in behaviour between two policies, and nothing else.

A *cell* is a pair of places and a method. Cells are finite and cover all requests, so comparing each one
for each kind of caller is exact. Cells with the same effect and the same routes behind it form a group, and
groups that read alike form a change.

A path in another letter case is either refused as ambiguous or treated as its plain form is, so it can
never reach more than the plain form. Nearly every edit flips some of these spellings between the two, and
would count as both widened and narrowed. They are listed apart, as `spellings`, and never as widened.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from edge.policies.core.automaton import PathState, reserved_prefix
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict, for_caller
from edge.policies.core.matching import Policy
from edge.policies.core.paths import PathRefused, read_path, write_path
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget, TooComplex
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.diff.changes import (
    Cause,
    Change,
    ChangeKind,
    Effect,
    ExampleRequest,
    RateCounterChange,
    effects,
    named_roles,
    other_role,
)
from edge.policies.diff.product import ProductState, reachable_states
from edge.policies.diff.scopes import PathSet, ScopeBuilder

__all__ = ["ChangeKind", "Diff", "TooComplex", "diff_policies"]

MAX_STEPS = 5_000_000

_NOW_AMBIGUOUS = Effect(
    ChangeKind.CHANGED, "other spellings of {where} now get 400 ambiguous_path", (), None, False
)
_WAS_AMBIGUOUS = Effect(
    ChangeKind.CHANGED,
    "other spellings of {where} are now treated as the plain one; before, 400 ambiguous_path",
    (),
    None,
    False,
)
_SPELLINGS = (_NOW_AMBIGUOUS, _WAS_AMBIGUOUS)


class _Group(NamedTuple):
    effect: Effect
    old: Route | Pattern | None  # what answers: a route, or the claim on a first segment
    new: Route | Pattern | None


@dataclass(slots=True)
class _GroupCells:
    """For each method, its pairs in the order of the walk."""

    states: dict[str, dict[ProductState, None]] = field(default_factory=lambda: defaultdict(dict))

    def first(self) -> tuple[str, ProductState]:
        method, states = next(iter(self.states.items()))
        return method, next(iter(states))


class Diff:
    """`changes` has widenings first. `spellings` are their side effects on paths in another letter case.

    `recounts` change no one request's answer, so they are notes and not changes.
    Raises TooComplex past the budget.
    """

    def __init__(self, old: Policy, new: Policy, *, budget: Budget | None = None) -> None:
        self.old, self.new = old, new
        self._budget = budget or Budget(MAX_STEPS, "comparing these policies")
        self._effects: dict[Hashable, dict[str | None, Effect]] = {}
        self._rate_limited_routes: set[tuple[Route, Route]] = set()  # rate-limited on both sides
        self._change_of: dict[_Group, Change] = {}
        self._examples = reachable_states(old, new, self._budget)
        self._route_of_prefix = {
            side: {reserved_prefix(route): route for route in reversed(policy.routes)}
            for side, policy in (("old", old), ("new", new))
        }
        named = {"GET", "HEAD", "POST"}.union(*(route.methods for route in old.routes + new.routes))
        self._methods = (*sorted(named, key=METHODS.index), UNNAMED_METHOD)
        self.changes: list[Change] = []
        self.spellings: list[Change] = []
        if groups := self._groups():
            self._build_changes(groups)
        self.counter_changes = _counter_changes(self._rate_limited_routes)

    def find(self, method: str, target: str, role: str | None) -> Change | None:
        """The change that a request falls under, if its behaviour changes."""
        try:
            state = ProductState.at(self.old, self.new, read_path(target))
        except PathRefused:
            return None
        method = method if method in self._methods else UNNAMED_METHOD
        named = named_roles(*state.decisions(method))
        caller = role if role is None or role in named else other_role(named)
        if (effect := self._effects_at(state, method).get(caller)) is None:
            return None
        return self._change_of.get(_group(effect, state, method))

    def _effects_at(self, state: ProductState, method: str) -> dict[str | None, Effect]:
        before, after = state.decisions(method)
        if not state.plain_case and (before is AMBIGUOUS_CASE) != (after is AMBIGUOUS_CASE):
            named = named_roles(before, after)
            effect = _NOW_AMBIGUOUS if after is AMBIGUOUS_CASE else _WAS_AMBIGUOUS
            return dict.fromkeys((None, other_role(named), *named), effect)
        key = (before.code, before.route and before.route.id, after.code, after.route and after.route.id)
        if (known := self._effects.get(key)) is None:
            self._budget.spend(10 * (2 + len(named_roles(before, after))))
            known = self._effects[key] = effects(before, after)
            if (
                before.route
                and after.route
                and all(d.limits and d.limits.rate_limit for d in (before, after))
            ):
                self._rate_limited_routes.add((before.route, after.route))
        return known

    def _groups(self) -> dict[_Group, _GroupCells]:
        groups: dict[_Group, _GroupCells] = defaultdict(_GroupCells)
        for state in self._examples:
            for method in self._methods:
                found = self._effects_at(state, method)
                self._budget.spend(2 + len(found))
                for effect in dict.fromkeys(found.values()):
                    groups[_group(effect, state, method)].states[method][state] = None
        return groups

    def _build_changes(self, groups: dict[_Group, _GroupCells]) -> None:
        names = {route.pattern: route.path for route in self.old.routes + self.new.routes}
        scope_builder = ScopeBuilder(self._examples, self._methods, names, self._budget)
        groups_by_change: dict[Hashable, dict[_Group, _GroupCells]] = defaultdict(dict)
        for group, cells in groups.items():
            kind, template, _, _, per_route = group.effect
            # Access is told from the side of the route that grants it, or used to.
            subject = (group.new if kind is ChangeKind.WIDENED else group.old) if per_route else None
            groups_by_change[kind, template, subject][group] = cells
        for change_groups in groups_by_change.values():
            change = self._change(change_groups, scope_builder)
            self._change_of.update(dict.fromkeys(change_groups, change))
            (self.spellings if next(iter(change_groups)).effect in _SPELLINGS else self.changes).append(
                change
            )
        self.changes.sort(key=_most_important_first)

    def _change(self, change_groups: dict[_Group, _GroupCells], scope_builder: ScopeBuilder) -> Change:
        first_group = next(iter(change_groups))
        method, state = change_groups[first_group].first()
        before, after = (
            for_caller(decision, first_group.effect.role) for decision in state.decisions(method)
        )
        path_sets = [
            path_set
            for group, cells in change_groups.items()
            for path_set in _path_sets(group, cells, scope_builder)
        ]
        return Change(
            first_group.effect.kind,
            first_group.effect.template,
            tuple(scope_builder.scopes(path_sets)),
            ExampleRequest(method, write_path(self._examples[state]), first_group.effect.role),
            before,
            after,
            tuple(
                sorted(
                    {cause for group in change_groups for cause in self._causes(group)}, key=_in_file_order
                )
            ),
        )

    def _causes(self, group: _Group) -> Iterable[Cause]:
        caused_by_defaults = _caused_by_defaults(group)
        for side, source in (("old", group.old), ("new", group.new)):
            if isinstance(source, Pattern):
                # A claim explains something only if no route does, and the other policy lacks it.
                others = self._route_of_prefix["new" if side == "old" else "old"]
                routed = isinstance(group.old, Route) or isinstance(group.new, Route)
                source = None if routed or source in others else self._route_of_prefix[side][source]
            if source:
                lines = {source.key_lines[key] for key in group.effect.keys if key in source.key_lines}
                if not caused_by_defaults:
                    yield Cause(side, source.id, tuple(sorted({source.line, *lines})))
                elif lines:
                    yield Cause(side, None, tuple(sorted(lines)))


def diff_policies(old: Policy, new: Policy, budget: Budget | None = None) -> list[Change]:
    """The changes alone, widenings first. Raises TooComplex past the budget."""
    return Diff(old, new, budget=budget).changes


def _counter_changes(route_pairs: Iterable[tuple[Route, Route]]) -> list[RateCounterChange]:
    successors: dict[str, set[str]] = defaultdict(set)
    predecessors: dict[str, set[str]] = defaultdict(set)
    for old, new in route_pairs:
        successors[old.id].add(new.id)
        predecessors[new.id].add(old.id)
    splits = [
        RateCounterChange((old,), tuple(sorted(new))) for old, new in successors.items() if len(new) > 1
    ]
    merges = [
        RateCounterChange(tuple(sorted(old)), (new,)) for new, old in predecessors.items() if len(old) > 1
    ]
    return sorted(splits) + sorted(merges)


def _caused_by_defaults(group: _Group) -> bool:
    """Whether an edit to the defaults explains it all, and no edit to a route."""
    old, new, keys = group.old, group.new, group.effect.keys
    if not (keys and isinstance(old, Route) and isinstance(new, Route)):
        return False
    return all(
        key in old.inherited & new.inherited and getattr(old, key) != getattr(new, key) for key in keys
    )


def _most_important_first(change: Change) -> tuple[object, ...]:
    return (
        list(ChangeKind).index(change.kind),
        change.refused_either_way,
        change.before.verdict is change.after.verdict,
        change.example.role is not None,
        change.scopes[0].path,
    )


def _in_file_order(cause: Cause) -> tuple[bool, tuple[int, ...], str]:
    return cause.side == "new", cause.lines, cause.route or ""


def _group(effect: Effect, state: ProductState, method: str) -> _Group:
    before, after = state.decisions(method)
    if before is AMBIGUOUS_CASE or after is AMBIGUOUS_CASE:
        return _Group(
            effect, state.old_folded.decision(method).route, state.new_folded.decision(method).route
        )
    between_refusals = not (before.route or after.route) and before.verdict is after.verdict is Verdict.REFUSE
    return _Group(
        effect, _source(state.old, before, between_refusals), _source(state.new, after, between_refusals)
    )


def _source(state: PathState, decision: Decision, between_refusals: bool) -> Route | Pattern | None:
    if decision.route or not state.reserved_prefixes:
        return decision.route
    if between_refusals and decision.allow:
        # A 405 is the doing of the routes for other methods.
        forwarding = (route for route in state.routes if route.access is not Access.DENY)
        allowed = (route for route in forwarding if any(method in decision.allow for method in route.methods))
        return min(allowed, key=lambda route: route.pattern.specificity)
    return min(state.reserved_prefixes, key=lambda claim: claim.specificity)


def _path_sets(
    group: _Group, cells: _GroupCells, scope_builder: ScopeBuilder
) -> Iterable[tuple[str, PathSet]]:
    for method, states in cells.states.items():
        if group.effect in _SPELLINGS:
            route = group.new if group.effect is _NOW_AMBIGUOUS else group.old
            route = route or group.old or group.new
            yield method, PathSet(route.pattern if isinstance(route, Route) else EVERY_PATH)
        else:
            yield method, scope_builder.path_set(states, method)
