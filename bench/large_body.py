"""How much memory the edge adds while 1 GiB passes through it, in each direction."""

import asyncio
import sys
import tempfile
import zlib
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path

import psutil

from tests.rig import Serve
from tests.wire import Backend, Client, Message, chunk, raw_response

BLOCK = bytes(range(256)) * 4096
BLOCKS = 1024
TARGET_MIB = 20
POLICY = "version: 1\nroutes: [{id: a, methods: [GET, POST], path: /a, access: public, max_body: 2GiB}]\n"


async def write_body(writer: asyncio.StreamWriter, chunked: bool) -> None:
    for _ in range(BLOCKS):
        writer.write(chunk(BLOCK) if chunked else BLOCK)
        await writer.drain()
    writer.write(chunk(b"") if chunked else b"")


async def checksum(pieces: AsyncIterator[bytes]) -> int:
    # Start reading late, to show whether the edge applies backpressure to the sender or buffers the body.
    await asyncio.sleep(2)
    total = 0
    async for piece in pieces:
        total = zlib.crc32(piece, total)
    return total


def framing(chunked: bool) -> tuple[str, str]:
    return ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", str(len(BLOCK) * BLOCKS))


async def upload(backend: Backend, client: Client, chunked: bool) -> int:
    async def receive(request: Message, writer: asyncio.StreamWriter) -> None:
        writer.write(raw_response(b"%d" % await checksum(request.pieces())))

    backend.reply = receive
    client.send("POST", "/a", [framing(chunked)])
    await write_body(client.writer, chunked)
    return int((await client.receive()).body)


async def download(backend: Backend, client: Client, chunked: bool) -> int:
    async def send(_request: Message, writer: asyncio.StreamWriter) -> None:
        writer.write(f"HTTP/1.1 200 OK\r\n{': '.join(framing(chunked))}\r\n\r\n".encode())
        await write_body(writer, chunked)

    backend.reply = send
    client.send("GET", "/a")
    return await checksum((await client.head()).pieces())


async def added_mib(process: psutil.Process, transfer: Awaitable[int]) -> tuple[float, int]:
    before = peak = process.memory_info().rss
    task = asyncio.ensure_future(transfer)
    while not task.done():
        peak = max(peak, process.memory_info().rss)
        await asyncio.sleep(0.005)
    return (peak - before) / 2**20, task.result()


async def main(policy: Path) -> bool:
    policy.write_text(POLICY)
    expected = 0
    for _ in range(BLOCKS):
        expected = zlib.crc32(BLOCK, expected)
    met = True
    for transfer, chunked in [(upload, False), (upload, True), (download, False), (download, True)]:
        async with Backend() as backend:
            with Serve(backend.url, "--policy", policy) as edge:
                async with Client(edge.port) as client:
                    added, crc = await added_mib(
                        psutil.Process(edge.process.pid), transfer(backend, client, chunked)
                    )
        good = crc == expected and added < TARGET_MIB
        verdict = "met" if good else "MISSED" if crc == expected else "CORRUPTED"
        print(f"1 GiB {transfer.__name__}, {framing(chunked)[0]}: {added:.1f} MiB added; {verdict}")
        met &= good
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(Path(scratch) / "policy.yaml")) else 1)
