"""A draft grants no more than its evidence shows, and marks what it doubts."""

import tracemalloc

import pytest

from edge.policies import RequestFacts
from edge.policies.review.draft import collect
from tests.policies.review.draft.drafting import ADMIN, USER, Drafted, anonymous, seen

EVIL = {"facts": RequestFacts(origin="https://evil.test"), "size": 9 * 10**9}
ON_PUBLIC_ROUTE = seen("GET /docs/1", was_public=True)
CLOSED = {
    "a wildcard": ("GET /docs/1", [anonymous("GET /docs/1")]),
    "names": ("GET /users/a", [anonymous(f"GET /users/{name}") for name in "abcdef"]),
    "a write": ("DELETE /docs", [anonymous("DELETE /docs", 204)]),
    "a WebSocket": ("GET /ws", [anonymous("GET /ws", 101)]),
    "a path that got 401": ("GET /docs", [anonymous("GET /docs"), anonymous("GET /docs", 401)]),
    "a path that got 403": ("GET /docs", [anonymous("GET /docs"), anonymous("HEAD /docs", 403)]),
    "a path that redirected": ("GET /docs", [anonymous("GET /docs"), anonymous("GET /docs", 302)]),
    "an error in the body": ("GET /docs", [anonymous("GET /docs"), anonymous("GET /docs", failed=True)]),
    "the edge's wildcard with a 401": ("GET /docs/1", [ON_PUBLIC_ROUTE, anonymous("GET /docs/drafts", 401)]),
    "the edge's wildcard with logins": ("GET /docs/1", [ON_PUBLIC_ROUTE, seen("GET /docs/2", 200, USER)]),
    "a document's wildcard with a 401": ("GET /docs/1", ["GET /docs/{id} !", anonymous("GET /docs/2", 401)]),
}


@pytest.mark.parametrize("request_line,evidence", CLOSED.values(), ids=CLOSED)
def test_it_needs_a_login_and_has_a_check(request_line, evidence):
    draft = Drafted(*evidence)
    assert draft.forwards(request_line) and not draft.forwards(request_line, None)
    assert "CHECK" in draft.line(request_line)


def test_a_wildcard_from_the_edges_log_is_public_with_a_check():
    draft = Drafted(ON_PUBLIC_ROUTE)
    assert draft.forwards("GET /docs/2", None) and "CHECK" in draft.line("GET /docs/2")


def test_a_scanner_cannot_crowd_out_a_refusal(monkeypatch):
    monkeypatch.setattr(collect, "MAX_FAILED_ENDPOINTS", 1)
    draft = Drafted(anonymous("GET /x", 401), anonymous("GET /docs", 401), anonymous("GET /docs"))
    assert not draft.forwards("GET /docs", None)


def test_a_comment_counts_each_kind_of_caller():
    draft = Drafted(anonymous("GET /a/1"), *[seen("GET /a/2", signed_in=True)] * 200, seen("GET /a/3"))
    assert "202 requests (200): 1 by anonymous, 200 signed in, 1 by unknown callers" in draft.text


@pytest.mark.parametrize("status,who", [(302, None), (200, None), (302, ADMIN)])
def test_only_a_real_success_that_is_let_in_adds_keys(status, who):
    real = seen("POST /boards/1", 200, ADMIN), seen("POST /boards/1", 403, USER)
    route = Drafted(*real, seen("POST /boards/2", status, who, **EVIL)).route("POST /boards/3")
    assert (set(route.origins), route.max_body, route.roles) == (set(), 1 << 20, {"admin"})


def test_a_stranger_adds_no_websocket_and_no_encoded_paths():
    strangers = anonymous("GET /a/2", 101), anonymous("GET /a/b%2Fc"), seen("GET /a/d%2Fe", 301)
    draft = Drafted(seen("GET /a/1"), *strangers)
    assert draft.routes == ["GET /a/{id}"] and not draft.decide("GET /a/1", websocket=True).tunnel


def test_an_anonymous_upload_counts_on_a_route_that_a_document_makes_public():
    assert Drafted("PUT /a/{id} !", anonymous("PUT /a/1", size=3 << 20)).route("PUT /a/1").max_body == 4 << 20


GUESSES = {
    "either role may have done": ([("admin", "ops")], [USER], True),
    "the role succeeded alone": ([ADMIN, ("admin", "ops")], [USER], False),
    "the other role was refused": ([("admin", "user")], [USER], False),
    "a listed role was refused too": ([ADMIN, USER], [USER, ("guest",)], True),
    "no list fits": ([("a", "b")], [("a",), ("b",)], True),
}


@pytest.mark.parametrize("succeeded,refused,marked", GUESSES.values(), ids=GUESSES)
def test_a_guessed_role_has_a_check(succeeded, refused, marked):
    requests = [seen("PUT /a", 200, who) for who in succeeded] + [seen("PUT /a", 403, who) for who in refused]
    assert ("CHECK" in Drafted(*requests).line("PUT /a")) is marked


def test_a_redirected_write_keeps_its_own_route_with_a_check():
    real = [seen(f"POST /v1/boards/1/{part}") for part in ("pins", "power", "serial", "leds")]
    draft = Drafted(*real, seen("GET /v1/boards/1/erase"), seen("POST /v1/boards/1/erase", 302))
    assert "POST /v1/boards/{board}/erase" in draft.routes
    assert "CHECK: it was only redirected" in draft.line("POST /v1/boards/1/erase")


def test_a_preflight_does_not_turn_the_bundle_on():
    draft = Drafted(seen("POST /a"), seen("OPTIONS /a", 204, verdict="local"))
    assert "bundle: false" in draft.text and "1 preflight" in draft.text


LONG = {
    "segments": lambda text: seen(f"GET /a/{text}"),
    "encoded paths": lambda text: seen(f"GET /a/b%2Fc?{text}"),
    "roles": lambda text: seen("GET /a", 200, (text,)),
}


@pytest.mark.parametrize("request_with", LONG.values(), ids=LONG)
def test_long_text_is_not_kept(request_with):
    collector = collect.Collector()
    tracemalloc.start()
    collector.add_requests(request_with(f"{n}" + "x" * 20_000) for n in range(200))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1 << 20
