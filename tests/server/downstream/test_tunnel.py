"""Behind a tunnel, the edge accepts the client's address only from trusted proxies."""

import asyncio
import ssl

import pytest

from edge.server.downstream.limits import KEEP_ALIVE_SECONDS
from tests.haproxy import haproxy
from tests.wire import Client, ask, ask_raw, raw_response

FORGED = [
    ("X-Forwarded-For", "203.0.113.9"),
    ("X-Forwarded-Proto", "https"),
    ("X-Forwarded-Host", "evil.test"),
]
GET = b"GET /open HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 203.0.113.9\r\n\r\n"
PROXY = b"PROXY TCP4 198.51.100.7 127.0.0.1 1 2\r\n"
TUNNEL = {"trusted_proxy": ["127.0.0.1"], "proxy_protocol": True}


def forwarded(backend):
    return [backend.seen[-1].all(f"x-forwarded-{part}") for part in ("for", "proto", "host")]


async def visit(tunnel, headers=(), source="127.0.0.9", **options):
    async with Client(tunnel.port, local_addr=(source, 0), **options) as client:
        return await client.ask("GET", "/open/scarce", headers)


@pytest.mark.system
@pytest.mark.parametrize("version", ["send-proxy", "send-proxy-v2"])
async def test_behind_a_tcp_tunnel_only_the_proxy_header_is_trusted(start_edge, backend, tmp_path, version):
    edge = await start_edge(**TUNNEL)
    with haproxy(tmp_path, "tcp", f"server edge 127.0.0.1:{edge.port} {version}") as tunnel:
        assert [(await visit(tunnel, FORGED)).status for _ in range(4)] == [200, 200, 200, 429]
        assert forwarded(backend) == [["127.0.0.9"], ["http"], ["lab.test:19666"]]
        assert (await visit(tunnel, source="127.0.0.10")).status == 200
        await visit(tunnel, FORGED, source="127.0.0.1")
    assert [entry["client"] for entry in edge.log] == ["127.0.0.9"] * 4 + ["127.0.0.10", "127.0.0.1"]


@pytest.mark.system
async def test_behind_an_http_tunnel_x_forwarded_for_is_read_from_the_right(start_edge, backend, tmp_path):
    edge = await start_edge(trusted_proxy=["127.0.0.1"], public_origin="https://public.test")
    backend.reply = raw_response(b"", 302, [("Location", f"{backend.url}/next")])
    rules = ["option forwardfor", "http-request set-header Host inner", "http-reuse always"]
    with haproxy(tmp_path, "http", *rules, f"server edge 127.0.0.1:{edge.port}") as tunnel:
        assert (await visit(tunnel, FORGED)).get("location") == "https://public.test/next"
        assert forwarded(backend) == [["127.0.0.9"], ["https"], ["public.test"]]
        await visit(tunnel, source="127.0.0.10")
        assert forwarded(backend)[0] == ["127.0.0.10"]


async def test_an_idle_connection_stays_open_for_over_a_minute_then_times_out(edge, monkeypatch):
    loop = asyncio.get_running_loop()
    real_time = loop.time
    async with Client(edge.port) as client:
        await client.ask("GET", "/health")
        await asyncio.sleep(0.05)
        monkeypatch.setattr(loop, "time", lambda: real_time() + 65)
        await asyncio.sleep(0.05)
        assert (await client.ask("GET", "/health")).status == 200
        await asyncio.sleep(0.05)
        monkeypatch.setattr(loop, "time", lambda: real_time() + 66 + KEEP_ALIVE_SECONDS)
        assert await client.closed() == b""


HOPS = {
    "198.51.100.7": "198.51.100.7",
    "203.0.113.9, 198.51.100.7, 10.0.0.2,10.0.0.3": "198.51.100.7",
    "::ffff:198.51.100.7": "198.51.100.7",
    "198.51.100.7, ::ffff:10.0.0.2": "198.51.100.7",
    "198.51.100.7:4711": "198.51.100.7",
    "[2001:DB8::1]:4711": "2001:db8::1",
    "203.0.113.9, unknown, 10.0.0.2": "10.0.0.2",
    "": "127.0.0.1",
}


@pytest.mark.parametrize("header,client", HOPS.items())
async def test_x_forwarded_for_is_followed_through_trusted_proxies(start_edge, backend, header, client):
    edge = await start_edge(trusted_proxy=["::ffff:127.0.0.1", "10.0.0.0/8"])
    await ask(edge, "GET", "/open", [("X-Forwarded-For", header)])
    assert forwarded(backend)[0] == [client]


async def test_loopback_is_not_trusted_unless_configured(start_edge, backend):
    edge = await start_edge(trusted_proxy=["10.0.0.0/8"], proxy_protocol=True)
    assert (await ask_raw(edge, PROXY + GET)).error == (400, "bad_request")
    await ask_raw(edge, GET)
    assert forwarded(backend)[0] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "header,client",
    [
        (b"", "127.0.0.1"),
        (PROXY, "198.51.100.7"),
        (b"PROXY TCP6 ::ffff:198.51.100.7 ::1 1 2\r\n", "198.51.100.7"),
    ],
)
async def test_a_proxy_header_may_be_missing_or_arrive_in_pieces(start_edge, backend, header, client):
    async with Client((await start_edge(**TUNNEL)).port) as connection:
        for byte in header + b"P":
            connection.writer.write(bytes([byte]))
            await asyncio.sleep(0.002)
        connection.writer.write(b"UT" + GET[3:])
        assert (await connection.receive()).status == 200
    assert forwarded(backend)[0] == [client]


@pytest.mark.parametrize("start", [b"PROXY TCP4 bad\r\n" + GET, PROXY + PROXY + GET, b"PROXY TCP", b""])
async def test_nothing_is_forwarded_after_an_invalid_repeated_or_stalled_proxy_header(
    start_edge, backend, start
):
    async with Client((await start_edge(**TUNNEL, head_timeout=0.3)).port) as client:
        client.writer.write(start)
        assert b"200" not in (await client.closed())[:15]
    assert not backend.seen


async def test_a_tls_port_refuses_plain_http_and_uses_the_https_origin(start_edge, backend, tls):
    edge = await start_edge(**tls)
    async with Client(edge.port) as plain:
        plain.writer.write(GET)
        assert b"HTTP" not in await plain.closed()
    async with Client(edge.port, ssl=ssl.create_default_context(cafile=tls["tls_cert"])) as client:
        assert (await client.ask("POST", "/open", [("Origin", "https://lab.test:19666")])).status == 200
        assert (await client.ask("POST", "/open", [("Origin", "http://lab.test:19666")])).status == 403
        assert (await client.ask("GET", "/open", [("Bad Name", "1")])).status == 400
    assert (edge.url[:6], forwarded(backend)[1]) == ("https:", ["https"])


@pytest.mark.system
async def test_tls_works_after_a_proxy_header(start_edge, backend, tls, tmp_path):
    edge = await start_edge(**tls, **TUNNEL)
    with haproxy(tmp_path, "tcp", f"server edge 127.0.0.1:{edge.port} send-proxy-v2") as tunnel:
        await visit(tunnel, ssl=ssl.create_default_context(cafile=tls["tls_cert"]))
    assert forwarded(backend)[:2] == [["127.0.0.9"], ["https"]]
