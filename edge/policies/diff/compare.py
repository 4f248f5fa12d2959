"""Compares two policies. It reports every difference in behaviour, and only real differences.

The cells of `grid` are finitely many and cover all requests, so comparing each cell for each class of caller,
address and origin is exact.
Cells that have the same effect, caused by the same routes, form a *group*. Groups that are described by the
same sentence form a *change*.

Letter case is handled separately. A spelling such as `/v1/ADMIN` is either refused as ambiguous or treated
like the plain path `/v1/admin`, so it never gets more access than the plain path. Nearly every edit moves
some spellings from one treatment to the other, and would therefore count as both widened and narrowed. So
these differences are listed in `Diff.spellings`, and never count as widened.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache

from edge.policies.core.conditions import NO_FACTS, RequestFacts
from edge.policies.core.decisions import AMBIGUOUS_CASE, behaviour
from edge.policies.core.matching import Match, Policy, decide, match
from edge.policies.core.paths import PathRefused, read_path
from edge.policies.core.patterns import EVERY_PATH
from edge.policies.core.problems import Budget, TooComplex
from edge.policies.core.readings import readings
from edge.policies.core.routes import UNNAMED_METHOD, Roles, Route
from edge.policies.diff.allowances import counted_request, grown_allowances
from edge.policies.diff.causes import CauseFinder, Group
from edge.policies.diff.changes import Change, ChangeKind, ExampleRequest
from edge.policies.diff.effects import Effect
from edge.policies.diff.examples import method_rank
from edge.policies.diff.grid import Grid, RankedExample
from edge.policies.diff.product import Cells, ProductState
from edge.policies.diff.regrouping import counter_changes, encoded_path_changes
from edge.policies.diff.scopes import PathSet, ScopeBuilder

__all__ = ["ChangeKind", "Diff", "TooComplex", "diff_policies"]

MAX_STEPS = 5_000_000
_REMEMBERED_TARGETS = 256

_NOW_AMBIGUOUS = Effect(ChangeKind.CHANGED, "other spellings of {where} now get 400 ambiguous_path")
_WAS_AMBIGUOUS = Effect(
    ChangeKind.CHANGED,
    "other spellings of {where} are now treated as the plain one; before, 400 ambiguous_path",
)
_SPELLINGS = (_NOW_AMBIGUOUS, _WAS_AMBIGUOUS)


class Diff:
    """The differences between two policies. Raises TooComplex if the budget runs out.

    - `changes`: the changes of behaviour, widenings first.
    - `allowances`: by old route, the widenings that come from splitting its rate limit.
    - `spellings`: their side effects on paths that are written in another letter case.
    - `counter_changes`, `encoded_path_changes`: every split or merge of routes that has a side effect.
    """

    def __init__(self, old: Policy, new: Policy, *, budget: Budget | None = None) -> None:
        self.old, self.new = old, new
        self._budget = budget or Budget(MAX_STEPS, "comparing these policies")
        self.grid = Grid(old, new, self._budget)
        self._change_of: dict[Group, Change] = {}
        self._causes = CauseFinder(old, new)
        # Traffic repeats its requests, and reading a target takes longer than deciding for a caller.
        self._matches = lru_cache(_REMEMBERED_TARGETS)(self._match_both)
        self._cells_of = lru_cache(_REMEMBERED_TARGETS)(self._locate_cells)
        self.changes: list[Change] = []
        self.spellings: list[Change] = []
        self._build_changes(self._groups())
        self.counter_changes = counter_changes(self.grid.successions)
        self.encoded_path_changes = encoded_path_changes(self.grid.successions)
        split = any(len(note.new) > 1 for note in self.counter_changes)
        self.allowances = dict(grown_allowances(self.grid)) if split else {}

    @property
    def all_changes(self) -> list[Change]:
        """`changes` and `allowances`, widenings first."""
        return sorted([*self.changes, *self.allowances.values()], key=_most_important_first)

    def find(self, method: str, target: str, role: Roles, facts: RequestFacts = NO_FACTS) -> Change | None:
        """The change that affects a request, or None if both policies treat the request in the same way."""
        old, new = self._matches(method, target)
        before, after = decide(old, role, facts), decide(new, role, facts)
        if facts.websocket and not (before.tunnel or after.tunnel):
            facts = facts._replace(websocket=False)
            before, after = decide(old, role, facts), decide(new, role, facts)
        if behaviour(before) == behaviour(after):
            return None
        for state, named, encoded in self._cells_of(method, target):
            effect = _spelling_effect(state, named) or self.grid.comparison(state, named).effect_on(
                role, facts, encoded
            )
            if effect and (change := self._change_of.get(self._causes.group(effect, state, named))):
                return change
        return None

    def affecting(self, method: str, target: str, role: Roles, facts: RequestFacts) -> Iterator[Change]:
        """What `find` gives, and the grown allowance that the request counts towards."""
        if change := self.find(method, target, role, facts):
            yield change
        if self.allowances:
            before, after = (decide(found, role, facts) for found in self._matches(method, target))
            if before.limits and after.limits and after.limits.rate_limit and before.route in self.allowances:
                yield self.allowances[before.route]

    def callers(self, method: str, target: str) -> list[str | None]:
        """One role for each class of caller that the policies tell apart on this request."""
        cells = self._cells_of(method, target)
        return [role for state, named, _ in cells for role in self.grid.comparison(state, named).callers]

    def changes_in(
        self, state: ProductState, method: str, roles: list[str | None] | None = None
    ) -> dict[Change, Effect]:
        """The changes to one cell, each with its effect there. With `roles`, only those for these callers."""
        method = self._named(method)
        comparison = self.grid.comparison(state, method)
        effects = [each for role in roles for each in comparison.effects_for(role)] if roles else None
        found = {
            change: effect
            for effect in (comparison.effects if effects is None else effects)
            if (change := self._change_of.get(self._causes.group(effect, state, method)))
        }
        old = state.decisions(method)[0].route
        if old in self.allowances and (counted := counted_request(self.grid, state, method, roles)):
            found[self.allowances[old]] = counted
        return found

    def _named(self, method: str) -> str:
        return method if method in self.grid.methods else UNNAMED_METHOD

    def _match_both(self, method: str, target: str) -> tuple[Match, Match]:
        return match(self.old, method, target), match(self.new, method, target)

    def _locate_cells(self, method: str, target: str) -> list[tuple[ProductState, str, bool]]:
        """The cell of each reading of a request, and whether its path is an encoded one."""
        try:
            paths, encoded = [read_path(target)], False
        except PathRefused as refusal:
            paths, encoded = readings(target) if refusal.code == "ambiguous_path" else [], True
        return [(ProductState.at(self.old, self.new, path), self._named(method), encoded) for path in paths]

    def _groups(self) -> dict[Group, Cells]:
        groups: dict[Group, Cells] = defaultdict(lambda: defaultdict(dict))
        for state in self.grid.states:
            for method in self.grid.methods:
                spelling = _spelling_effect(state, method)
                effects = [spelling] if spelling else self.grid.comparison(state, method).effects
                self._budget.spend(2 + 2 * len(effects))
                for effect in effects:
                    groups[self._causes.group(effect, state, method)][method][state] = None
        return groups

    def _build_changes(self, groups: dict[Group, Cells]) -> None:
        groups_by_change: dict[Hashable, dict[Group, Cells]] = defaultdict(dict)
        examples: dict[Hashable, list[RankedExample]] = defaultdict(list)
        for group, cells in groups.items():
            effect = group.effect
            # Report gained access under the new route that grants it, and lost access under the old route.
            subject = (
                (group.new if effect.kind is ChangeKind.WIDENED else group.old) if effect.per_route else None
            )
            if example := self.grid.example(effect, cells):
                key: Hashable = effect.kind, effect.template, subject
                examples[key].append(example)
                groups_by_change[key][group] = cells
        for key, change_groups in groups_by_change.items():
            change = self._change(change_groups, min(examples[key], key=lambda each: each.rank).request)
            self._change_of.update(dict.fromkeys(change_groups, change))
            is_spelling = next(iter(change_groups)).effect in _SPELLINGS
            (self.spellings if is_spelling else self.changes).append(change)
        self.changes.sort(key=_most_important_first)

    def _change(self, groups: dict[Group, Cells], example: ExampleRequest) -> Change:
        effect, builder = next(iter(groups)).effect, self.grid.scope_builder
        path_sets = [each for group, cells in groups.items() for each in _path_sets(group, cells, builder)]
        scopes = tuple(builder.scopes(path_sets, example.facts.websocket))
        before, after = self.grid.decisions(example)
        return Change(effect.kind, effect.template, scopes, example, before, after, self._causes.of(groups))


def diff_policies(old: Policy, new: Policy, budget: Budget | None = None) -> list[Change]:
    """Return only `Diff.all_changes`. Raises TooComplex if the budget runs out."""
    return Diff(old, new, budget=budget).all_changes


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
        method_rank(change.example.method),
        change.scopes[0].path,
    )


def _path_sets(group: Group, cells: Cells, scope_builder: ScopeBuilder) -> Iterable[tuple[str, PathSet]]:
    for method, states in cells.items():
        if group.effect in _SPELLINGS:
            route = group.new if group.effect is _NOW_AMBIGUOUS else group.old
            route = route or group.old or group.new
            yield method, PathSet(route.pattern if isinstance(route, Route) else EVERY_PATH)
        else:
            yield method, scope_builder.path_set(states, method)
