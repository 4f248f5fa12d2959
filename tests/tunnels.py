"""WebSocket peers for the tests of both carriers: raw sockets, and aiohttp's client and server."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from aiohttp import WSMsgType, web

POLICY = """\
version: 1
defaults: {idle_timeout: 120s}
routes:
  - {id: live, methods: [GET], path: "/ws/{rest...}", access: public, websocket: true}
  - {id: hasty, methods: [GET], path: /ws/hasty, access: public, websocket: true, idle_timeout: 2s}
  - {id: private, methods: [GET], path: /ws/private, access: authenticated, websocket: true}
  - {id: plain, methods: [GET], path: "/plain/{rest...}", access: public}
  - {id: secret, path: /secret, access: deny}
"""
# The example of RFC 6455, section 1.3.
UPGRADE = [
    ("Connection", "keep-alive, Upgrade"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="),
]
SWITCH = (
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
)
# Edits of POLICY that must close a tunnel on /ws/a. The last needs a backend named `other`.
_LIVE = '"/ws/{rest...}", access: public, websocket: true'
CLOSING_RELOADS = {
    "needs a login": POLICY.replace(_LIVE, _LIVE.replace("public", "authenticated")),
    "loses websocket": POLICY.replace(_LIVE, _LIVE.replace("true", "false")),
    "moves to another backend": POLICY.replace(_LIVE, _LIVE + ", backend: other"),
}


def hold_requests(backend):
    """Make a `Backend` send nothing. Returns a queue of its end of each request's connection."""
    ends = asyncio.Queue()

    async def reply(request, writer):
        ends.put_nowait(SimpleNamespace(request=request, reader=request.reader, writer=writer))
        await asyncio.Event().wait()

    backend.reply = reply
    return ends


async def open_tunnel(client, backend, path="/ws/a", headers=()):
    """Do the handshake between a raw `Client` and a `Backend`, and return the backend's end."""
    ends = hold_requests(backend)
    client.send("GET", path, [*UPGRADE, *headers])
    end = await asyncio.wait_for(ends.get(), 30)
    end.writer.write(SWITCH)
    assert (await client.head()).status == 101
    return end


async def read_to_end(reader):
    """The bytes until the connection is closed or reset."""
    received = bytearray()
    async with asyncio.timeout(30):
        with suppress(ConnectionError):
            while piece := await reader.read(1 << 16):
                received += piece
    return bytes(received)


@asynccontextmanager
async def echo_server(tls=None):
    """aiohttp's WebSocket server. It repeats each message, and closes with 4001 after the text `bye`."""
    close_codes = []

    async def echo(request):
        socket = web.WebSocketResponse(protocols=["lab.v1"], max_msg_size=0)
        await socket.prepare(request)
        async for message in socket:
            await (socket.send_str if message.type is WSMsgType.TEXT else socket.send_bytes)(message.data)
            if message.data == "bye":
                await socket.close(code=4001)
        close_codes.append(socket.close_code)
        return socket

    runner = web.ServerRunner(web.Server(echo), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        port = runner.addresses[0][1]
        url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        yield SimpleNamespace(url=url, port=port, close_codes=close_codes)
    finally:
        await runner.cleanup()
