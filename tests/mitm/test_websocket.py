"""The route keys `websocket`, `backend` and `keep_host`, in a real mitmproxy process."""

import asyncio
import subprocess
from types import SimpleNamespace

import aiohttp
import pytest
import pytest_asyncio
from mitmproxy.io import read_flows_from_paths

from edge.mitm.websocket import MAX_KEPT_MESSAGE_BYTES, MAX_KEPT_MESSAGES
from tests import tunnels
from tests.mitm.carriers import Command, Mitmdump
from tests.tunnels import SWITCH, UPGRADE, echo_server, hold_requests, open_tunnel, read_to_end
from tests.wire import SIGNED_IN, Backend, Client, ask, raw_response, until

MORE_ROUTES = """\
  - {id: echo, methods: [GET], path: "/echo/{name}", access: public, websocket: true, backend: echo}
  - {id: other, methods: [GET], path: /other, access: public, backend: other}
  - {id: kept, methods: [GET], path: /kept, access: public, backend: other, keep_host: true}
"""
# Frames with the text `hi`, and pings. A client's have a mask, here of zeros.
TEXT, MASKED_TEXT = b"\x81\x02hi", b"\x81\x82\0\0\0\0hi"
PING, MASKED_PING = b"\x89\x00", b"\x89\x80\0\0\0\0"

# Starting mitmproxy is slow, so the tests share one process, and the event loop that runs its backends.
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("websocket")
    (policy := folder / "policy.yaml").write_text(tunnels.POLICY + MORE_ROUTES)
    async with Backend() as backend, Backend() as other, echo_server() as echo:
        proxy = Command(backend.url, folder, policy=policy)
        proxy.arguments += ["--backend", f"other={other.url}", "--backend", f"echo={echo.url}"]
        with proxy:
            yield SimpleNamespace(proxy=proxy, backend=backend, other=other, echo=echo, policy=policy)
            assert "Traceback" not in proxy.stderr


@pytest.fixture
def proxy(shared):
    return shared.proxy


@pytest.fixture
def backend(shared):
    shared.backend.reply = raw_response()
    shared.backend.seen.clear()
    return shared.backend


@pytest.fixture
def policy(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(tunnels.POLICY)
    return path


async def test_each_request_goes_to_its_backend_with_the_right_host(proxy, backend, shared):
    async with Client(proxy.port) as client:
        for path in ("/other", "/plain", "/kept"):
            assert (await client.ask("GET", path)).status == 200
    assert [seen.all("host") for seen in backend.seen] == [[f"localhost:{backend.port}"]]
    assert [(seen.target, *seen.all("host")) for seen in shared.other.seen] == [
        ("/other", f"localhost:{shared.other.port}"),
        ("/kept", "lab.test:19666"),
    ]


@pytest.mark.parametrize(
    "size,count,kept",
    [(4, MAX_KEPT_MESSAGES, MAX_KEPT_MESSAGES), (MAX_KEPT_MESSAGE_BYTES // 4, 5, 4), (2 << 20, 1, 1)],
)
async def test_aiohttps_peers_talk_and_the_flow_keeps_only_the_newest_messages(proxy, size, count, kept):
    path = f"/echo/{size}"
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(proxy.url + path, protocols=["lab.v1"], compress=15) as socket,
    ):
        assert socket.protocol == "lab.v1"
        for number in range(count):
            await socket.send_bytes(message := number.to_bytes(size))
            assert await socket.receive_bytes() == message
    (flow,) = await until(
        lambda: [flow for flow in read_flows_from_paths([proxy.flows]) if flow.request.path == path]
    )
    assert (len(flow.websocket.messages), flow.websocket.messages[-1].content == message) == (kept, True)


async def test_frames_that_come_with_either_head_wait_for_the_101(proxy, backend):
    ends = hold_requests(backend)
    async with Client(proxy.port) as client:
        client.send("GET", "/ws/private", [*UPGRADE, *SIGNED_IN])
        client.writer.write(MASKED_TEXT)
        end = await ends.get()
        assert (end.request.all("connection"), end.request.all("upgrade")) == (["Upgrade"], ["websocket"])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(end.reader.read(1), 0.2)
        end.writer.write(SWITCH + TEXT)
        assert ((await client.head()).get("upgrade"), await client.reader.readexactly(4)) == (
            "websocket",
            TEXT,
        )
        assert (await end.reader.readexactly(8))[:2] == MASKED_TEXT[:2]


async def test_a_refused_upgrade_is_not_forwarded_and_a_declined_one_stays_http(proxy, backend):
    assert (await ask(proxy, "GET", "/ws/private", UPGRADE)).error == (401, "unauthenticated")
    async with Client(proxy.port) as client:
        client.send("GET", "/ws/a", UPGRADE)
        client.send("GET", "/secret")
        assert (await client.receive()).status == 200
        assert (await client.receive()).error == (403, "route_denied")
    assert [seen.target for seen in backend.seen] == ["/ws/a"]


@pytest.mark.parametrize(
    "path,body,reply,upgrade",
    [
        ("/plain", None, SWITCH, None),
        ("/ws/a", b"ab", SWITCH, None),
        ("/ws/a", None, SWITCH.replace(b"websocket", b"h2c"), "websocket"),
    ],
    ids=["a route without the key", "a body", "another protocol"],
)
async def test_any_other_101_closes_the_connection(proxy, backend, path, body, reply, upgrade):
    backend.reply = reply + TEXT
    async with Client(proxy.port) as client:
        client.send("GET", path, UPGRADE, body)
        assert await read_to_end(client.reader) == b""
    assert [seen.get("upgrade") for seen in backend.seen] == [upgrade]


@pytest.mark.parametrize("speaker", ["client", "backend"])
async def test_even_pings_hold_off_the_idle_timeout(proxy, backend, speaker):
    async with Client(proxy.port) as client:
        end = await open_tunnel(client, backend, "/ws/hasty")
        source, sink = (client, end) if speaker == "client" else (end, client)
        ping = MASKED_PING if speaker == "client" else PING
        for _ in range(15):
            source.writer.write(ping)
            assert (await sink.reader.readexactly(len(ping)))[:2] == ping[:2]
            await asyncio.sleep(0.2)
        assert await read_to_end(client.reader) == b""
        await read_to_end(end.reader)


@pytest.mark.parametrize("edited", tunnels.CLOSING_RELOADS.values(), ids=tunnels.CLOSING_RELOADS)
async def test_a_reload_closes_only_the_tunnels_that_it_refuses(proxy, backend, shared, edited):
    async with Client(proxy.port) as client, Client(proxy.port) as kept:
        end = await open_tunnel(client, backend)
        kept_end = await open_tunnel(kept, backend, "/ws/private", SIGNED_IN)
        shared.policy.write_text(edited + MORE_ROUTES)
        assert await read_to_end(client.reader) == b""
        await read_to_end(end.reader)
        kept_end.writer.write(TEXT)
        assert await kept.reader.readexactly(4) == TEXT
    reloads = proxy.stderr.count("reloaded the policy")
    shared.policy.write_text(tunnels.POLICY + MORE_ROUTES)
    await until(lambda: proxy.stderr.count("reloaded the policy") > reloads)


MEDDLING_SCRIPT = """
from mitmproxy import ctx

class Late:
    def request(self, flow):
        if flow.request.path == "/plain/forced":
            flow.request.headers.update({"Connection": "Upgrade", "Upgrade": "websocket"})
        if flow.request.path == "/plain/options":
            ctx.options.set("hwlab_revision=r2")

def running():
    ctx.master.addons.add(Late())
"""


async def test_a_script_cannot_force_a_tunnel_and_new_options_close_open_ones(backend, policy, tmp_path):
    (script := tmp_path / "mine.py").write_text(MEDDLING_SCRIPT)
    with Mitmdump(backend.url, tmp_path, "-s", script, policy=policy) as proxy:
        backend.reply = SWITCH + TEXT
        async with Client(proxy.port) as client:
            client.send("GET", "/plain/forced", UPGRADE)
            assert (await read_to_end(client.reader), backend.seen[0].get("upgrade")) == (b"", "websocket")
        async with Client(proxy.port) as client:
            await open_tunnel(client, backend)
            backend.reply = raw_response()
            await ask(proxy, "GET", "/plain/options")
            assert await read_to_end(client.reader) == b""


async def test_mitmdump_does_not_start_with_its_websocket_option_off(backend, policy, tmp_path):
    arguments = Mitmdump(backend.url, tmp_path, "--set=websocket=false", policy=policy).arguments
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "needs mitmproxy's option websocket" in done.stdout + done.stderr
