"""The headers that the edge drops, adds or rewrites when it forwards."""

import re
from collections.abc import Container
from functools import lru_cache

from multidict import MultiMapping

from edge.gate.context import RequestContext
from edge.http.headers import HOP_BY_HOP, connection_options
from edge.http.origins import normal_origin
from edge.logins.credentials import CREDENTIAL_HEADERS

# Names in these lists are in lower case, with hyphens.
# The edge writes its own `Host`, `Content-Length` and `X-Request-Id`, and responds to `Expect` itself.
_REWRITTEN = {"host", "content-length", "expect", "x-request-id"}
# A backend may take the client's address from these, or (`Proxy`, CVE-2016-5385) an outgoing proxy.
_FORWARDING = {"forwarded", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "proxy"}
# A backend that obeys these would run a different method or path from the one that the policy allowed.
_OVERRIDES = {
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
}
_DROPPED = HOP_BY_HOP | _REWRITTEN | _FORWARDING | _OVERRIDES

_ABSOLUTE = re.compile(r"(https?:)?//([^/?#]*)", re.IGNORECASE)


@lru_cache(maxsize=256)
def _name_if_forwarded(written: str) -> str | None:
    # CGI-style backends read `X_Forwarded_For` as `X-Forwarded-For`.
    name = written.lower().replace("_", "-")
    return None if name in _DROPPED or name.startswith("x-forwarded") else name


def filter_request_headers(
    headers: MultiMapping[str],
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Drop the headers that are never forwarded. Returns the others as (ordinary, may hold a credential)."""
    ordinary = []
    credentials = []
    listed: Container[str] = ()
    if (connection := headers.getall("Connection", None)) and connection != ["keep-alive"]:
        listed = connection_options(",".join(connection).replace("_", "-"))
    for header in headers.items():
        name = _name_if_forwarded(header[0])
        if name is None or name in listed:
            continue
        if name in CREDENTIAL_HEADERS:
            credentials.append(header)
        else:
            ordinary.append(header)
    return ordinary, credentials


def forwarding_headers(context: RequestContext, scheme: str, host: str) -> list[tuple[str, str]]:
    """The headers that the edge adds. `scheme` and `host` are those of the URL that the client used."""
    headers = [
        ("X-Forwarded-For", context.client),
        ("X-Forwarded-Proto", scheme),
        ("X-Request-Id", context.id),
    ]
    if host:
        headers.append(("X-Forwarded-Host", host))
    return headers


def public_location(location: str, upstream: str, origin: str) -> str:
    """`location`, with the backend's internal origin replaced by the one that the client can reach."""
    if (found := _ABSOLUTE.match(location)) is None:
        return location
    scheme = found[1] or upstream.partition("//")[0]
    if normal_origin(f"{scheme}//{found[2]}") != upstream:
        return location
    rest = location[found.end() :]
    # With no origin in front, a path that starts with `//` would be read as another host.
    return origin + rest if origin else "/" + rest.lstrip("/\\")
