"""The values of a policy file: how each kind is parsed, and how the JSON Schema describes it."""

import re
from ipaddress import ip_interface
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from edge.http.networks import Network, parse_address, parse_network
from edge.http.origins import InvalidUrl, parse_origin
from edge.policies.core import limits
from edge.policies.core.forwarding import BACKEND_NAME
from edge.policies.core.patterns import MAX_LENGTH, parse_pattern
from edge.policies.core.problems import InvalidChoice, quoted
from edge.policies.core.routes import ANONYMOUS, METHODS, WARNINGS, Access
from edge.policies.file.validation import Name, one_or_many

ANY_ORIGIN = "any"


def parse_method(value: object) -> str:
    if isinstance(value, str) and value.upper() in METHODS:
        return value.upper()
    if isinstance(value, str) and any(separator in value for separator in ",，、 |"):
        raise ValueError(
            f"{quoted(value)} is not one method; write a list with ASCII commas, as in [GET, POST]"
        )
    if isinstance(value, str) and value.lower() in ("*", "all", "any"):
        raise ValueError(
            f"{quoted(value)} is not a method; name each one (a deny with no methods covers all)"
        )
    if isinstance(value, str) and value.lower() in ("ws", "wss", "websocket"):
        raise ValueError(f"{quoted(value)} is not a method; a WebSocket is a GET with websocket: true")
    raise InvalidChoice(value, "an HTTP method", METHODS)


def _access(value: object) -> Access:
    if isinstance(value, str) and value.lower() in list(Access):
        return Access(value.lower())
    # Do not suggest the closest word: for "unauthenticated" that is "authenticated", its opposite.
    raise ValueError(f"{quoted(value)} is not a kind of access; use public, authenticated or deny")


def parse_role(name: str) -> str:
    if name.lower() == ANONYMOUS:
        raise ValueError("anonymous is not a role; to let anyone in, write access: public")
    if any(separator in name for separator in ",，、"):
        raise ValueError(
            f"{quoted(name)} is not one role; write a list with ASCII commas, as in [admin, user]"
        )
    if "{" in name or not name.isprintable():
        raise ValueError(f"{quoted(name)} is not a role's name: it has a brace or an invisible character")
    return name


def _warning(value: object) -> str:
    if isinstance(value, str) and value.lower() in WARNINGS:
        return value.lower()
    raise InvalidChoice(value, "a warning's code", WARNINGS)


def _path(text: str) -> str:
    parse_pattern(text)
    return text


def _prefix(value: object) -> tuple[str, ...]:
    if not isinstance(value, str) or not value.startswith("/"):
        raise ValueError(f"{quoted(value)} is not a path; start with a slash, as in /_edge")
    segments, rest = parse_pattern(value)
    if rest or None in segments:
        raise ValueError(f"{quoted(value)} has a wildcard; write a literal path, as in /_edge")
    return tuple(filter(None, segments))


def _backend(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(BACKEND_NAME, value):
        return value
    raise ValueError(
        f"{quoted(value)} is not a backend's name; write a word such as jupyter, "
        "and give its address with --backend jupyter=URL"
    )


def _network(value: object) -> Network:
    _refuse_several(value, "network", '[10.0.0.0/8, "::1"]')
    if not isinstance(value, str) or "%" in value or (network := parse_network(value)) is None:
        raise ValueError(f"{quoted(value)} is not an IP address or a network such as 10.0.0.0/8")
    if (written := ip_interface(value)).ip != written.network.network_address:
        raise ValueError(
            f"{quoted(value)} has host bits set; write {written.network} for the network, "
            f"or {written.ip} for one address"
        )
    return network


def _listed_origin(value: object) -> str:
    """An origin in the form in which browsers send it."""
    _refuse_several(value, "origin", "[https://a.example, https://b.example]")
    if isinstance(value, str) and "*" in value:
        raise ValueError(f"{quoted(value)} has a wildcard; list each origin, or write any on a public route")
    try:
        return parse_origin(value if isinstance(value, str) else "").origin
    except InvalidUrl as problem:
        raise ValueError(f"it is not an origin such as https://app.example: it {problem}") from None


def parse_sender_origin(value: object) -> str:
    """The origin of a request. A sandboxed page sends `null`, which no route can list."""
    return "null" if value == "null" else _listed_origin(value)


def parse_client_address(value: object) -> str:
    if not isinstance(value, str) or (address := parse_address(value)) is None:
        raise ValueError(f"{quoted(value)} is not one IP address, such as 10.0.0.7")
    return str(address)


def _origin_or_any(value: object) -> str:
    return ANY_ORIGIN if str(value).lower() == ANY_ORIGIN else _listed_origin(value)


def _refuse_several(value: object, what: str, example: str) -> None:
    if isinstance(value, str) and any(separator in value.strip() for separator in ",，、 "):
        raise ValueError(
            f"{quoted(value)} is not one {what}; write a list with ASCII commas, as in {example}"
        )


def _text(regex: str, *examples: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "pattern": regex, "examples": list(examples)})


def _one_or_list(item: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "array", "items": item, "minItems": 1}, item]})


Size = Annotated[int, PlainValidator(limits.parse_size), _text(limits.SIZE, "64KiB", "1MiB")]
Duration = Annotated[
    float | None, PlainValidator(limits.parse_duration), _text(limits.DURATION, "120s", "none")
]
Rate = Annotated[
    limits.RateLimit | None, PlainValidator(limits.parse_rate), _text(limits.RATE, "10/minute", "none")
]
Methods = Annotated[
    list[Annotated[str, PlainValidator(parse_method)]],
    BeforeValidator(one_or_many),
    _one_or_list({"enum": [*METHODS, *map(str.lower, METHODS)]}),
]
Roles = Annotated[
    list[Annotated[Name, AfterValidator(parse_role)]],
    BeforeValidator(one_or_many),
    _one_or_list({"type": "string", "minLength": 1, "not": {"const": ANONYMOUS}}),
]
Warnings = Annotated[
    list[Annotated[str, PlainValidator(_warning)]],
    BeforeValidator(one_or_many),
    _one_or_list({"enum": list(WARNINGS)}),
]
Networks = Annotated[
    list[Annotated[Network, PlainValidator(_network)]],
    BeforeValidator(one_or_many),
    _one_or_list({"type": "string", "pattern": "^[0-9A-Fa-f:./]+$", "examples": ["10.0.0.0/8"]}),
]
Origins = Annotated[
    list[Annotated[str, PlainValidator(_origin_or_any)]],
    BeforeValidator(one_or_many),
    _one_or_list(
        {"type": "string", "pattern": "^(any|https?://[^/*]+/?)$", "examples": ["https://app.example"]}
    ),
]
BackendName = Annotated[str, PlainValidator(_backend), _text(BACKEND_NAME, "jupyter")]
Prefix = Annotated[tuple[str, ...], PlainValidator(_prefix), _text("^/[^{}]*$", "/_edge")]
RoutePath = Annotated[
    str, AfterValidator(_path), Field(json_schema_extra={"pattern": "^/", "maxLength": MAX_LENGTH})
]
AccessKind = Annotated[Access, PlainValidator(_access), WithJsonSchema({"enum": list(map(str, Access))})]
