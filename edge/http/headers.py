"""What HTTP says about headers: which are hop-by-hop, and how `Connection` and `Content-Length` are read."""

from collections import defaultdict
from collections.abc import Mapping

from edge.http.messages import Headers

# RFC 9110, section 7.6.1. `Trailer` is here too: trailers are not forwarded, so they must not be announced.
HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


def connection_options(value: str) -> set[str]:
    """The names in a `Connection` header, in lower case. Headers with these names are hop-by-hop too."""
    return {name.strip() for name in value.lower().split(",")}


def read_length(digits: str) -> int:
    """Read a `Content-Length`. Leading zeros are removed first, because `int` limits the number of digits."""
    return int(digits.lstrip("0") or 0)


class HeaderBlock:
    """A response's headers, and the views of them that forwarding needs. It is never changed."""

    __slots__ = ("_length", "_lines", "by_name", "pairs")

    def __init__(self, pairs: Headers, by_name: Mapping[str, str] | None = None) -> None:
        self.pairs = pairs
        # By lower-case name, with repeated values joined.
        self.by_name = by_name or _by_name(pairs)
        self._length: int | None = None
        self._lines: str | None = None

    @property
    def length(self) -> int | None:
        if self._length is None and (digits := self.by_name.get("content-length")) is not None:
            self._length = read_length(digits)
        return self._length

    def end_to_end(self) -> "HeaderBlock":
        """Without the hop-by-hop headers."""
        options = self.by_name.get("connection", "keep-alive")
        names = HOP_BY_HOP if options == "keep-alive" else HOP_BY_HOP | connection_options(options)
        if not (dropped := names.intersection(self.by_name)):
            return self
        by_name = dict(self.by_name)
        for name in dropped:
            del by_name[name]
        return HeaderBlock([pair for pair in self.pairs if pair[0].lower() not in dropped], by_name)

    def lines(self) -> str:
        if self._lines is None:
            self._lines = header_lines(self.pairs)
        return self._lines


class FrozenHeaders(tuple[tuple[str, str], ...]):
    """Headers that many requests share, so that `header_lines` writes them only once."""

    lines: str | None = None


def header_lines(headers: Headers) -> str:
    """The headers as HTTP/1.1 writes them. Raises `ValueError` if one would break the message's syntax."""
    if isinstance(headers, FrozenHeaders):
        if headers.lines is None:
            headers.lines = header_lines(list(headers))
        return headers.lines
    lines = [*map(": ".join, headers), ""]
    # Defence against request smuggling and response splitting, in case such text gets past the parsers.
    text = "".join(lines)
    if "\r" in text or "\n" in text or "\0" in text:
        raise ValueError("a header holds a line break or a NUL")
    return "\r\n".join(lines)


def _by_name(headers: Headers) -> dict[str, str]:
    by_name = {name.lower(): value for name, value in headers}
    if len(by_name) == len(headers):
        return by_name
    values = defaultdict(list)
    for name, value in headers:
        values[name.lower()].append(value)
    return {name: ", ".join(each) for name, each in values.items()}
