"""What the gate changes in the head of a backend's response."""

import pytest

from edge.http.header_lines import block_of
from tests.gate.builders import COOKIE, FakeLogins, admit, gate_of
from tests.policies.builders import policy_of, route

APP = "https://app.test"
POLICY = policy_of(
    route("GET /api"),
    route("GET /shared", origins=[APP]),
    route("GET /wiki", "public", backend="wiki", keep_host=True),
    route("GET /git", "public", backend="git"),
)
BACKENDS = {"wiki": "http://127.0.0.1:7", "git": "http://127.0.0.1:8"}
RENEWED = "hwlab_session=new; Path=/"


async def forwarded(gate, path, sent, returned):
    return gate.on_response(await admit(gate, f"GET {path}", sent), block_of(returned)).pairs()


@pytest.mark.parametrize("path,scheme", [("/wiki", "https"), ("/git", "http")])
async def test_a_redirect_to_plain_http_is_mended_only_for_a_backend_that_got_the_public_host(path, scheme):
    gate = gate_of(POLICY, backend=BACKENDS, public_origin="https://lab.test")
    headers = await forwarded(gate, path, [], [("Location", "http://lab.test/a")])
    assert headers == [("Location", f"{scheme}://lab.test/a")]


async def test_a_login_cookie_of_any_name_is_noted_as_issued():
    gate = gate_of(POLICY, logins := FakeLogins(), cookie_name="lab")
    cookies = [("Set-Cookie", "lab=new"), ("Set-Cookie", "theme=dark")]
    assert await forwarded(gate, "/api", [("Cookie", "lab=old")], cookies) == cookies
    assert logins.issued == ["new"]


async def test_a_removed_login_cookie_is_logged_once_for_each_backend(caplog):
    gate = gate_of(POLICY, backend=BACKENDS)
    for path in ("/wiki", "/wiki", "/git"):
        assert await forwarded(gate, path, [], [("Set-Cookie", RENEWED)]) == []
    assert caplog.messages == [
        f"removed the hwlab_session cookie that backend {name} set: its route needs pass_login: true"
        for name in ("wiki", "git")
    ]


CORS = [
    ("Vary", "Origin"),
    ("Access-Control-Allow-Origin", APP),
    ("Access-Control-Allow-Credentials", "true"),
    ("Access-Control-Expose-Headers", "X-Request-Id, Retry-After, WWW-Authenticate, etag"),
]


@pytest.mark.parametrize(
    "path,origin,added",
    [("/api", APP, []), ("/shared", APP, CORS), ("/shared", "https://other.test", CORS[:1])],
    ids=["no origins", "a listed origin", "another origin"],
)
async def test_a_renewed_cookie_is_private_and_comes_beside_the_cors_headers(path, origin, added):
    gate = gate_of(POLICY, FakeLogins(set_cookies=(RENEWED,)))
    own = [("ETag", '"1"'), ("Set-Cookie", "theme=dark")]
    headers = await forwarded(gate, path, [*COOKIE, ("Origin", origin)], own)
    assert headers == [("Set-Cookie", RENEWED), ("Cache-Control", "private"), *added, *own]
