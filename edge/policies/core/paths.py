"""Splits a request target into decoded segments. Refuses paths that backends interpret in different ways."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote, unquote

# Fast path: most paths have no escape, dot segment or unusual character, and need no further check.
_IS_SIMPLE_PATH = re.compile(r"(?:/[\w~:@,=+-][\w~:@,=+.-]*+)*+/?", re.ASCII).fullmatch
ESCAPE = re.compile(r"%(?:[0-9a-f]{2}|u[0-9a-f]{4})", re.IGNORECASE)
BROKEN_ESCAPE = re.compile(r"%(?![0-9a-f]{2})", re.IGNORECASE)
UNICODE_ESCAPE = re.compile(r"%u([0-9a-f]{4})", re.IGNORECASE)
# Overlong UTF-8 for an ASCII character, as it looks after decoding with surrogateescape.
OVERLONG = re.compile("(?:\udcc0|\udcc1|\udce0\udc80|\udce0\udc81|\udcf0\udc80\udc80)[\udc80-\udcbf]")
_DOT_SEGMENT = re.compile(r"/\.\.? *(?:[/;?#]|\Z)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
SURROGATE = re.compile("[\ud800-\udfff]")
_DECODING_ROUNDS = 8


class PathRefused(ValueError):
    def __init__(self, status: int, code: str, cause: str) -> None:
        super().__init__(f"the path has {cause}")
        self.status = status
        self.code = code


def read_path(target: str) -> tuple[str, ...]:
    """The decoded segments of a target, without its query or a trailing slash. Raises PathRefused."""
    path = target.partition("?")[0]
    if not path.startswith("/"):
        raise PathRefused(400, "bad_request", "no leading slash")
    if not _IS_SIMPLE_PATH(path):
        if cause := _traversal_cause(path):
            raise PathRefused(403, "path_traversal", cause)
        decoded = unquote(path, errors="surrogateescape")
        if cause := _ambiguity_cause(path, decoded):
            raise PathRefused(400, "ambiguous_path", cause)
        path = decoded
    return tuple(path.removesuffix("/").split("/")[1:])


def write_path(segments: Iterable[str]) -> str:
    """A target that `read_path` reads as these segments."""
    return "/" + "/".join(quote(segment, safe=":@,=+", errors="surrogatepass") for segment in segments)


def fold_case(segment: str) -> str:
    """A comparison key: equal for two segments that a case-insensitive backend could treat as the same."""
    if segment.isascii():
        return segment.lower()
    # Converting to upper case first maps the Turkish dotless i to ASCII i, as Java's equalsIgnoreCase does.
    return segment.replace("İ", "i").upper().casefold()


def _traversal_cause(path: str) -> str | None:
    """Name what makes the path a possible traversal, after decoding it in every way that a backend might."""
    # Escapes that are nested deeper than this are refused later, by `_ambiguity_cause`.
    for _ in range(_DECODING_ROUNDS):
        if "%" not in path:
            break
        path = UNICODE_ESCAPE.sub(lambda found: chr(int(found[1], 16)), path)
        path = unquote(path, errors="surrogateescape")
    path = OVERLONG.sub(lambda found: chr((ord(found[0][-2]) & 1) << 6 | ord(found[0][-1]) & 0x3F), path)
    if not path.isascii():
        # One character at a time: normalising a run of combining marks takes quadratic time.
        path = "".join(unicodedata.normalize("NFKC", char) for char in path)
    if _DOT_SEGMENT.search(path):
        return "a dot segment"
    if "\\" in path:
        return "a backslash"
    if _CONTROL.search(path):
        return "a control character"
    return None


def _ambiguity_cause(path: str, decoded: str) -> str | None:
    if "//" in path:
        return "a doubled slash"
    if ";" in decoded:
        return "a semicolon (;)"
    if decoded.count("/") != path.count("/"):
        return "an escaped slash (%2F)"
    if BROKEN_ESCAPE.search(path):
        return "a % that starts no escape"
    if ESCAPE.search(decoded):
        return "an escape inside an escape"
    if "#" in path:
        return "a fragment (#)"
    if SURROGATE.search(decoded):
        return "bytes that are not UTF-8"
    return None
