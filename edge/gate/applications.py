"""The values of the settings that put the edge in front of other applications."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from edge.gate.sign_in import RETURN
from edge.http.headers import HOP_BY_HOP
from edge.http.origins import InvalidUrl, parse_origin, parse_url
from edge.logins.credentials import CREDENTIAL_HEADERS
from edge.policies.core.forwarding import BACKEND_NAME, UPSTREAM

_HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}").fullmatch
# The edge writes these itself, or HTTP gives them a meaning.
_RESERVED_HEADERS = (
    HOP_BY_HOP
    | CREDENTIAL_HEADERS
    | {"host", "origin", "expect", "content-length", "content-type", "content-encoding"}
    | {"x-request-id", "x-forwarded-for", "x-forwarded-proto", "x-forwarded-host"}
)


def _pairs(value: object, example: str) -> list[tuple[str, str]]:
    """A mapping, or the flag's form: `NAME=VALUE` items."""
    if isinstance(value, Mapping):
        return [(str(name), str(text)) for name, text in value.items()]
    items = [str(item).partition("=") for item in (value if isinstance(value, list | tuple) else [value])]
    if not all(equals for _, equals, _ in items):
        raise ValueError(f"needs a name and an equals sign, as in {example}")
    return [(name.strip(), text.strip()) for name, _, text in items]


def _backends(value: object) -> dict[str, str]:
    backends = {}
    for name, url in _pairs(value, "jupyter=http://127.0.0.1:8888"):
        if not re.fullmatch(BACKEND_NAME, name):
            raise ValueError(
                "a name has only letters, digits, _, . and -, as in jupyter=http://127.0.0.1:8888"
            )
        if name == UPSTREAM or name in backends:
            raise ValueError(f"{name} is {'the name of --upstream' if name == UPSTREAM else 'given twice'}")
        try:
            backends[name] = parse_origin(url).origin
        except InvalidUrl as problem:
            raise ValueError(f"the address of {name} {problem}") from None
    return backends


def _identity_headers(value: object) -> dict[str, str]:
    headers, seen = {}, set[str]()
    for name, content in _pairs(value, "X-User=id or X-Roles=roles"):
        if not _HEADER_NAME(name) or content.lower() not in ("id", "roles"):
            raise ValueError("must be a header's name and id or roles, as in X-User=id or X-Roles=roles")
        if (plain := name.lower().replace("_", "-")) in _RESERVED_HEADERS | seen:
            raise ValueError(f"{name} {'is given twice' if plain in seen else 'has another meaning in HTTP'}")
        seen.add(plain)
        headers[name] = content.lower()
    return headers


def _sign_in_url(text: str) -> str:
    rest = text.replace(RETURN, "/")
    if not (rest.isascii() and rest.isprintable()) or " " in rest:
        raise ValueError("must be ASCII with no spaces; percent-encode other characters")
    if "{" in rest or "}" in rest:
        raise ValueError(f"has a brace; the only placeholder is {RETURN}")
    try:
        if not re.match(r"/(?![/\\])", text):
            parse_url(text)
    except InvalidUrl:
        raise ValueError(f"must be a path or a URL, such as /login?next={RETURN}") from None
    return text


Backends = Annotated[dict[str, str], BeforeValidator(_backends)]
IdentityHeaders = Annotated[dict[str, str], BeforeValidator(_identity_headers)]
SignInUrl = Annotated[str, AfterValidator(_sign_in_url)]
