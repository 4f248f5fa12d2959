"""Login services other than cloud-api: their URLs, names and responses."""

import base64
import hashlib
import socket
import subprocess
from http.client import HTTPConnection

import pytest
from pydantic import ValidationError

from edge.logins.caller import Caller, CheckUnavailable, Invalid
from edge.logins.reasons import Reason
from edge.logins.settings import LoginSettings
from tests.logins.services import identify_with, json_reply, service  # noqa: F401
from tests.rig import free_port, wait_for
from tests.wire import raw_response

# ruff: noqa: F811
COOKIE = ("Cookie", "hwlab_session=ada")
GITEA = {"id_from": "id", "roles_from": "is_admin && 'admin' || 'user'"}
GROUPS = {"id_from": "user", "roles_from": "groups"}
MANY = [f"r{number}" for number in range(257)]
TURNED_DOWN, NO_ID = Invalid(Reason.TURNED_DOWN), Invalid(Reason.NO_ID)
CALLERS = {
    "a list of roles": ({}, {"actor": {"id": "a", "role": ["x", "admin"]}}, Caller("a", ("x", "admin"))),
    "Gitea's admin": (GITEA, {"id": 1, "is_admin": True}, Caller("1", ("admin",))),
    "Gitea's user": (GITEA, {"id": 2, "is_admin": False}, Caller("2", ("user",))),
    "roles but no id": (GITEA, {}, TURNED_DOWN),
    "an empty id": (GROUPS, {"user": "", "groups": ["admin"]}, NO_ID),
    "not authenticated": (GROUPS, {"user": "guest", "authenticated": False}, TURNED_DOWN),
    "not active": ({"id_from": "active && id"}, {"id": 1, "active": False}, NO_ID),
    "a list": ({"id_from": "[0].id"}, [{"id": 0}], Caller("0")),
    "odd roles": (GROUPS, {"user": "a", "groups": ["x", 1, "", ["admin"], "x"]}, Caller("a", ("x",))),
    "the most roles": (GROUPS, {"user": "a", "groups": MANY[1:]}, Caller("a", tuple(MANY[1:]))),
}


@pytest.mark.parametrize("settings,document,want", CALLERS.values(), ids=CALLERS)
async def test_the_caller_is_read_with_the_expressions(identify_with, backend, settings, document, want):
    backend.check_reply = json_reply(document)
    who = await (await identify_with(**settings))(COOKIE)
    assert (who and who.caller) == want


UNREADABLE = {
    "the id's expression fails": ({"id_from": "join('', user)"}, {"user": "s3cret"}),
    "the roles' expression fails": (GROUPS | {"roles_from": "keys(user)"}, {"user": "s3cret"}),
    "Python's own error": (GROUPS | {"roles_from": "user < `1`"}, {"user": "s3cret"}),
    "an id that is true": (GROUPS, {"user": True}),
    "an id that is an object": (GROUPS, {"user": {"token": "s3cret"}}),
    "too many roles": (GROUPS, {"user": "a", "groups": MANY}),
    "too long a role": (GROUPS, {"user": "a", "groups": "r" * 8001}),
}


@pytest.mark.parametrize("settings,document", UNREADABLE.values(), ids=UNREADABLE)
async def test_an_unreadable_caller_is_not_signed_in(identify_with, backend, caplog, settings, document):
    backend.check_reply = json_reply(document)
    with pytest.raises(CheckUnavailable):
        await (await identify_with(**settings))(COOKIE)
    assert "in its response" in caplog.text
    assert "s3cret" not in caplog.text


REFUSED = [
    ("id_from", "user..id", "character 6"),
    ("id_from", "user#id", "character 5"),
    ("id_from", "", "JMESPath"),
    ("id_from", "to_string(id)", "sign everyone in"),
    ("jwt_id_from", "sub || 'guest'", "sign everyone in"),
    ("roles_from", "groups[?lower(@)]", "no function lower"),
    ("jwt_roles_from", "contains(groups)", "takes 2"),
    ("cookie_name", "a=b", "one word"),
    ("key_scheme", ["token", "Basic realm"], "one word"),
    ("session_path", "login.test/me", "a path"),
    ("session_path", "ftp://login.test/me", "http://"),
    ("key_path", "http://me:s3cret@login.test/me", "password"),
    ("jwt_bearer", True, "need --jwt-secret-file"),
    ("jwt_roles_from", "groups", "need --jwt-secret-file"),
]


@pytest.mark.parametrize("name,value,message", REFUSED)
def test_a_wrong_setting_is_refused_at_start(name, value, message):
    with pytest.raises(ValidationError, match=message) as error:
        LoginSettings(**{name: value})
    assert "s3cret" not in str(error.value)


async def test_a_service_at_a_url_checks_cookies_and_keys_as_they_came(identify_with, backend, service):
    service.reply = json_reply({"actor": {"id": "a"}})
    identify = await identify_with(
        session_path=f"{service.url}/me?v=1", cookie_name="sid", key_scheme="token"
    )
    assert await identify(("Cookie", "other=1; sid=c"))
    assert await identify(("Authorization", "Token k"))
    assert not await identify(COOKIE, ("Authorization", "Basic k"))
    asked = [(each.target, each.get("cookie"), each.get("authorization")) for each in service.seen]
    assert asked == [("/me?v=1", "sid=c", None), ("/me?v=1", None, "Token k")]
    assert not backend.checks


async def test_keys_stay_with_the_backend_otherwise(identify_with, backend, service):
    for settings in ({"session_path": "/me"}, {"session_path": service.url, "key_path": "/auth/session"}):
        assert await (await identify_with(**settings))(("X-Api-Key", "ada"))
    assert (len(backend.checks), backend.seen, service.seen) == (2, [], [])


@pytest.mark.parametrize("status,location", [(302, "/user/login?to=/me"), (303, "sign-in"), (307, "/")])
async def test_a_redirect_to_a_sign_in_page_means_invalid(identify_with, service, status, location):
    service.reply = raw_response(b"", status, [("Location", location)])
    assert await (await identify_with(session_path=f"{service.url}/me"))(COOKIE) == TURNED_DOWN
    assert len(service.seen) == 1


@pytest.mark.parametrize("status,location", [(302, "https://localhost/me"), (307, "/me/"), (301, "/new")])
async def test_a_redirect_that_corrects_the_url_signs_nobody_out(identify_with, service, status, location):
    service.reply = raw_response(b"", status, [("Location", location)])
    with pytest.raises(CheckUnavailable):
        await (await identify_with(session_path=f"{service.url}/me"))(COOKIE)


async def test_a_redirect_from_cloud_api_signs_nobody_out(identify_with, backend):
    backend.check_reply = raw_response(b"", 302, [("Location", "/maintenance")])
    with pytest.raises(CheckUnavailable):
        await (await identify_with())(COOKIE)


@pytest.fixture
def oauth2_proxy(tmp_path):
    """Users sign in with its password form. A provider must be configured, but is never contacted."""
    digest = base64.b64encode(hashlib.sha1(b"pw").digest()).decode()
    (users := tmp_path / "htpasswd").write_text(f"ada:{{SHA}}{digest}\n")
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = f"""--http-address=127.0.0.1:{port} --upstream=static://200 --cookie-secret={"s" * 32}
        --cookie-secure=false --email-domain=* --htpasswd-user-group=lab --htpasswd-user-group=admin
        --provider=oidc --client-id=a --client-secret=b --skip-oidc-discovery --oidc-issuer-url={url}
        --oidc-jwks-url={url}/no --login-url={url}/no --redeem-url={url}/no"""

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["oauth2-proxy", "--htpasswd-file", users, *flags.split()]) as process:
        try:
            wait_for(listens)
            yield port
        finally:
            process.kill()


@pytest.mark.system
async def test_oauth2_proxy_is_a_login_service(identify_with, oauth2_proxy):
    browser = HTTPConnection("127.0.0.1", oauth2_proxy)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    browser.request("POST", "/oauth2/sign_in", "username=ada&password=pw", form)
    cookie = browser.getresponse().getheader("Set-Cookie").partition(";")[0]
    browser.close()
    url = f"http://127.0.0.1:{oauth2_proxy}/oauth2/userinfo"
    identify = await identify_with(cookie_name="_oauth2_proxy", session_path=url, **GROUPS)
    assert (await identify(("Cookie", cookie))).caller == Caller("ada", ("lab", "admin"))
    assert await identify(("Cookie", "_oauth2_proxy=made-up")) == TURNED_DOWN
    assert await identify(("Authorization", "Bearer made-up")) == TURNED_DOWN
