"""Named backends, and the `Host` that each one gets."""

import asyncio
import ssl

import pytest

from edge.server import Settings, StartError, start
from edge.traffic.replay.backend import _StoredResponse
from tests import tunnels
from tests.wire import Backend, Client, Message, ask, raw_response, until

POLICY = """\
version: 1
routes:
  - {id: main, methods: [GET], path: /main, access: public}
  - {id: other, methods: [GET], path: /other, access: public, backend: other}
  - {id: kept, methods: [GET], path: /kept, access: public, backend: other, keep_host: true}
"""
WITH_WEBSOCKET = (
    POLICY + "  - {id: live, methods: [GET], path: /ws/a, access: public, backend: other, websocket: true}\n"
)


@pytest.fixture
def policy_file(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(POLICY)
    return path


@pytest.fixture
async def other():
    async with Backend() as running:
        yield running


def hosts(backend):
    return [(seen.target, *seen.all("host")) for seen in backend.seen]


async def test_each_backend_has_its_own_connections_and_host(start_edge, backend, other):
    edge = await start_edge(backend={"other": other.url})
    async with Client(edge.port) as client:
        for path in ("/main", "/other", "/kept") * 2:
            assert (await client.ask("GET", path)).status == 200
    assert hosts(backend) == [("/main", f"localhost:{backend.port}")] * 2
    assert hosts(other) == [("/other", f"localhost:{other.port}"), ("/kept", "lab.test:19666")] * 2
    assert len({id(seen.reader) for seen in other.seen}) == 1


async def test_a_tunnel_goes_to_its_routes_backend(start_edge, backend, other, policy_file):
    policy_file.write_text(WITH_WEBSOCKET)
    edge = await start_edge(backend={"other": other.url})
    async with Client(edge.port) as client:
        await tunnels.open_tunnel(client, other)
    assert backend.seen == []


async def test_with_keep_host_tls_still_names_the_backend(start_edge, tls, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls["tls_cert"]))
    serving, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    serving.load_cert_chain(tls["tls_cert"], tls["tls_key"])
    serving.sni_callback = lambda _socket, name, _context: names.append(name)

    async def repeat_host(reader, writer):
        writer.write(raw_response((await Message.read_head(reader)).get("host").encode()))
        writer.close()

    async with await asyncio.start_server(repeat_host, "127.0.0.1", ssl=serving) as server:
        edge = await start_edge(backend={"other": f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"})
        # The certificate is for the backend's IP address, and an address is not sent as SNI.
        assert ((await ask(edge, "GET", "/kept")).body, names) == (b"lab.test:19666", [None])


class Capture:
    status = 200

    async def send(self, request):
        return _StoredResponse(self.status, [], request.target.encode())

    async def close(self):
        pass


def capture_settings(policy_file):
    nowhere = "http://127.0.0.1:1"
    return Settings(upstream=nowhere, backend={"other": nowhere}, port=0, policy=policy_file)


async def test_a_capture_stands_for_every_backend_and_cannot_switch_protocols(policy_file):
    async with await start(capture_settings(policy_file), upstream=(capture := Capture())) as edge:
        assert [(await ask(edge, "GET", path)).body for path in ("/main", "/other")] == [b"/main", b"/other"]
        capture.status = 101
        assert (await ask(edge, "GET", "/main")).error == (502, "upstream_unavailable")


async def test_with_a_capture_a_websocket_route_stops_a_reload_and_a_start(policy_file, caplog):
    async with await start(capture_settings(policy_file), upstream=Capture()) as edge:
        policy_file.write_text(WITH_WEBSOCKET)
        await until(lambda: "needs a real backend" in caplog.text)
        assert (await ask(edge, "GET", "/health")).json["policy"]["routes"] == 3
    with pytest.raises(StartError, match=r"live.*needs a real backend"):
        await start(capture_settings(policy_file), upstream=Capture())
