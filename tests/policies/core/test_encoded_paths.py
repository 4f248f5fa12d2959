"""On a route with `encoded_paths`, a path passes only if that route wins however a backend reads it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.policies import match
from edge.policies.core.paths import write_path
from edge.policies.core.readings import MAX_ENCODED_PATH_CHARS
from tests.policies import oracle
from tests.policies.builders import ask, policy_of, route
from tests.policies.core.test_spellings import spellings

POLICY = policy_of(
    route("GET /pub/{rest...}", "public"),
    route("/pub/secret/{rest...}", "deny"),
    route("GET /pub/{repo}/admin", roles="admin"),
    route("GET /one/{name}", "public"),
    encoded_paths=True,
)


@pytest.mark.parametrize(
    "tail",
    ["@lab%2fdriver", "a%3Bb", "a;b/c", "100%25fail.txt", "a%252Fb", "http%3A%2F%2Fh%2Fa", "a/b/secret%2Fc"],
)
def test_a_path_with_one_winner_passes(tail):
    assert ask(POLICY, f"GET /pub/{tail}").route.id == "r0"


@pytest.mark.parametrize(
    "tail",
    [
        *(
            "secret%2Fa",
            "secret;a/b",
            "secret%3Ba",
            "%2573ecret",
            "secret%252Fa",
            "SECRET%2Fa",
            "%2Fsecret",
            ";a/secret",
        ),
        *(
            "a%2Fadmin",
            "a%2Fb/admin",
            "a/admin;b/c",
            "a;x%2Fy/admin",
            "a/admin%2F",
            "se%25ffcret",
            "%25c1%25b3ecret",
        ),
        *("%252573ecret", "%25u0073ecret", "a%2F//b", "a%2Fb%", "a%2F%ff", "a%2F#b", ".%25ff.;a"),
        "a;" + "b" * MAX_ENCODED_PATH_CHARS,
    ],
    ids=lambda tail: tail[:20],
)
def test_a_path_with_another_reading_is_refused(tail):
    assert str(ask(POLICY, f"GET /pub/{tail}", "admin")) == "400 ambiguous_path"


@pytest.mark.parametrize(
    "tail", ["a%2F..%2Fsecret", "..;/a", "%252e%252e%252Fa", "a%2F.", "a%5Cb;c", "a;%00"]
)
def test_a_dot_segment_never_passes(tail):
    assert str(ask(POLICY, f"GET /pub/{tail}")) == "403 path_traversal"


def test_a_reading_with_no_route_refuses_the_path():
    assert [ask(POLICY, f"GET /one/{tail}").status for tail in ("a;b", "a%2Fb")] == [None, 400]


def test_a_deep_link_reaches_the_bundle_unless_a_reading_belongs_to_a_route():
    assert match(POLICY, "GET", "/boards;sort=name/a%2Fb").segments == ("boards;sort=name", "a/b")
    verdicts = [
        ask(POLICY, f"GET {path}").verdict for path in ("/boards;a", "/one;a/b", "/one%2Fb", "/help;a")
    ]
    assert verdicts == ["local", "refuse", "refuse", "refuse"]


@settings(max_examples=100)
@given(oracle.routes_without_ties, st.data())
def test_no_spelling_is_forwarded_under_another_rule_than_the_plain_path(routes, data):
    policy = policy_of(*routes, encoded_paths=True)
    for state in policy.states[:12]:
        target = data.draw(spellings(state.example))
        for method in oracle.METHODS:
            if (respelled := match(policy, method, target).decision).limits:
                plain = match(policy, method, write_path(state.example)).route
                assert plain and plain.rule == respelled.route.rule, target
