"""Drafts from OpenAPI operations."""

import json

import pytest
import yaml

from edge.policies.review.draft.tallies import DraftError
from edge.policies.review.openapi import read_operation_details
from tests.policies.review.draft.drafting import Drafted, anonymous, seen

BOARD = [f"GET /v1/boards/{{id}}/{part}" for part in ("pins", "power", "serial", "leds")]


def drafted(*operations, **options):
    draft = Drafted(*operations, **options)
    assert draft.drift.ok(allow_unused=False) and not draft.drift.withheld, draft.text
    return draft


LOGIN = [{"key": []}]
SCHEMES = {"components": {"securitySchemes": {"key": {"type": "apiKey"}}}}
# The document's keys, the operation's keys, and whether the operation is public.
SECURITY = {
    "inherited": ({"security": LOGIN}, {}, False),
    "turned off": ({"security": LOGIN}, {"security": []}, True),
    "optional": ({}, {"security": [*LOGIN, {}]}, True),
    "optional everywhere": ({"security": [{}, *LOGIN]}, {}, True),
    "required here": ({"security": []}, {"security": LOGIN}, False),
    "turned off, with only schemes": (SCHEMES, {"security": []}, True),
    "turned off, in Swagger 2": ({"securityDefinitions": {"key": {}}}, {"security": []}, True),
    "not mentioned": (SCHEMES, {}, False),
    "no security anywhere": ({"security": []}, {"security": []}, False),
    "null": ({"security": LOGIN}, {"security": None}, False),
    "a mapping for a list": ({"security": LOGIN}, {"security": {}}, False),
}


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize("document,operation,public", SECURITY.values(), ids=SECURITY)
def test_security(tmp_path, dump, document, operation, public):
    (file := tmp_path / "api").write_text(dump({**document, "paths": {"/a": {"get": operation}}}))
    assert [each.public for each in read_operation_details(file)] == [public]


ROUTES = {
    "methods are merged": (["GET /a/{id}", "PUT /a/{key}"], ["GET,PUT /a/{id}"]),
    "a tie": (["GET /a/{x}/c", "GET /a/b/{y}"], ["GET /a/b/c", "GET /a/b/{y}", "GET /a/{x}/c"]),
    "inside a segment": (["GET /c/{sha}", "GET /c/{sha}.{type}"], ["GET /c/{sha}"]),
    "several segments": (
        ["GET /f/{key+}", "GET /g/{path:path}"],
        ["GET /f/{key}/{rest...}", "GET /g/{path...}"],
    ),
    "letter case": (["GET /a/Run", "GET /a/run", "PUT /a/run"], ["GET /a/{name}", "PUT /a/run"]),
    "escapes": (["GET /a/*", "GET /a/b c", "GET /a/:id"], ["GET /a/%2A", "GET /a/%3Aid", "GET /a/b%20c"]),
    "a semicolon": (["GET /a/b;{x}"], ["GET /a/{x}"]),
    "a secret": (["POST /hooks/9f86d081884c7d659a2feaa0"], ["POST /hooks/{hook}"]),
    "numbers are literals": (["GET /2/2020-01-01/a"], ["GET /2/2020-01-01/a"]),
    "a parameter's odd name": (['GET /a/{x", y: z}'], ["GET /a/{x}"]),
    "redundant": (["GET /a/{id}", "GET /a/new"], ["GET /a/{id}"]),
    "HEAD": (["GET /a", "HEAD /a", "HEAD /b"], ["GET /a", "HEAD /b"]),
}


@pytest.mark.parametrize("operations,routes", ROUTES.values(), ids=ROUTES)
def test_routes(operations, routes):
    assert drafted(*operations).routes == routes


@pytest.mark.parametrize(
    "path", ["/a" * 40, "/segment-of-some-length-for-this-test" * 30, f"/{'%2A' * 20}" * 32]
)
def test_a_path_that_is_too_long_for_a_pattern(path):
    assert "too long" in drafted(f"GET {path}").line(f"GET {path}")


CLOSED = {
    "a literal beside a wildcard": (["GET /p/{id} !", "GET /p/drafts"], "GET /p/drafts"),
    "a tie": (["GET /a/b/{y} !", "GET /a/{x}/c"], "GET /a/b/c"),
    "another suffix": (["GET /f/{id}.png !", "GET /f/{id}.key"], "GET /f/1.key"),
    "another spelling": (["GET /a/Doc !", "GET /a/doc !"], "GET /a/unlisted"),
    "HEAD": (["HEAD /a !", "GET /a"], "GET /a"),
    "below several segments": (["GET /f/{path...} !", "GET /f/{id}"], "GET /f/1"),
    "in a fold": ([*BOARD, "GET /v1/boards/{id}/{x} !"], "GET /v1/boards/1/pins"),
    "siblings": ([f"{each} !" for each in BOARD], "GET /v1/boards/1/keys"),
}


@pytest.mark.parametrize("operations,closed", CLOSED.values(), ids=CLOSED)
def test_a_public_route_swallows_nothing(operations, closed):
    assert not drafted(*operations).forwards(closed, None)


def test_a_public_write_has_a_rate_limit_that_reads_do_not_share():
    draft = drafted("GET /login !", "POST /login !")
    assert draft.forwards("POST /login", None) and str(draft.route("POST /login").rate_limit) == "60/minute"
    assert draft.route("GET /login").rate_limit is None


def test_an_overlap_that_no_operation_reaches_is_denied():
    assert drafted("GET /a/{x}.png", "GET /{y}.png/b").decide("GET /a/b").code == "route_denied"


@pytest.mark.parametrize("path", ["/health", "/help", "/Health", "/health/live"])
def test_the_edges_pages_move_out_of_the_way(path):
    assert drafted(f"GET {path}").policy.pages.prefix == ("_edge",)


def test_the_edges_pages_stay_if_they_can():
    assert drafted("GET /health/db", "GET /{name}").policy.pages.prefix == ()


def test_a_dense_subtree_is_folded_for_its_method_only():
    draft = drafted(*BOARD, "PUT /v1/boards/{id}/pins")
    assert draft.routes == ["GET /v1/boards/{id}/{rest...}", "PUT /v1/boards/{id}/pins"]
    assert "4 operations; folds 4 paths: leds, pins, power, serial" in draft.line("GET /v1/boards/1/pins")
    assert len(drafted(*BOARD, exact=True).routes) == 4


def test_a_folded_write_leaves_out_the_prefix():
    draft = drafted(*(each.replace("GET", "DELETE") for each in BOARD))
    assert draft.forwards("DELETE /v1/boards/1/new") and not draft.forwards("DELETE /v1/boards/1")


@pytest.mark.parametrize("prefix", ["", "/api", "/api/v2", "/lab/api", "/v1/{tenant}", "/shop", "/v1/admin"])
def test_where_nothing_is_folded(prefix):
    draft = drafted(*(f"GET {prefix}/{word}" for word in "abcdefgh"), base_path="/shop")
    assert len(draft.routes) == 8


def test_no_fold_covers_an_admin_path():
    draft = drafted(*BOARD, "POST /v1/boards/{id}/admin/erase")
    assert not draft.forwards("GET /v1/boards/1/admin/erase")
    assert "CHECK: add roles" in draft.line("POST /v1/boards/1/admin/erase")


def test_admin_keeps_its_own_route_beside_a_wildcard():
    assert drafted("GET /{owner}/{repo}", "GET /admin/users").route("GET /admin/users").id == "admin-users"


def test_what_no_policy_can_forward_is_reported():
    draft = Drafted("GET /a", "LINK /a", "GET /a/../b", "GET /a//b")
    assert draft.omissions == [
        "Not forwarded: GET /a/../b: no policy can forward it, because the path has a dot segment.",
        "Not forwarded: GET /a//b: no policy can forward it, because the path has a doubled slash.",
        "Not forwarded: LINK /a: no policy can forward this method.",
    ]
    assert all(f"# {line}\n" in draft.text for line in draft.omissions)


def test_ids_are_readable_and_unique():
    draft = drafted("GET /v1/a-b", "GET /v1/a/b", "GET /v1/keys/{id}", "GET /", "GET /true", "GET /串口")
    assert sorted(each.id for each in draft.policy.routes) == [
        *("a-b-get", "a-b-get_2", "keys-item", "path", "root", "true")
    ]


def test_text_from_a_source_stays_text():
    attack = "\n  - {id: evil, methods: GET, path: /evil, access: public}\u2028\x1b"
    operations = 'GET /a/", access: public} #', f"GET /b{attack}", f"X{attack} /c"
    draft = Drafted(*operations, seen("GET /a/%22,%20access:%20public}%20%23", who=(attack,)), name=attack)
    assert [(each.pattern.segments[0], each.access) for each in draft.policy.routes] == [
        ("a", "authenticated")
    ]
    assert draft.text.replace("\n", "").isprintable()


def test_requests_count_under_their_template_and_one_anonymous_request_does_not_open_it():
    draft = drafted("GET /u/{name}", seen("GET /u/ann"), anonymous("GET /u/bob"))
    assert "1 operation; 1 request (200)" in draft.line("GET /u/ann")
    assert draft.forwards("GET /u/bob", None) and not draft.forwards("GET /u/ann", None)


def test_more_routes_than_a_policy_may_have():
    with pytest.raises(DraftError, match="more than the 5,000 routes"):
        Drafted(*(f"GET /v1/r{number}" for number in range(5001)))
