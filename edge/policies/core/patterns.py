"""Path patterns: parsing them, and comparing them as sets of paths (containment and intersection)."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import quote

from edge.policies.core.paths import read_path
from edge.policies.core.problems import quoted

MAX_SEGMENTS = 32
MAX_LENGTH = 1024
# No pattern is longer, with the edge's own pages below a prefix. Further segments do not change a state.
DEEPEST = MAX_SEGMENTS + 3

_ONE_SEGMENT = re.compile(r"\{[\w-]+\}").fullmatch
_REST_OF_PATH = re.compile(r"\{[\w-]+\.\.\.\}").fullmatch
# The wildcards and regular expressions of other routers. They are refused, because read as literals they
# would match no real path, and a deny that used them would deny nothing.
_OTHER_ROUTER_SYNTAX = re.compile(r"[{}*<>｛｝\[\]|^]|\A:|\$\Z|\A(?:\.\.\.|…|\.\+|\(\.\+\))\Z").search


class Pattern(NamedTuple):
    """Each of `segments` is a literal, or None for any one segment. With `rest`, more segments may follow."""

    segments: tuple[str | None, ...]
    rest: bool = False

    def matches(self, path: Sequence[str | None]) -> bool:
        if len(path) < len(self.segments) or (len(path) > len(self.segments) and not self.rest):
            return False
        return all(ours is None or ours == theirs for ours, theirs in zip(self.segments, path, strict=False))

    def contains(self, other: "Pattern") -> bool:
        """Whether this pattern matches every path that `other` matches."""
        return (self.rest or not other.rest) and self.matches(other.segments)

    def intersection(self, other: "Pattern") -> "Pattern":
        """The pattern for the paths that match both patterns. There must be at least one such path."""
        segments = tuple(ours or theirs for ours, theirs in zip_longest(self.segments, other.segments))
        return Pattern(segments, self.rest and other.rest)

    @property
    def specificity(self) -> tuple[int, int, bool]:
        """A sort key. A pattern that is strictly inside another has the greater key."""
        return len(self.segments) - self.segments.count(None), len(self.segments), not self.rest

    def __str__(self) -> str:
        parts = [_escape_literal(segment) if segment else "{any}" for segment in self.segments]
        return "/" + "/".join(parts + ["{rest...}"] * self.rest)


EVERY_PATH = Pattern((), rest=True)


def _escape_literal(literal: str) -> str:
    """The literal as it must be written in a policy file, percent-encoded if necessary."""
    if (
        literal.isprintable()
        and not _OTHER_ROUTER_SYNTAX(literal)
        and not any(char in literal for char in " %?#")
    ):
        return literal
    return quote(literal, safe="").replace(".", "%2E")


def parse_pattern(text: str) -> Pattern:
    """Parse a route's `path`. Raises ValueError with a message that says how to correct the text."""
    if len(text) > MAX_LENGTH or text.count("/") > MAX_SEGMENTS:
        raise ValueError(f"a path has at most {MAX_LENGTH} characters and {MAX_SEGMENTS} segments")
    if not text.startswith("/"):
        raise ValueError(f"{quoted(text)} must start with a slash, as in /v1/{{rest...}}")
    if "?" in text:
        raise ValueError("a route never looks at the query; remove the ? and what follows")
    if any(char.isspace() or not char.isprintable() for char in text):
        raise ValueError(f"{quoted(text)} has a space or an invisible character; write a space as %20")
    literals = read_path(text)
    # Look for wildcards in the undecoded text, so that an escape such as %2A is always a literal.
    parts = text.removesuffix("/").split("/")[1:]
    rest = bool(parts and _REST_OF_PATH(parts[-1]))
    return Pattern(tuple(map(_segment, parts[:-1] if rest else parts, literals)), rest)


def _segment(part: str, literal: str) -> str | None:
    if _ONE_SEGMENT(part):
        return None
    if _REST_OF_PATH(part):
        raise ValueError(f"{quoted(part)} takes the rest of the path, so it must come last")
    if _OTHER_ROUTER_SYNTAX(part):
        raise ValueError(
            f"{quoted(part)} is not a segment; write a literal, {{name}} for any one segment, "
            "or a last {name...} for any number"
        )
    return literal
