import re
from itertools import product

import pytest

from edge.policies import behaviour, match
from edge.policies.core.patterns import Pattern
from tests.policies.builders import ask, policy_of, route

POLICY = policy_of(
    route("GET /v1/{rest...}"),
    route("GET,POST /v1/admin/{rest...}", roles=["admin", "ops"]),
    route("GET /v1/pods/{pod}", "public"),
    route("/v1/pods/{pod}/leases/{rest...}", "deny"),
    route("GET /v1/pods/one/leases/mine", "public"),
    route("POST /rpc"),
    route("HEAD /probe", "public"),
    route("DELETE /gone", "deny"),
    route("GET /固件/a%20b", "public"),
)

CASES = {
    "a login is needed": ("GET /v1/a", None, "401 unauthenticated"),
    "a login with no role is a login": ("GET /v1/a", "", "forwarded"),
    "the rest may be empty": ("GET /v1", "user", "forwarded"),
    "GET covers HEAD": ("HEAD /v1/a", "user", "forwarded"),
    "HEAD does not cover GET": ("GET /probe", None, "405 method_not_allowed"),
    "the narrower route wins": ("GET /v1/admin/a", "user", "403 role_required"),
    "any one role will do": ("GET /v1/admin/a", "ops", "forwarded"),
    "roles are exact": ("GET /v1/admin/a", "Admin", "403 role_required"),
    "a name is one segment": ("GET /v1/pods/a/b", None, "401 unauthenticated"),
    "a trailing slash and the query are ignored": ("GET /v1/pods/a/?b=/c", None, "forwarded"),
    "a deny beats a narrower route": ("GET /v1/pods/one/leases/mine", "admin", "403 route_denied"),
    "a deny covers methods nobody has heard of": ("BREW /v1/pods/a/leases", None, "403 route_denied"),
    "segments are decoded": ("GET /%E5%9B%BA%E4%BB%B6/a%20b", None, "forwarded"),
    "below a route's first segment is not the bundle": ("GET /rpc/a", None, "404 route_not_found"),
    "a deny offers no method": ("GET /gone", None, "404 route_not_found"),
    "anything else is the bundle": ("GET /sessions/1", None, "served by the edge"),
    "the bundle is read-only": ("POST /sessions/1", "admin", "405 method_not_allowed"),
    "a target must be a path": ("GET http://lab.test/v1/a", "user", "400 bad_request"),
}


@pytest.mark.parametrize(("request_line", "role", "want"), CASES.values(), ids=CASES)
def test_verdict(request_line, role, want):
    assert str(ask(POLICY, request_line, role)) == want


def test_allow_lists_the_methods_that_would_match():
    assert ask(POLICY, "PUT /v1/admin").allow == ("GET", "HEAD", "POST")
    assert ask(POLICY, "PUT /").allow == ("GET", "HEAD")


@pytest.mark.parametrize("access", ["public", "deny"])
@pytest.mark.parametrize("path", ["/health", "/health/live/", "/help"])
def test_no_route_takes_the_edges_own_pages(access, path):
    policy = policy_of(route("GET,POST /{rest...}", access))
    assert ask(policy, f"GET {path}").verdict == "local"
    assert ask(policy, f"POST {path}").allow == ("GET", "HEAD")
    assert ask(policy, f"GET {path.upper()}").status == 400


def test_ambiguous_letter_case_is_refused_even_if_a_later_literal_matches():
    policy = policy_of(route("GET /v1/{team}/users"), route("GET /v1/admin/users", roles="admin"))
    assert str(ask(policy, "GET /v1/ADMIN/users", "user")) == "400 ambiguous_path"
    assert str(ask(policy, "GET /v1/OTHER/users", "user")) == "forwarded"


@pytest.mark.parametrize("written", ["%c0%ae%c0%ae", "%e0%80%ae.", "%f0%80%80%ae.", "a%c1%9cb", "a%c0%af.."])
def test_overlong_utf8_is_read_as_the_character_that_it_encodes(written):
    assert str(ask(POLICY, f"GET /v1/{written}/a", "user")) == "403 path_traversal"


def test_only_an_authenticated_route_needs_the_caller():
    paths = ("/v1/a", "/v1/pods/a", "/v1/pods/a/leases", "/v1/../a", "/")
    assert [match(POLICY, "GET", path).needs_caller for path in paths] == [True, False, False, False, False]


def test_a_pattern_contains_another_exactly_when_it_matches_all_its_paths():
    def paths_of(pattern):
        written = "".join(f"/{segment or '.'}" for segment in pattern.segments) + "(/.)*" * pattern.rest
        return {path for path in paths if re.fullmatch(written, "".join(f"/{each}" for each in path))}

    paths = [path for length in range(4) for path in product("abc", repeat=length)]
    shapes = (segments for length in range(3) for segments in product(["a", "b", None], repeat=length))
    patterns = [Pattern(*each) for each in product(shapes, [False, True])]
    for outer, inner in product(patterns, repeat=2):
        assert outer.contains(inner) == (paths_of(inner) <= paths_of(outer)), (outer, inner)


def test_a_match_has_decoded_segments():
    assert match(POLICY, "GET", "/v1/a%20b/?c").segments == ("v1", "a b")
    assert match(POLICY, "GET", "/").segments == ()


def test_behaviour_has_the_limits_but_not_the_name():
    one, renamed, larger = (
        behaviour(ask(policy_of(route("GET /a", "public", **more)), "GET /a"))
        for more in ({}, {"id": "other", "max_body": "1024KiB"}, {"max_body": "2MiB"})
    )
    assert one == renamed != larger
