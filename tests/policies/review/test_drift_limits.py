"""Large and costly OpenAPI documents. bench/policy.py measures them."""

import json
from unittest.mock import Mock

import click
import pytest
import yaml
from click.testing import CliRunner

from edge.cli.policy import policy as commands
from edge.policies import SHIPPED_POLICY, PolicyError
from edge.policies.core.routes import Route
from edge.policies.review import drift as drift_module
from edge.policies.review import openapi
from edge.policies.review.drift import drift
from edge.policies.review.openapi import OpenApiOperation, read_operations
from tests.policies.builders import policy_of, route

GET = {"get": {}}
both_formats = pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (path := tmp_path / "openapi").write_text(text)
        return [str(operation) for operation in read_operations(path)]

    return read_text


def spy(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, mock := Mock(wraps=getattr(owner, name)))
    return mock


def paths(count, item=GET):
    return {f"/{number}": item for number in range(count)}


def test_a_server_url_is_resolved_once_for_all_its_operations(read, monkeypatch):
    origin = spy(monkeypatch, openapi, "_ORIGIN")
    server = {"url": "/{v0}", "variables": {f"v{number}": {"default": "v1"} for number in range(50)}}
    assert read(json.dumps({"servers": [server], "paths": paths(50)}))[0] == "GET /v1/0"
    assert origin.sub.call_count == 1


@both_formats
def test_only_paths_and_servers_are_kept(read, monkeypatch, dump):
    reader = spy(monkeypatch, openapi, "_OperationReader")
    operation = {"responses": {"200": {"description": "Fine."}}, "servers": [{"url": "/v1", "x-a": 1}]}
    document = {
        "paths": {"/a": {"get": operation, "parameters": [{"name": "a"}]}},
        "components": {"schemas": {"A": {"type": "object"}}},
        "x-notes": [{}, []],
    }
    assert read(dump(document)) == ["GET /v1/a"]
    kept = {"paths": {"/a": {"get": {"servers": [{"url": "/v1"}]}}}, "components": {}}
    reader.assert_called_once_with(kept, None)


def chain(*sections):
    document = {"paths": {"/a": {"$ref": f"#/{sections[0]}/a"}}}
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        document[section] = {"a": {"$ref": f"#/{following}/a"} if following else GET}
    return document


@both_formats
@pytest.mark.parametrize(
    "document",
    [
        chain("definitions"),
        chain("x-one", "x-two"),
        {
            "components": {"pathItems": {"schemas": {"$ref": "#/components/pathItems/b"}, "b": GET}},
            "paths": {"/a": {"$ref": "#/components/pathItems/schemas"}},
        },
    ],
)
def test_a_ref_may_point_anywhere_in_the_file(read, document, dump):
    assert read(dump(document)) == ["GET /a"]


@pytest.mark.parametrize(
    "text",
    [
        "x-a: {b: [&item {get: {}}]}\npaths: {/v1/a: *item}",
        "x-a: &all {/v1/a: {get: {}}}\npaths: *all",
        "x-a: &all {/v1/a: {get: {}}}\npaths: {<<: [*all]}",
        "paths: {<<: {/v1/a: {get: {}}}}",
        "x-a: &all {paths: {/v1/a: {get: {}}}}\n<<: *all",
        "x-a: &item {get: {servers: [{url: /v0}]}}\npaths: {/v1/a: {get: {}, <<: *item}}",
        "x-a: [&v v1, &all {b: {default: *v}}]\nservers: [{url: '/{b}', variables: *all}]\n"
        "paths: {/a: {get: {}}}",
    ],
)
def test_an_anchor_may_be_anywhere_in_the_file(read, text):
    assert read(text) == ["GET /v1/a"]


def test_aliases_in_schemas_are_not_expanded(read):
    schemas = f"x-a: &a [{'1,' * 1000}]\ndefinitions: [{'*a,' * 3000}]\n"
    assert read(schemas + "paths: {/a: {get: {}}}") == ["GET /a"]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ('{"paths": {"/a": {"get": {}}}, "x": [1 2]}', "1:40: not valid JSON"),
        ('{"paths": {"/a": {"get": {}} "/b": {}}}', "1:30: not valid JSON: Expecting ','"),
        ('{"paths" {}}', "1:10: not valid JSON: Expecting ':'"),
        ('{"paths": {}} {}', "1:15: not valid JSON: Extra data"),
        ('{"servers": [{},]}', "1:17: not valid JSON: remove the comma"),
        ('{"paths": {"/a": {"$ref": "#/x/b"}}, "x": {"a": {}}}', "'#/x/b' is not in this file"),
        ("paths: {/a: {get: {}}}\nx: [}", "2:5: not valid YAML"),
        ("paths:\n  /a: {get: {}}\n  /a: {put: {}}", "3:3: duplicate key '/a', first on line 2"),
        ("paths:\n  /a:\n    \u3000get: {}", "3:5: this is a full-width"),
        ("paths:\n  /a: {{item}}", "a key must be text"),
        ("paths: {<<: 1}", "<< takes a mapping"),
        ("paths: &a {/a: *a}", "no finished anchor"),
        ("paths: {}\n---\npaths: {}", "3:1: a second YAML document"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_column(read, text, want):
    with pytest.raises(PolicyError, match=want):
        read(text)


PAST_A_LIMIT = {
    "JSON values": (lambda: {"paths": paths(1), "x": [{}] * 1_500_000}, "3,000,000 values"),
    "kept values": (lambda: {"paths": paths(1), "servers": [0] * 500_000}, "500,000 values"),
    "operations": (lambda: {"paths": paths(50_001, {"get": {}, "put": {}})}, "100,000 operations"),
    "base path times paths": (lambda: {"basePath": "a" * 5000, "paths": paths(1000)}, "5,000,000 characters"),
    "$ref times paths": (
        lambda: {"paths": paths(1000, {"$ref": "#/a"}), "a": {"$ref": "#/" + "b" * 5000}, "b" * 5000: GET},
        "5,000,000 characters",
    ),
    "URL times default": (
        lambda: {
            "servers": [{"url": "{a}" * 50, "variables": {"a": {"default": "b" * 50}}}],
            "paths": paths(1),
        },
        "2,048 characters",
    ),
    "sections in a chain": (lambda: chain("x-one", "x-two", "x-three"), "2 other sections"),
    "nesting": (lambda: {"paths": paths(1), "servers": json.loads("[" * 100 + "]" * 100)}, "100 levels"),
}


@pytest.mark.parametrize(("document", "want"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_json_past_a_limit_is_refused(read, document, want):
    with pytest.raises(PolicyError, match=f"limit (of|is) {want}"):
        read(json.dumps(document()))


YAML_PAST_A_LIMIT = {
    "aliases times paths": (
        f"x: &a {{servers: [{'1,' * 1000}]}}\npaths:\n" + "".join(f"  /{n}: *a\n" for n in range(500)),
        "500,000 values",
    ),
    "directives": ("".join(f"%TAG !t{n}! x\n" for n in range(200)) + "---\npaths: {}", "100 %TAG"),
    "long tags": (f"%TAG !t! {'x' * 100_000}\n---\nx: [{'!t!a 1,' * 2000}]", "2,000,000 values"),
    "nesting": (f"x: {'[' * 100}{']' * 100}", "100 levels"),
}


@pytest.mark.parametrize(("text", "want"), YAML_PAST_A_LIMIT.values(), ids=YAML_PAST_A_LIMIT)
def test_yaml_past_a_limit_is_refused(read, text, want):
    with pytest.raises(PolicyError, match=f"limit of {want}"):
        read(text)


def test_a_parameter_of_many_segments_is_tried_only_as_deep_as_the_policy_goes(monkeypatch):
    match = spy(monkeypatch, drift_module, "match")
    policy = policy_of(route("GET /a/{b}"), route("GET /a/{b}/{c}"))
    assert drift(policy, [OpenApiOperation("GET", "/a/{rest+}")]).unrouted
    assert match.call_count <= 4


def test_routes_are_not_searched_again_for_each_operation(monkeypatch):
    policy = policy_of(route("GET /{a}"), route("GET /x"))
    unused = spy(monkeypatch, drift_module, "unused_segment")
    covers = Mock(wraps=Route.covers)
    monkeypatch.setattr(Route, "covers", lambda self, method: covers(self, method))
    assert drift(policy, [OpenApiOperation("GET", f"/{{a{n}}}") for n in range(100)]).ok(allow_unused=False)
    assert unused.call_count == 1
    assert covers.call_count <= len(policy.states) * len(policy.routes) < 100


@pytest.mark.parametrize("style", ["text", "json"])
def test_a_long_report_is_written_in_parts(tmp_path, monkeypatch, style):
    echo = spy(monkeypatch, click, "echo")
    (path := tmp_path / "openapi").write_text(json.dumps({"paths": paths(3000)}))
    result = CliRunner().invoke(commands, ["drift", str(SHIPPED_POLICY), str(path), "--format", style])
    report = result.stdout
    assert all(f"/{number}" in report for number in range(3000))
    assert max(len(call.args[0]) for call in echo.call_args_list) < len(report) / 2
