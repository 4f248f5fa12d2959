"""Avoids two clashes: of literals that differ only in case, and of routes with the edge's own pages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from edge.policies.core.own_pages import OwnPages
from edge.policies.core.paths import fold_case
from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.shapes import hidden_words
from edge.policies.review.draft.tallies import DraftError, Endpoint, Mark, PathTally, Tallies, closed, regroup


def merge_spellings(tallies: Tallies) -> Tallies:
    """Replace the rarer spellings with a wildcard, the only way to forward them. It is never public."""
    while conflicts := case_conflicts(endpoint.pattern for endpoint in tallies):
        tallies = _widen(tallies, conflicts)
    return tallies


def _widen(tallies: Tallies, conflicts: set[tuple[str | None, ...]]) -> Tallies:
    places: dict[Endpoint, list[tuple[int, str]]] = {}
    weights = Counter[tuple[int, str]]()
    for endpoint, tally in tallies.items():
        segments = endpoint.pattern.segments
        places[endpoint] = [(at, s) for at, s in enumerate(segments) if s and segments[: at + 1] in conflicts]
        weights.update(dict.fromkeys(places[endpoint], tally.requests + tally.operations))
    by_weight = sorted(weights, key=lambda place: (weights[place], place))
    usual = {(at, fold_case(literal)): literal for at, literal in by_weight}
    rare: dict[str, PatternIndex] = defaultdict(PatternIndex)
    for endpoint, found in places.items():
        if any(usual[at, fold_case(literal)] != literal for at, literal in found):
            rare[_as_get(endpoint.method)].add(_folded(endpoint.pattern))

    def place(endpoint: Endpoint, tally: PathTally) -> Endpoint:
        # The edge refuses a rare spelling if the usual one has another rule, so they must share a route.
        if not places[endpoint] or not rare[_as_get(endpoint.method)].overlaps(_folded(endpoint.pattern)):
            return endpoint
        tally.mark(Mark.SPELLINGS)
        segments, rest = endpoint.pattern
        wider = tuple(None if (at, each) in places[endpoint] else each for at, each in enumerate(segments))
        if endpoint.who is None:
            endpoint = closed(endpoint, tally)
        return endpoint._replace(pattern=Pattern(wider, rest))

    return regroup(tallies, place)


def _as_get(method: str) -> str:
    return "GET" if method == "HEAD" else method


def _folded(pattern: Pattern) -> Pattern:
    return Pattern(tuple(segment and fold_case(segment) for segment in pattern.segments), pattern.rest)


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
            endpoint.pattern.contains(page) and _may_have_seen(endpoint, tally, page)
            for endpoint, tally in tallies.items()
            for page in pages
        )
        if not taken and not case_conflicts([*patterns, *pages]):
            return prefix
    raise DraftError("the sources leave no path free for the edge's own pages")


def _may_have_seen(endpoint: Endpoint, tally: PathTally, page: Pattern) -> bool:
    """Letter case is ignored, because the edge refuses `/Health` while it has `/health`."""
    hidden = set(map(fold_case, tally.hidden or ()))
    return all(
        word in hidden or tally.may_have(word) for word in hidden_words(page.segments, endpoint.pattern)
    )


def _prefixes(seen: tuple[str, ...] | None) -> Iterator[tuple[str, ...]]:
    yield seen or ()
    for depth in range(1, 4):
        yield ("_edge",) * depth
    # A tally that hid very many words may have had any but the well-known ones.
    yield "_edge", "internal", "status"
