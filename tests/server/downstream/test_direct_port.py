"""On the direct port the client address is the TCP peer's, even if the peer is in a trusted network."""

import asyncio
import socket
import ssl

import pytest

from edge.server import StartError
from tests.haproxy import haproxy
from tests.rig import free_port
from tests.wire import Client, raw_response, until

# The trusted network includes the client, just as the Pod network includes both frpc and the runners.
TRUSTED = {"trusted_proxy": ["127.0.0.0/8"], "direct_port": 0}
RUNNER = {"local_addr": ("127.0.0.9", 0)}


async def request_as_runner(port, forwarded_for="203.0.113.9", **options):
    async with Client(port, **RUNNER, **options) as client:
        return await client.ask("GET", "/open/scarce", [("X-Forwarded-For", forwarded_for)])


def clients(backend):
    return [request.get("x-forwarded-for") for request in backend.seen]


async def test_there_is_no_direct_port_by_default(edge):
    assert edge.direct_port is None


async def test_x_forwarded_for_is_ignored_on_the_direct_port_and_bypasses_no_rate_limit(start_edge, backend):
    edge = await start_edge(**TRUSTED)
    statuses = [(await request_as_runner(edge.direct_port, f"203.0.113.{n}")).status for n in range(4)]
    assert statuses == [200, 200, 200, 429]
    await request_as_runner(edge.port)
    assert clients(backend) == ["127.0.0.9"] * 3 + ["203.0.113.9"]
    await until(lambda: len(edge.log) == 5)
    assert [entry["client"] for entry in edge.log] == ["127.0.0.9"] * 4 + ["203.0.113.9"]


@pytest.mark.system
@pytest.mark.parametrize("version", ["send-proxy", "send-proxy-v2"])
async def test_a_proxy_header_is_refused_on_the_direct_port_and_trusted_on_the_main_port(
    start_edge, backend, tmp_path, version
):
    edge = await start_edge(**TRUSTED, proxy_protocol=True)
    with haproxy(tmp_path, "tcp", f"server edge 127.0.0.1:{edge.direct_port} {version}") as tunnel:
        assert (await request_as_runner(tunnel.port)).error == (400, "bad_request")
    assert ([entry["client"] for entry in edge.log], backend.seen) == (["127.0.0.1"], [])
    with haproxy(tmp_path, "tcp", f"server edge 127.0.0.1:{edge.port} {version}") as tunnel:
        await request_as_runner(tunnel.port)
    await request_as_runner(edge.direct_port)
    assert clients(backend) == ["127.0.0.9"] * 2


async def test_the_direct_port_has_the_same_tls_and_login_checks_as_the_main_port(start_edge, tls):
    edge = await start_edge(**TRUSTED, **tls)
    async with Client(edge.direct_port, ssl=ssl.create_default_context(cafile=tls["tls_cert"])) as client:
        assert (await client.ask("GET", "/v1/x")).error == (401, "unauthenticated")


async def test_the_connection_limit_counts_both_ports(start_edge, backend):
    edge = await start_edge(**TRUSTED, max_connections=1)
    backend.reply = b""
    async with Client(edge.direct_port) as waiting:
        waiting.send("GET", "/open")
        await until(lambda: backend.seen)
        for port in (edge.port, edge.direct_port):
            assert (await request_as_runner(port)).error == (503, "overloaded")


async def test_a_drain_closes_the_direct_port_and_finishes_its_requests(start_edge, backend):
    edge, may_respond = await start_edge(**TRUSTED), asyncio.Event()

    async def reply(_request, writer):
        await may_respond.wait()
        writer.write(raw_response(b"finished"))

    backend.reply = reply
    async with Client(edge.direct_port) as client:
        client.send("GET", "/open")
        await until(lambda: backend.seen)
        draining = asyncio.create_task(edge.drain())
        await asyncio.sleep(0)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", edge.direct_port)).close()
        may_respond.set()
        assert (await client.receive()).body == b"finished"
    await draining


async def test_the_direct_port_cannot_be_the_main_port(start_edge):
    port = free_port()
    with pytest.raises(StartError, match=f"port {port}: Address already in use"):
        await start_edge(port=port, direct_port=port)
    socket.create_server(("127.0.0.1", port)).close()
