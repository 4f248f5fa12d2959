"""Measure how much of the edge's memory one connection can use, for each kind of input that it sends.

Exits 1 if a case uses more than the documented limit, `BOUND_MIB`.
"""

import asyncio
import random
import re
import ssl
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from edge.http.framing import MAX_HELD_BYTES
from tests.edges import make_certificate
from tests.rig import Serve
from tests.tunnels import SWITCH
from tests.wire import STREAM_HEAD, Backend, Client, Message, chunk

BOUND_MIB = 4
CONNECTIONS = 50
# With more connections the edge falls behind, and then receives many tiny packets in one read.
TINY_PACKET_CONNECTIONS = 5
# Each connection sends this much, unless the edge stops reading.
FLOOD_BYTES = 12 << 20
POLICY = """\
version: 1
defaults: {max_body: 2GiB, compress: true}
routes:
  - {id: open, methods: [GET, POST], path: "/open/{rest...}", access: public}
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated}
  - {id: socket, methods: [GET], path: "/socket/{rest...}", access: public, websocket: true}
"""
RANDOM_BYTES = random.Random(1).randbytes(1 << 20)


def head(line: str, *headers: str) -> bytes:
    return "\r\n".join([f"{line} HTTP/1.1", "Host: a", "Accept-Encoding: gzip", *headers, "\r\n"]).encode()


def flood(piece: bytes) -> bytes:
    return piece * (FLOOD_BYTES // len(piece))


SOCKET_FLOOD = flood(b"a")
STREAM = head("GET /open/stream")
CHUNKED = head("POST /open/unread", "Transfer-Encoding: chunked")
HUGE_LENGTH = f"Content-Length: {1 << 30}"
# Heads that use the most memory. Each short path segment or cookie becomes a Python object, and one emoji
# makes Python store four bytes for every character of a string.
SEGMENTS = "/ab" * 10_500
COOKIES = "Cookie: hwlab_session=ada;" + "ab;" * 10_500
WIDE_HEADER = "X-A: 😀" + "a" * 32_000

CASES = {
    "Only a request for an idle stream": STREAM,
    "A head that never ends": head("GET /open", WIDE_HEADER, WIDE_HEADER)[:-2],
    "Heads of 3.8 MB, pipelined behind an idle stream": STREAM
    + flood(head("GET /open", *["X-A: " + "a" * 30_000] * 126)),
    "Small requests, pipelined behind an idle stream": STREAM + flood(head("GET /open")),
    "A full pipelining buffer, behind an idle stream": STREAM + b"a" * MAX_HELD_BYTES,
    "Requests for a 16 MiB file of the bundle, never read": head("GET /large.png") * 100,
    "Small requests whose responses are never read": head("GET /help") * 5000,
    "An upload that the backend does not read": head("POST /open/unread", HUGE_LENGTH) + flood(b"a"),
    "The same in chunks of two bytes": CHUNKED + flood(chunk(b"ab")),
    "Trailers that never end": CHUNKED + b"0\r\n" + flood(b"X-A: " + b"a" * 30_000 + b"\r\n"),
    "The worst-case head and an upload, during a slow login check": (
        head(f"POST /v1/unread{SEGMENTS}", COOKIES, HUGE_LENGTH) + flood(b"a")
    ),
    "The worst-case head, an upload and a gzipped download, neither read": (
        head(f"POST /open/flood{SEGMENTS}", WIDE_HEADER, HUGE_LENGTH) + flood(b"a")
    ),
    "The worst-case head and a WebSocket that is flooded both ways, neither read": (
        head(f"GET /socket{SEGMENTS}", WIDE_HEADER, "Connection: Upgrade", "Upgrade: websocket")
    ),
}
TINY_PACKETS_CASE = "The worst-case head and an unread upload that ends two bytes at a time"


async def reply(request: Message, writer: asyncio.StreamWriter) -> None:
    if request.target.startswith("/open/stream"):
        writer.write(STREAM_HEAD)
    elif request.target.startswith("/open/flood"):
        writer.write(STREAM_HEAD.replace(b"text/event-stream", b"application/json"))
        while True:
            writer.write(chunk(RANDOM_BYTES))
            await writer.drain()
    elif request.target.startswith("/socket"):
        writer.write(SWITCH)
        while True:
            writer.write(RANDOM_BYTES)
            await writer.drain()
    await asyncio.Event().wait()


async def send_without_reading(client: Client, data: bytes) -> None:
    if data.startswith(b"GET /socket"):
        # The flood follows the 101. The edge would refuse so many bytes before it.
        client.writer.write(data)
        assert (await client.head()).status == 101
        data = SOCKET_FLOOD
    client.writer.transport.pause_reading()
    with suppress(TimeoutError, ConnectionError):
        for start in range(0, len(data), 1 << 20):
            client.writer.write(data[start : start + (1 << 20)])
            await asyncio.wait_for(client.writer.drain(), 2)
    await asyncio.sleep(2)


async def send_from_all(data: bytes, clients: list[Client], _port: int) -> None:
    await asyncio.gather(*(send_without_reading(client, data) for client in clients))


async def send_tiny_packets(clients: list[Client], port: int) -> None:
    """Fill the edge's buffers with an upload that ends in two-byte packets.

    The first client measures how many bytes the edge accepts before it stops reading. The other clients send
    almost that much in large blocks, and the rest in tiny packets.
    """
    probe, *others = clients
    block, full = b"a" * 8192, 0
    for client in clients:
        client.writer.write(head(f"POST /open/unread{SEGMENTS}", WIDE_HEADER, HUGE_LENGTH))
    while not await edge_stopped_reading(probe, port):
        probe.writer.write(block)
        full += 1
    for _ in range(full - 20):
        for client in others:
            client.writer.write(block)
        await asyncio.sleep(0.002)
    for _ in range(80_000):
        for client in others:
            client.writer.write(b"ab")
        await asyncio.sleep(0)
        time.sleep(0.0004)


async def edge_stopped_reading(client: Client, port: int) -> bool:
    """Whether the edge has stopped reading this client's socket."""
    own = client.writer.get_extra_info("sockname")[1]
    row = re.compile(rf":{port:04X} \w+:{own:04X} \w+ \w+:(\w+)")
    for pause in (0.002, 0.2):
        await asyncio.sleep(pause)
        if not int(row.findall(Path("/proc/net/tcp").read_text())[0], 16):
            return False
    return True


async def added_mib(
    folder: Path, send: Callable[[list[Client], int], Awaitable[None]], count: int, secure: bool
) -> float:
    """The peak growth of a fresh edge's resident memory, per connection."""
    async with Backend() as backend, AsyncExitStack() as stack:
        backend.reply = backend.check_reply = reply
        flags = ["--policy", folder / "policy.yaml", "--static", folder / "bundle", "--no-access-log"]
        context = None
        if secure:
            files = make_certificate(folder)
            flags += ["--tls-cert", files["tls_cert"], "--tls-key", files["tls_key"]]
            context = ssl.create_default_context(cafile=files["tls_cert"])
        edge = stack.enter_context(Serve(backend.url, *flags))
        process = psutil.Process(edge.process.pid)
        before = peak = process.memory_info().rss
        clients = [await stack.enter_async_context(Client(edge.port, ssl=context)) for _ in range(count)]
        sending = asyncio.ensure_future(send(clients, edge.port))
        while not sending.done():
            peak = max(peak, process.memory_info().rss)
            await asyncio.sleep(0.005)
        await sending
    return (peak - before) / count / 2**20


async def main(folder: Path) -> bool:
    (folder / "policy.yaml").write_text(POLICY)
    (folder / "bundle").mkdir()
    (folder / "bundle/index.html").write_text("<!doctype html>")
    (folder / "bundle/large.png").write_bytes(RANDOM_BYTES * 16)
    print(f"| Each connection sends | MiB per connection (bound: {BOUND_MIB}) | With TLS |\n|---|---|---|")
    worst = 0.0
    rows = [(name, partial(send_from_all, data), CONNECTIONS) for name, data in CASES.items()]
    for name, send, count in [*rows, (TINY_PACKETS_CASE, send_tiny_packets, TINY_PACKET_CONNECTIONS)]:
        added = [await added_mib(folder, send, count, secure) for secure in (False, True)]
        worst = max(worst, *added)
        cells = " | ".join(f"{each:.2f}{', **over**' * (each > BOUND_MIB)}" for each in added)
        print(f"| {name} | {cells} |", flush=True)
    return worst <= BOUND_MIB


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(Path(scratch))) else 1)
