"""Adjusts the endpoints to what a policy can express, and to what it would be rash to open."""

from collections import defaultdict

from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.shapes import is_bare
from edge.policies.review.draft.tallies import Endpoint, Mark, PathTally, Tallies, regroup
from edge.policies.review.draft.terms import may_reach
from edge.policies.review.draft.words import is_probe


def has_catch_all(tallies: Tallies) -> bool:
    """Whether a scanner's probe got 200, as it does from a site that has one page for every path."""
    return any(
        is_probe(endpoint.pattern.segments) and 200 in tally.statuses for endpoint, tally in tallies.items()
    )


def close_doubtful(tallies: Tallies, catch_all: bool) -> Tallies:
    """Require a login where a public route would open more than the sources show to be open."""
    private: dict[str, PatternIndex] = defaultdict(PatternIndex)
    for endpoint in tallies:
        if endpoint.documented and endpoint.who is not None:
            private[endpoint.method].add(endpoint.pattern)

    def is_doubtful(endpoint: Endpoint, tally: PathTally) -> bool:
        pattern = endpoint.pattern
        if not endpoint.documented:
            wide = (None in pattern.segments or pattern.rest) and is_bare(pattern.segments)
            return catch_all and wide and Mark.WAS_PUBLIC not in tally.marks
        # `{name}.png` becomes `{name}`, which also matches what the other operation protects.
        widened = not tally.marks.isdisjoint((Mark.PARTIAL, Mark.ENCODED, Mark.CUT))
        return any(
            other == pattern or (widened and other.contains(pattern))
            for other in private[endpoint.method].overlapping(pattern)
        )

    def place(endpoint: Endpoint, tally: PathTally) -> Endpoint:
        return _closed(endpoint, tally) if endpoint.who is None and is_doubtful(endpoint, tally) else endpoint

    return regroup(tallies, place)


def _closed(endpoint: Endpoint, tally: PathTally) -> Endpoint:
    tally.mark(Mark.KEPT_CLOSED)
    return endpoint._replace(who=())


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
            endpoint = _closed(endpoint, tally)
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
