"""The headers that the edge drops, adds or rewrites when it forwards."""

import re
from collections.abc import Mapping
from functools import lru_cache

from multidict import MultiMapping

from edge.gate.context import RequestContext
from edge.gate.responses import Refused
from edge.http.headers import HOP_BY_HOP, connection_options
from edge.logins.caller import Caller
from edge.logins.credentials import CREDENTIAL_HEADERS

# Names in these lists are in lower case, with hyphens.
# The edge writes its own `Host`, `Content-Length` and `X-Request-Id`, and responds to `Expect` itself.
_REWRITTEN = {"host", "content-length", "expect", "x-request-id"}
# A backend may take the client's address from these, or (`Proxy`, CVE-2016-5385) an outgoing proxy.
FORWARDING = {"forwarded", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "proxy"}
# A backend that obeys these would run a different method or path from the one that the policy allowed.
OVERRIDES = {
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
}
_DROPPED = HOP_BY_HOP | _REWRITTEN | FORWARDING | OVERRIDES

_PUNCTUATION = re.compile(r"[^a-z0-9]")


@lru_cache(maxsize=256)
def plain_name(written: str) -> str:
    """CGI-style backends read `X_Forwarded_For`, and some also `X.Forwarded.For`, as `X-Forwarded-For`."""
    return _PUNCTUATION.sub("-", written.lower())


@lru_cache(maxsize=256)
def _name_if_forwarded(written: str) -> str | None:
    name = plain_name(written)
    return None if name in _DROPPED or name.startswith("x-forwarded") else name


def filter_request_headers(
    headers: MultiMapping[str], identity_names: frozenset[str] = frozenset()
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Drop the headers that are never forwarded. Returns the others as (ordinary, may hold a credential).

    `identity_names` are the plain names of the identity headers, which only the edge may set.
    """
    ordinary = []
    credentials = []
    listed = identity_names
    if (connection := headers.getall("Connection", None)) and connection != ["keep-alive"]:
        listed = listed.union(map(plain_name, connection_options(",".join(connection))))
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
    """`scheme` and `host` are those of the URL that the client used."""
    headers = [("X-Forwarded-For", context.client), ("X-Forwarded-Proto", scheme)]
    if host:
        headers.append(("X-Forwarded-Host", host))
    return headers


def identity_headers(caller: Caller, names: Mapping[str, str]) -> list[tuple[str, str]]:
    """`names` maps each header's name to `id` or `roles`. Raises `Refused`."""
    if "id" in names.values() and not _arrives_unchanged(caller.id):
        raise Refused(400, "bad_request", "Your user id cannot be sent in a header.")
    # A role with a comma would be read as two.
    roles = ",".join(role for role in caller.roles if "," not in role and _arrives_unchanged(role))
    return [(name, caller.id if content == "id" else roles) for name, content in names.items()]


def _arrives_unchanged(value: str) -> bool:
    """A backend trims a header's value, so ` root` would arrive as `root`."""
    return value.isprintable() and value == value.strip()
