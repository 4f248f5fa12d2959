import asyncio
from urllib.parse import urlencode, urljoin, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.devapi import CloudApi
from edge.devapi.routes import ROUTES, keys
from edge.devapi.routes.auth import _return_url
from tests.devapi.api_client import CHAT, ApiClient

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


async def sign_in(api, **headers):
    account = api.accounts[1]
    response = await ApiClient(api, **headers).post(
        "/auth/login", username=" Engineer", password=account.password
    )
    return response.header("Set-Cookie")


async def who(api, **headers):
    response = await ApiClient(api, **headers).get("/auth/session")
    assert response.status == 200
    return response["actor"] and response["actor"]["username"]


async def test_each_data_folder_gets_its_own_secrets(api, tmp_path):
    other = CloudApi(tmp_path / "other")
    await other.close()
    accounts = api.accounts + other.accounts
    assert [account.role for account in api.accounts] == ["admin", "user", "user", "user"]
    assert len({secret for account in accounts for secret in (account.password, account.api_key)}) == 16
    assert api.accounts[0].password not in repr(api.accounts)


async def test_a_cookie_lasts_until_sign_out(api):
    line = await sign_in(api)
    cookie = line.split(";")[0]
    assert line.endswith("Max-Age=86400; HttpOnly; SameSite=Lax")
    assert await who(api, Cookie=f'other={{"a": "b; hwlab_session=stale; {cookie}') == "engineer"
    assert "Max-Age=0" in (await ApiClient(api, Cookie=cookie).post("/auth/logout")).header("Set-Cookie")
    assert await who(api, Cookie=cookie) is None


async def test_a_cookie_expires_and_is_secure_on_https(open_api):
    api = open_api(login_seconds=0.01)
    line = await sign_in(api, X_Forwarded_Proto="https")
    await asyncio.sleep(0.02)
    assert line.endswith("; Secure")
    assert await who(api, Cookie=line.split(";")[0]) is None


async def test_a_key_works_in_either_header_and_a_bad_key_does_not_fall_back_to_the_cookie(api):
    key, cookie = api.accounts[0].api_key, (await sign_in(api)).split(";")[0]
    assert await who(api, X_Api_Key=key) == await who(api, authorization=f"bearer {key}") == "admin"
    assert await who(api, X_Api_Key="hwl_live_no", Cookie=cookie) is None


@pytest.mark.parametrize("username,password", [("engineer", "密码"), ("engineer", ""), ("nobody", "x")])
async def test_a_wrong_password_is_refused(api, username, password):
    response = await ApiClient(api).post("/auth/login", username=username, password=password)
    assert (response.status_and_code, response.header("Set-Cookie")) == ((401, "invalid_credentials"), None)


async def test_a_form_gets_a_redirect_that_holds_no_credentials(api):
    async def submit(password, return_to):
        form = urlencode({"username": "admin", "password": password, "returnTo": return_to})
        response = await ApiClient(api).request("POST", "/auth/login", form.encode(), **FORM)
        return response.status, response.header("Location"), response.header("Set-Cookie") is not None

    failed = "/keys?a=%E7%81%AF&authError=invalid_credentials#top"
    assert await submit("wrong", "/keys?a=灯#top") == (303, failed, False)
    assert await submit(api.accounts[0].password, failed) == (303, "/keys?a=%E7%81%AF#top", True)


PIECES = st.sampled_from(["/", "\\", "\t", "\r\n", " ", "other.test", "http:", "?", "#", "@", "[", "灯"])


@given(st.sampled_from(["", "/", "//", "/\\", "/\t/", "http://"]), st.lists(PIECES, max_size=4))
def test_a_return_url_never_leaves_the_origin(start, parts):
    url = _return_url(start + "".join(parts))
    assert urlsplit(urljoin("http://lab.test/auth/login", url)).netloc == "lab.test"
    assert url.startswith("/") and not url.startswith("//")
    assert url.isascii() and url.isprintable() and "\\" not in url


async def test_every_route_outside_auth_refuses_an_anonymous_request(api):
    for route in ROUTES:
        if not route.path.startswith("/auth/"):
            assert (await ApiClient(api).request(route.method, route.path)).status_and_code == (
                401,
                "unauthenticated",
            )


async def test_only_the_default_key_can_be_read_again(me):
    made = (await me.post("/v1/api-keys", name="持续集成"))["key"]
    listed = (await me.get("/v1/api-keys"))["keys"]
    assert [key["secret"] for key in listed] == [me.account.api_key, None]
    assert listed[1]["prefix"] == made["secret"][:12]
    assert await who(me.api, X_Api_Key=made["secret"]) == "engineer"


async def test_revoking_or_regenerating_a_key_ends_the_old_secret(api, me):
    made = (await me.post("/v1/api-keys", name="ci"))["key"]
    renewed = (await me.post(f"/v1/api-keys/{made['id']}/regenerate"))["key"]
    assert [await who(api, X_Api_Key=key["secret"]) for key in (made, renewed)] == [None, "engineer"]
    assert (await me.post(f"/v1/api-keys/{made['id']}/revoke"))["key"]["status"] == "revoked"
    assert await who(api, X_Api_Key=renewed["secret"]) is None
    assert (await me.post(f"/v1/api-keys/{made['id']}/regenerate")).status_and_code == (409, "key_revoked")


async def test_the_default_key_is_regenerated_and_never_revoked(me, open_api):
    assert (await me.post("/v1/api-keys/default/revoke")).status_and_code == (409, "default_key")
    renewed = (await me.post("/v1/api-keys/default/regenerate"))["key"]["secret"]
    assert open_api().accounts[1].api_key == renewed != me.account.api_key


async def test_a_repeated_request_makes_no_second_key_and_request_ids_are_per_user(api, me):
    first, repeat = [await me.post("/v1/api-keys", name="ci", requestId="key_1") for _ in range(2)]
    assert (repeat["duplicate"], repeat["key"]) == (True, first["key"] | {"secret": None})
    assert (await me.post("/v1/api-keys", name="other", requestId="key_1")).status_and_code == (
        409,
        "id_conflict",
    )
    assert len((await me.get("/v1/api-keys"))["keys"]) == 2
    assert (await ApiClient(api, "admin").post("/v1/api-keys", name="ci", requestId="key_1"))["key"]["secret"]


async def test_keys_are_limited(me, monkeypatch):
    monkeypatch.setattr(keys, "MAX_KEYS", 1)
    assert (await me.post("/v1/api-keys", name="one more")).status_and_code == (409, "too_many_keys")


async def test_only_an_admin_has_capabilities_and_can_list_users(api, me, session):
    admin = ApiClient(api, "admin")
    assert "admin.users" in (await admin.get("/auth/session"))["capabilities"]
    assert [user["sessionCount"] for user in (await admin.get("/v1/admin/users"))["users"]] == [0, 1, 0, 0]
    assert (await me.get("/auth/session"))["capabilities"] == []
    assert (await me.get("/v1/admin/users")).status_and_code == (403, "admin_required")


@pytest.mark.parametrize("username", ["user-a", "admin"])
async def test_nobody_reaches_another_users_data(api, me, session, username):
    trace_id = await me.send(session, "long turn")
    ids = {
        "sessionId": session,
        "traceId": trace_id,
        "conversationId": (await me.workspace())["selectedConversationId"],
        "keyId": (await me.get("/v1/api-keys/default"))["key"]["id"],
        "jobId": (await me.post("/v1/device-pods/sim-f103-01/jobs", operation="inspect"))["job"]["jobId"],
    }
    other = ApiClient(api, username)
    body = {"sessionId": session, "traceId": trace_id, "message": "x", "id": "m", "text": "x", "title": "x"}
    requests = [
        (route.method, route.path.format(podId="sim-f103-01", **ids))
        for route in ROUTES
        if any(f"{{{name}}}" in route.path for name in ids) or (route.path.startswith(CHAT) and route.body)
    ]
    requests += [("GET", f"{CHAT}/inspect?{name}={ids[name]}") for name in list(ids)[:3]]
    assert {(await other.request(*request, body)).status for request in requests} == {404}
    choice = {"expectedRevision": 1, "selectedAgentSessionId": session}
    assert (await other.request("PATCH", "/v1/workbench/workspace", choice)).status == 404
    for target in ("/v1/agent/sessions", "/v1/agent/conversations", "/v1/device-pods/sim-f103-01/jobs"):
        assert (await other.get(target))[target.rpartition("/")[2]] == []

    # Ids are per user, so the other user can even use the same session id and trace id.
    await other.turn(await other.new_session(sessionId=session), "say: mine", traceId=trace_id)
    assert (await me.trace(trace_id))["status"] == "running"
    assert [message["text"] for message in await me.messages(session)] == ["long turn", ""]
