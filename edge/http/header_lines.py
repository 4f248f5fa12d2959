"""Headers as the lines that HTTP/1.1 writes, so that forwarding need not split and join each one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

from edge.http.headers import HOP_BY_HOP, connection_options, read_length
from edge.http.messages import Headers

MAX_KNOWN_LINES = 4096
MAX_KNOWN_LINE_CHARS = 256
# Headers that most responses have, whose lines repeat and hold no secret.
_COMMON = HOP_BY_HOP - {"proxy-authenticate", "proxy-authorization"} | {
    *("accept-ranges", "cache-control", "content-encoding", "content-length", "content-type", "date"),
    *("expires", "last-modified", "pragma", "referrer-policy", "server", "strict-transport-security"),
    *("vary", "x-content-type-options", "x-frame-options", "x-powered-by"),
}

# A header's name in lower case, and its value.
_Field = tuple[str, str]


class _KnownLines(dict[str, _Field]):
    """Splits a line, and remembers the result for a common header."""

    def __missing__(self, line: str) -> _Field:
        name, _, value = line.partition(":")
        field = name.lower(), value.strip(" \t")
        if field[0] in _COMMON and len(line) <= MAX_KNOWN_LINE_CHARS:
            if len(self) >= MAX_KNOWN_LINES:
                self.clear()
            self[line] = field
        return field


_known_lines = _KnownLines()


class HeaderBlock:
    """A response's headers, from `read_block` or `block_of`. Responses may share one, so it never changes."""

    __slots__ = ("_end_to_end", "_fields", "_length", "_lines", "_text", "by_name")

    def __init__(self, lines: list[str], fields: list[_Field]) -> None:
        self._lines = lines
        self._fields = fields
        by_name = dict(fields)
        # By lower-case name, with repeated values joined.
        self.by_name: Mapping[str, str] = by_name if len(by_name) == len(fields) else _joined(fields)
        self._end_to_end: HeaderBlock | None = None
        self._length: int | None = None
        self._text: str | None = None

    def pairs(self) -> list[tuple[str, str]]:
        return [
            (line[: len(name)], value) for line, (name, value) in zip(self._lines, self._fields, strict=True)
        ]

    def is_common(self) -> bool:
        """Whether all the headers are likely to repeat, and hold no secret."""
        return _COMMON.issuperset(self.by_name)

    def length(self) -> int | None:
        if self._length is None and (digits := self.by_name.get("content-length")) is not None:
            self._length = read_length(digits)
        return self._length

    def end_to_end(self) -> "HeaderBlock":
        """Without the hop-by-hop headers."""
        if self._end_to_end is None:
            options = self.by_name.get("connection", "keep-alive")
            dropped = HOP_BY_HOP if options == "keep-alive" else HOP_BY_HOP | connection_options(options)
            kept = [name not in dropped for name, _ in self._fields]
            self._end_to_end = HeaderBlock([*compress(self._lines, kept)], [*compress(self._fields, kept)])
        return self._end_to_end

    def text(self) -> str:
        """As `header_text` writes them."""
        if self._text is None:
            self._text = _text(self._lines)
        return self._text


def read_block(lines: list[str]) -> HeaderBlock:
    """`lines` have no line ends, and their syntax has been checked. They are forwarded as they are."""
    return HeaderBlock(lines, [*map(_known_lines.__getitem__, lines)])


class FrozenHeaders(tuple[tuple[str, str], ...]):
    """Headers that many messages share, so that `block_of` and `header_text` convert them only once."""

    block: HeaderBlock | None = None
    text: str | None = None


def block_of(headers: Headers) -> HeaderBlock:
    if not isinstance(headers, FrozenHeaders):
        return _block(headers)
    if headers.block is None:
        headers.block = _block(headers)
    return headers.block


def header_text(headers: Headers) -> str:
    """The lines, each with its line end. Raises `ValueError` if one would break the message's syntax."""
    if not isinstance(headers, FrozenHeaders):
        return _text([*map(": ".join, headers)])
    if headers.text is None:
        headers.text = _text([*map(": ".join, headers)])
    return headers.text


def _block(headers: Headers) -> HeaderBlock:
    return HeaderBlock([*map(": ".join, headers)], [(name.lower(), value) for name, value in headers])


def _text(lines: Sequence[str]) -> str:
    # Defence against request smuggling and response splitting, in case such text gets past the parsers.
    joined = "".join(lines)
    if "\r" in joined or "\n" in joined or "\0" in joined:
        raise ValueError("a header holds a line break or a NUL")
    return "\r\n".join(lines) + "\r\n" if lines else ""


def _joined(fields: list[_Field]) -> dict[str, str]:
    values = defaultdict(list)
    for name, value in fields:
        values[name].append(value)
    return {name: ", ".join(each) for name, each in values.items()}
