"""The types that all routes share: the route, the request that a handler receives, and body validation."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Row
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from edge.devapi import accounts
from edge.devapi.agents.runner import TurnRunner
from edge.devapi.database import Database
from edge.devapi.options import Options
from edge.devapi.wire import Answer, ApiError, Json

LOGIN_COOKIE = "hwlab_session"
MAX_MESSAGE = 200_000
MAX_BAD_FIELDS = 10

_ID_PATTERN = r"^[A-Za-z0-9_-]{1,200}$"
_NOT_BLANK = r"\S"

NewId = Annotated[str, Field(pattern=_ID_PATTERN)]
Name = Annotated[str, Field(max_length=200)]
Text = Annotated[str, Field(max_length=MAX_MESSAGE, pattern=_NOT_BLANK)]
Revision = Annotated[int, Field(ge=0, lt=2**53)]


class Body(BaseModel):
    """A JSON request body. Unknown fields are ignored. Types are strict: "false" is not read as a boolean."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True, defer_build=True)


# The key is pydantic's error type, or the pattern that did not match. The value is (problem code, message).
_PROBLEMS = {
    "missing": ("missing", "is missing"),
    "string_too_long": ("too_long", "is longer than {max_length:,} characters"),
    _NOT_BLANK: ("blank", "is blank"),
    _ID_PATTERN: ("invalid", "must be 1 to 200 of A-Z, a-z, 0-9, _ and -"),
    "literal_error": ("invalid", "must be {expected}"),
    "string_type": ("invalid", "must be a string"),
    "bool_type": ("invalid", "must be true or false"),
    "int_type": ("invalid", "must be a whole number"),
    "dict_type": ("invalid", "must be an object"),
    "model_type": ("invalid", "must be an object"),
    "json_invalid": ("invalid", "is not valid JSON"),
}
_OTHER_PROBLEM = ("invalid", "is not valid")


def invalid_request_error(error: ValidationError) -> ApiError:
    """Build a 400 error that names the bad fields. It never quotes a value, which could be a password."""
    by_field: dict[str, list[ErrorDetails]] = {}
    for item in error.errors():
        # Leave out pydantic's names for the members of a union, such as `constrained-str`.
        parts = [str(part) for part in item["loc"] if re.fullmatch(r"\w{1,64}", str(part))]
        by_field.setdefault(".".join(parts) or "body", []).append(item)
    found = [_describe(field, items) for field, items in list(by_field.items())[:MAX_BAD_FIELDS]]
    message = "; ".join(text for text, _ in found)
    return ApiError(400, "invalid_request", f"{message}.", fields=[detail for _, detail in found])


def _describe(field: str, items: list[ErrorDetails]) -> tuple[str, Json]:
    context = items[0].get("ctx", {})
    # For a union, pydantic reports one error per member. None describes the field, so use the generic text.
    rule = context.get("pattern", items[0]["type"]) if len(items) == 1 else ""
    problem, text = _PROBLEMS.get(rule, _OTHER_PROBLEM)
    limit = {"limit": context["max_length"]} if problem == "too_long" else {}
    return f"{field} {text.format_map(context)}", {"field": field, "problem": problem, **limit}


@dataclass(frozen=True)
class RouteRequest:
    """A handler's first argument: the request without its body, and the backend's shared objects."""

    db: Database
    options: Options
    runner: TurnRunner
    routes: Sequence["ApiRoute"]  # the route table that is being served
    headers: Mapping[str, str]  # names in lower case
    path: Mapping[str, str]  # the path parameters, such as `sessionId`
    query: Mapping[str, str]

    def cookies(self, name: str) -> list[str]:
        # Parsed here because `http.cookies` stops at a malformed cookie, which another application may set.
        pairs = (pair.strip().partition("=") for pair in self.headers.get("cookie", "").split(";"))
        return [value for key, _, value in pairs if key == name]

    @cached_property
    def caller(self) -> accounts.AuthenticatedUser | None:
        scheme, _, bearer = self.headers.get("authorization", "").partition(" ")
        if key := bearer.strip() if scheme.lower() == "bearer" else self.headers.get("x-api-key"):
            return accounts.by_key(self.db, key)
        logins = (accounts.by_cookie(self.db, token) for token in self.cookies(LOGIN_COOKIE))
        return next(filter(None, logins), None)

    @property
    def user(self) -> Row:
        if self.caller is None:
            raise ApiError(401, "unauthenticated", "Sign in, or send a valid API key.")
        return self.caller.user

    @property
    def user_id(self) -> str:
        return str(self.user["id"])


Handler = Callable[..., Answer | Awaitable[Answer]]
_Handler = TypeVar("_Handler", bound=Handler)


@dataclass(frozen=True, slots=True)
class ApiRoute:
    """A method and a path pattern, with their handler.

    A synchronous handler runs inside one transaction. An async handler must open its own transactions,
    because a transaction must not contain an `await`.
    """

    method: str
    path: str
    handler: Handler
    public: bool = False
    statuses: tuple[int, ...] = (200,)
    query: tuple[str, ...] = ()
    form: bool = False  # whether the body may also be a URL-encoded HTML form

    @property
    def body(self) -> type[Body] | None:
        return self.handler.__annotations__.get("body")

    def match(self, segments: list[str]) -> dict[str, str] | None:
        pattern = self.path.split("/")
        if len(pattern) != len(segments):
            return None
        values = {}
        for wanted, found in zip(pattern, segments, strict=True):
            if wanted.startswith("{") and found:
                values[wanted[1:-1]] = found
            elif wanted != found:
                return None
        return values


class ApiRoutes(list[ApiRoute]):
    def add(
        self,
        method: str,
        path: str,
        *statuses: int,
        public: bool = False,
        query: tuple[str, ...] = (),
        form: bool = False,
    ) -> Callable[[_Handler], _Handler]:
        def register(handler: _Handler) -> _Handler:
            self.append(ApiRoute(method, path, handler, public, statuses or (200,), query, form))
            return handler

        return register


def is_form(headers: Mapping[str, str]) -> bool:
    return headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded")
