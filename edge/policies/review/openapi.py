"""Reads the operations from a backend's OpenAPI 3 or Swagger 2 document."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from edge.policies.core.problems import PolicyError, Problem, quoted
from edge.policies.core.routes import METHODS
from edge.policies.file.yamltree import FileLimits, read_bytes, read_text
from edge.policies.review.partial_parse import KeyFilter, parse_selected_keys

FILE_LIMITS = FileLimits(size=32 * 2**20)
MAX_OPERATIONS = 100_000
MAX_CHARACTERS = 5_000_000  # in total: all operations, plus each $ref every time that it is followed
MAX_URL = 2048
_MAX_REFS = 20
_MAX_READS = 3
_FIELDS = (*METHODS, "$ref", "servers", "url", "default", "basePath", "components")
_SCHEMES = ("securitySchemes", "securityDefinitions")
_MAPS = ("paths", "pathItems", "additionalOperations", "variables")
# The part of a server URL before its path. `urlsplit` cannot find it, because real documents also have URLs
# such as lab.test/v1, localhost:3000/v1, {{baseUrl}}/v1 and ./v1.
_ORIGIN = re.compile(r"^(?:[^/]*//[^/]*|localhost\b[^/]*|[^/.:{]*[.:{][^/]*)")


class OpenApiOperation(NamedTuple):
    method: str
    path: str  # a template, with the server's base path

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class OperationDetails(NamedTuple):
    operation: OpenApiOperation
    base_path: str
    # The document asks for a login somewhere, and says that this operation needs none.
    public: bool


def read_operations(path: Path, base_path: str | None = None) -> list[OpenApiOperation]:
    """`base_path` replaces the one that the document names. Raises PolicyError."""
    return [each.operation for each in _read_file(path, base_path, security=False)]


def read_operation_details(path: Path, base_path: str | None = None) -> list[OperationDetails]:
    """As `read_operations`, and also reads `security`, which counts towards the limit on kept values."""
    return _read_file(path, base_path, security=True)


def _read_file(path: Path, base_path: str | None, security: bool) -> list[OperationDetails]:
    name = str(path)
    text = read_text(read_bytes(path, FILE_LIMITS), name, FILE_LIMITS)
    try:
        operations = _read(text, name, base_path, security)
    except _InvalidDocument as error:
        raise PolicyError([Problem(name, 1, 1, str(error))]) from None
    return sorted(operations, key=lambda each: (each.operation.path, each.operation.method))


class _InvalidDocument(Exception):
    pass


def _read(text: str, name: str, base_path: str | None, security: bool) -> list[OperationDetails]:
    """Parse only the needed keys. If a $ref points into a dropped part, parse again and keep that part."""
    fields, maps = set(_FIELDS), set(_MAPS)
    if security:
        # With its keys dropped, a requirement would read as `{}`, which means that no login is needed.
        maps.add("security")
        fields.update(_SCHEMES)
    for _ in range(_MAX_READS):
        operations, missing = _OperationReader(
            parse_selected_keys(text, name, KeyFilter(fields, maps)), base_path
        ).read()
        if not missing:
            if not operations:
                raise _InvalidDocument("the document lists no operations")
            return operations
        pointers = [_pointer_steps(reference) for reference in missing]
        for reference, (*parents, last) in zip(missing, pointers, strict=True):
            if last in fields and maps.issuperset(parents):
                raise _unresolved_ref(reference)
        fields.update(steps[-1] for steps in pointers)
        maps.update(step for steps in pointers for step in steps[:-1])
    raise _InvalidDocument(
        f"a chain of $ref reaches {quoted(missing[0])} through more than the limit of {_MAX_READS - 1} "
        "other sections; move the path items to components/pathItems"
    )


def _pointer_steps(reference: str) -> list[str]:
    if not reference.startswith("#/"):
        raise _unresolved_ref(reference)
    return [step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:]]


def _unresolved_ref(reference: str) -> _InvalidDocument:
    return _InvalidDocument(
        f"{quoted(reference)} is not in this file; bundle the document into one file first"
    )


class _OperationReader:
    def __init__(self, document: Any, base_path: str | None) -> None:
        if document is None:
            raise _InvalidDocument("the file is empty")
        if not isinstance(document, dict) or not isinstance(document.get("paths"), dict):
            raise _InvalidDocument("this is not an OpenAPI document: it has no mapping named 'paths'")
        self._document = document
        self._base_path = base_path
        self._bases: dict[int, str] = {}  # base paths, cached by id(server): many operations share a server
        self._missing: list[str] = []
        self._characters = 0
        components = document.get("components")
        self._uses_security = any(_requirements(document)) or any(
            key in level for level in (document, components) if isinstance(level, dict) for key in _SCHEMES
        )

    def read(self) -> tuple[list[OperationDetails], list[str]]:
        """The operations, and each $ref whose target was not found."""
        operations: list[OperationDetails] = []
        for template, item in self._document["paths"].items():
            if not template.startswith("x-"):
                operations += self._operations(template, item)
            if len(operations) > MAX_OPERATIONS:
                raise _InvalidDocument(
                    f"the document lists more than the limit of {MAX_OPERATIONS:,} operations"
                )
        if not self._uses_security:
            # Some generators write `security: []` everywhere for a backend that they know no login of.
            operations = [each._replace(public=False) for each in operations]
        return operations, self._missing

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CHARACTERS:
            raise _InvalidDocument(
                f"the operations, with their base paths and $refs, are longer than the limit of "
                f"{MAX_CHARACTERS:,} characters in all"
            )

    def _operations(self, template: str, item: Any) -> Iterator[OperationDetails]:
        if not template.startswith("/"):
            raise _InvalidDocument(f"the path {quoted(template)} must start with a slash")
        item = self._resolve(template, item)
        listed = {key: operation for key, operation in item.items() if key.upper() in METHODS}
        if isinstance(more := item.get("additionalOperations"), dict):  # since OpenAPI 3.2
            listed |= more
        # Some generators tell two operations on one path apart by a query or a fragment.
        path = re.split("[?#]", template, maxsplit=1)[0]
        for method, operation in listed.items():
            base = self._base(item, operation) if self._base_path is None else self._base_path
            self._count(len(method) + len(base) + len(path))
            base = f"/{base.strip('/')}".rstrip("/")
            self._uses_security = self._uses_security or any(_requirements(operation))
            own = isinstance(operation, dict) and "security" in operation
            public = _needs_no_login(operation if own else self._document)
            yield OperationDetails(OpenApiOperation(method.upper(), base + path), base, public)

    def _resolve(self, template: str, item: Any) -> dict[str, Any]:
        for _ in range(_MAX_REFS):
            if not isinstance(item, dict | None):
                raise _InvalidDocument(f"the path {quoted(template)} must hold a mapping of methods")
            if not item or "$ref" not in item:
                return item or {}
            reference = str(item["$ref"])
            self._count(len(reference))
            target: Any = self._document
            for step in _pointer_steps(reference):
                target = target.get(step) if isinstance(target, dict) else None
            if not isinstance(target, dict):
                self._missing.append(reference)
                return {}
            self._count(sum(len(key) + 1 for key in target))
            item = {key: value for key, value in item.items() if key != "$ref"} | target
        raise _InvalidDocument(
            f"the $ref of {quoted(template)} goes round in a circle, "
            f"or through more than the limit of {_MAX_REFS - 1} references"
        )

    def _base(self, item: dict[str, Any], operation: Any) -> str:
        for level in (operation, item, self._document):
            match level:
                case {"servers": [{"url": str(url)} as server, *_]}:
                    if id(server) not in self._bases:
                        self._bases[id(server)] = _server_path(url, server.get("variables"))
                    return self._bases[id(server)]
        return str(self._document.get("basePath") or "")


def _requirements(level: Any) -> list[Any]:
    listed = level.get("security") if isinstance(level, dict) else None
    return listed if isinstance(listed, list) else []


def _needs_no_login(level: dict[str, Any]) -> bool:
    """Any one requirement is enough, so `{}` among them makes the login optional."""
    return level.get("security") == [] or {} in _requirements(level)


def _server_path(url: str, variables: Any) -> str:
    for key, variable in variables.items() if isinstance(variables, dict) else ():
        if isinstance(variable, dict):
            placeholder, default = f"{{{key}}}", str(variable.get("default", ""))
            # Check the length before replacing: the result can be as long as the URL's length times the
            # default's.
            if len(url) + url.count(placeholder) * (len(default) - len(placeholder)) > MAX_URL:
                raise _InvalidDocument(
                    f"the server {quoted(url)}, with its variables filled in, is longer than the limit of "
                    f"{MAX_URL:,} characters"
                )
            url = url.replace(placeholder, default)
    return _ORIGIN.sub("", url)
