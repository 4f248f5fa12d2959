"""The examples' configurations in the real proxies, and what goes wrong without each of their odd lines."""

import asyncio
import subprocess
from contextlib import ExitStack

import pytest

from tests.authz.proxies import COMMANDS, Authz, access_lines, front_proxy
from tests.authz.table import ADA, HANDSHAKE, TABLE, Forwarded, Sent, header_list, send, table_flags
from tests.logins.services import json_reply
from tests.rig import Serve, wait_for
from tests.wire import STREAM_HEAD, Client, ask_raw, chunk, raw_response

pytestmark = pytest.mark.system
each_proxy = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture
def flags(tmp_path):
    return table_flags(tmp_path)


@pytest.fixture
def start(backend, flags, tmp_path):
    with ExitStack() as stack:

        def start_both(name, *changes, asked_as=None, more=()):
            authz = stack.enter_context(Authz(asked_as or name, backend.url, *flags, *more))
            proxy = stack.enter_context(front_proxy(name, tmp_path, authz.port, backend.port, changes))
            proxy.authz, proxy.send = authz, lambda *sent, **more: send(proxy.port, Sent(*sent, **more))
            return proxy

        yield start_both


@each_proxy
async def test_the_client_gets_the_refusal_that_serve_gives(start, backend, flags, name):
    def described(response):
        names = (
            "content-type",
            "cache-control",
            "allow",
            "retry-after",
            "location",
            "x-content-type-options",
        )
        challenges = ", ".join(response.all("www-authenticate"))
        if response.status == 302:
            return response.status, response.get("location"), response.get("cache-control"), challenges
        assert response.json["requestId"] == response.get("x-request-id")
        return response.status, response.json["error"], [response.get(each) for each in names], challenges

    async def check(request, writer):
        if "down" in request.get("cookie"):
            writer.write(raw_response(b"", 500))
        else:
            writer.write(json_reply({"actor": {"id": 1, "role": '访客 "$uri" {uri}'}}))

    backend.check_reply, basic = check, ("--key-scheme", "Basic")
    requests = [
        *(Sent("GET /v1/a"), Sent("GET /v1/a?b=%26", "Accept: text/html"), Sent("GET /v1/admin", ADA)),
        *(Sent("GET /v1//a.html"), Sent("GET /auth/a.png"), Sent("PUT /v1/a", body=b"x")),
        Sent("GET /v1/a", "Cookie: hwlab_session=down"),
    ]
    proxy = start(name, more=basic)
    with Serve(backend.url, *flags, *basic) as serve:
        for sent in requests:
            assert described(await send(proxy.port, sent)) == described(await send(serve.port, sent)), sent


@each_proxy
async def test_nothing_passes_if_authz_is_down_or_is_for_another_proxy(start, backend, name):
    proxy = start(name, asked_as="caddy" if name == "nginx" else "nginx")
    assert (await proxy.send("GET /open/a")).status in (403, 500)
    assert "the proxy must send one" in wait_for(
        lambda: "question" in proxy.authz.stderr and proxy.authz.stderr
    )
    proxy.authz.stop()
    assert (await proxy.send("GET /open/a")).status in (500, 502)
    assert not backend.seen


@each_proxy
async def test_a_renewed_cookie_reaches_the_client_and_the_backend(start, backend, name):
    renewal = "hwlab_session=new; Path=/; HttpOnly"
    backend.check_reply = json_reply({"actor": {"id": 1}}, renewal)
    backend.reply = raw_response(headers=[("Set-Cookie", "own=1")])
    proxy = start(name)
    response = await proxy.send("GET /v1/a", ADA)
    assert sorted(response.all("set-cookie")) == [renewal, "own=1"]
    assert response.all("cache-control") == ([] if name == "traefik" else ["private"])
    assert backend.seen[0].get("cookie") == "hwlab_session=new"
    assert (await proxy.send("GET /v1/admin", ADA)).all("set-cookie") == [renewal]
    assert (await proxy.send("GET /open/a", "Set-Cookie: a=1")).all("set-cookie") == ["own=1"]


@each_proxy
async def test_the_backends_own_login_cookie_wins_over_a_renewed_one(start, backend, name):
    backend.check_reply = json_reply({"actor": {"id": 1}}, renewal := "hwlab_session=new")
    proxy = start(name, more=("--logout-path", "/v1/logout"))

    async def kept(path, *lines):
        backend.reply = raw_response(headers=[("Set-Cookie", line) for line in lines])
        got = (await proxy.send(f"POST {path}", ADA, b"")).all("set-cookie")
        return [line for line in got if line.startswith("hwlab_session=")][-1]

    clear, switch = "hwlab_session=; Max-Age=0", "hwlab_session=other"
    assert await kept("/v1/logout", "own=1", clear) == clear
    elsewhere = [await kept("/v1/a", clear), await kept("/v1/a", "own=1", switch)]
    assert elsewhere == ([renewal, renewal] if name == "traefik" else [clear, switch])


@each_proxy
async def test_a_request_with_no_host(start, name):
    assert (await ask_raw(start(name), b"GET /open/a HTTP/1.0\r\n\r\n")).status == 200


@each_proxy
async def test_a_websocket_and_a_stream_pass_and_other_routes_open_no_tunnel(start, backend, name):
    async def reply(request, writer):
        if request.get("upgrade"):
            writer.write(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            writer.write((await request.reader.readexactly(4)).upper())
        else:
            writer.write(STREAM_HEAD + chunk(b"data: 1\n\n"))
        await asyncio.Event().wait()

    backend.reply, proxy = reply, start(name)
    assert (await proxy.send("GET /v1/a", f"{ADA} | {HANDSHAKE}")).error == (400, "bad_request")
    async with Client(proxy.port) as client:
        client.send("GET", "/v1/socket", header_list(f"{ADA} | {HANDSHAKE}"))
        assert (await client.head()).status == 101
        client.writer.write(b"ping")
        assert await client.reader.readexactly(4) == b"PING"
    async with Client(proxy.port) as client:
        # A careless backend would upgrade with no Sec-WebSocket-* header, which is all that authz sees.
        client.send("GET", "/v1/a", header_list(f"{ADA} | Connection: Upgrade | Upgrade: websocket"))
        assert await anext((await client.head()).pieces()) == b"data: 1\n\n"


@each_proxy
async def test_a_large_body_passes_or_is_refused_with_the_edges_error(start, backend, name):
    proxy, body = start(name), b"x" * 2**20
    assert (await proxy.send("POST /open/a", body=body)).status == 200
    assert (await proxy.send("POST /v1/a", ADA, body)).error == (413, "body_too_large")
    assert (await proxy.send("POST /v1/a", body=body)).error == (401, "unauthenticated")
    assert [seen.body for seen in backend.seen] == [body]


@each_proxy
async def test_each_request_is_one_question_whose_id_the_backend_gets(start, backend, name):
    proxy = start(name)
    await proxy.send("GET /v1/refused")
    response = await proxy.send("GET /v1/a", f"{ADA} | X-Request-Id: forged")
    proxy.authz.stop()
    lines = [line for line in access_lines(proxy.authz) if line["path"] != "/is-routing"]
    assert [(line["path"], line["client"]) for line in lines] == [
        (path, "127.0.0.3") for path in ("/v1/refused", "/v1/a")
    ]
    assert backend.seen[0].get("x-request-id") == lines[1]["requestId"]
    assert response.all("x-request-id") == ([] if name == "traefik" else [lines[1]["requestId"]])


@each_proxy
@pytest.mark.parametrize("header", ["X-WEBAUTH-USER", "X-Forwarded-User"])
async def test_an_identity_header_is_renamed_by_replacing_its_name(start, backend, name, header):
    proxy = start(name, ("X-User", header), more=("--identity-header", f"{header}=id"))
    forged = f"{header}: root | {header.replace('-', '_')}: root"
    for path in ("/open/a", "/v1/a"):
        assert (await proxy.send(f"GET {path}", f"{ADA} | {forged}")).status == 200
    seen = [
        [value for key, value in each.headers if value and "user" in key.lower()] for each in backend.seen
    ]
    assert seen == [[], ["usr_a"]]


async def test_nginx_still_asks_inside_a_lenient_http_block(start, backend):
    lenient = "satisfy any; allow 127.0.0.0/8; deny all; proxy_intercept_errors on; include site.conf;"
    proxy, backend.reply = start("nginx", ("include site.conf;", lenient)), raw_response(b"own", 401)
    assert (await proxy.send("GET /v1/admin")).error == (401, "unauthenticated")
    assert (await proxy.send("GET /open/a")).body == b"own"


WITH_TLS = {
    "nginx": [("8080;", "8080 ssl http2; ssl_certificate {tls_cert}; ssl_certificate_key {tls_key};")],
    "caddy": [
        ("admin off", "admin off\nauto_https off"),
        ("http://:8080 {", "https://:8080 {{\ntls {tls_cert} {tls_key}"),
    ],
    "traefik": [
        (
            "  routers:\n",
            "  routers:\n    tls: {{rule: PathPrefix(`/`), middlewares: [hwlab-edge], service: application,"
            " tls: {{}}}}\n",
        )
    ],
}


@each_proxy
async def test_a_client_that_speaks_http_2_over_tls(start, backend, tls, name):
    proxy = start(name, *((old, new.format(**tls)) for old, new in WITH_TLS[name]))
    site = f"127.0.0.1:{proxy.port}"

    async def post(*headers):
        command = ["curl", "-sk", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_version} %{http_code}"]
        command += ["-d", "x", f"https://{site}/v1/a", *(f"-H{header}" for header in headers)]
        return (await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)).stdout

    # HTTP/2 clients send each cookie in a header of its own.
    cookies = ("Cookie: a=1", "Cookie: hwlab_session=stale", ADA)
    assert await post(*cookies, f"Origin: https://{site}", "X-User: forged") == "2 200"
    assert await post(*cookies, f"Origin: http://{site}") == "2 403"
    assert await post() == "2 401"
    seen = [(each.get("cookie"), each.all("x-user")) for each in backend.seen]
    assert seen == [("a=1; hwlab_session=ada", ["usr_a"])]


async def test_where_traefik_cleans_a_path_the_clean_one_is_judged_and_forwarded(start, backend):
    proxy = start("traefik", ("sanitizePath: false", "sanitizePath: true"))
    assert (await proxy.send("GET /open/../v1//admin", ADA)).error == (403, "role_required")
    assert (await proxy.send("GET /v1/admin/../../open/a")).status == 200
    assert [seen.target for seen in backend.seen] == ["/open/a"]


async def test_caddys_bare_forward_auth_shows_authz_what_it_must_refuse(start, backend):
    removals = ("-Connection", "-X-Http-Method*", "-X-Original-Url", "-*_*", "-*.*")
    proxy = start("caddy", *((f"request_header {each}\n", "\n") for each in removals))
    for word in ("X-Original-URL", "X-HTTP-Method-Override", "X_User", "X_Api_Key", "h2c"):
        for sent in (each for each in TABLE if word in each.headers and isinstance(TABLE[each], Forwarded)):
            assert (await send(proxy.port, sent)).error == (400, "bad_request"), sent
    assert not backend.seen


# The traps that docs/authz.md names. If one of these tests fails, a proxy has changed, and the page can too.


async def test_nginx_forwards_another_path_than_was_judged_if_proxy_pass_has_one(start, backend):
    proxy = start("nginx", ("proxy_pass http://application;", "proxy_pass http://application/;"))
    await proxy.send("GET /packages/@lab%2Fdriver")
    assert backend.seen[0].target == "/packages/@lab/driver"


async def test_nginx_passes_a_forged_address_unless_it_sets_the_header(start):
    proxy = start("nginx", ("proxy_set_header X-Forwarded-For           $remote_addr;", ""))
    assert (await proxy.send("GET /office")).error == (403, "network_denied")
    assert (await proxy.send("GET /office", "X-Forwarded-For: 10.0.0.1")).status == 200


async def test_caddy_asks_about_the_rewritten_path(start):
    proxy = start("caddy", ("\troute {", "\trewrite /v1/admin /open/a\n\troute {"))
    assert (await proxy.send("GET /v1/admin")).status == 200


async def test_caddy_lets_a_client_remove_its_identity_through_connection(start, backend):
    proxy = start("caddy", ("request_header -Connection", ""))
    await proxy.send("GET /v1/a", f"{ADA} | Connection: X-User")
    assert backend.seen[0].get("x-user") is None


async def test_traefik_passes_a_forged_target_from_a_peer_that_it_trusts(start, backend):
    trusting = ("    http:\n", "    forwardedHeaders: {trustedIPs: [127.0.0.3]}\n    http:\n")
    forged = ("GET /v1/admin", "X-Forwarded-Uri: /open/a")
    assert (await start("traefik", trusting).send(*forged)).error == (401, "unauthenticated")
    proxy = start("traefik", trusting, ("trustForwardHeader: false", "trustForwardHeader: true"))
    assert (await proxy.send(*forged)).status == 200


async def test_traefik_redirects_to_authzs_own_address_unless_it_preserves_the_location(start):
    proxy = start("traefik", ("preserveLocationHeader: true", "preserveLocationHeader: false"))
    response = await proxy.send("GET /v1/a", "Accept: text/html")
    assert response.get("location").startswith(f"{proxy.authz.url}/sign-in")


async def test_traefik_refuses_a_body_over_its_own_limit_with_401(start):
    proxy = start("traefik", ("16777216", "10"))
    response = await proxy.send("POST /open/a", body=b"x" * 11)
    assert (response.status, response.body) == (401, b"")
