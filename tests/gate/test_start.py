"""What the gate is built from, and what stops its start."""

from codecs import BOM_UTF8
from contextlib import AsyncExitStack
from ipaddress import ip_network
from unittest.mock import AsyncMock, Mock

import pytest
from pydantic import ValidationError

from edge.gate import build
from edge.gate.address import TrustedProxies
from edge.gate.build import build_logins, open_gate
from edge.gate.settings import StartError
from edge.logins.caller import Caller, Login
from edge.logins.credentials import PresentedCredentials
from tests.gate.builders import PEER, FakeLogins, admit, settings_of
from tests.policies.builders import route, text_of

SECRET = b"s" * 32


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def opened(routes, settings=(), **carrier):
        (tmp_path / "p.yaml").write_text(text_of(routes))
        settings = settings_of(policy="p.yaml", **dict(settings))
        async with open_gate(settings, identity=FakeLogins(), **carrier) as gate:
            return gate

    return opened


WIKI = [route("/closed", "deny"), route("GET /wiki", backend="wiki")]


async def test_a_backend_must_be_known_unless_the_carrier_forwards_nothing(start):
    with pytest.raises(StartError) as caught:
        await start(WIKI, {"backend": "git=http://127.0.0.1:8"})
    assert str(caught.value) == (
        "the policy does not load:\n"
        "p.yaml:5:1: there is no backend 'wiki'; give --backend wiki=URL, or use one of upstream, git"
    )
    assert len((await start(WIKI, any_backend=True)).policy.routes) == 2


async def test_a_route_that_the_carrier_cannot_honour_stops_the_start(start):
    with pytest.raises(StartError) as caught:
        await start(WIKI, any_backend=True, unsupported=lambda route: f"{route.path} is not possible")
    assert str(caught.value) == "the policy does not load:\np.yaml:5:3: route 'r1': /wiki is not possible"


@pytest.mark.parametrize(
    "tests,problem",
    [
        ("tests: [{request: GET /a, expect: forward}]", r"t\.yaml:2:\d+: .*got 401"),
        (
            "min_coverage: 100\ntests: [{request: GET /a, expect: 401}]",
            r"t\.yaml:1:1: 1 passed, 0 failed; .*below the 100%",
        ),
    ],
    ids=["a test fails", "too little coverage"],
)
async def test_a_failure_of_the_policys_tests_has_a_position(start, tmp_path, tests, problem):
    (tmp_path / "t.yaml").write_text(f"version: 1\n{tests}")
    with pytest.raises(StartError, match=f"^the policy does not pass its tests:\n{problem}"):
        await start([route("GET /a"), route("GET /b")], {"policy_tests": "t.yaml"})


async def test_the_gate_gets_the_carriers_proxies_and_a_shared_store_that_is_closed(start, monkeypatch):
    monkeypatch.setattr(build, "SharedRateStore", connect := Mock(return_value=AsyncMock()))
    url, proxies = "redis://127.0.0.1:9", TrustedProxies([ip_network(PEER)])
    gate = await start([route("GET /a")], {"redis_url": url}, proxies=proxies)
    connect.assert_called_once_with(url)
    gate.rates.close.assert_awaited_once()
    assert (await admit(gate, "GET /a", [("X-Forwarded-For", "10.0.0.1")])).client == "10.0.0.1"


@pytest.fixture
def secret_from(tmp_path, monkeypatch):
    async def read(content):
        monkeypatch.setattr(build, "shared_secret", given := Mock())
        if content is not None:
            (tmp_path / "secret").write_bytes(content)
        async with AsyncExitStack() as stack:
            build_logins(settings_of(jwt_secret_file=tmp_path / "secret"), stack)
        return given.call_args.args[0]

    return read


@pytest.mark.parametrize(
    "content,secret,warns",
    [
        (BOM_UTF8 + SECRET + b"\r\n", SECRET, False),
        (SECRET + b"X\n", SECRET + b"X", False),
        (SECRET + b" \n", SECRET + b" ", True),
    ],
    ids=["a BOM and CRLF", "LF", "a space"],
)
async def test_only_a_bom_and_the_line_end_are_cut_from_a_secret(secret_from, caplog, content, secret, warns):
    assert await secret_from(content) == secret
    assert ("/secret begins or ends with white space" in caplog.text) is warns


BAD_SECRETS = {
    "missing": (None, "cannot read the JWT secret file"),
    "a line end": (b"\n", "is empty"),
    "an SSH key": (b"ssh-ed25519 " + SECRET, "holds a key"),
    "a JWK": (b'{"kty": "' + SECRET + b'"}', "holds a key"),
    "UTF-16 LE": (("\ufeff" + "s" * 32).encode("utf-16-le"), "is UTF-16"),
    "UTF-16 BE": (("\ufeff" + "s" * 32).encode("utf-16-be"), "is UTF-16"),
}


@pytest.mark.parametrize("content,cause", BAD_SECRETS.values(), ids=BAD_SECRETS)
async def test_a_file_that_holds_no_secret_stops_the_start(secret_from, content, cause):
    with pytest.raises(StartError, match=cause):
        await secret_from(content)


JWT = "eyJhbGciOiJIUzI1NiJ9.e30.c2ln"
SERVICE, BEARER = {"session_path": "/me"}, {"jwt_bearer": True}
# The settings, and what checks a cookie that is a JWT, another cookie, a key that is a JWT, and another key.
CHECKERS = {
    "cookies only": ({}, ["edge", "edge", "--key-path", "--key-path"]),
    "cookies only, whatever the session path": (SERVICE, ["edge", "edge", "--key-path", "--key-path"]),
    "keys too": (BEARER, ["edge", "edge", "edge", "--key-path"]),
    "beside a login service": (SERVICE | BEARER, ["edge", "--session-path", "edge", "--key-path"]),
}


@pytest.mark.parametrize("settings,want", CHECKERS.values(), ids=CHECKERS)
async def test_which_credentials_the_edge_verifies_itself(monkeypatch, tmp_path, settings, want):
    def checker(name):
        return AsyncMock(return_value=Login(Caller(name)))

    monkeypatch.setattr(build, "LoginService", lambda settings, origin, path, flag: Mock(check=checker(flag)))
    monkeypatch.setattr(build, "TokenCheck", lambda keys, settings: checker("edge"))
    (tmp_path / "secret").write_bytes(SECRET)
    cookies = [("Cookie", f"hwlab_session={secret}") for secret in (JWT, "plain")]
    keys = [("Authorization", f"Bearer {secret}") for secret in (JWT, "plain")]
    async with AsyncExitStack() as stack:
        logins = build_logins(settings_of(jwt_secret_file=tmp_path / "secret", **settings), stack)
        found = [await logins.identify(PresentedCredentials([header]), PEER) for header in cookies + keys]
    assert [who.caller.id for who in found] == want


@pytest.mark.parametrize(
    "more,warns", [(BEARER, True), (BEARER | {"jwt_audience": "lab"}, False), ({}, False)]
)
async def test_bearer_tokens_of_any_audience_draw_a_warning(caplog, more, warns):
    async with AsyncExitStack() as stack:
        build_logins(settings_of(jwks_url="http://127.0.0.1:9/keys", **more), stack)
    assert ("with no --jwt-audience" in caplog.text) is warns


BAD_SETTINGS = [
    ("public_origin", "lab.test", "such as https://lab.example"),
    ("trusted_proxy", ["lab"], "'lab' is not an address"),
    *(("logout_path", path, "must be a path") for path in ("out", "/é", "/a\tb", "/a b")),
    ("backend", "wiki", "as in jupyter=http"),
    ("backend", "a b=http://127.0.0.1:8", "a name has only letters"),
    ("backend", "wiki=http://127.0.0.1:8/?a=b", "the address of wiki"),
    ("identity_header", "X-User", "as in X-User=id"),
    *(("sign_in_url", f"/a{char}b", "must be ASCII with no spaces") for char in " é\t"),
    *(("sign_in_url", f"/a{char}b", "has a brace") for char in "{}"),
]


@pytest.mark.parametrize("name,value,cause", BAD_SETTINGS)
def test_each_mistake_in_a_setting_has_its_own_message(name, value, cause):
    with pytest.raises(ValidationError, match=cause):
        settings_of(**{name: value})


def test_the_logout_path_can_be_moved():
    assert settings_of(logout_path="/out").logout_path == "/out"


async def test_a_root_that_needs_a_login_draws_no_warning_without_a_sign_in_url(start, caplog):
    await start([route("GET /")])
    assert caplog.messages == []
