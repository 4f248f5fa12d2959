"""Reading the keys for other applications: their defaults, their spellings, and their mistakes."""

import json

import pytest
from jsonschema import Draft7Validator

from edge.policies import parse_policy
from edge.policies.file.model import policy_schema
from edge.policies.review.expectations import run_tests
from tests.policies.builders import policy_of, problems_of, route, text_of


@pytest.mark.parametrize(
    "defaults,keys,want",
    [
        ({}, {}, ("upstream", True)),
        ({}, {"backend": "app"}, ("app", False)),
        ({"backend": "app"}, {}, ("app", False)),
        ({"backend": "app"}, {"backend": "upstream"}, ("upstream", True)),
        ({"backend": "app"}, {"pass_login": True}, ("app", True)),
        ({"pass_login": True}, {"backend": "app"}, ("app", True)),
        ({"pass_login": False}, {}, ("upstream", False)),
    ],
)
def test_only_the_upstream_gets_the_login_unless_the_file_says_otherwise(defaults, keys, want):
    forwarding = policy_of(route("GET /a", **keys), **defaults).routes[0].forwarding
    assert (forwarding.backend, forwarding.pass_login) == want


@pytest.mark.parametrize(
    "key,written,clean",
    [
        ("networks", ["::FFFF:10.0.0.0/104", "10.1.2.3"], "10.0.0.0/8"),
        ("networks", ["2001:DB8:0::/32", "10.0.0.0/255.0.0.0"], ["10.0.0.0/8", "2001:db8::/32"]),
        ("origins", ["HTTPS://App.Example:443/"], "https://app.example"),
        ("origins", ["ANY"], "any"),
    ],
)
def test_other_spellings_give_the_same_rule(key, written, clean):
    first, second = (policy_of(route("POST /a", "public", **{key: each})) for each in (written, clean))
    assert first.routes[0].rule == second.routes[0].rule


# Each has a route's keys, the cause, and whether an editor's schema notices too.
MISTAKES = [
    ({"networks": "10.0.0.1/8"}, "write 10.0.0.0/8 for the network, or 10.0.0.1 for one address", False),
    ({"networks": "10.0.0.0/8，::1"}, "write a list with ASCII commas", True),
    ({"networks": "office.example"}, "not an IP address or a network", True),
    ({"networks": 10}, "not an IP address or a network", True),
    ({"networks": "fe80::1%eth0"}, "not an IP address or a network", True),
    ({"networks": []}, "it is empty", True),
    ({"networks": ["::1"] * 101}, "the limit of 100", False),
    ({"networks": "::1", "access": "deny"}, "a deny refuses every address", True),
    ({"origins": "https://a.test", "access": "deny"}, "a deny refuses every origin", True),
    ({"origins": "any"}, "every site write with a visitor's cookie", True),
    ({"origins": ["any", "https://a.test"], "access": "public"}, "write any alone", False),
    ({"origins": "*"}, "has a wildcard", True),
    ({"origins": "https://*.a.test"}, "has a wildcard", True),
    ({"origins": "a.test"}, "must start with http:// or https://", True),
    ({"origins": "null"}, "must start with http:// or https://", True),
    ({"origins": "https://a.test/app"}, "with no path", True),
    ({"backend": "http://127.0.0.1:8888"}, "give its address with --backend", True),
    ({"websocket": "yes"}, "expected true or false", True),
    ({"websockets": True}, "did you mean 'websocket'", True),
    ({"cors": "https://a.test"}, "did you mean 'origins'", True),
    ({"upstream": "app"}, "did you mean 'backend'", True),
    ({"allow_ips": "10.0.0.0/8"}, "did you mean 'networks'", True),
    ({"methods": ["WS"]}, "a GET with websocket: true", True),
]


@pytest.mark.parametrize("keys,cause,in_schema", MISTAKES)
def test_a_mistake_is_refused_with_its_line_and_cause(keys, cause, in_schema):
    entry = route("GET /a") | keys
    [problem] = problems_of(text_of([entry]))
    assert problem.startswith("p.yaml:4:") and cause in problem
    document = {"version": 1, "routes": [{"id": "a", **entry}]}
    assert Draft7Validator(policy_schema()).is_valid(document) != in_schema


def test_a_key_that_has_no_default_is_sent_to_the_routes():
    [problem] = problems_of(text_of([route("GET /a")], origins="https://a.test"))
    assert problem.endswith("origins has no default, so set it on each route")


@pytest.mark.parametrize("method,passes", [("GET", True), ("POST", False)])
def test_a_test_of_a_websocket_passes_only_if_it_is_tunnelled(method, passes):
    policy = parse_policy(text_of([route("GET,POST /a", "public", websocket=True)]), "p")
    tests = f"version: 1\ntests: [{{request: {method} /a, websocket: true, expect: forward}}]"
    assert run_tests(policy, tests.encode(), "t").ok == passes


def test_the_schema_takes_every_key():
    keys = {
        "backend": "app",
        "websocket": True,
        "keep_host": True,
        "pass_login": False,
        "encoded_paths": True,
    }
    routes = [
        {
            "id": "a",
            **route("GET /a", networks=["10.0.0.0/8", "::1"], origins=["https://a.test:8443"], **keys),
        },
        {"id": "b", **route("POST /b", "public", origins="any")},
    ]
    pages = {"prefix": "/_edge", "help": False, "bundle": False}
    document = {"version": 1, "defaults": keys, "pages": pages, "routes": routes}
    Draft7Validator(policy_schema()).validate(document)
    assert parse_policy(json.dumps(document), "p").pages[:3] == (("_edge",), False, False)


@pytest.mark.parametrize(
    "pages,cause",
    [
        ("{prefix: _edge}", "start with a slash"),
        ("{prefix: '/{a}'}", "has a wildcard"),
        ("{helps: false}", "did you mean 'help'"),
        ("{prefix: /A}", "differs only in letter case"),
    ],
)
def test_a_mistake_in_pages_is_refused(pages, cause):
    [problem] = problems_of(text_of([route("GET /a")]) + f"pages: {pages}\n")
    assert cause in problem
