import pytest

from edge.policies.review.lint import lint
from tests.policies.builders import policy_of, route

ADMIN = route("GET /admin/{rest...}", roles=["admin", "ops"])
OFFICE = route("GET /a/{rest...}", networks="10.0.0.0/8")
WIDE = route("GET,POST /{rest...}")

# Each case lists the routes, and the warnings expected for the last route. The other routes get none.
CASES = {
    "behind a deny": ([route("/a/{rest...}", "deny"), route("GET /a/b")], ["never-wins"]),
    "outside its parent's networks": ([OFFICE, route("GET /a/b")], ["loosens-networks"]),
    "partly outside its parent's networks": (
        [OFFICE, route("GET /a/b", networks="10.0.0.0/7")],
        ["loosens-networks"],
    ),
    "inside its parent's networks": ([OFFICE, route("GET /a/b", networks="10.1.0.0/16")], []),
    "its parent's networks in two halves": (
        [OFFICE, route("GET /a/b", networks=["10.0.0.0/9", "10.128.0.0/9"])],
        ["redundant"],
    ),
    "a write that escapes the networks": ([WIDE, route("GET /a/b", networks="::1")], ["misses-method"]),
    "another backend than its parent": ([route("GET /a/{rest...}"), route("GET /a/b", backend="app")], []),
    "a WebSocket with no GET": ([route("POST /a", websocket=True)], ["unused-key"]),
    "encoded paths with no wildcard": ([route("GET /a", encoded_paths=True)], ["unused-key"]),
    "any origin with no write": ([route("GET /a", "public", origins="any")], ["unused-key"]),
    "any origin for a WebSocket": ([route("GET /a", "public", origins="any", websocket=True)], []),
    "an own page": ([route("GET /health", "public")], ["never-wins"]),
    "covered by narrower routes": (
        [route("GET /a", "public"), route("GET /a/{b}/{rest...}", "public"), route("GET /a/{rest...}")],
        ["never-wins"],
    ),
    "partly behind a deny": ([route("GET /a", "deny"), route("GET,POST /a")], []),
    "the same rule as its parent": ([route("GET /a/{rest...}"), route("GET /a/b")], ["redundant"]),
    "a deny inside a deny": ([route("/a/{rest...}", "deny"), route("GET /a/b", "deny")], ["redundant"]),
    "denials of different methods": ([route("PUT /a/{rest...}", "deny"), route("GET /a/b", "deny")], []),
    "a deny inside an open route": ([route("GET /a/{rest...}"), route("GET /a/b", "deny")], []),
    "a deny among admins": ([ADMIN, route("/admin/a", "deny")], []),
    "the same roles": ([ADMIN, route("GET /admin/a", roles=["ops", "admin"], compress=True)], []),
    "a deny that repeats an open route's method": (
        [route("GET /a/{rest...}", "deny"), route("PUT /a/{rest...}"), route("PUT /a/b", "deny")],
        [],
    ),
    "a deny inside a deny, both with a rate": (
        [route("/a/{rest...}", "deny", rate_limit="1/s"), route("/a/b", "deny", rate_limit="1/s")],
        ["redundant"],
    ),
    "a deny of something unlisted": ([route("/a", "deny")], []),
    "another limit": ([route("GET /a/{rest...}"), route("GET /a/b", compress=True)], []),
    "another method": ([route("GET /a/{rest...}"), route("GET,POST /a/b")], []),
    "a count of its own": ([route("GET /a/{b}", rate_limit="1/s"), route("GET /a/b", rate_limit="1/s")], []),
    "a deny that starts anywhere": ([route("GET /a"), route("TRACE /{rest...}", "deny")], ["hides-bundle"]),
    "and no bundle is wanted": ([route("GET /{rest...}"), route("/{a}/.git", "deny")], []),
    "it is meant": ([ADMIN, route("GET /admin/a", accept_warnings="loosens-roles")], []),
    "only one of two is meant": (
        [ADMIN, route("PUT /admin/a", "public", accept_warnings=["loosens-roles"])],
        ["unlimited-public-write"],
    ),
    "it settles a tie": ([route("GET /a/{b}"), route("GET /{a}/b"), route("GET /a/b")], []),
    "roles left out": ([ADMIN, route("GET /admin/a")], ["loosens-roles"]),
    "public among admins": ([ADMIN, route("GET /admin/a", "public")], ["loosens-roles"]),
    "another role": ([ADMIN, route("GET /admin/a", roles=["user"])], ["loosens-roles"]),
    "a write among admins' reads": ([ADMIN, route("DELETE /admin/a")], ["loosens-roles"]),
    "a read among admins' writes": ([route("POST /a/{rest...}", roles=["admin"]), route("GET /a/b")], []),
    "fewer roles": ([ADMIN, route("GET /admin/a", roles=["admin"])], []),
    "a write left to a wider route": ([WIDE, ADMIN], ["misses-method"]),
    "and the wider route has more roles": (
        [WIDE | {"roles": ["admin", "ops", "user"]}, ADMIN],
        ["misses-method"],
    ),
    "and the wider route has fewer": ([WIDE | {"roles": ["admin"]}, ADMIN], ["loosens-roles"]),
    "and the write is denied": ([WIDE, route("POST /{a}/{rest...}", "deny"), ADMIN], []),
    "a write opened on the same path": ([route("POST /admin/{rest...}"), ADMIN], []),
    "a read left to a wider route": ([route("GET,OPTIONS /{rest...}"), ADMIN], []),
    "only one write is guarded": ([WIDE, route("DELETE /a", roles=["admin"])], []),
    "a public write": ([route("GET,PUT /a", "public")], ["unlimited-public-write"]),
    "a public write with a rate": ([route("PUT /a", "public", rate_limit="1/second")], []),
    "a public read": ([route("GET,OPTIONS /a", "public")], []),
}


@pytest.mark.parametrize(("routes", "codes"), CASES.values(), ids=CASES)
def test_warnings(routes, codes):
    found = [(code, problem.line) for code, problem in lint(policy_of(*routes))]
    assert found == [(code, 3 + len(routes)) for code in codes]


def test_a_never_wins_warning_names_a_route_that_wins():
    [warning] = lint(policy_of(route("PUT /a/{rest...}", "deny"), route("PUT /a/b")))
    assert "routes such as 'r0' (line 4) take all its requests" in warning.problem.message


def test_each_of_two_equal_denials_is_redundant_and_neither_never_wins():
    found = lint(policy_of(route("/a", "deny"), route("/a", "deny")))
    assert [warning.code for warning in found] == ["redundant"] * 2
