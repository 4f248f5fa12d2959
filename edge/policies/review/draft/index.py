"""Finds the patterns that contain or overlap a pattern, without comparing it with each."""

from collections.abc import Iterable, Iterator

from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.tallies import pattern_order


class PatternIndex:
    """A tree with one level for each segment."""

    __slots__ = ("_children", "_ends")

    def __init__(self, patterns: Iterable[Pattern] = ()) -> None:
        self._children: dict[str | None, PatternIndex] = {}
        self._ends: list[Pattern] = []
        for pattern in patterns:
            self.add(pattern)

    def add(self, pattern: Pattern) -> None:
        node = self
        for segment in pattern.segments:
            if segment not in node._children:
                node._children[segment] = PatternIndex()
            node = node._children[segment]
        if pattern not in node._ends:
            node._ends.append(pattern)

    def containing(self, pattern: Pattern) -> list[Pattern]:
        """The narrowest comes first. `pattern` itself counts."""
        found: list[Pattern] = []
        nodes = [self]
        for segment in pattern.segments:
            found += (end for node in nodes for end in node._ends if end.rest)
            keys = (None,) if segment is None else (segment, None)
            nodes = [node._children[key] for node in nodes for key in keys if key in node._children]
            if not nodes:
                break
        found += (end for node in nodes for end in node._ends if end.rest or not pattern.rest)
        return sorted(found, key=widest_first, reverse=True) if len(found) > 1 else found

    def overlaps(self, pattern: Pattern) -> bool:
        return next(self.overlapping(pattern), None) is not None

    def overlapping(self, pattern: Pattern, depth: int = 0) -> Iterator[Pattern]:
        """The patterns that have a path in common with `pattern`."""
        ended = depth >= len(pattern.segments)
        yield from (end for end in self._ends if ended or end.rest)
        if ended and not pattern.rest:
            return
        if ended or (literal := pattern.segments[depth]) is None:
            children = list(self._children.values())
        else:
            children = [self._children[key] for key in (literal, None) if key in self._children]
        for child in children:
            yield from child.overlapping(pattern, depth + 1)


def widest_first(pattern: Pattern) -> tuple[object, ...]:
    """A sort key. A pattern comes after all that contain it."""
    return pattern.specificity, pattern_order(pattern)


def innermost(patterns: list[Pattern]) -> list[Pattern]:
    """Those that contain none of the others."""
    return [one for one in patterns if not any(one != other and one.contains(other) for other in patterns)]
