"""Who may call a pattern, and which keys its route needs."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from edge.policies.core.patterns import Pattern
from edge.policies.file.values import ANY_ORIGIN, parse_sender_origin
from edge.policies.review.draft.index import PatternIndex, innermost
from edge.policies.review.draft.roles import choose_roles
from edge.policies.review.draft.shapes import hidden_words
from edge.policies.review.draft.tallies import Endpoint, Mark, PathTally, Tallies, total

DEFAULT_BODY = 2**20
MAX_BODY = 2**60


class Terms(NamedTuple):
    public: bool = False
    roles: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    max_body: int = DEFAULT_BODY
    websocket: bool = False
    encoded_paths: bool = False

    @property
    def strictness(self) -> tuple[bool, bool, int, int]:
        return not self.public, bool(self.roles), -len(self.roles), -len(self.origins)


class MethodEvidence:
    """The successes and refusals of one method."""

    def __init__(self, succeeded: Tallies, refused: Tallies) -> None:
        self.at: dict[Pattern, Tallies] = defaultdict(dict)
        for endpoint, tally in succeeded.items():
            self.at[endpoint.pattern][endpoint] = tally
        self.index = PatternIndex(self.at)
        # Each refusal is under the narrowest pattern that would forward it.
        self.refusals: dict[Pattern, Tallies] = defaultdict(dict)
        for endpoint, tally in refused.items():
            if found := self.index.containing(endpoint.pattern):
                self.refusals[found[0]][endpoint] = tally
        self._terms: dict[Pattern, Terms] = {}

    def inside(self, pattern: Pattern) -> Tallies:
        """The endpoints that contain `pattern`, and may have had a request in it."""
        return {
            endpoint: tally
            for outer in self.index.containing(pattern)
            for endpoint, tally in self.at[outer].items()
            if outer == pattern or may_reach(endpoint, tally, pattern)
        }

    def terms(self, pattern: Pattern) -> Terms:
        """The strictest terms that forward all that may have succeeded in `pattern`."""
        if pattern not in self._terms:
            self._terms[pattern] = self._work_out(pattern)
        return self._terms[pattern]

    def _work_out(self, pattern: Pattern) -> Terms:
        outer = [each for each in self.index.containing(pattern) if each != pattern]
        if not (inside := self.inside(pattern)):
            # Nothing was seen where these patterns overlap.
            return max(map(self.terms, innermost(outer)), key=lambda terms: terms.strictness)
        public = any(endpoint.who is None for endpoint in inside)
        admitted = {endpoint: tally for endpoint, tally in inside.items() if public or not endpoint.shut_out}
        seen = total(admitted.values())
        refused = [
            *self.refusals.get(pattern, ()),
            *(each for wider in outer for each in self.refusals.get(wider, ()) if each.pattern == pattern),
            *(each for wider in outer if self.terms(wider).roles for each in self.refusals.get(wider, ())),
        ]
        callers = {endpoint.who or () for endpoint in admitted if not endpoint.documented}
        if not callers and (limited := [self.terms(each).roles for each in outer if self.terms(each).roles]):
            roles = limited[0]
        else:
            roles = choose_roles(callers, {each.who for each in refused})
        return Terms(
            public,
            () if public else roles,
            _origins(seen.origins, public),
            max(DEFAULT_BODY, 1 << (seen.body_size - 1).bit_length()),
            Mark.WEBSOCKET in seen.marks,
            Mark.ENCODED in seen.marks,
        )


def may_reach(endpoint: Endpoint, tally: PathTally, pattern: Pattern) -> bool:
    """Whether one of the endpoint's requests may be in `pattern`, which overlaps the endpoint's own."""
    if endpoint.documented and endpoint.who is None:
        return False  # a narrower operation has its own `security`
    return all(map(tally.may_have, hidden_words(pattern.segments, endpoint.pattern)))


def _origins(seen: frozenset[str], public: bool) -> tuple[str, ...]:
    listed = set(map(listed_origin, seen))
    if public and None in listed:
        return (ANY_ORIGIN,)
    return tuple(sorted(filter(None, listed)))


@lru_cache(maxsize=256)
def listed_origin(origin: str) -> str | None:
    """None for an origin that no route can list, such as `null`."""
    try:
        parsed = parse_sender_origin(origin)
    except ValueError:
        return None
    return None if parsed == "null" else parsed


def by_method(succeeded: Tallies, refused: Tallies) -> dict[str, MethodEvidence]:
    methods: dict[str, tuple[Tallies, Tallies]] = defaultdict(lambda: ({}, {}))
    for side, tallies in enumerate((succeeded, refused)):
        for endpoint, tally in tallies.items():
            methods[endpoint.method][side][endpoint] = tally
    return {method: MethodEvidence(*sides) for method, sides in methods.items() if sides[0]}
