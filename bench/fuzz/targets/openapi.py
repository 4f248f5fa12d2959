"""Any bytes as an OpenAPI document.

Only `PolicyError` is raised. A JSON document that is read is valid for `json`, and has the same operations as
YAML. Each operation that `json` finds under `paths` is among them. `drift` and `draft` take the result.
"""

import json
import re

import yaml

from bench.fuzz.inputs import saved
from bench.fuzz.policies import POLICY, YAML_WORDS, check_draft, check_positions
from edge.policies import PolicyError
from edge.policies.review.draft.collect import Collector
from edge.policies.review.drift import drift
from edge.policies.review.openapi import OperationDetails, read_operation_details
from edge.policies.review.reports import drift_text

_DOCUMENT = {
    "openapi": "3.1.0",
    "servers": [{"url": "https://a.example/{v}", "variables": {"v": {"default": "v1"}}}],
    "security": [{"key": []}],
    "paths": {
        "/a/{id}.png": {"get": {"security": []}, "put": {"responses": {"200": {}}}},
        "/b": {"$ref": "#/components/pathItems/b"},
    },
    "components": {"pathItems": {"b": {"post": {}, "additionalOperations": {"LINK": {}}}}},
}
SEEDS = [
    json.dumps(_DOCUMENT).encode(),
    yaml.safe_dump(_DOCUMENT).encode(),
    b"swagger: '2.0'\nbasePath: /v1\nx-a: &a {get: {}}\n"
    b"paths:\n  /a: {<<: *a, put: {}}\n  /b/{c}: {$ref: '#/x-a'}\n",
]
WORDS = [
    *YAML_WORDS,
    *('"get"', '"$ref"', '"servers"', '"basePath"', '"#/paths/~1b"', '"#/"', "[{}]", '{"a":1}', "{a}"),
    *("{a:path}", "{a*}", "{", "}", "/", "//", "..", "?", "%", "%2F", ";", " ", "health", "admin"),
    *("ADMIN", "\\ud800", "\\n"),
]


def parse(data: bytes) -> list[OperationDetails] | None:
    try:
        return read_operation_details(saved(data))
    except PolicyError as error:
        check_positions(error, data)
        return None


def check(data: bytes) -> bool:
    if (details := parse(data)) is None:
        return False
    if re.match(rb'\s*\{\s*"', data):
        _check_json(json.loads(data, parse_int=str), details)
    assert list(drift_text(drift(POLICY, [each.operation for each in details])))
    collector = Collector()
    for each in details:
        collector.add_operation(each.operation, each.public, each.base_path)
    check_draft(collector)
    return True


def _check_json(document: dict, details: list[OperationDetails]) -> None:
    found = {(each.operation.method, each.operation.path.removeprefix(each.base_path)) for each in details}
    for path, item in document["paths"].items():
        for method in ("get", "put", "post"):
            if path.startswith("/") and method in (item or ()):
                assert (method.upper(), re.split("[?#]", path)[0]) in found, (
                    f"{method} {path} is not in {found}"
                )
    # The YAML reader refuses some of what JSON allows, such as a lone surrogate.
    again = parse(yaml.safe_dump(document, sort_keys=False, default_style='"').encode())
    assert again in (None, details), f"{again} as YAML, {details} as JSON"
