"""A backend on a real socket that sends exactly the bytes a test scripts, and functions to call it."""

import asyncio
import functools
import inspect
import socket
import struct
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import pytest
import uvloop

from edge.gate.upstream import UpstreamError, UpstreamRequest
from edge.server.upstream import Pool

LOOPS = {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def run(coroutine, loop):
    """Run `coroutine` on the named event loop. An exception that the loop would only log fails the test."""
    logged = []
    with asyncio.Runner(loop_factory=LOOPS[loop]) as runner:
        runner.get_loop().set_exception_handler(lambda _, context: logged.append(context))
        result = runner.run(asyncio.wait_for(coroutine, 120))
    assert not logged
    return result


def on_both_loops(test):
    @functools.wraps(test)
    def wrapper(loop, **arguments):
        run(test(**arguments), loop)

    loop = inspect.Parameter("loop", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    wrapper.__signature__ = inspect.Signature([loop, *inspect.signature(test).parameters.values()])
    return pytest.mark.parametrize("loop", LOOPS)(wrapper)


def ok(body=b"ok"):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


def get(target="/", **options):
    return UpstreamRequest("GET", target, [], **options)


async def stream(*pieces):
    for piece in pieces:
        yield piece


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


class Peer:
    """The backend's end of one connection."""

    def __init__(self, backend, reader, writer):
        self.backend, self.reader, self.writer = backend, reader, writer
        self.number = len(backend.peers)

    async def head(self):
        head = await self.reader.readuntil(b"\r\n\r\n")
        self.backend.heads.append(head)
        return head

    async def send(self, *pieces):
        for piece in pieces:
            self.writer.write(piece)
            await self.writer.drain()
            # The client runs on the same event loop: yield, so that it reads each piece separately.
            for _ in range(3):
                await asyncio.sleep(0)

    async def wait_for_close(self):
        while await self.reader.read(1 << 20):
            pass

    def reset(self):
        linger = struct.pack("ii", 1, 0)
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()


@dataclass
class Backend:
    port: int = 0
    peers: list = field(default_factory=list)
    heads: list = field(default_factory=list)
    ended: int = 0


async def always_ok(peer):
    while True:
        await peer.head()
        await peer.send(ok())


@asynccontextmanager
async def serving(script, *, upstream=Pool, host="127.0.0.1", tls=None, trust=None):
    """Runs `script(peer)` for each connection and then closes it. Yields a client and the `Backend`."""
    backend, tasks = Backend(), []

    async def run_script(peer):
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                await script(peer)
        finally:
            backend.ended += 1
            peer.writer.close()

    def accept(reader, writer):
        backend.peers.append(Peer(backend, reader, writer))
        tasks.append(asyncio.create_task(run_script(backend.peers[-1])))

    server = await asyncio.start_server(accept, host, 0, ssl=tls, backlog=1024)
    backend.port = server.sockets[0].getsockname()[1]
    name = f"[{host}]" if ":" in host else host
    client = upstream(f"{'https' if tls else 'http'}://{name}:{backend.port}", ssl_context=trust)
    try:
        yield client, backend
    finally:
        await client.close()
        server.close()
        for task in tasks:
            task.cancel()
        results = await asyncio.gather(*tasks, return_exceptions=True)
        for peer in backend.peers:
            peer.writer.transport.abort()
    assert not [result for result in results if isinstance(result, Exception)]


async def read_body(response):
    pieces = []
    try:
        while piece := await response.read():
            pieces.append(piece)
    finally:
        response.close()
    return b"".join(pieces)


async def fetch(client, request=None):
    return await read_body(await client.send(request or get()))


async def outcome(client, request):
    """The response's (status, reason, headers, body), or None if the request failed."""
    try:
        response = await client.send(request)
        return response.status, response.reason, response.headers.pairs(), await read_body(response)
    except UpstreamError:
        return None
