import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.policies import PolicyError, RateLimit, parse_policy
from tests.policies.builders import ask, policy_of, problems_of, route, text_of

MISTAKES = {
    "no methods": (route("/a", "public"), "only a deny may leave it out"),
    "empty methods": (route("/a", "deny", methods=[]), "methods: it is empty"),
    "null methods": (route("/a", "deny", methods=None), "methods: it is empty"),
    "a misspelt method": (route("PSOT /a"), "did you mean 'POST'?"),
    "a full-width comma": (route("GET，POST /a"), "ASCII commas"),
    "empty roles": (route("GET /a", roles=[]), "roles: it is empty"),
    "null roles": (route("GET /a", roles=None), "roles: it is empty"),
    "roles on a public route": (route("GET /a", "public", roles=["admin"]), "never looks at the caller"),
    "roles on a deny": (route("GET /a", "deny", roles=["user"]), "never looks at the caller"),
    "anonymous as a role": (route("GET /a", roles=["anonymous"]), "anonymous is not a role"),
    "roles in one text": (route("GET /a", roles="admin, ops"), "not one role"),
    "a template for a role": (route("GET /a", roles="{{ role }}"), "has a brace"),
    "no leading slash": (route("GET a"), "must start with a slash"),
    "a star": (route("GET /a/*"), "{name} for any one segment"),
    "a colon": (route("GET /a/:id"), "{name} for any one segment"),
    "part of a segment": (route("GET /a/{id}.json"), "{name} for any one segment"),
    "brackets for a name": (route("/a/[id]", "deny"), "{name} for any one segment"),
    "alternatives": (route("/(admin|debug)", "deny"), "{name} for any one segment"),
    "an anchored expression": (route("/admin$", "deny"), "{name} for any one segment"),
    "any characters": (route("/admin/.+", "deny"), "{name} for any one segment"),
    "a star for methods": (route("* /a"), "name each one"),
    "no limit on a body": (route("GET /a", max_body="none"), "always has a limit"),
    "a rest in the middle": (route("GET /{a...}/b"), "must come last"),
    "a query": (route("GET /a?b=1"), "never looks at the query"),
    "a doubled slash": (route("GET /a//b"), "a doubled slash"),
    "a dot segment": (route("GET /a/../b"), "a dot segment"),
    "an invisible character": (route("/lea\u200bses", "deny"), "invisible character"),
    "too many segments": (route("GET " + "/a" * 33), "32 segments"),
    "a size with no unit": (route("GET /a", max_body=1024), "a unit is needed"),
    "an unclear unit": (route("GET /a", max_body="1m"), "as in 64KiB or 1MiB"),
    "a rate of zero": (route("GET /a", rate_limit="0/minute"), "as in 10/minute"),
    "a timeout of zero": (route("GET /a", idle_timeout="0s"), "write none"),
    "yes for true": (route("GET /a", compress="yes"), "expected true or false, not 'yes'"),
    "an unknown warning": (route("GET /a", accept_warnings=["redundent"]), "did you mean 'redundant'?"),
    "too many roles": (route("GET /a", roles=[f"r{n}" for n in range(101)]), "the limit of 100"),
    "a long path": (route("GET /" + "a" * 1024), "1024 characters"),
    "dots for the rest": (route("GET /a/..."), "{name...} for any number"),
    "an empty id": (route("GET /a", id=""), "id: it is empty"),
    "an id with no value": (route("GET /a", id=None), "id: expected text, not an empty value"),
    "a long id": (route("GET /a", id="a" * 101), "id: it is longer than the limit of 100"),
    "a number for a method": (route("/a", methods=1), "'1' is not an HTTP method"),
    "a number for a warning": (route("GET /a", accept_warnings=[1]), "'1' is not a warning's code"),
    "true for a role": (route("GET /a", roles=True), "roles: expected text, not true"),
    "a role with an invisible character": (route("GET /a", roles="ad\u200bmin"), "invisible character"),
    "a space in a path": ({**route("GET /a"), "path": "/a b"}, "write a space as %20"),
    "a long value": (route("GET /a", "a" * 500), f"'{'a' * 60}...' is not a kind of access"),
    "an own page in capitals": (route("GET /Health/a"), "in the edge's own pages"),
}


@pytest.mark.parametrize(("entry", "want"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message(entry, want):
    [problem] = problems_of(text_of([entry]))
    assert problem.startswith("p.yaml:4:") and want in problem


def test_a_route_that_is_at_every_limit_loads():
    path = ("/" + "a" * 31) * 32
    entry = route(f"GET {path}", id="a" * 100, description="a" * 2000, roles=[f"r{n}" for n in range(100)])
    assert ask(policy_of(entry), f"GET {path}", "r99").verdict == "forward"


def test_all_problems_come_in_one_run():
    routes = [
        route("GET /a/{b}"),
        route("GET /{a}/b"),
        route("GET /c/d/e", "off", rolls=1),
        route("PUT /A", id="r0"),
    ]
    problems = problems_of(text_of(routes, max_bdy="1MiB"))
    assert [problem.split(":")[1] for problem in problems] == ["2", "5", "6", "6", "7", "7"]
    assert "GET /a/b has no single winner: routes 'r0' (line 4) and 'r1' (line 5) tie" in problems[1]


def test_a_tie_is_settled_by_a_narrower_route_or_a_deny():
    tied = [route("GET /a/{b}"), route("GET /{a}/b")]
    for settles in (route("GET /a/b"), route("/{a}/{b}", "deny")):
        assert len(policy_of(*tied, settles).routes) == 3
    [problem] = problems_of(text_of([*tied, route("GET /a/b", "publik")]))
    assert "publik" in problem


@pytest.mark.parametrize(
    "segment",
    ["%2A", "%7Bid%7D", "%7Ba%2E%2E%2E%7D", "%3Aid", "a%20b", "a%3F", "100%25", "$metadata", "v1:run"],
)
def test_an_escape_is_a_literal_and_is_written_back_as_one(segment):
    policy = policy_of(route(f"GET /a/{segment}", "public"))
    assert [ask(policy, f"GET /a/{each}").verdict for each in (segment, "other")] == ["forward", "refuse"]
    assert str(policy.routes[0].pattern) == f"/a/{segment}"


def test_get_ties_with_head():
    [problem] = problems_of(text_of([route("GET /a"), route("HEAD /a", "public")]))
    assert "HEAD /a has no single winner" in problem
    assert problem.endswith("they have the same path, so give the method to one of them")


def test_literals_that_differ_only_in_case_do_not_load():
    [problem] = problems_of(text_of([route("GET /v1/admin"), route("POST /{v}/Admin/a")]))
    assert "'Admin' differs only in letter case from 'admin' on line 4" in problem


def test_a_route_overrides_the_defaults():
    limits = {"max_body": "2KB", "idle_timeout": "2m", "rate_limit": "5/hour", "compress": True}
    own = {"max_body": "0B", "idle_timeout": "none", "rate_limit": "none", "compress": False}
    inherits, overrides = policy_of(route("GET /a"), route("GET /b", **own), **limits).routes
    assert inherits.limits == (2000, 120.0, RateLimit(5, 3600), "user", True)
    assert overrides.limits == (0, None, None, None, False)
    assert policy_of(route("GET /a")).routes[0].limits == (2**20, 120.0, None, None, False)


@pytest.mark.parametrize(
    ("text", "want"),
    {
        "": "the file is empty",
        "- a": "expected a mapping",
        "version：1": "a full-width colon",
        "version: 1\nroutes:\n- {<<: a, id: a, path: /a, access: deny}": "<< takes a mapping",
        "version: 1\nroutes:\n- {[a]: b, id: a, path: /a, access: deny}": "a key must be text",
        "version: 1\nroutes: []": "routes: it is empty",
        "version: 1\nroutes: {a: b}": "routes: expected a list",
        "version: 1\nroutes:\n- {id: a, path: /a/{b}, access: deny}": "a path with braces needs quotes",
    }.items(),
)
def test_a_file_of_the_wrong_shape(text, want):
    assert want in problems_of(text)[0]


def test_a_long_list_of_problems_is_truncated():
    problems = problems_of("version: 1\nroutes:\n" + "- {a: 1}\n" * 3000)
    assert len(problems) == 201 and "only the first 200" in problems[-1]


def test_a_suggestion_is_computed_only_for_problems_that_are_shown(monkeypatch):
    searched = []
    monkeypatch.setattr(
        "edge.policies.core.problems.get_close_matches", lambda word, *_, **__: searched.append(word)
    )
    problems_of(text_of([route("GET /a", methods=[f"M{number}" for number in range(100)])] * 50))
    assert len(searched) == 201


def test_overlapping_wildcards_are_refused_at_the_budget():
    routes = [route("/{p}" * n + "/a" + "/{p}" * (24 - n), "deny") for n in range(25)]
    assert "more than 2,000,000 steps" in problems_of(text_of(routes))[0]


def test_a_message_cannot_hold_a_terminal_escape():
    assert "\\x1b[2J\\n" in problems_of(text_of([route("GET /a", "\x1b[2J\n")]))[0]


KEYS = st.sampled_from(["id", "path", "methods", "access", "roles", "max_body", "rate_limit", "<<", "routes"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from(["/a", "deny", "GET"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=200)
@given(
    st.dictionaries(KEYS, VALUES, max_size=2), st.dictionaries(KEYS | st.just("defaults"), VALUES, max_size=1)
)
def test_no_shape_of_data_gives_a_traceback(in_route, at_top):
    with suppress(PolicyError):
        parse_policy(json.dumps({"version": 1, "routes": [route("GET /a", id="a") | in_route]} | at_top), "p")


@settings(max_examples=400)
@given(st.binary(max_size=20) | st.text("-:[]{}&*!|>'\"%?<a1 \n\t#\\ud8\ufeff", max_size=20))
def test_no_text_gives_a_traceback(data):
    assert problems_of(data)
