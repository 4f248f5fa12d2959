"""Unusual paths and patterns: how they are read, written back and ranked."""

import pytest

from edge.policies import parse_policy
from edge.policies.core.paths import PathRefused, fold_case, read_path, write_path
from edge.policies.core.patterns import Pattern, parse_pattern
from edge.policies.core.readings import MAX_ENCODED_PATH_CHARS
from tests.policies.builders import ask, policy_of, problems_of, route, text_of

CAUSES = {
    "*": "no leading slash",
    "/a%01": "a control character",
    "/a%c1%9cb": "a backslash",
    "/a%e0%81%9cb": "a backslash",
    "/a/%f0%80%80%ae/b": "a dot segment",
    # An overlong "A" is no traversal.
    "/%c1%81": "bytes that are not UTF-8",
}


@pytest.mark.parametrize("target,cause", CAUSES.items(), ids=CAUSES)
def test_a_refused_path_names_its_cause(target, cause):
    with pytest.raises(PathRefused) as caught:
        read_path(target)
    assert str(caught.value) == f"the path has {cause}"


@pytest.mark.parametrize("written", ["ADMIN", "ADMİN", "admın"])
def test_the_turkish_letters_i_fold_to_the_ascii_one(written):
    assert fold_case(written) == "admin"


def test_a_literal_still_counts_after_a_segment_in_another_letter_case():
    policy = policy_of(route("GET /v1/pods/list", "public"), route("GET /v1/{kind}/status", "public"))
    assert str(ask(policy, "GET /v1/PODS/status")) == "forwarded"


FULL = "/files/%2F".ljust(MAX_ENCODED_PATH_CHARS, "a")
ENCODED = {
    "the query is not part of the path": ("/files/a%2Fb?next=//c%", "forwarded"),
    "the longest path": (FULL, "forwarded"),
    "one character more": (FULL + "a", "400 ambiguous_path"),
    "a dot is left once bad bytes are dropped": ("/files/.%25FF/a", "400 ambiguous_path"),
    "an escape is left once bad bytes are dropped": ("/files/%2525%25FF41", "400 ambiguous_path"),
}
FILES = policy_of(route("GET /files/{rest...}", "public", encoded_paths=True))


@pytest.mark.parametrize("target,want", ENCODED.values(), ids=ENCODED)
def test_a_route_with_encoded_paths(target, want):
    assert str(ask(FILES, f"GET {target}")) == want


def test_a_written_path_escapes_all_but_plain_punctuation():
    assert write_path(["a:@,=+", "b/c", "\ud800"]) == "/a:@,=+/b%2Fc/%ED%A0%80"


def test_a_pattern_as_text():
    assert str(Pattern(("X.y", None, "a/b c"), rest=True)) == "/X.y/{any}/a%2Fb%20c/{rest...}"


def test_a_pattern_ignores_a_trailing_slash():
    assert parse_pattern("/a/{rest...}/") == Pattern(("a",), rest=True)


def test_an_exact_path_wins_over_the_same_path_with_a_rest():
    policy = policy_of(route("GET /a/{rest...}"), route("GET /a", "public"))
    assert [ask(policy, line).route.id for line in ("GET /a", "GET /a/b")] == ["r1", "r0"]


def test_a_route_for_the_root_leaves_other_paths_to_the_bundle():
    assert str(ask(policy_of(route("GET /")), "GET /sessions")) == "served by the edge"


def test_a_path_with_no_route_is_not_found_if_the_bundle_is_off():
    policy = parse_policy(text_of([route("GET /a")]) + "pages: {bundle: false}\n", "p.yaml")
    assert str(ask(policy, "GET /sessions")) == "404 route_not_found"


def test_only_a_routes_first_segment_is_a_reserved_prefix():
    state = policy_of(route("GET /a/b/{rest...}")).states[0].step("a").step("b")
    assert state.reserved_prefixes == (Pattern(("a",), rest=True),)


def test_allow_lists_methods_in_the_usual_order_and_not_by_the_alphabet():
    assert ask(policy_of(route("DELETE,PATCH,POST /a")), "GET /a").allow == ("POST", "PATCH", "DELETE")


@pytest.mark.parametrize("paths", [("/a", "/a", "/b", "/b"), ("/a", "/A", "/b", "/B")], ids=["ties", "case"])
def test_every_conflict_is_reported_in_one_run(paths):
    problems = problems_of(text_of(route(f"GET {path}") for path in paths))
    assert [problem.split(":")[1] for problem in problems] == ["5", "7"]
