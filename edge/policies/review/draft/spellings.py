"""Avoids two clashes: of literals that differ only in case, and of routes with the edge's own pages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from edge.policies.core.own_pages import OwnPages
from edge.policies.core.paths import fold_case
from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.tallies import DraftError, Endpoint, Mark, Tallies, Tally, regroup
from edge.policies.review.draft.terms import may_reach


def merge_spellings(tallies: Tallies) -> Tallies:
    """Replace such literals with a wildcard, which is the only way to forward both. It is never public."""
    while conflicts := case_conflicts(endpoint.pattern for endpoint in tallies):

        def widen(endpoint: Endpoint, tally: Tally) -> Endpoint:
            segments, rest = endpoint.pattern
            places = [at for at in range(len(segments)) if segments[: at + 1] in conflicts]
            if not places:
                return endpoint
            tally.mark(Mark.SPELLINGS)
            if endpoint.who is None:
                tally.mark(Mark.KEPT_CLOSED)
            wider = tuple(None if at in places else segment for at, segment in enumerate(segments))
            return endpoint._replace(pattern=Pattern(wider, rest), who=endpoint.who or ())

        tallies = regroup(tallies, widen)
    return tallies


def case_conflicts(patterns: Iterable[Pattern]) -> set[tuple[str | None, ...]]:
    """The prefixes whose last literal has another spelling after a prefix that overlaps theirs."""
    places: dict[tuple[int, str], dict[str, set[Pattern]]] = defaultdict(lambda: defaultdict(set))
    for segments, _ in patterns:
        for at, literal in enumerate(segments):
            if literal:
                places[at, fold_case(literal)][literal].add(Pattern(segments[:at]))
    conflicts = set()
    for spellings in (each for each in places.values() if len(each) > 1):
        before: dict[Pattern, set[str]] = defaultdict(set)
        for literal, prefixes in spellings.items():
            for prefix in prefixes:
                before[prefix].add(literal)
        index = PatternIndex(before)
        for prefix, literals in before.items():
            if len({each for other in index.overlapping(prefix) for each in before[other]}) > 1:
                conflicts |= {(*prefix.segments, literal) for literal in literals}
    return conflicts


def pages_prefix(tallies: Tallies, seen: tuple[str, ...] | None) -> tuple[str, ...]:
    """Where the edge's pages are in nobody's way. `seen` is where a log of the edge shows them."""
    patterns = {endpoint.pattern for endpoint in tallies}
    for prefix in _prefixes(seen):
        pages = OwnPages(prefix).patterns()
        taken = any(
            endpoint.pattern.contains(page) and may_reach(endpoint._replace(who=()), tally, page)
            for endpoint, tally in tallies.items()
            for page in pages
        )
        if not taken and not case_conflicts([*patterns, *pages]):
            return prefix
    raise DraftError("the sources leave no path free for the edge's own pages")


def _prefixes(seen: tuple[str, ...] | None) -> Iterator[tuple[str, ...]]:
    yield seen or ()
    for depth in range(1, 4):
        yield ("_edge",) * depth
    # A tally that hid very many words may have had any but the well-known ones.
    yield "_edge", "internal", "status"
