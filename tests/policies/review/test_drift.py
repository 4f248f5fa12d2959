import json

import pytest
import yaml

from edge.policies import PolicyError
from edge.policies.review.drift import drift
from edge.policies.review.openapi import OpenApiOperation, read_operations
from tests.policies.builders import policy_of, route

GET = {"get": {}, "parameters": [], "summary": "Not a method."}


@pytest.fixture
def read(tmp_path):
    def read_document(document, dump=json.dumps, encoding="utf-8", **more):
        (path := tmp_path / "openapi").write_text(dump(document), encoding)
        return [str(operation) for operation in read_operations(path, **more)]

    return read_document


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        {"paths": {"/v1/a": GET, "x-note": 1, "/empty": None}},
        {"servers": [{"url": "https://lab.test/v1/"}], "paths": {"/a": GET}},
        {"servers": [{"url": "/{v}", "variables": {"v": {"default": "v1"}}}], "paths": {"/a": GET}},
        {"servers": [{"url": "/v0"}], "paths": {"/a": {"get": {"servers": [{"url": "/v1"}]}}}},
        *(
            {"servers": [{"url": url}], "paths": {"/a": GET}}
            for url in ("lab.test/v1", "localhost:3000/v1", "//lab/v1", "{{baseUrl}}/v1", "./v1", "v1")
        ),
        {"paths": {"/v1/a#tags": GET}},
        {"paths": {"/v1/a?list=1": GET}},
        {"swagger": "2.0", "basePath": "/v1", "paths": {"/a": GET}},
        {"paths": {"/v1/a": {"$ref": "#/components/a~1b"}}, "components": {"a/b": GET}},
    ],
)
def test_operations_are_read(read, document, dump, encoding):
    assert read(document, dump, encoding) == ["GET /v1/a"]


def test_the_base_path_can_be_replaced(read):
    assert read({"basePath": "/internal", "paths": {"/a": GET}}, base_path="/") == ["GET /a"]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("version: 1", "not an OpenAPI document"),
        ("- paths", "not an OpenAPI document"),
        ('{"paths": {}}', "no operations"),
        ('{"paths": {"/a": 1}}', "mapping of methods"),
        ('{"paths": {"/a": {"$ref": "other.yaml#/a"}}}', "bundle the document"),
        ('{"paths": {"/a": {"$ref": "#/paths/~1a"}}}', "in a circle"),
        ('{"paths": {"/a": {"get": {}}, "/a": {"put": {}}}}', "'/a' is listed twice"),
        ("", "the file is empty"),
        ('{\n// ours\n"paths": {}}', "2:1: not valid JSON: it allows no comments"),
        ('// ours\n{"paths": {}}', "1:1: not valid JSON: it allows no comments"),
        ('{"paths": {},\n}', "(?i)not valid JSON: .*comma"),
        ('{"paths":\n', "2:1: not valid JSON"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_document_that_cannot_be_used_is_refused(read, text, want):
    with pytest.raises(PolicyError, match=want):
        read(text, str)


def test_each_operation_and_route_is_classified():
    policy = policy_of(
        route("GET /pods/{pod}"),
        route("GET /pods/special", "public"),
        route("POST /pods/x/jobs"),
        route("/pods/{pod}/leases", "deny"),
        route("/never", "deny"),
        route("DELETE /pods/{pod}"),
        route("GET /files/{name}"),
    )
    listed = "GET /pods/{id}", "POST /pods/{id}/jobs", "POST /pods/{id}/leases", "GET /health", "GET /docs"
    found = drift(policy, [OpenApiOperation(*text.split()) for text in (*listed, "GET /files/{name}.{type}")])
    assert [str(outcome.operation) for outcome in found.unrouted] == ["POST /pods/{id}/jobs", "GET /docs"]
    assert [str(outcome.operation) for outcome in found.withheld] == ["POST /pods/{id}/leases", "GET /health"]
    assert [unused.id for unused in found.unused] == ["r5"]
    assert len(found.forwarded) == 2


def test_odd_characters_tags_and_duplicate_keys_in_dropped_parts_are_ignored(read):
    text = "paths:\n  /a:\n    get: {summary: a\u2028b\x92, x-uri: !Sub b, x-most: !!float 1}\n"
    assert read(text, str) == ["GET /a"]
    assert read('{"paths": {"/a": {"get": {"example": {"a": 1, "a": 2}}}}}', str) == ["GET /a"]


def test_additional_operations_count(read):
    assert read({"paths": {"/a": {"additionalOperations": {"COPY": {}, "LIST": {}}}}}) == [
        "COPY /a",
        "LIST /a",
    ]


@pytest.mark.parametrize("many", ["{proxy+}", "{rest...}", "{*rest}", "{file:path}", "{name=**}"])
def test_a_parameter_of_many_segments_needs_a_route_for_every_length(many):
    operations = [OpenApiOperation("GET", f"/files/{many}")]
    short = drift(policy_of(route("GET /files/{a}"), route("GET /files/{a}/{b}")), operations)
    assert (len(short.unrouted), short.unused) == (1, [])
    assert drift(policy_of(route("GET /files/{rest...}")), operations).ok(allow_unused=False)


def test_a_lone_surrogate_in_a_path_is_unrouted():
    [outcome] = drift(policy_of(route("GET /{a}")), [OpenApiOperation("GET", "/\ud800")]).unrouted
    assert outcome.decision.code == "ambiguous_path"


def test_an_unrouted_operation_fails_even_where_unused_routes_are_allowed():
    found = drift(policy_of(route("GET /a")), [OpenApiOperation("GET", "/a"), OpenApiOperation("GET", "/")])
    assert (found.unused, found.ok(allow_unused=True)) == ([], False)


def test_a_route_is_used_only_by_a_template_that_can_match_its_path():
    policy = policy_of(*(route(f"GET /a/{name}") for name in ("v1.json", "v1.yaml", "w1.json", "{any}")))
    assert [unused.id for unused in drift(policy, [OpenApiOperation("GET", "/a/v{n}.json")]).unused] == [
        "r1",
        "r2",
    ]
    assert len(drift(policy, [OpenApiOperation("GET", "/a/v1.json")]).unused) == 2
