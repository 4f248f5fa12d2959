import asyncio
import time
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlsplit

import aiohttp
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from edge.devapi import OidcClient, oidc
from tests.devapi.api_client import ApiClient
from tests.devapi.oidc_provider import OidcProvider
from tests.rig import Demo, free_port

ORIGIN = "http://lab.test:19666"
CALLBACK = f"{ORIGIN}/auth/oidc/callback"


@pytest.fixture(scope="module")
def provider():
    with OidcProvider(CALLBACK) as running:
        yield running


class Browser(ApiClient):
    def __init__(self, api):
        super().__init__(api, Host="127.0.0.1:1", X_Forwarded_Host="lab.test:19666")
        self.jar = {}

    async def visit(self, target, method="GET"):
        cookies = "; ".join(f"{name}={value}" for name, value in self.jar.items())
        response = await self.request(method, target, Cookie=cookies)
        lines = (value for name, value in response.headers if name == "Set-Cookie")
        self.jar |= dict(line.split(";")[0].split("=", 1) for line in lines)
        return response

    async def at_provider(self, return_to="/", **form):
        """Start a sign-in, submit the provider's form, and return the callback's path and query."""
        url = (await self.visit(f"/auth/oidc/login?returnTo={quote(return_to)}")).header("Location")
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
            page = (await http.get(url)).url
            resume = (await http.post(page, data=form, allow_redirects=False)).headers["Location"]
            back = (await http.get(resume, allow_redirects=False)).headers["Location"]
        assert back.startswith(CALLBACK)
        return back.removeprefix(ORIGIN)

    async def sign_in(self, name):
        await self.visit(await self.at_provider(login=name))
        return await self.actor()

    async def sign_out(self):
        """Return the provider's sign-out URL. Keeps the old cookie, to check that it no longer works."""
        jar = dict(self.jar)
        response = await self.visit("/auth/logout", "POST")
        self.jar = jar
        assert response["ok"] and await self.actor() is None
        return response["endSessionUrl"]

    async def actor(self):
        return (await self.visit("/auth/session"))["actor"]


@pytest.fixture
def browser(open_api, provider):
    return Browser(open_api(oidc=provider.client))


async def test_signing_in_returns_to_the_page_that_was_asked_for(browser):
    assert (await browser.visit("/auth/session"))["oidc"] == {"enabled": True, "loginUrl": "/auth/oidc/login"}
    landed = await browser.visit(await browser.at_provider("/sessions/ses_1?tab=trace#row", login="user-c"))
    assert (landed.status, landed.header("Location")) == (303, "/sessions/ses_1?tab=trace#row")
    actor = await browser.actor()
    assert (actor["username"], actor["role"]) == ("user-c", "user")
    assert (await browser.visit("/v1/api-keys/default"))["key"]["secret"].startswith("hwl_live_")
    assert await Browser(browser.api).sign_in("user-c") == actor


async def test_the_whole_flow_passes_through_the_edge(tmp_path):
    port = free_port()
    with (
        OidcProvider(f"http://127.0.0.1:{port}/auth/oidc/callback") as provider,
        Demo(tmp_path, "--port", port, *provider.flags) as demo,
    ):
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
            page = await http.get(f"{demo.url}/auth/oidc/login?returnTo=/v1/workbench/workspace")
            landed = await (await http.post(page.url, data={"login": "user-c"})).json()
    assert landed["workspace"]["workspace"]["actor"]["username"] == "user-c"


async def test_the_role_comes_from_the_provider_and_never_from_the_name(browser):
    seeded = (await ApiClient(browser.api, "admin").get("/auth/session"))["actor"]
    same_name = await browser.sign_in("admin")
    assert same_name["id"] != seeded["id"] and same_name["role"] == "user"
    assert (await browser.sign_in("admin-c"))["role"] == "admin"
    assert len(browser.api.accounts) == 4


async def test_roles_in_the_id_token_count_beside_an_opaque_access_token(open_api):
    with OidcProvider(CALLBACK, roles_in="id_token") as provider:
        browser = Browser(open_api(oidc=provider.client))
        assert [(await browser.sign_in(name))["role"] for name in ("admin-c", "user-c")] == ["admin", "user"]


async def test_a_confidential_client_authenticates_with_its_secret(open_api):
    with OidcProvider(CALLBACK, secret="s3cret: +%/") as provider:
        assert await Browser(open_api(oidc=provider.client)).sign_in("user-c")
        wrong = replace(provider.client, client_secret="other")
        assert await Browser(open_api(oidc=wrong)).sign_in("user-c") is None


async def test_a_code_is_useless_in_another_flow_because_of_pkce(browser, caplog):
    ours, theirs = await browser.at_provider(login="user-c"), await browser.at_provider(login="user-d")
    state, code = (
        dict(parse_qsl(urlsplit(ours).query))["state"],
        dict(parse_qsl(urlsplit(theirs).query))["code"],
    )
    landed = await browser.visit(f"/auth/oidc/callback?state={state}&code={code}")
    assert landed.header("Location") == "/?authError=oidc_failed"
    assert "/token answered 400" in caplog.text and code not in caplog.text
    assert await browser.actor() is None


async def test_a_flow_ends_once_and_only_in_the_browser_that_began_it(browser):
    back, other_browser = await browser.at_provider(login="user-c"), Browser(browser.api)
    assert (await other_browser.visit(back)).header("Location") == "/?authError=oidc_expired"
    assert await other_browser.actor() is None
    other_browser.jar = dict(browser.jar)
    assert (await browser.visit(back)).header("Location") == "/"
    assert (await other_browser.visit(back)).header("Location") == "/?authError=oidc_expired"


async def test_two_tabs_can_sign_in_at_once(browser):
    backs = [await browser.at_provider(page, login="user-c") for page in ("/one", "/two")]
    assert [(await browser.visit(back)).header("Location") for back in backs] == ["/one", "/two"]


async def test_declining_comes_back_with_the_reason(browser):
    landed = await browser.visit(await browser.at_provider("/keys", deny=""))
    assert landed.header("Location") == "/keys?authError=oidc_denied"


async def test_a_provider_that_is_down_or_absent_is_reported(open_api):
    down = Browser(open_api(oidc=OidcClient(f"http://127.0.0.1:{free_port()}", "client")))
    assert (await down.visit("/auth/oidc/login")).header("Location") == "/?authError=oidc_unavailable"
    assert (await Browser(open_api()).visit("/auth/oidc/login")).status_and_code == (
        404,
        "oidc_not_configured",
    )


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


async def test_signing_out_gives_the_providers_url_with_no_token_in_it(browser, provider):
    await browser.sign_in("user-c")
    url = await browser.sign_out()
    assert url.startswith(f"{provider.issuer}/session/end?")
    assert query_of(url) == {"client_id": "hwlab-workbench", "post_logout_redirect_uri": f"{ORIGIN}/"}


async def test_only_a_user_of_this_provider_is_sent_there_to_sign_out(browser, open_api):
    assert await browser.sign_out() is None
    account = browser.api.accounts[0]
    signed_in = await browser.post("/auth/login", username=account.username, password=account.password)
    browser.jar = dict([signed_in.header("Set-Cookie").split(";")[0].split("=")])
    assert await browser.actor() and await browser.sign_out() is None

    with OidcProvider(CALLBACK) as other:
        for client in (None, other.client):
            await browser.sign_in("user-c")
            reconfigured = Browser(open_api(oidc=client))
            reconfigured.jar = browser.jar
            assert await reconfigured.sign_out() is None


async def test_a_post_logout_uri_that_is_not_registered_is_left_out_and_logged(open_api, caplog):
    with OidcProvider(CALLBACK, post_logout_registered=False) as provider:
        browser = Browser(open_api(oidc=provider.client))
        await browser.sign_in("user-c")
        assert query_of(await browser.sign_out()) == {"client_id": "hwlab-workbench"}
    assert f"register {ORIGIN}/ as a post-logout redirect URI" in caplog.text


async def test_signing_out_works_with_a_provider_that_cannot_end_its_login(open_api):
    with OidcProvider(CALLBACK, ends_sessions=False) as provider:
        browser = Browser(open_api(oidc=provider.client))
        await browser.sign_in("user-c")
        assert await browser.sign_out() is None


async def test_signing_out_works_while_the_provider_is_down(open_api, caplog):
    with OidcProvider(CALLBACK) as provider:
        browser = Browser(open_api(oidc=provider.client))
        await browser.sign_in("user-c")
    assert await browser.sign_out() is None
    assert "cannot connect" in caplog.text


async def test_the_login_is_revoked_before_waiting_for_the_provider(browser, monkeypatch):
    await browser.sign_in("user-c")
    actors_meanwhile = []

    async def never_respond(*_):
        actors_meanwhile.append(await browser.actor())
        await asyncio.Event().wait()

    monkeypatch.setattr(oidc, "fetch", never_respond)
    monkeypatch.setattr(oidc, "SIGN_OUT_SECONDS", 0.01)
    assert await browser.sign_out() is None
    assert actors_meanwhile == [None]


@pytest.mark.parametrize("asked,passed", [("login", "login"), ("none", None), ("", None)])
async def test_only_the_prompt_to_log_in_again_is_forwarded(browser, asked, passed):
    url = (await browser.visit(f"/auth/oidc/login?prompt={asked}")).header("Location")
    assert query_of(url).get("prompt") == passed


async def test_the_list_of_users_says_how_each_signs_in(browser, provider):
    await browser.sign_in("admin")
    users = (await ApiClient(browser.api, "admin").get("/v1/admin/users"))["users"]
    admins = [(user["signInMethod"], user["issuer"]) for user in users if user["username"] == "admin"]
    assert admins == [("password", None), ("oidc", provider.issuer)]


KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
KEYS = [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one"}]


def token(key=KEY, algorithm="RS256", kid="one", **changes):
    claims = {"iss": "issuer", "aud": "us", "sub": "s", "nonce": "n", "iat": 1, "exp": time.time() + 60}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, {"kid": kid})


def check(**changes):
    return oidc.verify(token(**changes), KEYS, "issuer", "us", "n")


NOT_FROM_THE_ISSUER = {
    "another key": {"key": OTHER_KEY},
    "an unknown key id": {"kid": "two"},
    "no signature": {"key": None, "algorithm": "none"},
    "a shared secret": {"key": "x" * 32, "algorithm": "HS256"},
    "another issuer": {"iss": "other"},
}
BAD_TOKENS = {
    **NOT_FROM_THE_ISSUER,
    "another audience": {"aud": "other"},
    "another party": {"aud": ["us", "other"], "azp": "other"},
    "another nonce": {"nonce": "other"},
    "no nonce": {"nonce": None},
    "expired": {"exp": 2},
    "no expiry": {"exp": None},
}


@pytest.mark.parametrize("change", BAD_TOKENS.values(), ids=BAD_TOKENS)
def test_an_id_token_is_refused_for(change):
    assert check().sub == "s"
    with pytest.raises(oidc.OidcFailure):
        check(**change)


def access_token(**changes):
    return token(
        **{"aud": "account", "azp": "us", "nonce": None, "realm_access": {"roles": ["admin"]}} | changes
    )


def realm_roles(access, **id_claims):
    return oidc.with_realm_roles(check(**id_claims), access, KEYS, "us").realm_access.roles


BAD_ACCESS_TOKENS = {
    **NOT_FROM_THE_ISSUER,
    "another user": {"sub": "other"},
    "no user": {"sub": None},
    "another client": {"aud": "us", "azp": "other"},
    "no client": {"azp": None},
    "expired": {"exp": 2},
    "roles that are no list": {"realm_access": {"roles": "admin"}},
}


@pytest.mark.parametrize("change", BAD_ACCESS_TOKENS.values(), ids=BAD_ACCESS_TOKENS)
def test_an_access_token_gives_no_role_and_is_logged_for(change, caplog):
    assert realm_roles(access_token()) == ["admin"] and not caplog.text
    bad = access_token(**change)
    assert realm_roles(bad) == []
    assert "ignored the access token's roles" in caplog.text and bad not in caplog.text


@pytest.mark.parametrize("claim", [{"roles": []}, {"realm_access": {"roles": []}}], ids=str)
def test_an_id_token_with_a_roles_claim_decides_alone(claim):
    assert realm_roles(access_token(), **claim) == []


def test_another_providers_access_token_is_ignored_and_not_logged(caplog):
    for other in ("", "opaque", "a.b.c", "密钥", access_token(realm_access=None, roles=["admin"])):
        assert oidc.with_realm_roles(check(), other, KEYS, "us") == check()
    assert not caplog.text
