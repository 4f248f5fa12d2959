"""Closing a connection loses no response, and frees its socket and its slot in `max_connections`."""

import asyncio
import gc
import random
import socket
import ssl
from contextlib import AsyncExitStack

import pytest
from aiohttp import StreamReader

from edge.server.downstream import aiohttp_adapter
from edge.server.sockets import reset
from tests.edges import POLICY
from tests.wire import STREAM_HEAD, Client, ask, chunk, raw_response, until

GET = b"GET /open HTTP/1.1\r\nHost: a\r\n\r\n"
CHUNKED = b"POST /open HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("draining", [False, True], ids=["serving", "draining"])
async def test_a_client_that_is_still_sending_gets_all_of_its_last_response(
    start_edge, backend, tls, secure, draining
):
    edge = await start_edge(**tls if secure else {})
    backend.reply = raw_response(b"x" * 1_000_000)
    context = ssl.create_default_context(cafile=tls["tls_cert"]) if secure else None
    async with Client(edge.port, ssl=context) as client:
        client.writer.transport.pause_reading()
        client.writer.write(CHUNKED + chunk(b"") + GET)
        await until(lambda: backend.seen)
        stopped = asyncio.create_task(edge.drain() if draining else asyncio.sleep(0))
        for _ in range(40):
            client.writer.write(GET)
            await asyncio.sleep(0.02)
        client.writer.transport.resume_reading()
        assert len((await client.receive()).body) == 1_000_000
    await stopped


async def test_a_client_that_never_closes_after_its_last_response_is_disconnected(edge):
    async with Client(edge.port) as client:
        assert (await client.ask("GET", "/health", [("Connection", "close")])).status == 200
        assert await client.closed() == b""
        async with asyncio.timeout(30):
            while not client.writer.is_closing():
                client.writer.write(b"more")
                await asyncio.sleep(0.1)


@pytest.mark.parametrize("why", ["its last response", "idle", "overloaded"])
async def test_a_tls_client_that_never_closes_is_disconnected(start_edge, backend, tls, monkeypatch, why):
    monkeypatch.setattr(aiohttp_adapter, "KEEP_ALIVE_SECONDS", 0.5 if why == "idle" else 90)
    edge = await start_edge(**tls, max_connections=1)
    context = ssl.create_default_context(cafile=tls["tls_cert"])

    def read_without_closing():
        with context.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as client:
            client.settimeout(20)
            client.connect(("127.0.0.1", edge.port))
            if why != "overloaded":
                client.sendall(GET if why == "idle" else GET.replace(b"1.1", b"1.0"))
            status = client.recv(12)
            # Read from the TCP socket, bypassing TLS, so that the client sends no close_notify.
            while socket.socket.recv(client, 4096):
                pass
            return status

    async with AsyncExitStack() as stack:
        if why == "overloaded":
            backend.reply = STREAM_HEAD
            (other := await stack.enter_async_context(Client(edge.port, ssl=context))).send("GET", "/open")
            await other.head()
        assert await asyncio.to_thread(read_without_closing) == b"HTTP/1.1 %d" % (
            503 if why == "overloaded" else 200
        )


async def test_a_slow_tls_reader_gets_all_of_its_last_response(start_edge, tls, bundle, monkeypatch):
    monkeypatch.setattr("asyncio.constants.SSL_SHUTDOWN_TIMEOUT", 0.3)
    # Send the file in one write, so that the connection is closed while most of the response is unsent.
    monkeypatch.setattr("edge.server.downstream.writer._PIECE_BYTES", 16 << 20)
    (bundle / "large.png").write_bytes(large := b"x" * (16 << 20))
    edge = await start_edge(**tls, static=bundle)
    async with Client(edge.port, ssl=ssl.create_default_context(cafile=tls["tls_cert"])) as client:
        client.send("GET", "/large.png", [("Connection", "close")])
        await asyncio.sleep(3.5)
        assert (await client.receive()).body == large


async def test_a_large_file_is_sent_only_as_fast_as_the_client_reads(start_edge, tls, bundle):
    (bundle / "large.png").write_bytes(large := random.Random(1).randbytes((16 << 20) + 1))
    edge = await start_edge(**tls, static=bundle)
    async with Client(edge.port, ssl=ssl.create_default_context(cafile=tls["tls_cert"])) as client:
        client.send("GET", "/large.png")
        await asyncio.sleep(1)
        assert not edge.log
        assert (await client.receive()).body == large
        assert (await client.ask("GET", "/health")).status == 200
    assert (edge.log[0]["bytes"], edge.log[0]["whole"]) == (len(large), True)


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
async def test_a_disconnect_is_detected_while_the_upload_is_paused_by_backpressure(
    start_edge, backend, policy_file, tls, secure
):
    policy_file.write_text(POLICY.replace("120s", "none"))
    edge = await start_edge(**tls if secure else {})

    async def never_read(request, writer):
        writer.transport.pause_reading()
        await asyncio.Event().wait()

    backend.reply = never_read
    context = ssl.create_default_context(cafile=tls["tls_cert"]) if secure else None
    async with Client(edge.port, ssl=context) as client:
        client.send("POST", "/open/large", body=b"x" * (40 << 20))
        await asyncio.sleep(1.5)
        assert not edge.log
        reset(client.writer.transport)
    await until(lambda: edge.log)
    assert edge.log[0]["status"] == 499


async def test_finished_connections_free_their_slots_immediately(start_edge):
    edge = await start_edge(max_connections=2)
    async with AsyncExitStack() as stack:
        for _ in range(10):
            client = await stack.enter_async_context(Client(edge.port))
            assert (await client.ask("GET", "/health", [("Connection", "close")])).status == 200


@pytest.mark.parametrize("size", [60_000, 500_000], ids=["fully received", "reading paused"])
async def test_an_unread_body_is_freed_without_a_garbage_collection(edge, size):
    def bodies():
        return sum(type(each) is StreamReader for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = bodies()
        for _ in range(5):
            assert (await ask(edge, "POST", "/v1/leases", body=b"x" * size)).status == 403
        await until(lambda: bodies() <= before)
    finally:
        gc.enable()
