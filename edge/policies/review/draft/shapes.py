"""Turns a request's path, or an operation's template, into the narrowest pattern that can forward it."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from edge.policies.core.paths import PathRefused, read_path, write_path
from edge.policies.core.patterns import MAX_LENGTH, MAX_SEGMENTS, Pattern
from edge.policies.core.readings import readings
from edge.policies.review.draft.segments import is_id, looks_random
from edge.policies.review.draft.words import BEFORE_A_SECRET, is_api_prefix, is_resource_word
from edge.policies.review.templates import PARAMETER, expansions

MAX_PARAMETER_CHARS = 24
# What a pattern may need besides its literals, if every segment becomes a `{name}`.
_WILDCARD_CHARS = MAX_PARAMETER_CHARS + len("/{99...}")
# Stands for a parameter while a template is read as a path. It is a private-use character.
_VALUE = "\ue000"
_BUILT_FILE = re.compile(r"[A-Za-z][\w~-]{0,30}[.-][\w-]{6,20}\.(?:css|m?js)(?:\.map)?").fullmatch
_PLAIN = re.compile(r"[\w.{}-]{0,40}").fullmatch


class Shape(NamedTuple):
    pattern: Pattern
    # The words of the path that the pattern does not have as literals.
    hidden: frozenset[str] = frozenset()
    encoded: bool = False
    # The path was too long for a pattern, which ends in `{rest...}` for that reason.
    cut: bool = False
    # For a template: the name of the parameter in each segment, and whether one is only a part of a segment.
    parameters: tuple[str, ...] = ()
    partial: bool = False


class NoShape(ValueError):
    """No route can forward the path. The text says why."""


def request_shape(target: str, documented: Container[str]) -> Shape:
    """`documented` holds the literals of the OpenAPI documents, which are never ids. Raises NoShape."""
    paths = _readings(target)
    shape = _cover([_without_ids(path[: MAX_SEGMENTS + 1], documented) for path in paths], len(target))
    return shape if len(paths) == 1 else _encoded(shape)


def _without_ids(path: Sequence[str], documented: Container[str]) -> tuple[str | None, ...]:
    segments: list[str | None] = []
    before = ""
    for segment in path:
        if segment in documented or (before == "api" and is_api_prefix(segment)):
            value = False
        elif before in BEFORE_A_SECRET or segment.isdigit():
            value = segment.isdigit() or not is_resource_word(segment)
        else:
            # At the root, a `{name}` for one built file would match every page.
            value = not segment or (is_id(segment) and not (len(path) == 1 and _BUILT_FILE(segment)))
        segments.append(None if value else segment)
        before = segment.lower()
    return tuple(segments)


def template_shape(template: str) -> Shape:
    """Raises NoShape."""
    parts, *longer = expansions(template, 0)
    # `{a+}` needs one segment at least. The other forms of a parameter of several segments may be empty.
    whole = len(parts) - bool(longer and not parts[-1].endswith("+}"))
    paths = _readings(write_path(PARAMETER.sub(_VALUE, part) for part in parts[:whole]))
    masked = [tuple(None if _VALUE in s or not s or looks_random(s) else s for s in path) for path in paths]
    shape = _cover(masked, MAX_LENGTH, rest=bool(longer))._replace(
        parameters=tuple(map(_parameter_name, parts)),
        partial=any(
            literal is None and not PARAMETER.fullmatch(part)
            for literal, part in zip(masked[0], parts, strict=False)
        ),
    )
    return shape if len(paths) == 1 else _encoded(shape)


def _parameter_name(part: str) -> str:
    found = PARAMETER.search(part)
    name = found and re.search(r"[A-Za-z][\w-]*", found[0], re.ASCII)
    return name[0][:MAX_PARAMETER_CHARS] if name and not looks_random(name[0]) else ""


def _readings(target: str) -> list[tuple[str, ...]]:
    """One reading for a plain path, and two or more for an encoded path."""
    try:
        return [read_path(target)]
    except PathRefused as refusal:
        if refusal.code == "ambiguous_path" and (found := readings(target)):
            return [*found, found[0]]
        raise NoShape(f"no policy can forward it, because {refusal}") from None


def _cover(paths: list[tuple[str | None, ...]], characters: int, rest: bool = False) -> Shape:
    """The narrowest pattern that matches all `paths`. `characters` is about the length of their text."""
    segments = paths[0]
    if len(paths) > 1:
        segments = tuple(same[0] if len(set(same)) == 1 else None for same in zip(*paths, strict=False))
        rest = rest or any(len(path) > len(segments) for path in paths)
    fitting = _fitting(segments, rest) if len(segments) > 16 or characters > 150 else len(segments)
    cut = fitting < len(segments)
    pattern = Pattern(segments[:fitting], rest or cut)
    if len(paths) == 1 and not cut:
        return Shape(pattern)
    hidden = (word for path in paths for word in hidden_words(path, pattern))
    return Shape(pattern, frozenset(hidden), cut=cut)


def _fitting(segments: tuple[str | None, ...], rest: bool) -> int:
    """How many of the segments a pattern can hold."""
    widths = [max(len(str(Pattern((segment,)))), _WILDCARD_CHARS) for segment in segments[:MAX_SEGMENTS]]
    if len(segments) + rest <= MAX_SEGMENTS and sum(widths) + rest * _WILDCARD_CHARS <= MAX_LENGTH:
        return len(segments)
    count = min(len(segments), MAX_SEGMENTS - 1)
    while sum(widths[:count]) + _WILDCARD_CHARS > MAX_LENGTH:
        count -= 1
    return count


def _encoded(shape: Shape) -> Shape:
    if names_no_resource(shape.pattern.segments) and shape.pattern.rest:
        raise NoShape("it is encoded, and only a route for a whole site or API wins all its readings")
    return shape._replace(encoded=True)


def names_no_resource(segments: Sequence[str | None]) -> bool:
    """Whether no segment names a resource, as in `/api/v1/{name}`."""
    return all(segment is None or is_api_prefix(segment) for segment in segments)


def has_wildcard(pattern: Pattern) -> bool:
    return pattern.rest or None in pattern.segments


def hidden_words(segments: Sequence[str | None], wider: Pattern) -> list[str]:
    """The literals that `wider` matches with a wildcard."""
    kept = wider.segments
    return [word for at, word in enumerate(segments) if word and (at >= len(kept) or kept[at] is None)]


def masked_path(target: str) -> str:
    """For a message about a path that has no shape. It has no id, and nothing that may be a secret."""
    parts = re.split("[?#]", target, maxsplit=1)[0].split("/")[1:]
    words = _without_ids([unquote(part) or "-" for part in parts[:8]], ())
    shown = (part if word and _PLAIN(part) else "{...}" for part, word in zip(parts, words, strict=False))
    return "/" + "/".join(shown) + "/..." * (len(parts) > 8)
