"""What HTTP says about headers: which are hop-by-hop, and how `Connection` and `Content-Length` are read."""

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
