"""What the gate reads from a browser's request, and what it tells a browser: preflights and signing in."""

import pytest

from edge.gate.cors import preflight_response
from edge.gate.facts import other_origin
from edge.gate.locations import public_url
from edge.gate.printable import printable_path
from edge.gate.sign_in import MAX_RETURN_CHARS, challenges, sign_in_location, sign_in_path
from tests.gate.builders import admit, gate_of, request_of
from tests.policies.builders import policy_of, route

HOST = ("Host", "lab.test")
NAVIGATION = [("Sec-Fetch-Mode", "navigate"), HOST]
# `Origin`, `Sec-Fetch-Site`, whether the connection has TLS, and the other origin that is found.
ORIGINS = {
    "our form with no referrer": ("null", "same-origin", False, None),
    "a sandboxed page": ("null", "none", False, "null"),
    "our plain page": ("http://lab.test", None, False, None),
    "our page behind a TLS proxy": ("https://lab.test", None, False, None),
    "our page over TLS": ("https://lab.test", None, True, None),
    "a plain page of our host, over TLS": ("http://lab.test", None, True, "http://lab.test"),
}


@pytest.mark.parametrize("origin,site,secure,want", ORIGINS.values(), ids=ORIGINS)
def test_which_pages_are_our_own(origin, site, secure, want):
    headers = [HOST, ("Origin", origin), *([("Sec-Fetch-Site", site)] if site else [])]
    assert other_origin(request_of("POST /a", headers, secure=secure), None) == want


def test_no_page_is_our_own_if_the_request_has_no_host():
    assert other_origin(request_of("POST /a", [("Origin", "http://none")]), None) == "http://none"


UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
FOREIGN = [("Origin", "https://other.test")]


@pytest.mark.parametrize(
    "headers,want",
    [
        (UPGRADE, "tunnelled"),
        (UPGRADE + FOREIGN, "403 cross_origin"),
        (FOREIGN, "forwarded"),
        ([*UPGRADE, *FOREIGN, ("X-Api-Key", "a")], "tunnelled"),
    ],
    ids=["an upgrade", "a foreign upgrade", "a foreign GET", "a foreign upgrade with a key"],
)
async def test_a_tunnel_needs_our_origin_or_a_key(headers, want):
    gate = gate_of(policy_of(route("GET /a", "public", websocket=True)))
    assert str((await admit(gate, "GET /a", headers)).decision) == want


@pytest.mark.parametrize(
    "asked,allowed", [([], []), (["a", "b"], [("Access-Control-Allow-Headers", "a, b")])]
)
def test_a_preflight_allows_what_it_asks_for_and_is_cached_for_ten_minutes(asked, allowed):
    headers = [
        ("Access-Control-Request-Method", "PUT"),
        *(("Access-Control-Request-Headers", h) for h in asked),
    ]
    response = preflight_response(request_of("OPTIONS /a", headers))
    assert response.headers == [
        ("Access-Control-Allow-Methods", "PUT"),
        ("Access-Control-Max-Age", "600"),
        *allowed,
    ]
    assert response.body == b""


LONGEST = "/".ljust(MAX_RETURN_CHARS - len("%2F") + 1, "a")
RETURNS = {
    "the path and the query": ("/a?b=/c?", "%2Fa%3Fb%3D%2Fc%3F"),
    "bytes that are not UTF-8": ("/a?\udcff", "%2Fa%3F%FF"),
    "the longest path, without its query": (f"{LONGEST}?a?b", f"%2F{LONGEST[1:]}"),
    "a longer path": (f"{LONGEST}a", "%2F"),
}


@pytest.mark.parametrize("target,want", RETURNS.values(), ids=RETURNS)
def test_as_much_of_the_target_as_fits_is_returned_to(target, want):
    assert (
        sign_in_location(request_of(f"GET {target}", NAVIGATION), "/in?to={return}", None) == f"/in?to={want}"
    )


@pytest.mark.parametrize(
    "url,secure,public_origin,status",
    [
        ("http://lab.test/in", False, None, 401),
        ("https://lab.test/in", True, None, 401),
        ("https://lab.test/in", False, None, 302),
        ("https://public.test/in", False, "https://public.test", 401),
    ],
)
async def test_the_sign_in_page_of_our_origin_is_never_redirected(url, secure, public_origin, status):
    gate = gate_of(policy_of(route("GET /in")), sign_in_url=url, public_origin=public_origin)
    response = (await admit(gate, "GET /in?a=b", NAVIGATION, secure=secure)).refusal()
    assert (response.status, response.body == b"") == (status, status == 302)


def test_a_sign_in_url_with_no_path_is_the_root():
    assert sign_in_path("https://lab.test?to={return}", "https://lab.test") == "/"


@pytest.mark.parametrize(
    "headers,count", [([], 1), ([("Sec-Fetch-Mode", "cors")], 0), ([("User-Agent", "Mozilla/5.0")], 0)]
)
def test_a_browser_gets_no_challenge_that_opens_a_password_dialog(headers, count):
    assert len(challenges(request_of("GET /a", headers), ["Basic"])) == count


def test_a_location_with_no_scheme_is_no_downgrade():
    assert public_url("//lab.test/a", "http://backend", "https://lab.test", True) == "//lab.test/a"


def test_a_logged_path_keeps_its_escapes_and_punctuation():
    assert printable_path("/a%20:@é") == "/a%20:@%C3%A9"
