"""The pydantic models of a policy file.

policy.schema.json is generated from these models, including their docstrings and descriptions. After a
change, regenerate it with `hwlab-edge policy schema`.
"""

from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationInfo, field_validator
from pydantic.json_schema import GenerateJsonSchema

from edge.http.networks import Network
from edge.policies.core.forwarding import UPSTREAM
from edge.policies.core.routes import Access
from edge.policies.file.validation import FreeText, Name, StrictModel
from edge.policies.file.values import (
    ANY_ORIGIN,
    AccessKind,
    BackendName,
    Duration,
    Methods,
    Networks,
    Origins,
    Prefix,
    Rate,
    Roles,
    RoutePath,
    Size,
    Warnings,
)

MAX_ROUTES = 5000
_NOT_A_DENY: dict[str, Any] = {"properties": {"access": {"not": {"const": "deny"}}}}


class Defaults(StrictModel):
    """The values for every route that does not set its own."""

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
    backend: BackendName = Field(
        UPSTREAM, description="Forward to --backend NAME=URL. Unless set, upstream, which is --upstream."
    )
    websocket: bool = Field(False, description="Tunnel WebSocket upgrades. Otherwise they are plain GETs.")
    keep_host: bool = Field(False, description="Send the public Host header, not the backend's.")
    pass_login: bool = Field(
        True, description="Forward the login cookie and the API key. Unless set, false for a named backend."
    )
    encoded_paths: bool = Field(
        False, description="Let %2F, %3B, ; and %25 pass, if this route wins every reading of the path."
    )


class RouteEntry(Defaults):
    """One route. If several match a request, a deny wins, or else the one with the most specific path."""

    model_config = ConfigDict(
        title="Route",
        json_schema_extra={
            "if": {"properties": {"access": {"const": "deny"}}},
            "else": {"required": ["methods"]},
            "dependencies": {
                "roles": {"properties": {"access": {"const": "authenticated"}}},
                "networks": _NOT_A_DENY,
                "origins": _NOT_A_DENY,
            },
            "anyOf": [
                {"properties": {"access": {"const": "public"}}},
                {"properties": {"origins": {"not": {"enum": [ANY_ORIGIN, [ANY_ORIGIN]]}}}},
            ],
        },
    )

    id: Name = Field(description="A unique name, shown in logs and reports.")
    path: RoutePath = Field(
        description="Each segment is a literal, {name} (any one) or a final {name...} (zero or more)."
    )
    access: AccessKind = Field(
        description="public: anyone. authenticated: a valid cookie or API key. deny: nobody."
    )
    methods: Methods = Field(
        [], description="GET includes HEAD. Only a deny may omit this key, which then means all methods."
    )
    roles: Roles = Field([], description="The caller must have one of these roles.")
    networks: Networks = Field([], description="The client's address must be in one of these networks.")
    origins: Origins = Field(
        [],
        description="Other origins whose pages may write and read responses (CORS). "
        "On a public route, any turns the origin check off.",
    )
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

    @field_validator("networks")
    @classmethod
    def _a_deny_has_no_networks(cls, networks: list[Network], info: ValidationInfo) -> list[Network]:
        if info.data.get("access") is Access.DENY:
            raise ValueError("a deny refuses every address; list the networks on the route that lets them in")
        return networks

    @field_validator("origins")
    @classmethod
    def _origins_fit_access(cls, origins: list[str], info: ValidationInfo) -> list[str]:
        access = info.data.get("access")
        if access is Access.DENY:
            raise ValueError("a deny refuses every origin; remove the key")
        if ANY_ORIGIN in origins and len(origins) > 1:
            raise ValueError("write any alone, or a list of origins")
        if ANY_ORIGIN in origins and access is Access.AUTHENTICATED:
            raise ValueError(
                "any would let every site write with a visitor's cookie; list the origins, "
                "or write access: public"
            )
        return origins


class PagesEntry(StrictModel):
    """Where the edge serves its own pages, so that an application can have their paths."""

    model_config = ConfigDict(title="Pages")

    prefix: Prefix = Field((), description="Moves /health, /health/live and /help under this path.")
    help: bool = Field(True, description="false turns /help off.")
    bundle: bool = Field(True, description="false responds with 404 where the bundle would have.")


class PolicyFile(StrictModel):
    """Which requests hwlab-edge forwards, for whom, and under which limits."""

    model_config = ConfigDict(title="hwlab-edge route policy")

    version: Literal[1] = Field(description="The version of this file's format.")
    defaults: Defaults = Field(default_factory=Defaults)
    pages: PagesEntry = Field(default_factory=PagesEntry)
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
