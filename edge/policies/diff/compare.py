"""Compares two policies. It reports every difference in behaviour, and only real differences.

A *cell* is a state of the product automaton together with a method. There are finitely many cells and they
cover all requests, so comparing each cell for each kind of caller is exact. Cells that have the same effect,
caused by the same routes, form a *group*. Groups that are described by the same sentence form a *change*.

Letter case is handled separately. A spelling such as `/v1/ADMIN` is either refused as ambiguous or treated
like the plain path `/v1/admin`, so it never gets more access than the plain path. Nearly every edit moves
some spellings from one treatment to the other, and would therefore count as both widened and narrowed. So
these differences are listed in `Diff.spellings`, and never count as widened.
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
    # The route that decided. If none matched, the reserved prefix (such as /v1) that causes the 404 or 405.
    old: Route | Pattern | None
    new: Route | Pattern | None


@dataclass(slots=True)
class _GroupCells:
    """The cells of one group: for each method, its states in the order of `reachable_states`."""

    states: dict[str, dict[ProductState, None]] = field(default_factory=lambda: defaultdict(dict))

    def first(self) -> tuple[str, ProductState]:
        method, states = next(iter(self.states.items()))
        return method, next(iter(states))


class Diff:
    """The differences between two policies. Raises TooComplex if the budget runs out.

    - `changes`: the changes of behaviour, widenings first.
    - `spellings`: their side effects on paths that are written in another letter case.
    - `counter_changes`: rate counters that were split or merged. They do not change the decision for any
      single request, so they are reported as notes and not as changes.
    """

    def __init__(self, old: Policy, new: Policy, *, budget: Budget | None = None) -> None:
        self.old, self.new = old, new
        self._budget = budget or Budget(MAX_STEPS, "comparing these policies")
        self._effects: dict[Hashable, dict[str | None, Effect]] = {}
        # Old and new routes that forward the same request, where both have a rate limit.
        self._rate_limited_routes: set[tuple[Route, Route]] = set()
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
        """The change that affects a request, or None if both policies treat the request in the same way."""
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
            # Report gained access under the new route that grants it, and lost access under the old route.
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
                # Blame the route that reserves the prefix only if no route decides the request, and the other
                # policy does not reserve the same prefix.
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
    """Return only `Diff.changes`, widenings first. Raises TooComplex if the budget runs out."""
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
    """Whether the group's effect comes only from an edit to `defaults`, and not to a route."""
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
        # A 405 is caused by the routes that allow other methods on this path.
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
