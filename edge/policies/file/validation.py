"""Validates a YAML document with pydantic models, and rewords their errors for the file's author."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from edge.policies.core.problems import InvalidChoice, PolicyError, Problem, quoted, suggest
from edge.policies.file.yamltree import YamlDocument, YamlNode

VERSION = 1
MAX_PROBLEMS = 200
MAX_LISTED = 100  # the longest list of methods, roles or callers

_EXPECTED = {
    "model_type": "a mapping of keys to values",
    "list_type": "a list, with a dash before each item",
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
}
# What other gateways call our keys.
_OTHER_NAMES = {
    **dict.fromkeys(("cors", "allow_origins", "allowed_origins"), "origins"),
    **dict.fromkeys(("upstream", "service", "proxy_pass"), "backend"),
    **dict.fromkeys(("allow_ips", "allowed_ips", "ips", "cidrs", "allowlist", "whitelist"), "networks"),
    **dict.fromkeys(("preserve_host", "pass_host_header"), "keep_host"),
}
_ROUTE_ONLY = ("access", "roles", "networks", "origins")
# By pydantic error type: the strings that would be valid values if they were not in quotes.
_VALID_WITHOUT_QUOTES = {"bool_type": "true|false", "int_type": "[1-9][0-9]*", "literal_error": str(VERSION)}


class StrictModel(BaseModel):
    """The base model for a mapping in a file. It refuses unknown keys and does not convert between types."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


S = TypeVar("S", bound=StrictModel)


def _digits_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def one_or_many(value: object) -> object:
    if value is None or value == []:
        raise ValueError("it is empty; name at least one, or remove the key")
    if isinstance(value, list) and len(value) > MAX_LISTED:
        raise ValueError(f"it is longer than the limit of {MAX_LISTED}")
    return value if isinstance(value, list) else [value]


Name = Annotated[str, Field(min_length=1, max_length=100), BeforeValidator(_digits_as_text)]
FreeText = Annotated[str, Field(max_length=2000), BeforeValidator(_digits_as_text)]


def check_version(document: YamlDocument, example: str) -> None:
    """Check `version`. Call this first, or each new key of a newer format is reported as a mistake."""
    data = document.root.data
    if data is None:
        raise PolicyError([Problem(document.name, 1, 1, f"the file is empty; it needs {example}")])
    version = data.get("version", VERSION) if isinstance(data, dict) else VERSION
    node = document.root.find(["version"])
    if type(version) is int and version > VERSION:
        message = f"version {version} is newer than this release reads ({VERSION}); upgrade hwlab-edge"
        raise PolicyError([Problem(document.name, node.line, node.column, message)])
    if version is True:  # True == 1 in Python, so the model would accept it
        document.add_problem(node, f"version: expected {VERSION}, not true")


def validate(model: type[S], document: YamlDocument, node: YamlNode) -> S | None:
    """Return the validated model. If `node` is invalid, add its problems to `document` and return None."""
    try:
        return model.model_validate(node.data)
    except ValidationError as failure:
        for error in failure.errors(include_url=False)[: MAX_PROBLEMS + 1]:
            at = node.find(error["loc"], key=error["type"] == "extra_forbidden")
            document.add_problem(at, _reword(error, model))
        return None


def raise_problems(document: YamlDocument) -> None:
    problems = sorted(set(document.problems))
    if len(problems) > MAX_PROBLEMS:
        last = problems[MAX_PROBLEMS]
        message = f"more problems follow; only the first {MAX_PROBLEMS} are shown"
        problems[MAX_PROBLEMS:] = [Problem(last.file, last.line, last.column, message)]
    if problems:
        raise PolicyError(problems)


def _reword(error: ErrorDetails, model: type[BaseModel]) -> str:
    key = next((step for step in reversed(error["loc"]) if isinstance(step, str)), None)
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return f"unknown key {quoted(key)}; {_key_hint(str(key), model, error['loc'][:-1])}"
    if kind == "missing":
        return f"the key {quoted(key)} is missing"
    if kind == "value_error":
        text = str(cause := context["error"])
        if isinstance(cause, InvalidChoice):
            text += f"; {suggest(cause.value, cause.choices)}"
    elif kind in ("too_short", "string_too_short"):
        text = "it is empty"
    elif kind in ("too_long", "string_too_long"):
        text = f"it is longer than the limit of {context['max_length']:,}"
    elif expected := _EXPECTED.get(kind, context.get("expected")):
        text = f"expected {expected}, not {quoted(value)}"
        if (
            kind in _VALID_WITHOUT_QUOTES
            and isinstance(value, str)
            and re.fullmatch(_VALID_WITHOUT_QUOTES[kind], value)
        ):
            text += "; write it without quotes"
    else:
        text = error["msg"]
    return f"{key}: {text}" if key else text


def _key_hint(key: str, model: type[BaseModel], path: Sequence[str | int]) -> str:
    known = _keys(model, path)
    meant = _OTHER_NAMES.get(key.lower(), key)
    if path == ("defaults",) and meant in _ROUTE_ONLY:
        return f"{meant} has no default, so set it on each route"
    return suggest(meant if meant in known else key, known)


def _keys(model: Any, path: Sequence[str | int]) -> list[str]:
    for step in path:
        model = get_args(model)[0] if isinstance(step, int) else model.model_fields[step].annotation
    return [field.alias or name for name, field in model.model_fields.items()]
