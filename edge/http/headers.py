"""What HTTP says about headers: which are hop-by-hop, and how `Connection` and `Content-Length` are read."""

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


def without_hop_by_hop(headers: Headers) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """A response's end-to-end headers: as a list, and by lower-case name with repeated values joined."""
    kept = []
    by_name: dict[str, str] = {}
    listed: set[str] = set()
    for header in headers:
        name = header[0].lower()
        if name not in HOP_BY_HOP:
            kept.append(header)
            by_name[name] = f"{by_name[name]}, {header[1]}" if name in by_name else header[1]
        elif name == "connection" and header[1] != "keep-alive":
            listed |= connection_options(header[1])
    if listed and not listed.isdisjoint(by_name):
        return without_hop_by_hop([header for header in kept if header[0].lower() not in listed])
    return kept, by_name
