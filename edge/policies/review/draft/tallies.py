"""What the sources show, counted by pattern, method and caller."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.shapes import hidden_words
from edge.policies.review.draft.words import is_resource_word

MAX_HIDDEN_WORDS = 100
MAX_ORIGINS = 20
# A signed-in caller's roles, which are empty if they are not known. None is anonymous.
Who = tuple[str, ...] | None


class DraftError(ValueError):
    """No policy can be drafted. The text says why."""


class Endpoint(NamedTuple):
    pattern: Pattern
    method: str
    who: Who
    # From an OpenAPI document, and not from traffic.
    documented: bool = False
    # The requests had no login, and do not make the route public. They give it no role and no other key.
    shut_out: bool = False

    @property
    def order(self) -> tuple[object, ...]:
        caller = self.who is None, self.who or (), self.documented, self.shut_out
        return pattern_order(self.pattern), self.method, *caller


def pattern_order(pattern: Pattern) -> tuple[tuple[str, ...], bool]:
    return tuple(segment or "" for segment in pattern.segments), pattern.rest


class Mark(Enum):
    """Something that is true of at least one of a tally's requests or operations."""

    WEBSOCKET = auto()
    ENCODED = auto()
    CUT = auto()
    PARTIAL = auto()
    STATIC_FILE = auto()
    # The source shows that it had no credential.
    NO_LOGIN = auto()
    # It was redirected, so its other origin or its large body was not counted.
    REDIRECT_NEEDS_KEYS = auto()
    # It had no login, but the response was a redirect, which may have led to the sign-in page.
    REDIRECTED_ANONYMOUS = auto()
    # The source shows it as open, but a public route would open more.
    KEPT_CLOSED = auto()
    SPELLINGS = auto()
    # Why the edge refused it.
    DENIED = auto()
    NETWORK_DENIED = auto()
    NO_ROUTE = auto()
    RATE_LIMITED = auto()
    # More words were hidden than `hidden` holds.
    MANY_WORDS = auto()


@dataclass(slots=True)
class PathTally:
    operations: int = 0
    statuses: dict[int, int] = field(default_factory=dict)
    # How many of the successes had which caller. The source does not show the callers of the others.
    anonymous: int = 0
    signed_in: int = 0
    on_public_route: int = 0
    marks: frozenset[Mark] = frozenset()
    # The words that stood where the pattern has wildcards.
    hidden: set[str] | None = None
    body_size: int = 0
    # The other origins whose pages wrote.
    origins: frozenset[str] = frozenset()
    # Writes, by a hash of the client's address. No client sent more than the greatest count.
    writes: dict[int, int] | None = None
    parameters: tuple[str, ...] = ()
    # The patterns that `fold` replaced.
    folded: tuple[Pattern, ...] = ()
    # One real path, to check the draft with. It may hold a secret, so it is never printed.
    sample: str = ""

    @property
    def requests(self) -> int:
        return sum(self.statuses.values())

    @property
    def only_redirects(self) -> bool:
        """A redirect alone does not show that a path exists."""
        return not self.operations and all(map(is_redirect, self.statuses or (0,)))

    def mark(self, mark: Mark) -> None:
        if mark not in self.marks:
            self.marks |= {mark}

    def hide(self, words: Collection[str]) -> None:
        if self.hidden is None:
            self.hidden = set()
        if Mark.MANY_WORDS in self.marks:
            self.hidden.update(word for word in words if _is_always_kept(word))
            return
        self.hidden.update(words)
        if len(self.hidden) > MAX_HIDDEN_WORDS:
            self.mark(Mark.MANY_WORDS)
            self.hidden = set(filter(_is_always_kept, self.hidden))

    def may_have(self, word: str) -> bool:
        """Whether a request may have had `word` where the pattern has a wildcard."""
        if self.hidden is not None and word in self.hidden:
            return True
        return Mark.MANY_WORDS in self.marks and not _is_always_kept(word)

    def add(self, other: "PathTally") -> None:
        self.operations += other.operations
        self.anonymous += other.anonymous
        self.signed_in += other.signed_in
        self.on_public_route += other.on_public_route
        for status, count in other.statuses.items():
            self.statuses[status] = self.statuses.get(status, 0) + count
        if other.marks:
            self.marks |= other.marks
        if other.hidden:
            self.hide(other.hidden)
        self.body_size = max(self.body_size, other.body_size)
        if other.origins:
            self.origins = frozenset(sorted(self.origins | other.origins)[:MAX_ORIGINS])
        if other.writes:
            self.writes = writes = self.writes or {}
            for client, count in other.writes.items():
                writes[client] = writes.get(client, 0) + count
        self.parameters = self.parameters or other.parameters
        self.folded += other.folded
        self.sample = self.sample or other.sample


def is_redirect(status: int) -> bool:
    return 300 <= status < 400 and status != 304


def _is_always_kept(word: str) -> bool:
    """There are few such words, so a tally always knows whether it has seen `admin`."""
    return word.islower() and word.isalpha() and is_resource_word(word)


Tallies = dict[Endpoint, PathTally]


def total(tallies: Iterable[PathTally]) -> PathTally:
    result = PathTally()
    for tally in tallies:
        result.add(tally)
    return result


def is_solid(tallies: Tallies) -> bool:
    """Whether they show more than redirects, and more than callers whom the route shuts out."""
    return any(not (endpoint.shut_out or tally.only_redirects) for endpoint, tally in tallies.items())


def closed(endpoint: Endpoint, tally: PathTally) -> Endpoint:
    """Where the tally of a public endpoint goes if its route must need a login."""
    tally.mark(Mark.KEPT_CLOSED)
    return endpoint._replace(who=(), shut_out=Mark.NO_LOGIN in tally.marks)


def regroup(tallies: Tallies, place: Callable[[Endpoint, PathTally], Endpoint]) -> Tallies:
    """Move each tally to the endpoint that `place` gives, whose pattern must contain the old one."""
    result: Tallies = {}
    for endpoint, tally in tallies.items():
        moved = place(endpoint, tally)
        known = result.setdefault(moved, tally)
        if known is not tally:
            known.add(tally)
        if moved.pattern != endpoint.pattern:
            known.hide(hidden_words(endpoint.pattern.segments, moved.pattern))
    return result
