import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.devapi import openapi_document
from edge.devapi.dialects import routes_of
from edge.devapi.routes import ROUTES
from edge.policies import SHIPPED_POLICY, Verdict, decide, load_policy, match
from tests.devapi.api_client import CHAT

DOCS = Path(__file__).parents[2] / "docs"
DOCUMENT = openapi_document()
OPERATIONS = {(method.upper(), path) for path, methods in DOCUMENT["paths"].items() for method in methods}
IN_ANY_DIALECT = OPERATIONS | {(route.method, route.path) for route in routes_of("june") + routes_of("july")}


async def test_the_document_is_served_and_describes_requests(me):
    assert (await me.get("/v1/openapi.json")).json == DOCUMENT
    assert len(OPERATIONS) == len({route.handler.__name__ for route in ROUTES}) == len(ROUTES)
    content = DOCUMENT["paths"][CHAT]["post"]["requestBody"]["content"]["application/json"]
    validator = jsonschema.Draft202012Validator({**content["schema"], "components": DOCUMENT["components"]})
    assert validator.is_valid({"message": "hi", "traceId": "trc_1"})
    assert not validator.is_valid({"message": "hi", "traceId": "a/b"})


def test_the_shipped_policy_forwards_every_route():
    policy = load_policy(SHIPPED_POLICY)
    for method, path in IN_ANY_DIALECT:
        verdict = decide(match(policy, method, re.sub(r"[{}]", "", path)), "admin").verdict
        assert verdict is Verdict.FORWARD, (method, path)


def test_the_docs_name_exactly_the_routes_that_exist():
    manual = (DOCS / "cloud-api.md").read_text("utf-8")
    assert set(re.findall(r"`(GET|POST|PATCH) (/[\w/{}.-]*)", manual)) == IN_ANY_DIALECT


async def test_an_error_response_says_that_it_comes_from_cloud_api(me):
    unknown, wrong = await me.get("/v1/nothing"), await me.request("DELETE", "/v1/agent/sessions/")
    assert (unknown.status_and_code, list(unknown.json)) == ((404, "not_found"), ["error"])
    assert unknown["error"]["audit"]["source"]["serviceId"] == "hwlab-cloud-api"
    assert (wrong.status_and_code, wrong.header("Allow")) == ((405, "method_not_allowed"), "POST, GET")


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"message": "\\ud800"}', b"[" * 100_000], ids=len)
async def test_a_body_that_is_no_json_object_is_refused(me, body):
    assert (await me.request("POST", CHAT, body)).status_and_code == (400, "invalid_request")


JOBS = "/v1/device-pods/sim-f103-01/jobs"
BAD_FIELDS = {
    "too long": (
        CHAT,
        {"message": "x" * 200_001},
        "message is longer than 200,000 characters.",
        [{"field": "message", "problem": "too_long", "limit": 200_000}],
    ),
    "blank": ("/v1/api-keys", {"name": " "}, "name is blank.", [{"field": "name", "problem": "blank"}]),
    "two at once": (
        CHAT,
        {"traceId": "a/b"},
        "message is missing; traceId must be 1 to 200 of A-Z, a-z, 0-9, _ and -.",
        [{"field": "message", "problem": "missing"}, {"field": "traceId", "problem": "invalid"}],
    ),
    "of the wrong type": (
        "/auth/login",
        {"password": 12345678},
        "password must be a string.",
        [{"field": "password", "problem": "invalid"}],
    ),
    "nested": (
        JOBS,
        {"operation": "flash", "params": {"image": "x" * 201}},
        "params.image is longer than 200 characters.",
        [{"field": "params.image", "problem": "too_long", "limit": 200}],
    ),
    "none of the choices": (
        "/json-rpc",
        {"jsonrpc": "1.0", "method": "m"},
        "jsonrpc must be '2.0'.",
        [{"field": "jsonrpc", "problem": "invalid"}],
    ),
    "none of several types": (
        "/json-rpc",
        {"jsonrpc": "2.0", "method": "m", "id": [], "params": 1},
        "id is not valid; params is not valid.",
        [{"field": "id", "problem": "invalid"}, {"field": "params", "problem": "invalid"}],
    ),
    "not JSON": (CHAT, b"{secret", "body is not valid JSON.", [{"field": "body", "problem": "invalid"}]),
}


@pytest.mark.parametrize("path,body,message,fields", BAD_FIELDS.values(), ids=BAD_FIELDS)
async def test_a_bad_field_is_named_in_plain_words_and_never_quoted(me, path, body, message, fields):
    response = await me.request("POST", path, body)
    assert response.status_and_code == (400, "invalid_request")
    assert (response["error"]["message"], response["error"]["details"]) == (message, {"fields": fields})


LIKELY = ["ses_1", "trc_1", "sim-f103-01", "default", "flash", "2.0", "m3.io", "write", "DO1", "scripted", ""]
WORDS = st.sampled_from(LIKELY) | st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
FIELDS = WORDS | VALUES
HEADERS = st.dictionaries(st.sampled_from(["Cookie", "Host", "Last-Event-ID"]), WORDS)


@settings(max_examples=500, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([route for route in ROUTES if "regenerate" not in route.path]), st.data())
async def test_no_request_gets_a_server_error(me, route, data):
    await me.post(CHAT, sessionId=await me.new_session(sessionId="ses_1"), traceId="trc_1", message="say: x")
    path = re.sub(r"\{\w+\}", lambda _: data.draw(WORDS), route.path)
    query = "&".join(f"{name}={data.draw(WORDS)}" for name in route.query)
    fields = [field.alias for field in route.body.model_fields.values()] if route.body else []
    body = data.draw(st.fixed_dictionaries({}, optional=dict.fromkeys(fields, FIELDS)))
    headers = data.draw(HEADERS)
    assert (await me.request(route.method, f"{path}?{query}", body, **headers)).status < 500
