"""Ranks requests as examples, so that a report shows the one that a reviewer would worry about."""

from collections.abc import Iterable

from edge.policies.core.patterns import Pattern
from edge.policies.core.routes import METHODS, UNNAMED_METHOD

# Everyday writes come first, then GET. A rare method would make a real risk look theoretical.
_BY_HARM = dict.fromkeys(("DELETE", "POST", "PUT", "PATCH", "GET", *METHODS, UNNAMED_METHOD))
_RANKS = {method: rank for rank, method in enumerate(_BY_HARM)}


def method_rank(method: str) -> int:
    """A sort key: the method that can do the most harm is first."""
    return _RANKS.get(method, len(_RANKS))


def has_empty_rest(path: tuple[str, ...], patterns: Iterable[Pattern]) -> bool:
    """Whether the path leaves a `{rest...}` empty, as `/v1/admin` does. Backends seldom serve such a path."""
    return any(pattern.rest and len(pattern.segments) == len(path) for pattern in patterns)
