"""Finds the routes, and the lines of the two files, that cause a change."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edge.policies.core.automaton import PathState, reserved_prefix
from edge.policies.core.decisions import AMBIGUOUS_CASE, Decision, Verdict
from edge.policies.core.matching import Policy
from edge.policies.core.patterns import Pattern
from edge.policies.core.routes import Access, Route
from edge.policies.diff.changes import Cause
from edge.policies.diff.effects import Effect
from edge.policies.diff.product import ProductState


class Group(NamedTuple):
    """An effect with its sources."""

    effect: Effect
    # The route that decided. If none matched, the reserved prefix (such as /v1) that causes the 404 or 405.
    old: Route | Pattern | None
    new: Route | Pattern | None
    pages: bool  # an edit to the `pages` key is a cause
    # Each of the edge's own pages is a group by itself, so that its path can be named.
    own_pages: tuple[Pattern | None, Pattern | None]


class CauseFinder:
    def __init__(self, old: Policy, new: Policy) -> None:
        self._pages = {"old": old.pages, "new": new.pages}
        self._bundle_changed = old.pages.bundle != new.pages.bundle
        self._route_of_prefix = {
            side: {reserved_prefix(route): route for route in reversed(policy.routes)}
            for side, policy in (("old", old), ("new", new))
        }

    def group(self, effect: Effect, state: ProductState, method: str) -> Group:
        before, after = state.decisions(method)
        own_pages = state.old.own_page, state.new.own_page
        pages = own_pages[0] != own_pages[1]
        if before is AMBIGUOUS_CASE or after is AMBIGUOUS_CASE:
            old, new = (folded.decision(method).route for folded in (state.old_folded, state.new_folded))
            return Group(effect, old, new, pages, own_pages)
        pages |= self._bundle_changed and not (state.old.reserved_prefixes and state.new.reserved_prefixes)
        refusals = not (before.route or after.route) and before.verdict is after.verdict is Verdict.REFUSE
        return Group(
            effect,
            _source(state.old, before, refusals),
            _source(state.new, after, refusals),
            pages,
            own_pages,
        )

    def of(self, groups: Iterable[Group]) -> tuple[Cause, ...]:
        causes = {cause for group in groups for cause in self._causes(group)}
        return tuple(sorted(causes, key=lambda cause: (cause.side == "new", cause.lines, cause.route or "")))

    def _causes(self, group: Group) -> Iterator[Cause]:
        caused_by_defaults = _caused_by_defaults(group)
        for side, source in (("old", group.old), ("new", group.new)):
            if group.pages and (line := self._pages[side].line):
                yield Cause(side, None, (line,), pages=True)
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


def _caused_by_defaults(group: Group) -> bool:
    """Whether the group's effect comes only from an edit to `defaults`, and not to a route."""
    old, new, keys = group.old, group.new, group.effect.keys
    if not (keys and isinstance(old, Route) and isinstance(new, Route)):
        return False
    return all(key in old.inherited & new.inherited and old.value(key) != new.value(key) for key in keys)


def _source(state: PathState, decision: Decision, between_refusals: bool) -> Route | Pattern | None:
    if decision.route:
        return decision.route
    if between_refusals and decision.allow and not state.own_page:
        # A 405 is caused by the routes that allow other methods on this path.
        forwarding = (route for route in state.routes if route.access is not Access.DENY)
        if allowed := [
            each for each in forwarding if any(method in decision.allow for method in each.methods)
        ]:
            return min(allowed, key=lambda route: route.pattern.specificity)
    return min(state.reserved_prefixes, key=lambda claim: claim.specificity, default=None)
