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

from edge.policies.core.automaton import Place, claim_of
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict, for_caller
from edge.policies.core.matching import Policy
from edge.policies.core.paths import PathRefused, read_path, write_path
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget, TooComplex
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Access, Route
from edge.policies.diff.changes import (
    Cause,
    Change,
    Effect,
    Example,
    Kind,
    Recount,
    effects,
    named_roles,
    other_role,
)
from edge.policies.diff.product import Pair, walk
from edge.policies.diff.scopes import Atlas, Region

__all__ = ["Diff", "Kind", "TooComplex", "diff_policies"]

MAX_STEPS = 5_000_000

_NOW_AMBIGUOUS = Effect(
    Kind.CHANGED, "other spellings of {where} now get 400 ambiguous_path", (), None, False
)
_WAS_AMBIGUOUS = Effect(
    Kind.CHANGED,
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
class _Cells:
    """For each method, its pairs in the order of the walk."""

    pairs: dict[str, dict[Pair, None]] = field(default_factory=lambda: defaultdict(dict))

    def first(self) -> tuple[str, Pair]:
        method, pairs = next(iter(self.pairs.items()))
        return method, next(iter(pairs))


class Diff:
    """`changes` has widenings first. `spellings` are their side effects on paths in another letter case.

    `recounts` change no one request's answer, so they are notes and not changes.
    Raises TooComplex past the budget.
    """

    def __init__(self, old: Policy, new: Policy, *, budget: Budget | None = None) -> None:
        self.old, self.new = old, new
        self._budget = budget or Budget(MAX_STEPS, "comparing these policies")
        self._effects: dict[Hashable, dict[str | None, Effect]] = {}
        self._handovers: set[tuple[Route, Route]] = set()  # rate-limited on both sides
        self._change_of: dict[_Group, Change] = {}
        self._examples = walk(old, new, self._budget)
        self._claimants = {
            side: {claim_of(route): route for route in reversed(policy.routes)}
            for side, policy in (("old", old), ("new", new))
        }
        named = {"GET", "HEAD", "POST"}.union(*(route.methods for route in old.routes + new.routes))
        self._methods = (*sorted(named, key=METHODS.index), UNNAMED_METHOD)
        self.changes: list[Change] = []
        self.spellings: list[Change] = []
        if groups := self._groups():
            self._report(groups)
        self.recounts = _recounts(self._handovers)

    def find(self, method: str, target: str, role: str | None) -> Change | None:
        """The change that a request falls under, if its behaviour changes."""
        try:
            pair = Pair.at(self.old, self.new, read_path(target))
        except PathRefused:
            return None
        method = method if method in self._methods else UNNAMED_METHOD
        named = named_roles(*pair.decisions(method))
        caller = role if role is None or role in named else other_role(named)
        if (effect := self._effects_at(pair, method).get(caller)) is None:
            return None
        return self._change_of.get(_group(effect, pair, method))

    def _effects_at(self, pair: Pair, method: str) -> dict[str | None, Effect]:
        before, after = pair.decisions(method)
        if not pair.plain and (before is AMBIGUOUS_CASE) != (after is AMBIGUOUS_CASE):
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
                self._handovers.add((before.route, after.route))
        return known

    def _groups(self) -> dict[_Group, _Cells]:
        groups: dict[_Group, _Cells] = defaultdict(_Cells)
        for pair in self._examples:
            for method in self._methods:
                found = self._effects_at(pair, method)
                self._budget.spend(2 + len(found))
                for effect in dict.fromkeys(found.values()):
                    groups[_group(effect, pair, method)].pairs[method][pair] = None
        return groups

    def _report(self, groups: dict[_Group, _Cells]) -> None:
        names = {route.pattern: route.path for route in self.old.routes + self.new.routes}
        atlas = Atlas(self._examples, self._methods, names, self._budget)
        stories: dict[Hashable, dict[_Group, _Cells]] = defaultdict(dict)
        for group, cells in groups.items():
            kind, wording, _, _, stands_alone = group.effect
            # Access is told from the side of the route that grants it, or used to.
            subject = (group.new if kind is Kind.WIDENED else group.old) if stands_alone else None
            stories[kind, wording, subject][group] = cells
        for story in stories.values():
            change = self._change(story, atlas)
            self._change_of.update(dict.fromkeys(story, change))
            (self.spellings if next(iter(story)).effect in _SPELLINGS else self.changes).append(change)
        self.changes.sort(key=_most_pressing_first)

    def _change(self, story: dict[_Group, _Cells], atlas: Atlas) -> Change:
        lead = next(iter(story))
        method, pair = story[lead].first()
        before, after = (for_caller(decision, lead.effect.role) for decision in pair.decisions(method))
        regions = [region for group, cells in story.items() for region in _regions(group, cells, atlas)]
        return Change(
            lead.effect.kind,
            lead.effect.wording,
            tuple(atlas.scopes(regions)),
            Example(method, write_path(self._examples[pair]), lead.effect.role),
            before,
            after,
            tuple(sorted({cause for group in story for cause in self._causes(group)}, key=_in_file_order)),
        )

    def _causes(self, group: _Group) -> Iterable[Cause]:
        by_default = _by_default(group)
        for side, source in (("old", group.old), ("new", group.new)):
            if isinstance(source, Pattern):
                # A claim explains something only if no route does, and the other policy lacks it.
                others = self._claimants["new" if side == "old" else "old"]
                routed = isinstance(group.old, Route) or isinstance(group.new, Route)
                source = None if routed or source in others else self._claimants[side][source]
            if source:
                lines = {source.key_lines[key] for key in group.effect.keys if key in source.key_lines}
                if not by_default:
                    yield Cause(side, source.id, tuple(sorted({source.line, *lines})))
                elif lines:
                    yield Cause(side, None, tuple(sorted(lines)))


def diff_policies(old: Policy, new: Policy, budget: Budget | None = None) -> list[Change]:
    """The changes alone, widenings first. Raises TooComplex past the budget."""
    return Diff(old, new, budget=budget).changes


def _recounts(handovers: Iterable[tuple[Route, Route]]) -> list[Recount]:
    heirs: dict[str, set[str]] = defaultdict(set)
    sources: dict[str, set[str]] = defaultdict(set)
    for old, new in handovers:
        heirs[old.id].add(new.id)
        sources[new.id].add(old.id)
    splits = [Recount((old,), tuple(sorted(new))) for old, new in heirs.items() if len(new) > 1]
    merges = [Recount(tuple(sorted(old)), (new,)) for new, old in sources.items() if len(old) > 1]
    return sorted(splits) + sorted(merges)


def _by_default(group: _Group) -> bool:
    """Whether an edit to the defaults explains it all, and no edit to a route."""
    old, new, keys = group.old, group.new, group.effect.keys
    if not (keys and isinstance(old, Route) and isinstance(new, Route)):
        return False
    return all(
        key in old.inherited & new.inherited and getattr(old, key) != getattr(new, key) for key in keys
    )


def _most_pressing_first(change: Change) -> tuple[object, ...]:
    return (
        list(Kind).index(change.kind),
        change.refused_either_way,
        change.before.verdict is change.after.verdict,
        change.example.role is not None,
        change.scopes[0].path,
    )


def _in_file_order(cause: Cause) -> tuple[bool, tuple[int, ...], str]:
    return cause.side == "new", cause.lines, cause.route or ""


def _group(effect: Effect, pair: Pair, method: str) -> _Group:
    before, after = pair.decisions(method)
    if before is AMBIGUOUS_CASE or after is AMBIGUOUS_CASE:
        return _Group(effect, pair.old_folded.decision(method).route, pair.new_folded.decision(method).route)
    between_refusals = not (before.route or after.route) and before.verdict is after.verdict is Verdict.REFUSE
    return _Group(
        effect, _source(pair.old, before, between_refusals), _source(pair.new, after, between_refusals)
    )


def _source(place: Place, decision: Decision, between_refusals: bool) -> Route | Pattern | None:
    if decision.route or not place.claims:
        return decision.route
    if between_refusals and decision.allow:
        # A 405 is the doing of the routes for other methods.
        offered = (route for route in place.routes if route.access is not Access.DENY)
        live = (route for route in offered if any(method in decision.allow for method in route.methods))
        return min(live, key=lambda route: route.pattern.narrowness)
    return min(place.claims, key=lambda claim: claim.narrowness)


def _regions(group: _Group, cells: _Cells, atlas: Atlas) -> Iterable[tuple[str, Region]]:
    for method, pairs in cells.pairs.items():
        if group.effect in _SPELLINGS:
            route = group.new if group.effect is _NOW_AMBIGUOUS else group.old
            route = route or group.old or group.new
            yield method, Region(route.pattern if isinstance(route, Route) else EVERY_PATH)
        else:
            yield method, atlas.region(pairs, method)
