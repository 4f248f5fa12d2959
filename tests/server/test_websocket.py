"""The WebSocket handshake, and a tunnel's place among the edge's other features."""

import asyncio
import json
import random
import signal
import ssl
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import pytest

from edge.http.framing import MAX_HELD_BYTES
from edge.server.sockets import reset
from tests.rig import Serve
from tests.tunnels import (
    CLOSING_RELOADS,
    POLICY,
    SWITCH,
    UPGRADE,
    echo_server,
    hold_requests,
    open_tunnel,
    read_to_end,
)
from tests.wire import SIGNED_IN, Client, ask, ask_raw, chunk, raw_response, until

UPGRADE_LINES = "".join(f"{name}: {value}\r\n" for name, value in UPGRADE).encode()
SECRET = b"GET /secret HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def policy_file(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(POLICY)
    return path


async def logged(edge, *fields):
    entry = (await until(lambda: edge.log))[0]
    return tuple(entry.get(field) for field in fields)


async def gauges(edge):
    async with Client(edge.admin_port) as admin:
        lines = (await admin.ask("GET", "/metrics")).body.decode().splitlines()
    values = dict(line.split(" ") for line in lines if line.count(" ") == 1)
    return [float(values[f"hwlab_edge_{name}"]) for name in ("streams", "requests_in_flight", "connections")]


@asynccontextmanager
async def bad_link(port):
    """A TCP relay to `port` that passes on a few bytes at a time. `link.cut()` drops its connections."""
    rng, writers = random.Random(0), []

    async def trickle(reader, writer):
        with suppress(ConnectionError):
            while piece := await reader.read(rng.choice([1, 2, 3, 50])):
                writer.write(piece)
                await asyncio.sleep(0.001)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writers.extend([writer, far_writer])
        await asyncio.gather(trickle(reader, far_writer), trickle(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield SimpleNamespace(url=url, cut=lambda: [reset(writer.transport) for writer in writers])


@pytest.mark.parametrize("lost", ["client", "backend"])
async def test_aiohttps_peers_talk_over_slow_links_and_notice_a_lost_one(start_edge, lost):
    async with echo_server() as server, bad_link(server.port) as far, aiohttp.ClientSession() as session:
        edge = await start_edge(upstream=far.url)
        async with bad_link(edge.port) as near, session.ws_connect(f"{near.url}/ws/a") as socket:
            for size in (0, 125, 126, 1000):
                await socket.send_str(text := "板" * size)
                assert await socket.receive_str() == text
            (near if lost == "client" else far).cut()
            assert (await socket.receive()).type in (aiohttp.WSMsgType.CLOSED, aiohttp.WSMsgType.ERROR)
            await until(lambda: server.close_codes)
        assert await logged(edge, "status", "whole") == (101, False)


@pytest.mark.parametrize("compress,secure", [(0, False), (15, False), (0, True)])
async def test_aiohttps_client_and_server_talk_through_the_edge(
    start_edge, tls, monkeypatch, compress, secure
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls["tls_cert"]))
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tls["tls_cert"], tls["tls_key"])
    async with (
        echo_server(serving if secure else None) as server,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=ssl.create_default_context())) as session,
    ):
        edge = await start_edge(upstream=server.url, **(tls if secure else {}))
        async with session.ws_connect(
            f"{edge.url}/ws/a", protocols=["lab.v1"], compress=compress, max_msg_size=0, autoping=False
        ) as socket:
            assert (socket.protocol, socket.compress) == ("lab.v1", compress)
            for message in (b"", b"a", random.Random(0).randbytes(5 << 20)):
                await socket.send_bytes(message)
                assert await socket.receive_bytes() == message
            await socket.ping(b"there?")
            assert (await socket.receive()).data == b"there?"
            await socket.send_str("bye")
            assert [(await socket.receive()).data for _ in range(2)] == ["bye", 4001]
        assert await logged(edge, "status", "websocket", "whole", "code") == (101, "tunnelled", True, None)


async def test_the_handshake_has_the_gates_headers_and_the_access_line_counts_the_bytes(start_edge, backend):
    edge, ends = await start_edge(admin_port=0), hold_requests(backend)
    async with Client(edge.port) as client:
        client.send("GET", "/ws/private?a=%2F", [*UPGRADE, *SIGNED_IN, ("Upgrade", "h2c")])
        end = await ends.get()
        assert end.request.line == "GET /ws/private?a=%2F HTTP/1.1"
        assert (end.request.all("connection"), end.request.all("upgrade")) == (["Upgrade"], ["websocket"])
        assert end.request.get("x-forwarded-for") == "127.0.0.1"
        extra = b"Set-Cookie: a=1\r\nKeep-Alive: 5\r\nContent-Length: 0\r\n\r\n"
        end.writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\n" + SWITCH[:-2] + extra + b"12345")
        head = await client.head()
        assert sorted(head.headers) == [
            ("Connection", "Upgrade"),
            ("Sec-WebSocket-Accept", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="),
            ("Set-Cookie", "a=1"),
            ("Upgrade", "websocket"),
            ("X-Request-Id", end.request.get("x-request-id")),
        ]
        assert await client.reader.readexactly(5) == b"12345"
        assert await gauges(edge) == [1, 1, 1]
    end.writer.close()
    assert await logged(edge, "status", "bytes", "actorId") == (101, 5, "usr_a")
    assert await gauges(edge) == [0, 0, 0]


async def test_only_an_upgrade_has_the_access_field(edge):
    await ask(edge, "GET", "/ws/a")
    await ask(edge, "GET", "/ws/a", [("Connection", "Upgrade"), ("Upgrade", "h2c")])
    await until(lambda: len(edge.log) == 2)
    assert not any("websocket" in entry for entry in edge.log)


@pytest.mark.parametrize(
    "headers,error",
    [([], (401, "unauthenticated")), ([*SIGNED_IN, ("Origin", "http://other.test")], (403, "cross_origin"))],
)
async def test_a_refused_upgrade_does_not_reach_the_backend(edge, backend, headers, error):
    assert (await ask(edge, "GET", "/ws/private", [*UPGRADE, *headers])).error == error
    assert (backend.seen, await logged(edge, "websocket")) == ([], ("declined",))


NO_TUNNEL = {
    "a route without the key": b"GET /plain HTTP/1.1\r\nHost: a\r\n%b\r\n" % UPGRADE_LINES,
    "h2c": b"GET /ws/a HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
    "no Connection header": b"GET /ws/a HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\n",
    "HTTP/1.0": b"GET /ws/a HTTP/1.0\r\n%b\r\n" % UPGRADE_LINES,
    "a body": b"GET /ws/a HTTP/1.1\r\nHost: a\r\n%bContent-Length: 2\r\n\r\nab" % UPGRADE_LINES,
    "chunks": b"GET /ws/a HTTP/1.1\r\nHost: a\r\n%bTransfer-Encoding: chunked\r\n\r\n" % UPGRADE_LINES
    + chunk(b""),
}


@pytest.mark.parametrize("request_bytes", NO_TUNNEL.values(), ids=NO_TUNNEL)
async def test_any_other_request_is_forwarded_as_a_plain_get_and_its_101_is_a_502(
    edge, backend, request_bytes
):
    assert (await ask_raw(edge, request_bytes)).status == 200
    backend.reply = SWITCH
    assert (await ask_raw(edge, request_bytes)).error == (502, "upstream_unavailable")
    assert [seen.get("upgrade") for seen in backend.seen] == [None, None]


WRONG_101 = {
    "h2c": SWITCH.replace(b"websocket", b"h2c"),
    "two protocols": SWITCH.replace(b"websocket", b"websocket, h2c"),
    "two lines": SWITCH.replace(b"websocket", b"websocket\r\nUpgrade: h2c"),
    "no protocol": b"HTTP/1.1 101 Go\r\n\r\n",
    "HTTP/1.0": SWITCH.replace(b"1.1", b"1.0"),
}


@pytest.mark.parametrize("reply", WRONG_101.values(), ids=WRONG_101)
async def test_a_101_to_anything_but_websocket_is_a_502(edge, backend, reply):
    backend.reply = reply
    assert (await ask(edge, "GET", "/ws/a", UPGRADE)).error == (502, "upstream_unavailable")


@pytest.mark.parametrize("status", [200, 426])
async def test_when_the_backend_declines_the_bytes_after_the_head_meet_the_gate(edge, backend, status):
    ends = hold_requests(backend)
    async with Client(edge.port) as client:
        client.send("GET", "/ws/a", UPGRADE)
        client.writer.write(SECRET)
        end = await ends.get()
        end.writer.write(raw_response(b"no", status, UPGRADE[:2]))
        response = await client.receive()
        assert (response.status, response.body, response.get("upgrade")) == (status, b"no", None)
        assert (await client.receive()).error == (403, "route_denied")
        assert await logged(edge, "websocket") == ("declined",)
        # The backend's connection is not reused either.
        backend.reply = raw_response()
        assert (await client.ask("GET", "/plain")).status == 200
        assert await read_to_end(end.reader) == b""


async def test_too_many_bytes_before_the_101_open_no_tunnel(edge, backend):
    ends = hold_requests(backend)
    async with Client(edge.port) as client:
        client.send("GET", "/ws/a", UPGRADE)
        end = await ends.get()
        client.writer.write(bytes(MAX_HELD_BYTES + 1))
        (connection,) = edge._listener.connections
        await until(lambda: not connection.can_upgrade)
        end.writer.write(SWITCH)
        assert (await client.receive()).error == (400, "bad_request")
        assert await read_to_end(end.reader) == b""


async def test_an_upgrade_may_follow_a_proxy_header_and_another_request(start_edge, backend):
    edge = await start_edge(proxy_protocol=True, trusted_proxy=["127.0.0.1"])
    async with Client(edge.port) as client:
        client.writer.write(b"PROXY TCP4 198.51.100.7 127.0.0.1 1000 80\r\n")
        assert (await client.ask("GET", "/plain")).status == 200
        end = await open_tunnel(client, backend)
        client.writer.write(SECRET)
        assert await end.reader.readexactly(len(SECRET)) == SECRET
        assert end.request.get("x-forwarded-for") == "198.51.100.7"


async def test_a_full_edge_does_not_close_a_tunnel_to_make_room(start_edge, backend):
    edge = await start_edge(max_connections=1)
    async with Client(edge.port) as client:
        await open_tunnel(client, backend)
        await asyncio.sleep(0.5)
        assert (await ask(edge, "GET", "/plain")).error == (503, "overloaded")


@pytest.mark.parametrize("speaker", ["client", "backend"])
async def test_traffic_in_either_direction_holds_off_the_idle_timeout(edge, backend, speaker):
    async with Client(edge.port) as client:
        end = await open_tunnel(client, backend, "/ws/hasty")
        source, sink = (client, end) if speaker == "client" else (end, client)
        for _ in range(20):
            source.writer.write(b"a")
            assert await sink.reader.readexactly(1) == b"a"
            await asyncio.sleep(0.2)
        assert [await read_to_end(each.reader) for each in (client, end)] == [b"", b""]
        # Neither peer closes its socket, so the edge has to.
        assert await logged(edge, "status", "whole", "code") == (101, False, "upstream_timeout")


async def test_a_drain_ends_a_tunnel_and_one_whose_101_comes_during_the_drain(start_edge, backend):
    edge = await start_edge(grace=600)
    async with Client(edge.port) as client, Client(edge.port) as late:
        end = await open_tunnel(client, backend)
        ends = hold_requests(backend)
        late.send("GET", "/ws/a", UPGRADE)
        late_end = await ends.get()
        draining = asyncio.create_task(edge.drain())
        assert [await each.reader.read() for each in (client, end)] == [b"", b""]
        late_end.writer.write(SWITCH)
        assert (await late.head()).status == 101
        assert [await read_to_end(each.reader) for each in (late, late_end)] == [b"", b""]
        await asyncio.wait_for(draining, 30)
    await until(lambda: len(edge.log) == 2)
    assert [(entry["status"], entry["whole"]) for entry in edge.log] == [(101, False)] * 2


async def test_closing_the_edge_closes_both_sides(edge, backend):
    async with Client(edge.port) as client:
        end = await open_tunnel(client, backend)
        await edge.close()
        assert [await read_to_end(each.reader) for each in (client, end)] == [b"", b""]
        assert await logged(edge, "status", "whole") == (101, False)


@pytest.mark.parametrize("policy", CLOSING_RELOADS.values(), ids=CLOSING_RELOADS)
async def test_a_reload_closes_only_the_tunnels_that_it_refuses(start_edge, backend, policy_file, policy):
    edge = await start_edge(backend={"other": "http://127.0.0.1:1"})
    async with Client(edge.port) as client, Client(edge.port) as kept:
        end = await open_tunnel(client, backend)
        kept_end = await open_tunnel(kept, backend, "/ws/private", SIGNED_IN)
        policy_file.write_text(policy)
        assert [await read_to_end(each.reader) for each in (client, end)] == [b"", b""]
        assert await logged(edge, "route", "whole") == ("live", False)
        kept.writer.write(b"a")
        assert await kept_end.reader.readexactly(1) == b"a"


async def test_a_recording_holds_the_handshake_and_no_frames(backend, policy_file, tmp_path):
    capture = tmp_path / "visit.har"
    with Serve(backend.url, "--policy", policy_file, "--record", capture) as edge:
        async with Client(edge.port) as client:
            end = await open_tunnel(client, backend)
            end.writer.write(b"a private frame")
            await client.reader.readexactly(15)
            assert await asyncio.to_thread(edge.stop, signal.SIGTERM) == 0
        assert json.loads(edge.stdout.splitlines()[-1])["websocket"] == "tunnelled"
        assert "Traceback" not in edge.stderr
    (entry,) = json.loads(capture.read_text())["log"]["entries"]
    assert entry["response"]["status"] == 101
    assert "private frame" not in capture.read_text()
