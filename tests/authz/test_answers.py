"""The questions and answers themselves, with the test in the proxy's place."""

import asyncio
import json
from contextlib import AsyncExitStack
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.authz.handler import open_authorizer
from edge.authz.proxies import PROXIES
from edge.authz.settings import AuthzSettings
from edge.gate.headers import OVERRIDES
from edge.server import Settings, start
from edge.server.lifecycle import start_carrier
from tests.authz.table import ADA, HANDSHAKE, POLICY, ROOT, SIGN_IN, header_list
from tests.logins.services import json_reply
from tests.rig import free_port
from tests.wire import Backend, Client, ask, until

NAMES = {
    "nginx": ("X-Original-Method", "X-Original-URI"),
    "caddy": ("X-Forwarded-Method", "X-Forwarded-Uri"),
    "traefik": ("X-Forwarded-Method", "X-Forwarded-Uri"),
}
SHARED = {"identity_header": {"X-User": "id", "X-Roles": "roles"}, "trusted_proxy": ["127.0.0.1"], "port": 0}
CORS = """\
  - {id: cors, methods: [PUT], path: /cors, access: authenticated, origins: ["https://app.test"]}
  - {id: named, methods: [GET], path: /named, access: authenticated, backend: jupyter}
"""
each_proxy = pytest.mark.parametrize("proxy", NAMES)


def question(proxy, line, headers=""):
    return [*zip(NAMES[proxy], line.split(" ", 1), strict=True), *header_list(headers)]


async def started(proxy, **given):
    entries = []
    authz_settings = AuthzSettings(proxy=proxy, **SHARED | given)
    authz = await start_carrier(authz_settings, partial(open_authorizer, authz_settings), entries.append)
    authz.log = entries
    authz.ask = lambda *asked: ask(authz, "GET", "/any/path?q", question(proxy, *asked))
    return authz


@pytest.fixture
async def start_authz(backend, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY + CORS)
    async with AsyncExitStack() as stack:

        async def start_one(proxy, **given):
            authz = await started(proxy, **{"upstream": backend.url, "policy": policy} | given)
            return await stack.enter_async_context(authz)

        yield start_one
    assert not backend.seen


def refusal(proxy, answer):
    """The true status and code."""
    if proxy != "nginx":
        return answer.error
    assert (answer.status, answer.body) == (401 if answer.get("x-edge-status") == "401" else 403, b"")
    assert json.loads(answer.get("x-edge-body"))["error"]["code"] == answer.get("x-edge-code")
    return int(answer.get("x-edge-status")), answer.get("x-edge-code")


@each_proxy
async def test_a_forwarded_verdict_has_every_identity_header_and_the_credentials(start_authz, proxy):
    authz = await start_authz(proxy)
    names = ("x-user", "x-roles", "cookie", "authorization", "x-api-key", "x-edge-backend")
    none = None if proxy == "traefik" else ""
    for line, headers, want in [
        ("GET /open/a", "X-User: root", ["", "", none, none, none, "upstream"]),
        ("GET /open/a", "Cookie: a=1 | Cookie: b=2", ["", "", "a=1; b=2", none, none, "upstream"]),
        ("GET /v1/a", f"{ROOT}; a=1 | X-Api-Key: ada", ["usr_a", "user", "a=1", none, "ada", "upstream"]),
        ("GET /named", ADA, ["usr_a", "user", none, none, none, "jupyter"]),
    ]:
        answer = await authz.ask(line, headers)
        assert (answer.status, [answer.get(name) for name in names]) == (200, want)


@each_proxy
async def test_only_the_named_proxys_headers_are_read(start_authz, proxy, caplog):
    authz, other = await start_authz(proxy), "caddy" if proxy == "nginx" else "nginx"
    forged = question(other, "GET /open/a")
    assert refusal(proxy, await ask(authz, "GET", "/open/a", forged)) == (400, "bad_request")
    assert (await until(lambda: authz.log))[0]["reason"] == "bad_question"
    assert f"must send one {NAMES[proxy][0]} header; it has none" in caplog.text
    both = [*forged, *question(proxy, "GET /v1/a")]
    assert refusal(proxy, await ask(authz, "GET", "/open/a", both)) == (401, "unauthenticated")


@each_proxy
async def test_a_question_that_is_incomplete_repeated_or_malformed_is_refused(start_authz, proxy):
    authz, whole = await start_authz(proxy), question(proxy, "GET /open/a")
    lines = ["get /open/a", "CONNECT /open/a", " /open/a", "GET,POST /open/a", "GET ", "GET *"]
    lines += ["GET open/a", "GET http://lab.test/open/a", "GET /open/a, /v1/admin", "GET /open/a\tb"]
    questions = [whole[:1], whole[1:], whole + whole[:1], whole + whole[1:]]
    for headers in questions + [question(proxy, line) for line in lines]:
        assert refusal(proxy, await ask(authz, "GET", "/open/a", headers)) == (400, "bad_request"), headers


@each_proxy
async def test_what_serve_would_respond_to_itself_is_refused(start_authz, proxy):
    authz = await start_authz(proxy)
    preflight = "Origin: https://app.test | Access-Control-Request-Method: PUT"
    for asked in [
        ("GET /", ""),
        ("GET /a.js", ""),
        ("GET /health", ""),
        ("GET /help", ROOT),
        ("OPTIONS /cors", preflight),
    ]:
        assert refusal(proxy, await authz.ask(*asked)) == (404, "route_not_found")


@pytest.mark.parametrize(
    "headers",
    [
        *(f"{name}: DELETE" for name in sorted(OVERRIDES)),
        "X_HTTP_Method_Override: DELETE",
        "X_User: root",
        "x~roles: admin",
        "X_Api_Key: root",
        HANDSHAKE,
        "Sec-WebSocket-Version: 13",
        "Connection: Upgrade | Upgrade: h2c",
    ],
)
async def test_what_serve_would_remove_and_an_answer_cannot_is_refused(start_authz, headers):
    authz = await start_authz("caddy")
    assert (await authz.ask("GET /v1/a", f"{ADA} | {headers}")).error == (400, "bad_request")
    is_upgrade = "WebSocket" in headers or "Upgrade" in headers
    (entry,) = await until(lambda: authz.log)
    assert entry["reason"] == ("upgrade_denied" if is_upgrade else "unremovable_header")


@each_proxy
async def test_the_proxys_own_address_is_never_the_clients(start_authz, proxy, caplog):
    trusting, wary = await start_authz(proxy), await start_authz(proxy, trusted_proxy=["10.0.0.0/8"])
    assert (await trusting.ask("GET /proxies", "X-Forwarded-For: 127.0.0.1")).status == 200
    assert (await trusting.ask("GET /office", "X-Forwarded-For: 10.0.0.1, 127.0.0.1")).status == 200
    assert "unknown" not in caplog.text
    for authz, line, headers in [
        (trusting, "GET /proxies", ""),
        (trusting, "GET /proxies", "X-Forwarded-For: unix:"),
        (trusting, "GET /proxies", "X-Forwarded-For: unix:, 127.0.0.1, "),
        (trusting, "GET /office", "X-Forwarded-For: 10.0.0.1, 192.0.2.1"),
        (wary, "GET /proxies", "X-Forwarded-For: 127.0.0.1"),
        (wary, "GET /office", "X-Forwarded-For: 10.0.0.1"),
    ]:
        assert refusal(proxy, await authz.ask(line, headers)) == (403, "network_denied"), headers
    assert "the client is unknown" in caplog.text


@each_proxy
async def test_the_origin_is_compared_with_the_host_and_scheme_that_the_proxy_names(start_authz, proxy):
    authz, names = await start_authz(proxy), PROXIES[proxy]
    site = f"{ADA} | {names.host}: lab.example | {names.scheme}: https"
    assert (await authz.ask("POST /v1/a", f"{site} | Origin: https://lab.example")).status == 200
    other = "X-Forwarded-Host" if proxy == "nginx" else "Host"
    for forged in ("Origin: http://lab.example", f"Origin: https://evil.test | {other}: evil.test"):
        assert refusal(proxy, await authz.ask("POST /v1/a", f"{site} | {forged}")) == (403, "cross_origin")


@each_proxy
async def test_the_questions_own_method_decides_whether_the_answer_has_a_body(start_authz, proxy):
    async with Client((await start_authz(proxy)).port) as client:
        for own, asked in [("GET", "HEAD"), ("HEAD", "GET"), ("POST", "GET")]:
            answer = await client.ask(own, "/", question(proxy, f"{asked} /v1/a"))
            assert (answer.status, bool(answer.body)) == (401, own != "HEAD" and proxy != "nginx")


async def test_nginx_gets_the_redirect_and_each_challenge_in_one_line(start_authz):
    authz = await start_authz("nginx", sign_in_url=SIGN_IN, key_scheme=["Basic"])
    answer = await authz.ask("GET /v1/a", "Accept: text/html")
    assert (answer.status, answer.get("x-edge-status")) == (401, "302")
    assert (answer.all("x-edge-code"), answer.get("location")) == (
        ["unauthenticated"],
        "/sign-in?to=%2Fv1%2Fa",
    )
    challenges = (await authz.ask("GET /v1/a")).all("www-authenticate")
    assert challenges == ['Bearer realm="hwlab-cloud-web", Basic realm="hwlab-cloud-web"']


async def test_a_renewal_is_one_line_and_the_backend_gets_the_new_cookie(start_authz, backend):
    renewal = "hwlab_session=new; Path=/"
    backend.check_reply = json_reply({"actor": {"id": 1}}, renewal, "hwlab_session=; Path=/v1; Max-Age=0")
    answer = await (await start_authz("caddy")).ask("GET /v1/a", ADA)
    assert (answer.all("set-cookie"), answer.get("cookie")) == ([renewal], "hwlab_session=new")


@each_proxy
async def test_it_fails_closed_with_no_login_service_and_on_a_bug(start_authz, proxy, monkeypatch):
    authz = await start_authz(proxy, upstream=f"http://127.0.0.1:{free_port()}")
    assert refusal(proxy, await authz.ask("GET /v1/a", ADA)) == (503, "auth_unavailable")
    monkeypatch.setattr("edge.authz.answer.plain_name", None)
    assert (await authz.ask("GET /open/a")).error == (500, "internal_error")


async def test_the_access_line_describes_the_clients_request(start_authz):
    authz = await start_authz("nginx")
    for line, headers in [
        ("POST /v1/a?key=s3cret", ADA),
        ("DELETE /v1/a", ""),
        ("GET /v1/a?q=板", ""),
        ("GET /v1/socket", f"{ADA} | {HANDSHAKE}"),
    ]:
        await authz.ask(line, f"{headers} | X-Forwarded-For: 192.0.2.7")
    await until(lambda: len(authz.log) == 4)
    fields = ("method", "path", "status", "verdict", "actorId", "client", "upstreamMs")
    assert [tuple(entry[field] for field in fields) for entry in authz.log] == [
        ("POST", "/v1/a", 200, "forward", "usr_a", "192.0.2.7", None),
        ("DELETE", "/v1/a", 405, "refuse", None, "192.0.2.7", None),
        ("GET", "/v1/a", 400, "refuse", None, "192.0.2.7", None),
        ("GET", "/v1/socket", 101, "forward", "usr_a", "192.0.2.7", None),
    ]


SEGMENTS = ["v1", "admin", "ADMIN", "%61dmin", "open", "app", "docs", "packages", "leases", "health"]
SEGMENTS += ["..", "%2e", "a%2Fb", "a;b", "%E8%AE%BE", "设备"]
HEADERS = [ADA, ROOT, "Cookie: a=1", "X-Api-Key: bob", "Authorization: Bearer root", "Authorization: token t"]
HEADERS += ["Origin: http://evil.test", "Sec-Fetch-Site: same-origin", "Accept: text/html", "X-User: forged"]
REQUESTS = st.tuples(
    st.sampled_from(["GET", "GET", "POST", "OPTIONS"]),
    st.lists(st.sampled_from(SEGMENTS), min_size=1, max_size=3).map(lambda each: "/" + "/".join(each)),
    st.lists(st.sampled_from(HEADERS), max_size=4, unique=True).map(" | ".join),
)


def test_any_request_gets_the_verdict_and_the_headers_that_serve_gives_it(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    with asyncio.Runner() as runner:
        stack, lines, verdicts = AsyncExitStack(), [], set()
        backend = runner.run(stack.enter_async_context(Backend()))
        same = {"upstream": backend.url, "policy": policy, "sign_in_url": SIGN_IN}
        serve = runner.run(start(Settings(**SHARED | same), on_access=lines.append))
        authz = runner.run(started("caddy", **same))
        stack.push_async_callback(serve.close)
        stack.push_async_callback(authz.close)

        async def compare(method, path, headers):
            for each in (lines, authz.log, backend.seen):
                each.clear()
            await ask(serve, method, path, header_list(headers))
            answer = await authz.ask(f"{method} {path}", headers)
            (served,), (judged,) = await until(lambda: lines), await until(lambda: authz.log)
            verdicts.add(served["code"] or served["verdict"])
            if served["verdict"] == "local":
                served |= {"verdict": "refuse", "status": 404, "code": "route_not_found"}
            fields = ("verdict", "status", "code", "reason", "route", "actorId")
            assert [judged[field] for field in fields] == [served[field] for field in fields]
            for seen in backend.seen:
                for name in ("x-user", "authorization", "x-api-key"):
                    assert answer.get(name) == ", ".join(seen.all(name))
                assert answer.get("cookie") == "; ".join(seen.all("cookie"))

        @settings(max_examples=400)
        @given(REQUESTS)
        def check(request):
            runner.run(compare(*request))

        try:
            check()
        finally:
            runner.run(stack.aclose())
    assert {"forward", "local", "unauthenticated", "ambiguous_path", "path_traversal"} <= verdicts


@each_proxy
async def test_repeated_questions_are_checked_twice_and_admit_no_other_caller(start_authz, checked, proxy):
    authz = await start_authz(proxy)
    assert [(await authz.ask("GET /named", ADA)).status for _ in range(4)] == [200] * 4
    assert len(checked) == 2
    assert (await authz.ask("GET /named")).status == 401
