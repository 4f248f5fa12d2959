"""However a path is encoded or capitalized, it is never forwarded under a weaker rule than the plain path."""

import posixpath
import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.policies import SHIPPED_POLICY, load_policy, match
from edge.policies.core.paths import read_path, write_path
from tests.policies import oracle
from tests.policies.builders import ask, policy_of
from tests.strategies import one_from

SHIPPED = load_policy(SHIPPED_POLICY)
LOOKALIKES = {"s": "ſ", "k": "\u212a", "i": "ıİ"}


def escaped(text):
    return "".join(f"%{byte:02x}" for byte in text.encode())


@st.composite
def spellings(draw, path):
    """Targets that some backend reads as `path`."""

    def rarely(usual, *others):
        return draw(one_from(*others)) if draw(st.integers(0, 11)) == 11 else usual

    text = ""
    for segment in path:
        text += rarely(
            "/", "//", "%2f", "\\", "%5C", "/./", "/z/../", "/z/%2e%2e/", "/z/..;/", "/;a/", "%252F"
        )
        at = draw(st.integers(0, len(segment) - 1))
        char = draw(one_from(segment[at], segment[at].upper(), *LOOKALIKES.get(segment[at], "")))
        char = draw(one_from(char, escaped(char)))
        char = rarely(char, escaped(char), f"%u{ord(segment[at]):04x}")
        text += segment[:at] + char + segment[at + 1 :] + rarely("", ";a=1", "%3Ba")
    return (text + rarely(draw(one_from("", "/", "?a=/../b")), "//", "/.", "#a", "%00.png")).rjust(1, "/")


def assert_no_weaker(policy, method, path, target):
    respelled = match(policy, method, target).decision
    if respelled.limits:
        plain = match(policy, method, write_path(path)).decision
        assert plain.route and plain.route.rule == respelled.route.rule, target


@settings(max_examples=700)
@given(st.data())
def test_on_the_shipped_policy(data):
    route = data.draw(st.sampled_from(SHIPPED.routes))
    path = [part or "id1" for part in route.pattern.segments]
    method = data.draw(st.sampled_from(route.methods or ("GET", "POST")))
    assert_no_weaker(SHIPPED, method, path, data.draw(spellings(path)))


@settings(max_examples=100)
@given(oracle.routes_without_ties, st.data())
def test_on_random_policies(routes, data):
    policy = policy_of(*routes)
    for state in policy.states[:12]:
        target = data.draw(spellings(state.example))
        for method in oracle.METHODS:
            assert_no_weaker(policy, method, state.example, target)


PIECES = [
    "/",
    "/",
    ".",
    "%2e",
    "%2F",
    "%25",
    "%",
    "2e",
    "a",
    ";",
    "\\",
    "#",
    "?",
    "é",
    "%c0%ae",
    "\udcff",
    " ",
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text())
def test_every_backend_reads_an_accepted_path_as_we_do(text):
    found = match(SHIPPED, "GET", f"/v1/{text}")
    if found.route:
        path = f"/v1/{text}".partition("?")[0]
        eager = unquote(unquote(path.partition("#")[0])).replace("\\", "/")
        assert posixpath.normpath(re.sub(";[^/]*", "", eager)) == "/" + "/".join(found.segments)
        assert read_path(write_path(found.segments)) == found.segments


@pytest.mark.parametrize(
    "tail",
    [
        *("..", ".", "../a", "%2e%2E/a", ".%2e", "%252e%252e/a", "%25252e", "..;/a", "..%2fa", "a%2f..%2fb"),
        *(
            "%c0%ae%c0%ae/a",
            "%e0%80%ae",
            "%u002e%u002e",
            "．．/a",
            "..%20/a",
            "a//../b",
            "a\\b",
            "a%5cb",
            "a%255Cb",
        ),
        *("a%00", "a%0d%0ab", "a\tb", "a%7f", "a%C2%85"),
    ],
)
@pytest.mark.parametrize("head", ["/v1/", "/assets/"])
def test_traversal_is_forbidden_for_routes_and_the_bundle_alike(head, tail):
    assert str(ask(SHIPPED, f"GET {head}{tail}", "admin")) == "403 path_traversal"


@pytest.mark.parametrize(
    ("target", "cause"),
    {
        "/v1//a": "doubled slash",
        "//v1": "doubled slash",
        "/v1/a//": "doubled slash",
        "/v1/a;b": "semicolon",
        "/v1/a%3bb": "semicolon",
        "/v1/a%2Fb": "%2F",
        "/v1/%2561": "escape inside an escape",
        "/v1/%25%36%31": "escape inside an escape",
        "/v1/100%": "starts no escape",
        "/v1/a#b": "fragment",
        "/v1/%ff": "not UTF-8",
        "/V1/a": "letter case",
        "/v1/device-pods/p/Leases": "letter case",
        "/v1/device-pods/p/lea%C5%BFes": "letter case",
    }.items(),
)
def test_an_ambiguous_path_is_refused_with_its_cause(target, cause):
    decision = ask(SHIPPED, f"GET {target}", "admin")
    assert str(decision) == "400 ambiguous_path"
    assert cause in decision.message


@pytest.mark.parametrize(
    "tail",
    ["a.b", ".well-known", "a..b", "...", "100%25", "a%20b", "%E6%9D%BF", "板", "Trc_AB", "a?b=../;//%"],
)
def test_an_unusual_but_clear_path_passes(tail):
    assert ask(SHIPPED, f"GET /v1/{tail}", "user").route.id == "read-api"
