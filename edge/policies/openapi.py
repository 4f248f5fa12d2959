"""The operations in a backend's OpenAPI 3 or Swagger 2 document."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from edge.policies.problems import PolicyError, Problem, quoted
from edge.policies.routes import METHODS
from edge.policies.yamltree import Bounds, read_bytes, read_text, read_yaml

BOUNDS = Bounds(size=32 * 2**20, depth=100, values=2_000_000, foreign=True)
_MAX_REFS = 20
# Not urlsplit: real documents also have lab.test/v1, localhost:3000/v1, {{baseUrl}}/v1 and ./v1.
_ORIGIN = re.compile(r"^(?:[^/]*//[^/]*|localhost\b[^/]*|[^/.:{]*[.:{][^/]*)")


class Operation(NamedTuple):
    method: str
    path: str  # a template, with the server's base path

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def read_operations(path: Path, base_path: str | None = None) -> list[Operation]:
    """`base_path` replaces the one that the document names. Raises PolicyError."""
    name = str(path)
    document = _parse(read_text(read_bytes(path, BOUNDS), name, BOUNDS), name)
    try:
        if document is None:
            raise ValueError("the file is empty")
        if not isinstance(document, dict) or not isinstance(document.get("paths"), dict):
            raise ValueError("this is not an OpenAPI document: it has no mapping named 'paths'")
        operations = [
            operation
            for template, item in document["paths"].items()
            if not template.startswith("x-")
            for operation in _operations(document, template, item, base_path)
        ]
        if not operations:
            raise ValueError("the document lists no operations")
    except ValueError as error:
        raise PolicyError([Problem(name, 1, 1, str(error))]) from None
    return sorted(operations, key=lambda operation: (operation.path, operation.method))


def _parse(text: str, name: str) -> Any:
    if not re.match(r'\s*(?:\{\s*["/]|//|/\*)', text):
        document = read_yaml(text, name, BOUNDS)
        if document.problems:
            raise PolicyError(document.problems)
        return document.root.data
    try:
        # Numbers are of no interest, and Python refuses very long ones.
        return json.loads(text, parse_int=str, object_pairs_hook=_mapping)
    except json.JSONDecodeError as error:
        message = f"not valid JSON: {_json_slip(text, error.pos) or error.msg}"
        raise PolicyError([Problem(name, error.lineno, error.colno, message)]) from None
    except ValueError as error:
        raise PolicyError([Problem(name, 1, 1, str(error))]) from None
    except RecursionError:
        raise PolicyError([Problem(name, 1, 1, "the JSON is nested too deeply")]) from None


def _json_slip(text: str, at: int) -> str | None:
    if text.startswith(("//", "/*", "#"), at):
        return "it allows no comments"
    if text.startswith(("}", "]"), at) and text[:at].rstrip().endswith(","):
        return "remove the comma before this bracket"
    return None


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps the last of two equal keys, which would hide the operations of the first."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1 and key.startswith("/"):
                raise ValueError(f"the path {quoted(key)} is listed twice; merge the two")
    return mapping


def _operations(document: dict[str, Any], template: str, item: Any, base_path: str | None) -> list[Operation]:
    if not template.startswith("/"):
        raise ValueError(f"the path {quoted(template)} must start with a slash")
    item = _resolve(document, template, item)
    listed = {key: operation for key, operation in item.items() if key.upper() in METHODS}
    if isinstance(more := item.get("additionalOperations"), dict):  # since OpenAPI 3.2
        listed |= more
    # Some generators tell two operations on one path apart by a query or a fragment.
    path = re.split("[?#]", template, maxsplit=1)[0]
    found = []
    for method, operation in listed.items():
        base = _base(document, item, operation) if base_path is None else base_path
        found.append(Operation(method.upper(), f"/{base.strip('/')}".rstrip("/") + path))
    return found


def _resolve(document: dict[str, Any], template: str, item: Any) -> dict[str, Any]:
    for _ in range(_MAX_REFS):
        if not isinstance(item, dict | None):
            raise ValueError(f"the path {quoted(template)} must hold a mapping of methods")
        if not item or "$ref" not in item:
            return item or {}
        reference = str(item["$ref"])
        target: Any = document if reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            target = (
                target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
            )
        if not isinstance(target, dict):
            raise ValueError(
                f"{quoted(reference)} is not in this file; bundle the document into one file first"
            )
        item = {key: value for key, value in item.items() if key != "$ref"} | target
    raise ValueError(f"the $ref of {quoted(template)} goes round in a circle")


def _base(document: dict[str, Any], item: dict[str, Any], operation: Any) -> str:
    for level in (operation, item, document):
        match level:
            case {"servers": [{"url": str(url)} as server, *_]}:
                variables = server.get("variables")
                for key, variable in variables.items() if isinstance(variables, dict) else ():
                    if isinstance(variable, dict):
                        url = url.replace(f"{{{key}}}", str(variable.get("default", "")))[:2048]
                return _ORIGIN.sub("", url)
    return str(document.get("basePath") or "")
