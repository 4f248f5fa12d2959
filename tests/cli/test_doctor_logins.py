"""The doctor with JWTs, with other login services, and with slow ones."""

import asyncio
import re
import shlex
from base64 import b64encode
from http.client import HTTPConnection
from urllib.parse import urlencode

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cli.test_doctor import doctor, run
from tests.examples.rig import EXAMPLES, Example
from tests.logins.services import json_reply, service  # noqa: F401
from tests.logins.test_services import oauth2_proxy  # noqa: F401
from tests.logins.test_tokens import SECRET, secret_file, token  # noqa: F401
from tests.wire import raw_response

# ruff: noqa: F811
LOGIN = "login check"
KEY = ec.generate_private_key(ec.SECP256R1())
JWKS = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k"}]}
APP_POLICY = """\
version: 1
routes:
  - {id: api, methods: GET, path: "/api/{rest...}", access: authenticated}
"""
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def variables(**settings):
    return {f"HWLAB_EDGE_{name.upper()}": str(value) for name, value in settings.items()}


@pytest.fixture
def app(backend, policy_file):
    """An application that knows nothing of logins."""
    policy_file.write_text(APP_POLICY)
    backend.check_reply = raw_response(b"no such page", 404)
    return backend


@pytest.mark.parametrize("bearer", [False, True], ids=["cookies", "bearer"])
@pytest.mark.parametrize("keys", ["secret", "jwks"])
async def test_jwt_mode_passes(start_edge, app, service, policy_file, secret_file, keys, bearer):
    service.reply = json_reply(JWKS)
    claims = {"aud": "lab", "sub": None, "email": "ada@lab", "groups": ["x"]}
    settings = {"jwt_audience": "lab", "jwt_id_from": "email", "jwt_roles_from": "groups"}
    settings |= {"jwt_bearer": bearer, "key_scheme": "token"}
    if keys == "secret":
        settings["jwt_secret_file"], good = secret_file, token(**claims)
    else:
        settings["jwks_url"], good = f"{service.url}/keys?s3cret", token(KEY, "ES256", "k", **claims)
    edge = await start_edge(**settings)
    report = await doctor(
        **variables(url=edge.url, upstream=app.url, policy=policy_file, **settings),
        HWLAB_SESSION_COOKIE=good,
        HWLAB_API_KEY=good if bearer else None,
    )
    assert (report.broken, report.warned) == (None, set())
    for check in ["cookie", "key"][: 1 + bearer]:
        assert report.found[LOGIN, check]["message"].endswith("ada@lab, role x.")
        assert report.found[LOGIN, f"edge-{check}"]["level"] == "ok"
    assert report.found[LOGIN, "jwt-keys"]["level"] == "ok"
    assert not re.search(f"{good[-20:]}|s3cret|{SECRET}|X-Api-Key", report.output)
    # Only the edge, which adds its request id, gave the application the token.
    assert all(each.get("x-request-id") for each in app.seen + app.checks if good in str(each.headers))


async def test_a_doctor_without_the_edges_jwt_settings_only_warns(start_edge, app, secret_file):
    edge = await start_edge(jwt_secret_file=secret_file)
    flags = "--url", edge.url, "--upstream", app.url, "--protected-path", "/api"
    report = await doctor(*flags, HWLAB_SESSION_COOKIE=token())
    assert (report.broken, report.warned) == (None, {"made-up-cookie", "cookie"})
    assert "lacks the edge's login settings" in report.found[LOGIN, "cookie"]["advice"]


async def test_an_edge_with_another_secret_fails(start_edge, app, secret_file, policy_file, tmp_path):
    (other := tmp_path / "other").write_text("t" * 64)
    edge = await start_edge(jwt_secret_file=other)
    flags = "--url", edge.url, "--policy", policy_file, "--jwt-secret-file", secret_file
    report = await doctor(*flags, HWLAB_SESSION_COOKIE=token())
    advice = report.found[LOGIN, "edge-cookie"]["advice"]
    assert report.broken == LOGIN and "the edge has other login settings" in advice
    assert [line["reason"] for line in edge.log if line["requestId"] in advice] == ["bad_signature"]


async def test_a_jwt_as_a_key_needs_jwt_bearer(start_edge, app, secret_file, policy_file):
    edge = await start_edge(jwt_secret_file=secret_file)
    flags = "--url", edge.url, "--upstream", app.url, "--policy", policy_file
    report = await doctor(*flags, "--jwt-secret-file", secret_file, HWLAB_API_KEY=token())
    assert report.broken == LOGIN and "give --jwt-bearer" in report.found[LOGIN, "key"]["advice"]


async def test_unusable_keys_fail(start_edge, app, service, secret_file, policy_file):
    service.reply = json_reply({"keys": []})
    edge = await start_edge(jwks_url=service.url)
    flags = "--url", edge.url, "--policy", policy_file
    secret_file.write_text("short")
    for more, words in (
        (("--jwks-url", service.url), "no public signing key"),
        (("--jwt-secret-file", secret_file), "too short"),
    ):
        report = await doctor(*flags, *more)
        finding = report.found[LOGIN, "jwt-keys"]
        assert (report.broken, finding["level"]) == (LOGIN, "fail") and words in finding["message"]


async def test_a_login_service_gets_the_credential_and_the_upstream_does_not(start_edge, backend, service):
    url = f"{service.url}/auth/session?s3cret"
    edge = await start_edge(session_path=url)
    flags = "--url", edge.url, "--upstream", backend.url, "--session-path", url
    report = await doctor(*flags, HWLAB_API_KEY="unknown-key", HWLAB_SESSION_COOKIE="unknown-cookie")
    assert report.found[LOGIN, "key"]["reason"] == "turned_down"
    assert "unknown-" not in str([each.headers for each in backend.seen + backend.checks])
    assert "s3cret" not in report.output


async def test_a_service_cannot_put_the_credential_or_escapes_in_the_report(edge, backend):
    backend.logins["a-long-secret"] = ("a-long-secret", "\x1b[2J")
    _, output = await run("--url", edge.url, "--upstream", backend.url, HWLAB_SESSION_COOKIE="a-long-secret")
    assert "takes the cookie: [secret], role ?[2J." in output


async def test_the_edge_gets_the_cookie_that_the_doctors_check_renewed(edge, backend):
    async def rotate(request, writer):
        if request.get("cookie") == "hwlab_session=bob" and backend.logins.pop("bob", None):
            writer.write(json_reply({"actor": {"id": "b", "role": "user"}}, "hwlab_session=ada"))
        else:
            writer.write(backend.login_response(request))

    backend.check_reply = rotate
    report = await doctor("--url", edge.url, "--upstream", backend.url, HWLAB_SESSION_COOKIE="bob")
    assert report.found[LOGIN, "edge-cookie"]["level"] == "ok"


SIGN_IN = {
    "a public page": ("/open/login", "/open/login", "ok", "is sent to /open/login."),
    "a protected page": ("/v1/login", "/v1/login", "warn", "/v1/login answered 401"),
    "an edge without the flag": (None, "/open/login", "warn", "is not sent to sign in"),
}


@pytest.mark.parametrize("of_edge,of_doctor,level,words", SIGN_IN.values(), ids=SIGN_IN)
async def test_the_way_to_sign_in(start_edge, of_edge, of_doctor, level, words):
    edge = await start_edge(sign_in_url=of_edge and of_edge + "?next={return}")
    report = await doctor("--url", edge.url, "--sign-in-url", of_doctor)
    finding = report.found[LOGIN, "sign-in"]
    assert (report.broken, finding["level"]) == (None, level) and words in finding["message"]


def delay(service, seconds, only):
    async def check(request, writer):
        if only in (request.get("cookie") or ""):
            await asyncio.sleep(seconds)
        writer.write(service.login_response(request))

    service.check_reply = check


@pytest.mark.parametrize("only", ["made-up", "=ada"])
async def test_a_slow_service_that_only_the_edge_reaches(start_edge, service, only):
    delay(service, 1.6, only)
    edge = await start_edge(session_path=f"{service.url}/auth/session")
    status, output = await run("--url", edge.url, HWLAB_SESSION_COOKIE="ada", HWLAB_EDGE_SLOW_AFTER=None)
    last_line = output.splitlines()[-1]
    assert status == 0 and re.search(r"^login check \([\d.]+ s\)$", output, re.MULTILINE)
    assert last_line.startswith("Slow: ") and "login check (" in last_line


async def test_a_service_that_is_slower_than_the_edge_waits_is_broken(start_edge, service):
    delay(service, 4, "made-up")
    edge = await start_edge(session_path=(url := f"{service.url}/auth/session"))
    report = await doctor("--url", edge.url, "--session-path", url)
    assert report.broken == LOGIN and report.ms[LOGIN] > 2900
    for check in ("made-up-cookie", "edge-made-up-cookie"):
        assert report.found[LOGIN, check]["reason"] == "check_timeout"


async def test_the_edges_cache_does_not_hide_a_timeout(start_edge, service):
    async def check(request, writer):
        # The first check of this cookie is the doctor's own.
        if [each.get("cookie") for each in service.checks].count("hwlab_session=ada") == 1:
            await asyncio.sleep(4)
        writer.write(service.login_response(request))

    service.check_reply = check
    edge = await start_edge(session_path=(url := f"{service.url}/auth/session"))
    report = await doctor("--url", edge.url, "--session-path", url, HWLAB_SESSION_COOKIE="ada")
    assert (report.broken, report.found[LOGIN, "edge-cookie"]["level"]) == (LOGIN, "ok")


@pytest.mark.system
async def test_oauth2_proxy(start_edge, app, policy_file, oauth2_proxy):
    browser = HTTPConnection("127.0.0.1", oauth2_proxy)
    browser.request("POST", "/oauth2/sign_in", "username=ada&password=pw", FORM)
    cookie = browser.getresponse().getheader("Set-Cookie").partition(";")[0]
    browser.close()
    settings = {"cookie_name": "_oauth2_proxy", "id_from": "user", "roles_from": "groups"}
    settings["session_path"] = f"http://127.0.0.1:{oauth2_proxy}/oauth2/userinfo"
    edge = await start_edge(**settings)
    given = variables(url=edge.url, policy=policy_file, **settings)
    report = await doctor(**given, HWLAB_SESSION_COOKIE=cookie)
    assert (report.broken, report.warned) == (None, set())
    assert report.found[LOGIN, "cookie"]["message"].endswith("ada, role lab, admin.")
    assert report.found["cloud-api", "edge"]["level"] == "ok"


@pytest.mark.system
async def test_gitea():
    with Example("gitea", "gitea") as gitea:
        password = gitea.passwords["engineer"]
        form = urlencode({"user_name": "engineer", "password": password})
        lines = gitea.request("POST", "/user/login", FORM, body=form).headers.get_all("Set-Cookie")
        cookie = [line for line in lines if line.startswith("i_like_gitea=")][-1].partition(";")[0]
        key = "Basic " + b64encode(f"engineer:{password}".encode()).decode()
        # The flags of the example's own edge.
        serve = (
            (EXAMPLES / "gitea" / "run").read_text().partition('policy.yaml" \\\n')[2].partition("\n\n")[0]
        )
        flags = shlex.split(serve.replace("\\\n", "").replace("$app_port", str(gitea.app_port)))
        url, policy = ("--url", f"http://127.0.0.1:{gitea.port}"), EXAMPLES / "gitea" / "policy.yaml"
        login = {"HWLAB_API_KEY": key, "HWLAB_SESSION_COOKIE": cookie}
        status, text = await run(*url, *flags, "--policy", policy, **login)
        admin = await doctor(*url, *flags, "--policy", policy, "--protected-path", "/-/admin", **login)
        without_settings = await doctor(*url, *flags[:2])
    assert (status, text.splitlines()[-1]) == (0, "No hop is broken. Warnings: 0.")
    assert text.count("engineer, role user") == 2 and "is sent to /user/login" in text
    assert [line for line in text.splitlines() if "skip" in line or "cloud-api" in line] == [
        "  skip  Not tried. Give --public-origin.",
        "  skip  Not tried: the upstream does not look like cloud-api.",
    ]
    assert admin.found[LOGIN, "edge-key"]["reason"] == "wrong_role"
    assert without_settings.broken is None


async def test_a_checker_that_is_not_the_edges_gets_no_real_credential(start_edge, app, service):
    service.logins |= {"real-cookie": ("a", "user"), "real-key": ("a", "user")}
    edge = await start_edge(session_path=f"{service.url}/auth/session")
    flags = "--url", edge.url, "--upstream", app.url, "--protected-path", "/api"
    report = await doctor(*flags, HWLAB_SESSION_COOKIE="real-cookie", HWLAB_API_KEY="real-key")
    assert app.checks and "real-" not in str([each.headers for each in app.checks])
    assert report.broken is None
    for check in ("cookie", "key"):
        assert "was not sent to /auth/session" in report.found[LOGIN, check]["message"]
        assert report.found[LOGIN, f"edge-{check}"]["level"] == "ok"


async def hang(request, writer):
    await asyncio.sleep(60)


KEY_ROUTES = {
    "it hangs": (hang, False, LOGIN),
    "it fails": (raw_response(b"{}", 500), False, None),
    "it is unreadable": (raw_response(b'{"actor": {"name": "x"}}'), True, LOGIN),
    "it refuses the request": (raw_response(b"{}", 429), True, LOGIN),
}


@pytest.mark.parametrize("reply,has_upstream,broken", KEY_ROUTES.values(), ids=KEY_ROUTES)
async def test_a_key_route_that_fails_is_not_called_missing(
    start_edge, app, secret_file, policy_file, reply, has_upstream, broken
):
    app.check_reply = reply
    edge = await start_edge(jwt_secret_file=secret_file)
    flags = "--url", edge.url, "--policy", policy_file, "--jwt-secret-file", secret_file
    report = await doctor(*flags, *["--upstream", app.url] * has_upstream)
    assert "checks no API keys" not in report.output
    if not has_upstream:
        assert [line["requestId"] in report.output for line in edge.log if line["status"] == 503] == [True]
    # On a busy machine, any failure can take as long as a timeout.
    assert report.broken == broken or (broken is None and report.ms[LOGIN] > 2000)


@pytest.mark.parametrize("reply", [raw_response(b"", 405), raw_response(b"<html>")], ids=["405", "a page"])
async def test_a_missing_key_route_is_no_fault(start_edge, app, secret_file, policy_file, reply):
    app.check_reply = reply
    edge = await start_edge(jwt_secret_file=secret_file)
    flags = "--url", edge.url, "--policy", policy_file, "--jwt-secret-file", secret_file
    report = await doctor(*flags, "--upstream", app.url)
    assert (report.broken, report.warned) == (None, set())


@pytest.mark.parametrize("path,is_cloud_api", [("/v1", False), ("/v1/workbench/workspace", True)])
async def test_a_v1_route_is_no_sign_of_cloud_api(
    start_edge, app, secret_file, policy_file, path, is_cloud_api
):
    policy_file.write_text(APP_POLICY.replace("/api", path))
    edge = await start_edge(jwt_secret_file=secret_file, jwt_bearer=True)
    flags = "--url", edge.url, "--policy", policy_file, "--jwt-secret-file", secret_file, "--jwt-bearer"
    report = await doctor(*flags, HWLAB_API_KEY=token())
    assert (("features", "workspace") in report.found) == is_cloud_api


async def test_a_doctor_with_no_jwt_settings_and_no_upstream_names_the_flags(start_edge, app, secret_file):
    edge = await start_edge(jwt_secret_file=secret_file)
    report = await doctor("--url", edge.url, "--protected-path", "/api", HWLAB_SESSION_COOKIE=token())
    assert (report.broken, report.warned) == (None, {"made-up-key"})
    assert "--jwt-secret-file" in report.found[LOGIN, "made-up-key"]["advice"]


async def test_only_the_doctors_own_check_gives_the_reason_for_a_missing_role(edge, backend):
    flags = "--url", edge.url, "--protected-path", "/v1/admin/x"
    for more, reason in ((("--upstream", backend.url), "wrong_role"), ((), None)):
        finding = (await doctor(*flags, *more, HWLAB_SESSION_COOKIE="ada")).found[LOGIN, "edge-cookie"]
        assert (finding["code"], finding["reason"]) == ("role_required", reason)
