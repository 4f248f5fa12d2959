"""The ways in which a backend could read an *encoded path*: one with `%2F`, `;`, `%3B` or `%25`.

A backend may decode once or twice, and may split at slashes before or after it decodes. It may drop a
segment's parameters (`;a=1`, as Tomcat does), cut the path at the first `;`, and merge slashes. A *reading*
is the result of any sequence of these steps.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from edge.policies.core.paths import BROKEN_ESCAPE, ESCAPE, OVERLONG, SURROGATE, UNICODE_ESCAPE

MAX_ENCODED_PATH_CHARS = 2048

# Stands for a slash at which the path has been split. A path with a control character never gets this far.
_SPLIT = "\0"
_PARAMETERS = re.compile(f";[^{_SPLIT}]*")
_REPEATED_SPLITS = re.compile(f"{_SPLIT}+")


def readings(target: str) -> list[tuple[str, ...]]:
    """Every reading of a path that is no traversal. Empty if the path is ambiguous in another way too.

    The first is the reading of RFC 3986: split at real slashes, then decoded once.
    """
    path = target.partition("?")[0]
    if not _has_only_allowed_encodings(path):
        return []
    steps = [(path.replace("/", _SPLIT), 0)]
    seen = set(steps)
    for step in steps:  # the loop appends new steps to the list
        for following in _next_steps(*step):
            if following not in seen:
                seen.add(following)
                steps.append(following)
    texts = dict.fromkeys(text.removesuffix(_SPLIT) for text, decodings in steps if decodings)
    found = [tuple(text.split(_SPLIT)[1:]) for text in texts]
    return [] if any("." in segments or ".." in segments for segments in found) else found


def _has_only_allowed_encodings(path: str) -> bool:
    if len(path) > MAX_ENCODED_PATH_CHARS or "//" in path or "#" in path or BROKEN_ESCAPE.search(path):
        return False
    once = unquote(path, errors="surrogateescape")
    return not (
        SURROGATE.search(once)
        or UNICODE_ESCAPE.search(once)
        or OVERLONG.search(unquote(once, errors="surrogateescape"))
        or ESCAPE.search(unquote(once, errors="ignore"))
    )


def _next_steps(text: str, decodings: int) -> Iterator[tuple[str, int]]:
    if decodings < 2:
        # A second decoding can give bytes that are not UTF-8. Only a backend that drops them gets a literal.
        yield unquote(text, errors="ignore"), decodings + 1
    yield text.replace("/", _SPLIT), decodings
    yield _PARAMETERS.sub("", text), decodings
    yield text.partition(";")[0], decodings
    yield _REPEATED_SPLITS.sub(_SPLIT, text), decodings
