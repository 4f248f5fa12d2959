"""Adjusts the endpoints to what a policy can express, and to what it would be rash to open."""

from collections import defaultdict

from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.shapes import has_wildcard
from edge.policies.review.draft.tallies import Endpoint, Mark, PathTally, Tallies, closed, regroup
from edge.policies.review.draft.terms import by_method, may_reach
from edge.policies.review.draft.words import is_probe


def has_catch_all(tallies: Tallies) -> bool:
    """Whether a scanner's probe got 200, as it does from a site that has one page for every path."""
    return any(
        is_probe(endpoint.pattern.segments) and 200 in tally.statuses for endpoint, tally in tallies.items()
    )


def close_doubtful(tallies: Tallies, refused: Tallies, lost_refusals: bool) -> Tallies:
    """Require a login where a public route would open more than the sources show to be open.

    `lost_refusals` says that `refused` is not complete.
    """
    private: dict[str, PatternIndex] = defaultdict(PatternIndex)
    for endpoint in tallies:
        if endpoint.documented and endpoint.who is not None:
            private[endpoint.method].add(endpoint.pattern)
    evidence = by_method(tallies, {})
    anonymous_refusals = _anonymous_refusals(tallies, refused)

    def was_refused(endpoint: Endpoint, tally: PathTally) -> bool:
        """Whether this endpoint would open a path on which an anonymous caller was refused."""
        index = anonymous_refusals["GET" if endpoint.method == "HEAD" else endpoint.method]
        for path in filter(endpoint.pattern.contains, index.overlapping(endpoint.pattern)):
            narrowest = evidence[endpoint.method].index.containing(path)[0]
            has_own_route = narrowest != endpoint.pattern and endpoint.pattern.contains(narrowest)
            if not has_own_route or may_reach(endpoint, tally, narrowest):
                return True
        return False

    def is_doubtful(endpoint: Endpoint, tally: PathTally) -> bool:
        pattern, wide = endpoint.pattern, has_wildcard(endpoint.pattern)
        if tally.on_public_route < tally.requests:
            # Only a status shows it as open, and that says nothing about other paths.
            return wide or lost_refusals or was_refused(endpoint, tally)
        # A single path that is declared public stays so: a sign-in route refuses wrong passwords.
        if wide and was_refused(endpoint, tally):
            return True
        if not endpoint.documented:
            # The edge checks a login only on a route that is not public.
            others = evidence[endpoint.method].at[pattern].values()
            return wide and (lost_refusals or any(each.signed_in for each in others))
        # `{name}.png` becomes `{name}`, which also matches what the other operation protects.
        widened = not tally.marks.isdisjoint((Mark.PARTIAL, Mark.ENCODED, Mark.CUT))
        return any(
            other == pattern or (widened and other.contains(pattern))
            for other in private[endpoint.method].overlapping(pattern)
        )

    def place(endpoint: Endpoint, tally: PathTally) -> Endpoint:
        return closed(endpoint, tally) if endpoint.who is None and is_doubtful(endpoint, tally) else endpoint

    return regroup(tallies, place)


def _anonymous_refusals(succeeded: Tallies, refused: Tallies) -> dict[str, PatternIndex]:
    """By method. A temporary redirect counts, because it may lead to the sign-in page."""
    found: dict[str, PatternIndex] = defaultdict(PatternIndex)
    for endpoint, tally in refused.items():
        # A mark is another reason of the edge's, such as a deny.
        if endpoint.who is None and (401 in tally.statuses or not tally.marks):
            found[endpoint.method].add(endpoint.pattern)
    for endpoint, tally in succeeded.items():
        if Mark.REDIRECTED_ANONYMOUS in tally.marks and tally.statuses.keys() & {302, 303, 307}:
            found["GET" if endpoint.method == "HEAD" else endpoint.method].add(endpoint.pattern)
    return found


def join_head_to_get(tallies: Tallies) -> Tallies:
    """A route for GET also decides HEAD. An anonymous HEAD does not make it public."""
    gets: dict[Pattern, Tallies] = defaultdict(dict)
    for endpoint, tally in tallies.items():
        if endpoint.method == "GET":
            gets[endpoint.pattern][endpoint] = tally
    index = PatternIndex(gets)
    public = PatternIndex(
        each.pattern for each in tallies if each.who is None and each.method in ("GET", "HEAD")
    )

    def place(endpoint: Endpoint, tally: PathTally) -> Endpoint:
        if endpoint.method != "HEAD" or not (found := index.containing(endpoint.pattern)):
            return endpoint
        # A narrower route for HEAD alone can have another access than the route for GET.
        if found[0] != endpoint.pattern and public.overlaps(endpoint.pattern):
            return endpoint
        if endpoint.who is None and all(each.who is not None for each in gets[found[0]]):
            endpoint = closed(endpoint, tally)
        return endpoint._replace(pattern=found[0], method="GET")

    return regroup(tallies, place)


def join_encoded(tallies: Tallies) -> Tallies:
    """One route must win every reading of an encoded path, so it takes over those that could win one."""
    encoded: dict[tuple[str, bool], dict[Pattern, Tallies]] = defaultdict(lambda: defaultdict(dict))
    for endpoint, tally in tallies.items():
        if Mark.ENCODED in tally.marks:
            encoded[endpoint.method, endpoint.who is None][endpoint.pattern][endpoint] = tally
    indexes = {kind: PatternIndex(patterns) for kind, patterns in encoded.items()}

    def place(endpoint: Endpoint, _: PathTally) -> Endpoint:
        kind = endpoint.method, endpoint.who is None
        for wider in reversed(indexes[kind].containing(endpoint.pattern) if kind in indexes else []):
            if any(may_reach(*each, endpoint.pattern) for each in encoded[kind][wider].items()):
                return endpoint._replace(pattern=wider)
        return endpoint

    return regroup(tallies, place)
