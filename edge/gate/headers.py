"""Which headers cross the edge, in each direction."""

import re
from collections.abc import Container
from functools import lru_cache

from multidict import MultiMapping

from edge.gate.origin import normal_origin
from edge.gate.upstream import Headers
from edge.logins.credentials import CREDENTIAL_HEADERS

# RFC 9110, section 7.6.1. Trailers are not forwarded, so neither is their announcement.
_HOP_BY_HOP = frozenset(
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
_REWRITTEN = {"host", "content-length", "expect", "x-request-id"}
# A backend may believe these about the client; only the edge may speak of that.
_FORWARDING = {"forwarded", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "proxy"}
# A backend that obeys these would run another request than the one that the policy judged.
_OVERRIDES = {
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
}
_NOT_FORWARDED = _HOP_BY_HOP | _REWRITTEN | _FORWARDING | _OVERRIDES

_ABSOLUTE = re.compile(r"(https?:)?//([^/?#]*)", re.IGNORECASE)


def _listed(connection: str) -> set[str]:
    return {name.strip() for name in connection.lower().split(",")}


@lru_cache(maxsize=256)
def _name_if_forwarded(written: str) -> str | None:
    # CGI-style backends read `X_Forwarded_For` as `X-Forwarded-For`.
    name = written.lower().replace("_", "-")
    return None if name in _NOT_FORWARDED or name.startswith("x-forwarded") else name


def sort_request_headers(
    headers: MultiMapping[str],
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The ordinary headers that go on, and those that may hold a credential."""
    ordinary = []
    credentials = []
    listed: Container[str] = ()
    if (connection := headers.getall("Connection", None)) and connection != ["keep-alive"]:
        listed = _listed(",".join(connection).replace("_", "-"))
    for header in headers.items():
        name = _name_if_forwarded(header[0])
        if name is None or name in listed:
            continue
        if name in CREDENTIAL_HEADERS:
            credentials.append(header)
        else:
            ordinary.append(header)
    return ordinary, credentials


def read_length(digits: str) -> int:
    """A Content-Length, whose leading zeros may be too many for `int`."""
    return int(digits.lstrip("0") or 0)


def without_hop_by_hop(headers: Headers) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """An answer's end-to-end headers, and the values of each, joined, by its name in lower case."""
    kept = []
    by_name: dict[str, str] = {}
    listed: set[str] = set()
    for header in headers:
        name = header[0].lower()
        if name not in _HOP_BY_HOP:
            kept.append(header)
            by_name[name] = f"{by_name[name]}, {header[1]}" if name in by_name else header[1]
        elif name == "connection" and header[1] != "keep-alive":
            listed |= _listed(header[1])
    if listed and not listed.isdisjoint(by_name):
        return without_hop_by_hop([header for header in kept if header[0].lower() not in listed])
    return kept, by_name


def public_location(location: str, upstream: str, origin: str) -> str:
    """`location`, with the backend's internal origin replaced by the one that the client can reach."""
    if (found := _ABSOLUTE.match(location)) is None:
        return location
    scheme = found[1] or upstream.partition("//")[0]
    if normal_origin(f"{scheme}//{found[2]}") != upstream:
        return location
    rest = location[found.end() :]
    # With no origin to put in front, `//host` would name another site.
    return origin + rest if origin else "/" + rest.lstrip("/\\")
