"""Drafts from requests."""

import tracemalloc
from itertools import product

import pytest

from edge.policies import RequestFacts
from edge.policies.review.draft import collect, segments
from edge.policies.review.draft.segments import is_id
from edge.policies.review.draft.tallies import DraftError
from tests.policies.review.draft.drafting import ADMIN, USER, Drafted, anonymous, seen

PEOPLE = ["ann", "bob", "cyd", "dee", "eve", "flo", "guy", "hal", "ida"]
RESOURCES = ["probes", "racks", "relays", "cables", "benches", "telemetry", "wiring", "voltage", "thermal"]
IDS = """7 2024-05-01 10.0.0.1 12.diff v1.2.3 pod-1 0b9e7c1a-52f1-4b0e-9c1d-7a3f5e2d8c64 9f86d08 trc_01HX9Z2K
    deadbeefdeadbeef ann@lab.test sig=abc Zk3_q-Xw9_Lp-0aB_tY7 xqzvtrwplkjhgfds index-Bq3x9Kd1.js"""
WORDS = """v1 v2beta1 oauth2 s3 k8s i18n sha256 sha-256 utf-8 device-pods gpg_keys user_oauth2 stm32h743
    getUserById notifications branch_protections .well-known internationalization 串口"""


def test_ids_and_words():
    assert [each for each in IDS.split() if not is_id(each)] == []
    assert [each for each in WORDS.split() if is_id(each)] == []


def gets(*paths, **more):
    return [seen(f"GET {path}", **more) for path in paths]


ROUTES = {
    "an id": (["/v1/traces/trc_01HX9Z2K/events"], ["GET /v1/traces/{trace}/events"]),
    "a version": (["/api/2/status"], ["GET /api/2/status"]),
    "a few names": (["/users/ann", "/users/bob"], ["GET /users/ann", "GET /users/bob"]),
    "many names": ([f"/users/{name}/keys" for name in PEOPLE], ["GET /users/{user}/keys"]),
    "owners": ([f"/{name}/{name}-fw/issues" for name in PEOPLE], ["GET /{name}/{name2}/issues"]),
    "a name like a resource": ([f"/u/{name}/keys" for name in [*PEOPLE, "docs"]], ["GET /u/{name}/keys"]),
    "static files": (["/assets/js/a.js", "/assets/css/b.css"], ["GET /assets/{rest...}"]),
    "a built file at the root": (["/main.3f9a1c2e.js"], ["GET /main.3f9a1c2e.js"]),
    "an escaped slash": (
        ["/v1/branches/fix%2Fuart", "/v1/branches/7"],
        ["GET /v1/branches/{name}/{rest...}"],
    ),
}


@pytest.mark.parametrize("paths,routes", ROUTES.values(), ids=ROUTES)
def test_routes(paths, routes):
    draft = Drafted(*gets(*paths))
    assert draft.routes == routes
    assert all(draft.forwards(f"GET {path}") for path in paths)


@pytest.mark.parametrize("template", ["/api/v1/{}", "/api/v1/{}/7/export", "/{}", "/{}/7"])
def test_resources_are_not_names(template):
    assert not Drafted(*gets(*map(template.format, RESOURCES))).forwards("GET " + template.format("other"))


@pytest.mark.parametrize("status", [0, 400, 401, 403, 404, 405, 429, 500, 502])
def test_a_failure_makes_no_route(status):
    assert Drafted(seen("GET /a"), seen("GET /b", status), anonymous("PUT /a", status)).routes == ["GET /a"]


def test_nothing_succeeded():
    with pytest.raises(DraftError, match="nothing that succeeded"):
        Drafted(seen("GET /a", 404), seen("GET /b", 302, verdict="refuse", code="unauthenticated"))


def test_only_a_success_with_no_credential_opens_a_route():
    draft = Drafted(anonymous("GET /a"), anonymous("GET /b", 304), seen("GET /c"), anonymous("GET /d", 302))
    assert [draft.forwards(f"GET /{path}", None) for path in "abcd"] == [True, True, False, False]


def test_what_a_scanner_may_have_caused_is_set_apart():
    draft = Drafted(
        seen("GET /a/b"), seen("GET /manager/html", 302), anonymous("GET /.git/HEAD"), anonymous("GET /123")
    )
    assert "one page for every path" in draft.text
    usual, _, doubtful = draft.text.partition("Perhaps a scanner's")
    assert "path: /a/b," in usual and "/manager" in doubtful and "/.git" in doubtful
    assert not draft.forwards("GET /.git/HEAD", None) and not draft.forwards("GET /a", None)


def test_a_real_path_keeps_its_route_inside_a_scanners_wildcard():
    draft = Drafted(seen("GET /about"), seen("GET /404", 302))
    assert draft.routes == ["GET /about", "GET /{id}"]


def test_redirects_do_not_widen_or_fold_what_is_real():
    draft = Drafted(seen("GET /users/me/keys"), *gets(*(f"/users/me/{n}/x" for n in "abcd"), status=302))
    assert not draft.forwards("GET /users/me/other")


def test_a_scanners_spelling_does_not_widen_the_usual_one():
    assert not Drafted(*gets("/admin/users", "/admin/keys", "/ADMIN")).forwards("GET /other/users")


def test_one_anonymous_name_does_not_open_the_others():
    draft = Drafted(*gets(*(f"/users/{name}" for name in PEOPLE)), anonymous("GET /users/zoe"))
    assert draft.forwards("GET /users/zoe", None) and not draft.forwards("GET /users/ann", None)


def test_a_public_wildcard_leaves_out_its_private_and_refused_siblings():
    private = seen("GET /posts/mine"), anonymous("GET /posts/mine", 401), seen("GET /posts/drafts", 403, USER)
    draft = Drafted(seen("GET /posts/7", was_public=True), *private)
    codes = [draft.decide(f"GET /posts/{last}", None).code for last in ("8", "mine", "drafts")]
    assert codes == [None, "unauthenticated", "route_denied"]


ROLES = {
    "others get 403": ([ADMIN], [USER], {"admin"}),
    "nobody was refused": ([ADMIN], [], set()),
    "refused for another reason": ([ADMIN, USER], [USER], set()),
    "a shared role": ([("admin", "user")], [USER], {"admin"}),
    "a second role that nobody needed": ([ADMIN, ("admin", "ops")], [USER], {"admin"}),
    "the role that all have": ([("a", "ops"), ("b", "ops")], [USER], {"ops"}),
    "the commonest role is not needed": (
        [("a", "x"), ("a", "x", "p"), ("b", "x"), ("b", "x", "q"), ("a", "r"), ("b", "s")],
        [USER],
        {"a", "b"},
    ),
    "very many roles": ([(f"r{n}", "z") for n in range(40)], [USER], {"z"}),
    "each role was refused alone": ([("a", "b")], [("a",), ("b",)], set()),
    "a caller of unknown role succeeded": ([ADMIN, ()], [USER], set()),
    "a role that needs quotes": ([("a: b] #",)], [USER], {"a: b] #"}),
    "a role that no policy can list": ([("a,b",)], [USER], set()),
}


@pytest.mark.parametrize("succeeded,refused,roles", ROLES.values(), ids=ROLES)
def test_roles(succeeded, refused, roles):
    requests = [seen("POST /v1/boards/1/erase", 200, who) for who in succeeded]
    requests += [seen("POST /v1/boards/2/erase", 403, who) for who in refused]
    assert Drafted(*requests).route("POST /v1/boards/3/erase").roles == roles


@pytest.mark.parametrize("admin", [[], [seen("GET /v1/boards/1/keys", 200, ADMIN)]])
def test_no_fold_covers_a_refusal(admin):
    paths = [f"/v1/boards/1/{part}" for part in ("pins", "power", "serial", "leds")]
    assert Drafted(*gets(*paths)).forwards("GET /v1/boards/1/keys/2")
    draft = Drafted(*gets(*paths), *admin, seen("GET /v1/boards/1/keys", 403, USER))
    assert not draft.forwards("GET /v1/boards/1/keys") and not draft.forwards("GET /v1/boards/1/keys/2")


def test_upgrades_body_sizes_and_origins():
    other = RequestFacts(origin="https://app.test")
    draft = Drafted(seen("GET /ws", 101), seen("PUT /ws", size=5 << 20), seen("POST /a", facts=other))
    assert draft.decide("GET /ws", websocket=True).tunnel
    assert [draft.route(f"{method} /ws").max_body for method in ("GET", "PUT")] == [1 << 20, 8 << 20]
    assert draft.forwards("POST /a", origin="https://app.test")
    assert not draft.forwards("PUT /ws", origin="https://app.test")


def test_a_rate_limit_allows_the_busiest_clients_successes_and_failures():
    requests = [
        anonymous("POST /login", facts=RequestFacts(f"10.0.0.{n}"), was_public=True) for n in range(250)
    ]
    requests += [
        anonymous("POST /login", status, facts=RequestFacts("10.0.0.1")) for status in (400, 401) * 60
    ]
    assert str(Drafted(*requests).route("POST /login").rate_limit) == "200/minute"


def test_no_secret_reaches_the_draft():
    secrets = ["hunter2", "hwl_live_Zk3qXw9Lp0aBtY7c", "ann@lab.test", "swordfish", "A1B2C3"]
    draft = Drafted(
        *gets("/a?key=hunter2", f"/b/{secrets[1]}", "/c/ann@lab.test", "/reset/swordfish", "/d/e;sid=A1B2C3"),
        *gets(f"/f/../{secrets[1]}/x;sid=A1B2C3?key=hunter2", "/g/h%3Fkey%3Dhunter2"),
    )
    assert draft.omissions and [each for each in secrets if each in draft.text] == []


def test_an_encoded_path_that_would_need_a_route_for_everything_is_reported():
    draft = Drafted(*gets("/a", "/b%2Fc/d"))
    assert draft.routes == ["GET /a"] and "only a route for a whole site" in draft.omissions[0]


def distinct(count):
    letters = ("".join(each) for each in product("bcdfg", "aeiou", repeat=4))
    for number, name in zip(range(count), letters, strict=False):
        yield seen(f"GET /users/{name}/keys/{number}")
        yield seen(f"POST /{name}.php", 403)


def test_memory_does_not_grow_with_the_log(monkeypatch):
    monkeypatch.setattr(collect, "MAX_ENDPOINTS", 200)
    monkeypatch.setattr(collect, "MAX_FAILED_ENDPOINTS", 50)
    monkeypatch.setattr(segments, "_is_short_id", segments._is_short_id.__wrapped__)
    peaks = []
    for count in (500, 5000):
        tracemalloc.start()
        collect.Collector().add_requests(distinct(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] * 1.5
    assert Drafted(*distinct(1000)).routes == ["GET /users/{user}/keys/{key}"]


def test_too_many_kinds_of_path(monkeypatch):
    monkeypatch.setattr(collect, "MAX_ENDPOINTS", 100)
    with pytest.raises(DraftError, match="more than 50 kinds of path"):
        Drafted(*gets(*("/" + "/".join(path) for path in product(("add", "get"), repeat=8))))
