"""Reads a file of policy tests and invariants."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from edge.policies.core.conditions import SAFE_METHODS
from edge.policies.core.problems import InvalidChoice, quoted
from edge.policies.core.routes import ANONYMOUS, METHODS, UNNAMED_METHOD
from edge.policies.file.model import Defaults
from edge.policies.file.validation import (
    FreeText,
    Name,
    StrictModel,
    check_version,
    one_or_many,
    raise_problems,
    validate,
)
from edge.policies.file.values import (
    Networks,
    RoutePath,
    parse_client_address,
    parse_method,
    parse_role,
    parse_sender_origin,
)
from edge.policies.file.yamltree import read_text, read_yaml

MAX_INVARIANTS = 1000
ALL_METHODS = (*METHODS, UNNAMED_METHOD)
# As an invariant's `origin`: every origin but the edge's own.
OTHER_ORIGINS = "other"

_CODES = (
    *("unauthenticated", "role_required", "route_denied", "route_not_found", "method_not_allowed"),
    *("path_traversal", "ambiguous_path", "network_denied", "cross_origin"),
)
_OUTCOMES = ("forward", "refuse", "local", "400", "401", "403", "404", "405", *_CODES)


def _request(value: object) -> tuple[str, str]:
    parts = value.split() if isinstance(value, str) else []
    if len(parts) != 2 or not parts[1].startswith("/"):
        raise ValueError(f"{quoted(value)} is not a method and a path, as in GET /v1/api-keys")
    return parse_method(parts[0]), parts[1]


def _outcome(value: object) -> str:
    if isinstance(value, str | int) and str(value).lower() in _OUTCOMES:
        return str(value).lower()
    if re.fullmatch("[123][0-9][0-9]", str(value)):
        raise ValueError(f"{value} is for the backend to say; write forward")
    raise InvalidChoice(value, "a verdict, status or error code", _OUTCOMES)


def _method_group(value: object) -> tuple[str, ...]:
    if str(value).lower() == "writes":
        return tuple(method for method in ALL_METHODS if method not in SAFE_METHODS)
    if str(value).lower() in ("*", "all", "any"):
        raise ValueError("to cover every method, remove the key")
    method = parse_method(value)
    return ("GET", "HEAD") if method == "GET" else (method,)


def _caller(name: str) -> str | None:
    return None if name.lower() == ANONYMOUS else parse_role(name)


def _origin(value: object) -> str:
    return OTHER_ORIGINS if str(value).lower() == OTHER_ORIGINS else parse_sender_origin(value)


_Paths = Annotated[list[RoutePath], BeforeValidator(one_or_many)]
_Callers = Annotated[list[Annotated[Name, AfterValidator(_caller)]], BeforeValidator(one_or_many)]
_MaybeEmpty = BeforeValidator(lambda value: [] if value is None else value)


class Expected(Defaults):
    """What a test or an invariant says of a forwarded request. A key is checked only if the file sets it."""

    cors: bool = False


class Example(Expected):
    """One entry of `tests`. `websocket: true` also makes the request an upgrade."""

    name: FreeText = ""
    request: Annotated[tuple[str, str], PlainValidator(_request)]
    callers: Annotated[list[Name], BeforeValidator(one_or_many)] = Field([ANONYMOUS], alias="as")
    expect: Annotated[str, PlainValidator(_outcome)]
    route: Name = ""
    address: Annotated[str | None, PlainValidator(parse_client_address)] = Field(None, alias="from")
    origin: Annotated[str | None, PlainValidator(parse_sender_origin)] = None


class Invariant(Expected):
    """One entry of `invariants`. In a list of callers, None is the anonymous one."""

    name: FreeText = ""
    paths: _Paths = Field(["/{rest...}"])
    excepted: _Paths = Field([], alias="except")
    methods: Annotated[
        list[Annotated[tuple[str, ...], PlainValidator(_method_group)]], BeforeValidator(one_or_many)
    ] = Field([ALL_METHODS])
    callers: _Callers = Field([], alias="as")
    unless: _Callers = Field([])
    networks: Networks = Field([], alias="from")
    unless_from: Networks = Field([])
    origin: Annotated[str | None, PlainValidator(_origin)] = None
    expect: Annotated[str | None, PlainValidator(_outcome)] = None
    never: Annotated[str | None, PlainValidator(_outcome)] = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.callers and self.unless:
            raise ValueError("write as or unless, not both")
        if self.networks and self.unless_from:
            raise ValueError("write from or unless_from, not both")
        if self.expect and self.never:
            raise ValueError("write expect or never, not both")
        keys = sorted(self.model_fields_set & Expected.model_fields.keys())
        if keys and self.never == "forward":
            raise ValueError(
                f"{keys[0]} does not narrow the scope: it is a claim about what is forwarded; "
                "remove it, or never: forward"
            )
        if not (self.expect or self.never or keys):
            raise ValueError(
                "this one claims nothing; add never: forward, expect, or a key such as compress: false"
            )
        if self.never in ("400", "ambiguous_path", "path_traversal"):
            raise ValueError(f"never: {self.never} proves nothing: no scope holds a misspelt path")
        return self


class _FileModel(StrictModel):
    version: Literal[1]
    min_coverage: Annotated[int, Field(ge=0, le=100)] = 0
    tests: Annotated[list[Example], _MaybeEmpty] = Field([])
    invariants: Annotated[list[Invariant], Field(max_length=MAX_INVARIANTS), _MaybeEmpty] = Field([])


class PolicyTests(NamedTuple):
    """Each entry comes with its line."""

    tests: list[tuple[int, Example]]
    invariants: list[tuple[int, Invariant]]
    min_coverage: int = 0


def read_tests(data: bytes, name: str) -> PolicyTests:
    """Raises PolicyError."""
    document = read_yaml(read_text(data, name), name)
    root, file = document.root, None
    if root.data is not None:
        check_version(document, "version: 1 and a list of tests or invariants")
        file = validate(_FileModel, document, root)
    raise_problems(document)
    if file is None:
        return PolicyTests([], [])
    return PolicyTests(
        [(root.find(["tests", index]).line, each) for index, each in enumerate(file.tests)],
        [(root.find(["invariants", index]).line, each) for index, each in enumerate(file.invariants)],
        file.min_coverage,
    )
