"""The pydantic models of a policy file.

policy.schema.json is generated from these models, including their docstrings and descriptions. After a
change, regenerate it with `hwlab-edge policy schema`.
"""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic.json_schema import GenerateJsonSchema

from edge.policies.core import limits
from edge.policies.core.patterns import MAX_LENGTH, parse_pattern
from edge.policies.core.problems import InvalidChoice, quoted
from edge.policies.core.routes import ANONYMOUS, METHODS, WARNINGS, Access
from edge.policies.file.validation import FreeText, Name, StrictModel, one_or_many

MAX_ROUTES = 5000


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
    raise InvalidChoice(value, "an HTTP method", METHODS)


def _access(value: object) -> Access:
    if isinstance(value, str) and value.lower() in list(Access):
        return Access(value.lower())
    # Do not suggest the closest word: for "unauthenticated" that is "authenticated", its opposite.
    raise ValueError(f"{quoted(value)} is not a kind of access; use public, authenticated or deny")


def _role(name: str) -> str:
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
    list[Annotated[Name, AfterValidator(_role)]],
    BeforeValidator(one_or_many),
    _one_or_list({"type": "string", "minLength": 1, "not": {"const": ANONYMOUS}}),
]
Warnings = Annotated[
    list[Annotated[str, PlainValidator(_warning)]],
    BeforeValidator(one_or_many),
    _one_or_list({"enum": list(WARNINGS)}),
]


class Defaults(StrictModel):
    """Limits for every route that does not set its own."""

    max_body: Size = Field(2**20, description="The largest request body. 1MiB unless set.")
    idle_timeout: Duration = Field(
        120.0, description="The longest time that the backend may send nothing. 120s unless set."
    )
    rate_limit: Rate = Field(
        None, description="Counted per client address on a public route, and per user otherwise."
    )
    compress: bool = Field(
        False, description="Gzip responses that the backend did not compress. Streams are never compressed."
    )


class RouteEntry(Defaults):
    """One route. If several match a request, a deny wins, or else the one with the most specific path."""

    model_config = ConfigDict(
        title="Route",
        json_schema_extra={
            "if": {"properties": {"access": {"const": "deny"}}},
            "else": {"required": ["methods"]},
            "dependencies": {"roles": {"properties": {"access": {"const": "authenticated"}}}},
        },
    )

    id: Name = Field(description="A unique name, shown in logs and reports.")
    path: Annotated[str, AfterValidator(_path)] = Field(
        description="Each segment is a literal, {name} (any one) or a final {name...} (zero or more).",
        json_schema_extra={"pattern": "^/", "maxLength": MAX_LENGTH},
    )
    access: Annotated[Access, PlainValidator(_access), WithJsonSchema({"enum": list(map(str, Access))})] = (
        Field(description="public: anyone. authenticated: a valid cookie or API key. deny: nobody.")
    )
    methods: Methods = Field(
        [], description="GET includes HEAD. Only a deny may omit this key, which then means all methods."
    )
    roles: Roles = Field([], description="The caller must have one of these roles.")
    description: FreeText = Field("", description="Why the route exists; shown on /help.")
    accept_warnings: Warnings = Field(
        [], description="The warnings of `policy check` to suppress for this route."
    )

    @field_validator("roles")
    @classmethod
    def _roles_need_authenticated_access(cls, roles: list[str], info: ValidationInfo) -> list[str]:
        if (access := info.data.get("access")) in (Access.PUBLIC, Access.DENY):
            raise ValueError(
                f"a {access} route never looks at the caller; write access: authenticated, or no roles"
            )
        return roles


class PolicyFile(StrictModel):
    """Which requests hwlab-edge forwards, for whom, and under which limits."""

    model_config = ConfigDict(title="hwlab-edge route policy")

    version: Literal[1] = Field(description="The version of this file's format.")
    defaults: Defaults = Field(default_factory=Defaults)
    routes: list[RouteEntry] = Field(
        min_length=1,
        max_length=MAX_ROUTES,
        description="The order does not matter. A request that matches no route is not forwarded.",
    )


class _EditorSchema(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        # Omit defaults: they are parsed values (120.0, not "120s"), which an editor must not suggest.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def policy_schema() -> dict[str, Any]:
    """The JSON Schema of a policy file. It uses draft 7, which editors support best."""
    schema = PolicyFile.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_EditorSchema
    )
    schema["definitions"] = schema.pop("$defs")
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
