"""Finds the places in paths that hold names, such as those of users and repositories.

A name looks like any word. It shows only by its company: many different words in one place, with the same
kind of path below each.
"""

from collections import Counter, defaultdict
from collections.abc import Container

from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.shapes import names_no_resource
from edge.policies.review.draft.tallies import Endpoint, Mark, Tallies, regroup
from edge.policies.review.draft.words import (
    is_collection,
    is_plural,
    is_probe,
    is_resource_word,
    is_sensitive,
    is_static_file,
)

# How many different words make a place of names.
IN_A_COLLECTION = 5
WITH_SHARED_PATHS = 8
ANYWHERE = 30
STATIC_FILES = 3

_Segments = tuple[str | None, ...]
# The endpoints below a place, by their segment at that place.
_Branches = dict[str | None, list[Endpoint]]


def merge_names(tallies: Tallies, documented: Container[str], most: int | None = None) -> Tallies:
    """Replace names with wildcards. A place with more than `most` words holds names, whatever they look like.

    Anonymous requests are judged apart from the others, so that they cannot widen what others reach. So are
    requests that were only redirected, which a scanner may have made up.
    """
    finder = _NameFinder(tallies, documented, most)
    kinds: dict[tuple[bool, bool, bool], list[Endpoint]] = defaultdict(list)
    for endpoint, tally in tallies.items():
        if not endpoint.documented and (most or not is_probe(endpoint.pattern.segments)):
            kinds[endpoint.who is None, endpoint.shut_out, tally.only_redirects].append(endpoint)
    for endpoints in kinds.values():
        finder.visit((), endpoints)
    return regroup(tallies, lambda endpoint, _: finder.moved.get(endpoint, endpoint))


class _NameFinder:
    def __init__(self, tallies: Tallies, documented: Container[str], most: int | None) -> None:
        self._tallies, self._documented, self._most = tallies, documented, most
        self.moved: dict[Endpoint, Endpoint] = {}

    def visit(self, prefix: _Segments, endpoints: list[Endpoint]) -> None:
        depth = len(prefix)
        branches: _Branches = defaultdict(list)
        for endpoint in endpoints:
            segments, rest = endpoint.pattern
            if len(segments) > depth:
                branches[segments[depth]].append(endpoint)
            elif segments != prefix:
                self.moved[endpoint] = endpoint._replace(pattern=Pattern(prefix, rest))
        if len(branches) > 1 and (names := self._names(prefix, branches)):
            for name in names:
                branches[None] += branches.pop(name)
            for name in self._named_like_resources(depth, branches) if prefix else ():
                branches[None] += branches.pop(name)
        for segment, below in branches.items():
            self.visit((*prefix, segment), below)

    def _names(self, prefix: _Segments, branches: _Branches) -> list[str]:
        words = [word for word in branches if word and not is_sensitive(word)]
        unknown = [word for word in words if not self._is_reserved(word)]
        if not unknown or (self._most is not None and len(words) > self._most):
            return unknown
        if not names_no_resource(prefix):
            if len(unknown) >= STATIC_FILES and all(map(is_static_file, unknown)):
                return unknown
            # An earlier part of the same log showed that this place holds names.
            if self._held_many_names(len(prefix), branches.get(None, [])):
                return unknown
        resources = len(words) - len(unknown) + sum(map(is_plural, unknown))
        if resources * 2 > len(words) or len(unknown) < IN_A_COLLECTION:
            return []
        if prefix and names_no_resource(prefix) and prefix[-1] is not None:
            return []  # what follows /api/v1 are resources, however alike they are
        return _alike(prefix, {word: branches[word] for word in unknown})

    def _named_like_resources(self, depth: int, branches: _Branches) -> list[str]:
        """A repository may be called `docs`. It then has the same words below it as the others have."""
        usual = _literals(branches[None], depth + 1)
        return [
            word
            for word, below in branches.items()
            if word and not is_sensitive(word) and word not in self._documented
            if _mostly_in(usual, _literals(below, depth + 1))
        ]

    def _is_reserved(self, word: str) -> bool:
        return word in self._documented or is_resource_word(word)

    def _held_many_names(self, depth: int, endpoints: list[Endpoint]) -> bool:
        return any(
            Mark.MANY_WORDS in self._tallies[each].marks and each.pattern.segments.index(None) == depth
            for each in endpoints
        )


def _alike(prefix: _Segments, branches: dict[str, list[Endpoint]]) -> list[str]:
    """The words that have the same kind of path below them as enough of the others."""
    depth = len(prefix) + 1
    literals = {word: _literals(below, depth) for word, below in branches.items()}
    counts = Counter(pair for pairs in literals.values() for pair in pairs)
    in_a_collection = bool(prefix) and is_collection(prefix[-1])
    needed = IN_A_COLLECTION if in_a_collection else WITH_SHARED_PATHS
    sharing = [word for word, pairs in literals.items() if any(counts[pair] >= needed for pair in pairs)]
    if not prefix:
        # At the root, a word with nothing like it is a page of its own.
        outlines = {_outline(each, depth) for word in sharing for each in branches[word]}
        return [
            word
            for word, below in branches.items()
            if "." not in word and any(_outline(each, depth) in outlines for each in below)
        ]
    if sharing or len(branches) >= ANYWHERE:
        return list(branches)
    kinds = {word: {_outline(each, depth) for each in below} for word, below in branches.items()}
    common = Counter(kind for each in kinds.values() for kind in each)
    return list(branches) if in_a_collection and max(common.values()) >= needed else []


def _literals(endpoints: list[Endpoint], depth: int) -> set[tuple[int, str]]:
    """Two words share a path if the same literal stands at the same depth below both, as `issues` does."""
    return {(at, word) for each in endpoints for at, word in enumerate(each.pattern.segments[depth:]) if word}


def _mostly_in(usual: set[tuple[int, str]], own: set[tuple[int, str]]) -> bool:
    """Only the nearest words count, because those further down may be names again."""
    nearest = min((at for at, _ in own), default=0)
    words = {pair for pair in own if pair[0] == nearest}
    return len(words & usual) * 2 > len(words)


def _outline(endpoint: Endpoint, depth: int) -> tuple[str, _Segments]:
    """The method, and the path from `depth` on with only its well-known words."""
    below = endpoint.pattern.segments[depth:]
    return endpoint.method, tuple(word if word and is_resource_word(word) else None for word in below)
