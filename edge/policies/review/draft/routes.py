"""Makes routes from the endpoints: resolves ties, drops what is redundant, and merges methods."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from edge.policies.core.own_pages import OwnPages
from edge.policies.core.patterns import Pattern
from edge.policies.core.routes import METHODS, READ_METHODS
from edge.policies.file.model import MAX_ROUTES
from edge.policies.review.draft.index import PatternIndex, innermost, widest_first
from edge.policies.review.draft.shapes import hidden_words
from edge.policies.review.draft.spellings import case_conflicts
from edge.policies.review.draft.tallies import (
    DraftError,
    Mark,
    PathTally,
    Tallies,
    Who,
    is_solid,
    pattern_order,
    total,
)
from edge.policies.review.draft.terms import MethodEvidence, Terms, by_method, may_reach
from edge.policies.review.draft.words import is_sensitive, needs_own_route

MIN_RATE = 60
# With more refused paths than this inside one route, the backend decides for each resource.
MAX_EXCEPTIONS = 10
_MAX_PATTERNS = 4 * MAX_ROUTES


@dataclass(slots=True, eq=False)
class DraftRoute:
    pattern: Pattern
    # None is a deny.
    terms: Terms | None
    methods: list[str]
    seen: PathTally = field(default_factory=PathTally)
    callers: set[Who] = field(default_factory=set)
    refused: PathTally = field(default_factory=PathTally)
    refused_callers: set[Who] = field(default_factory=set)
    failed: PathTally = field(default_factory=PathTally)
    # It is only there because two other routes would tie.
    resolves_tie: bool = False
    accept_warnings: list[str] = field(default_factory=list)

    @property
    def is_public_write(self) -> bool:
        return bool(self.terms and self.terms.public) and not READ_METHODS.issuperset(self.methods)

    @property
    def is_redirected_write(self) -> bool:
        return (
            bool(self.seen.statuses)
            and self.seen.only_redirects
            and not READ_METHODS.issuperset(self.methods)
        )

    @property
    def is_kept_closed(self) -> bool:
        return Mark.KEPT_CLOSED in self.seen.marks and not (self.terms and self.terms.public)

    @property
    def is_limited(self) -> bool:
        return self.is_public_write or Mark.RATE_LIMITED in self.failed.marks

    @property
    def rate(self) -> int:
        """Per minute: a round number that no client exceeded, even if all its requests came at once."""
        busiest = max((total([self.seen, self.refused, self.failed]).writes or {0: 0}).values())
        if not READ_METHODS.isdisjoint(self.methods):
            busiest = self.seen.requests + self.refused.requests + self.failed.requests
        steps = (digit * 10**power for power in range(2, 9) for digit in (1, 2, 5))
        return MIN_RATE if busiest <= MIN_RATE else next((n for n in steps if n >= busiest), 999_999_999)


def make_routes(succeeded: Tallies, refused: Tallies, failed: Tallies, pages: OwnPages) -> list[DraftRoute]:
    """Raises DraftError."""
    evidence = by_method(succeeded, refused)
    exceptions = {method: list(_exceptions(each)) for method, each in evidence.items()}
    # A refused path may be a scanner's respelling of a real one.
    clashes = case_conflicts(
        [
            *pages.patterns(),
            *(each.pattern for each in succeeded),
            *(p for found in exceptions.values() for p, _ in found),
        ]
    )
    routes: list[DraftRoute] = []
    chosen: dict[str, dict[Pattern, Terms]] = {}
    for method in sorted(evidence, key=METHODS.index):
        kept = {
            pattern: denied
            for pattern, denied in exceptions[method]
            if not any(pattern.segments[: at + 1] in clashes for at in range(len(pattern.segments)))
        }
        patterns = {*evidence[method].at, *(pattern for pattern, denied in kept.items() if not denied)}
        fixed = chosen.get("GET", {}) if method == "HEAD" else {}
        chosen[method] = _settle(evidence[method], patterns, fixed)
        own = {
            pattern: DraftRoute(
                pattern, _for_method(terms, method), [method], resolves_tie=pattern not in patterns
            )
            for pattern, terms in chosen[method].items()
            if pattern not in fixed
        }
        own |= {
            pattern: DraftRoute(pattern, None, [method])
            for pattern, denied in kept.items()
            # A deny for GET also denies HEAD.
            if denied and not (method == "GET" and "HEAD" in evidence and _is_used(evidence["HEAD"], pattern))
        }
        _count_evidence(own, method, evidence[method], failed)
        routes += own.values()
    return _merge_methods(routes)


def _for_method(terms: Terms, method: str) -> Terms:
    """HEAD may have taken its terms from a route for GET."""
    return terms if method == "GET" else terms._replace(websocket=False)


def _exceptions(evidence: MethodEvidence) -> Iterator[tuple[Pattern, bool]]:
    """The refused paths that a wildcard would let through, and whether each needs a deny."""
    for wider, refusals in list(evidence.refusals.items()):
        terms, found = evidence.terms(wider), {}
        for (pattern, *_), tally in refusals.items():
            if not (words := hidden_words(pattern.segments, wider)):
                continue
            sensitive = any(map(is_sensitive, words))
            forbidden = Mark.DENIED in tally.marks or (sensitive and 403 in tally.statuses)
            if not (forbidden or (terms.public and not tally.statuses.keys().isdisjoint((401, 403)))):
                continue
            if evidence.inside(pattern):
                found[pattern] = sensitive, False
            elif not _is_used(evidence, pattern):
                found[pattern] = sensitive, True
        for pattern, (sensitive, denied) in sorted(found.items(), key=lambda each: pattern_order(each[0])):
            if sensitive or len(found) <= MAX_EXCEPTIONS:
                yield pattern, denied


def _is_used(evidence: MethodEvidence, pattern: Pattern) -> bool:
    """Whether a deny, which wins over every route, could refuse something that succeeded."""
    return any(
        may_reach(endpoint, tally, pattern) or pattern.contains(other)
        for other in evidence.index.overlapping(pattern)
        for endpoint, tally in evidence.at[other].items()
    )


def _settle(
    evidence: MethodEvidence, patterns: Collection[Pattern], fixed: dict[Pattern, Terms]
) -> dict[Pattern, Terms]:
    """The routes of one method, with no tie and few that are redundant. For HEAD, `fixed` has GET's."""
    terms = {pattern: evidence.terms(pattern) for pattern in patterns} | fixed
    # Dropping the redundant ones first saves the routes that would only resolve their ties.
    terms = _without_redundant(evidence, terms, fixed, before_ties=True)
    gets, index, queue = PatternIndex(fixed), PatternIndex(), sorted(terms, key=widest_first)
    for pattern in queue:  # the loop appends the overlaps to the queue
        for other in list(index.overlapping(pattern)):
            if (shared := pattern.intersection(other)) not in terms:
                around = [] if evidence.inside(shared) else innermost(gets.containing(shared))
                choices = evidence.terms(shared), *(fixed[each] for each in around)
                terms[shared] = max(choices, key=lambda each: each.strictness)
                queue.append(shared)
        index.add(pattern)
        if len(queue) > _MAX_PATTERNS:
            raise too_many_routes()
    return _without_redundant(evidence, terms, fixed, before_ties=False)


def _without_redundant(
    evidence: MethodEvidence, terms: dict[Pattern, Terms], fixed: Collection[Pattern], before_ties: bool
) -> dict[Pattern, Terms]:
    index = PatternIndex()
    kept: dict[Pattern, Terms] = {}
    everything = PatternIndex(terms if before_ties else ())
    for pattern in sorted(terms, key=widest_first):
        outer = innermost(index.containing(pattern))
        same = len(outer) == 1 and kept[outer[0]] == terms[pattern]
        same = same and not _stays_in_view(pattern, outer[0], evidence)
        # Until ties are resolved, a pattern may be needed to keep a part of itself from another route.
        if same and before_ties:
            same = all(terms[other] == terms[pattern] for other in everything.overlapping(pattern))
        if pattern in fixed or not same:
            index.add(pattern)
            kept[pattern] = terms[pattern]
    return kept


def _stays_in_view(pattern: Pattern, outer: Pattern, evidence: MethodEvidence) -> bool:
    """Whether to keep a route that changes nothing, because the reviewer may change it or delete `outer`."""
    own, wider = evidence.at.get(pattern, {}), evidence.at.get(outer, {})
    if wider and not is_solid(wider) and is_solid(own):
        return True
    # Its CHECK would be lost in the wider route.
    if own and not is_solid(own) and next(iter(own)).method not in READ_METHODS:
        return True
    return bool(own) and needs_own_route(pattern.segments) and not needs_own_route(outer.segments)


def _count_evidence(
    routes: dict[Pattern, DraftRoute], method: str, evidence: MethodEvidence, failed: Tallies
) -> None:
    """Give each tally to the route that decides its requests."""
    index = PatternIndex(routes)

    def winners(tallies: Tallies) -> Iterator[tuple[DraftRoute, Who, PathTally]]:
        for endpoint, tally in tallies.items():
            if endpoint.method == method and (found := index.containing(endpoint.pattern)):
                yield routes[found[0]], endpoint.who, tally

    for tallies in evidence.at.values():
        for route, who, tally in winners(tallies):
            route.seen.add(tally)
            route.callers.add(who)
    for tallies in evidence.refusals.values():
        for route, who, tally in winners(tallies):
            route.refused.add(tally)
            route.refused_callers.add(who)
    for route, _, tally in winners(failed):
        route.failed.add(tally)
    for route in routes.values():
        if route.is_public_write:
            # A wider endpoint may have had requests here too, and they count towards the rate limit.
            route.failed.add(PathTally(writes=total(_wider(evidence, route.pattern)).writes))


def _wider(evidence: MethodEvidence, pattern: Pattern) -> Iterator[PathTally]:
    return (tally for endpoint, tally in evidence.inside(pattern).items() if endpoint.pattern != pattern)


def _merge_methods(routes: list[DraftRoute]) -> list[DraftRoute]:
    groups: dict[object, list[DraftRoute]] = defaultdict(list)
    for route in routes:
        # Reads must not use up the rate limit of writes, and a CHECK must be about all a route's methods.
        kind = route.is_public_write, route.is_limited, route.is_redirected_write, route.is_kept_closed
        groups[route.pattern, route.terms, kind].append(route)
    merged = []
    for first, *others in groups.values():
        for other in others:
            first.methods += other.methods
            first.resolves_tie |= other.resolves_tie
            first.callers |= other.callers
            first.refused_callers |= other.refused_callers
            for ours, theirs in zip(_tallies(first), _tallies(other), strict=True):
                ours.add(theirs)
        merged.append(first)
    if len(merged) > MAX_ROUTES:
        raise too_many_routes()
    return merged


def _tallies(route: DraftRoute) -> tuple[PathTally, ...]:
    return route.seen, route.refused, route.failed


def too_many_routes() -> DraftError:
    return DraftError(
        f"the draft would have more than the {MAX_ROUTES:,} routes that a policy may have; "
        "draft from a part of the sources, and do not give --exact"
    )
