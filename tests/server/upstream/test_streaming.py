"""Backpressure, aborts, early responses and the idle timeout."""

import asyncio
import select
import socket
import tracemalloc

import pytest

from edge.gate.upstream import UpstreamError, UpstreamRequest, UpstreamTimeout
from edge.server.upstream import Pool
from tests.server.upstream.backend import (
    CHUNKED,
    fetch,
    get,
    ok,
    on_both_loops,
    read_body,
    serving,
    stream,
    until,
)

MIB = 1 << 20
BLOCK = b"x" * MIB
IDLE_TIMEOUT = 0.5


def post(body, length=None, **options):
    return UpstreamRequest("POST", "/", [], body, length, **options)


async def endless():
    while True:
        yield BLOCK


async def silent(peer):
    await peer.head()
    await peer.wait_for_close()


@on_both_loops
async def test_streaming_a_gibibyte_each_way_uses_a_few_mebibytes_of_memory():
    async def echo(peer):
        await peer.head()
        await peer.send(CHUNKED)
        while data := await peer.reader.read(MIB):
            peer.writer.write(data)
            await peer.writer.drain()

    async with serving(echo) as (client, _):
        tracemalloc.start()
        try:
            response, size = await client.send(post(stream(*[BLOCK] * 1024))), 0
            # Long enough for a buffer to grow large, if either direction had no backpressure.
            await asyncio.sleep(0.5)
            while piece := await response.read():
                size += len(piece)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert size == 1024 * MIB
    assert peak < 6 * MIB


@on_both_loops
async def test_the_head_and_each_piece_arrive_without_buffering_and_closing_aborts():
    async with serving(silent) as (client, backend):
        sending = asyncio.create_task(client.send(get()))
        await until(lambda: backend.heads)
        await backend.peers[0].send(CHUNKED)
        response = await sending
        assert response.whole() is None
        await backend.peers[0].send(b"9\r\nhalf")
        assert await response.read() == b"half"
        response.close()
        response.close()
        await until(lambda: backend.ended)
        with pytest.raises(UpstreamError, match="aborted"):
            await response.read()


@on_both_loops
async def test_whole_returns_none_once_part_of_the_body_was_read():
    async def script(peer):
        await peer.head()
        await peer.send(ok())

    async with serving(script) as (client, _):
        response = await client.send(get())
        assert (response.whole(), await response.read(), response.whole()) == (b"ok", b"ok", None)


@on_both_loops
async def test_cancelling_aborts_the_request_and_its_upload():
    stopped = asyncio.Event()

    async def body():
        try:
            yield b"start"
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async with serving(silent) as (client, backend):
        sending = asyncio.create_task(client.send(post(body())))
        await until(lambda: backend.heads)
        await asyncio.sleep(0.02)
        sending.cancel()
        await until(lambda: backend.ended and stopped.is_set())


@pytest.mark.parametrize("head_sent", [False, True], ids=["before the head", "after the head"])
@pytest.mark.parametrize("kind", [LookupError, ConnectionResetError, asyncio.CancelledError])
@on_both_loops
async def test_an_exception_from_the_request_body_reaches_the_caller_and_truncates_the_upload(
    kind, head_sent
):
    error, fail, received = kind(), asyncio.Event(), []

    async def body():
        yield b"start"
        await fail.wait()
        raise error

    async def script(peer):
        await peer.head()
        await peer.reader.readuntil(b"start\r\n")
        await (peer.send(CHUNKED) if head_sent else asyncio.sleep(0))
        fail.set()
        received.append(await peer.reader.read())

    async with serving(script) as (client, _):
        with pytest.raises(kind) as caught:
            await fetch(client, post(body()))
        await until(lambda: received)
    assert (caught.value, received) == (error, [b""])


@pytest.mark.parametrize(("length", "word"), [(3, "longer"), (9, "shorter")])
@on_both_loops
async def test_a_body_must_have_its_stated_length(length, word):
    async with serving(silent) as (client, _):
        with pytest.raises(ValueError, match=word):
            await fetch(client, post(stream(b"ab", b"cd"), length))


@on_both_loops
async def test_the_connection_is_reused_after_a_finished_upload():
    async def script(peer):
        while True:
            await peer.head()
            await peer.reader.readuntil(b"end")
            await peer.send(ok())

    async with serving(script) as (client, backend):
        for _ in range(5):
            assert await fetch(client, post(stream(b"the ", b"end"), 7)) == b"ok"
        assert len(backend.peers) == 1


@on_both_loops
async def test_an_early_error_response_is_delivered_although_the_next_write_fails():
    with socket.create_server(("127.0.0.1", 0)) as server:

        async def body():
            yield b"start"
            # No event-loop iteration runs here, so the response and the reset arrive before the next write.
            with server.accept()[0] as peer:
                peer.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
            while True:
                yield BLOCK

        response = await Pool(f"http://127.0.0.1:{server.getsockname()[1]}").send(post(body()))
        assert (response.status, await read_body(response)) == (413, b"no")


@pytest.mark.parametrize("together", [True, False], ids=["with the data", "later"])
@on_both_loops
async def test_a_reset_is_an_error_in_a_body_that_is_delimited_by_connection_close(together):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        sending = asyncio.create_task(Pool(f"http://127.0.0.1:{server.getsockname()[1]}").send(get()))
        # Closing a socket that has unread data (the request) sends a TCP reset.
        with (await asyncio.get_running_loop().sock_accept(server))[0] as peer:
            await until(lambda: select.select([peer], [], [], 0)[0])
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nsome")
            if not together:
                await sending
        response = await sending
        assert await response.read() == b"some"
        with pytest.raises(UpstreamError, match="cut short"):
            await response.read()
        assert response.whole() is None


@pytest.mark.parametrize(
    "sent", [b"", b"HTTP/1.1 200", CHUNKED + b"1\r\na\r\n"], ids=["none", "head", "body"]
)
@pytest.mark.parametrize("body", [lambda: None, lambda: stream(b"a"), endless], ids=["none", "sent", "stuck"])
@on_both_loops
async def test_a_silent_backend_times_out(sent, body):
    async def script(peer):
        await peer.head()
        await peer.send(sent)
        await asyncio.Event().wait()

    async with serving(script) as (client, _):
        with pytest.raises(UpstreamTimeout, match=r"silent for 0\.05 s"):
            await fetch(client, post(body(), idle_timeout=0.05))


@on_both_loops
async def test_there_is_no_total_timeout():
    async def script(peer):
        await peer.head()
        await peer.send(CHUNKED)
        for _ in range(20):
            await asyncio.sleep(IDLE_TIMEOUT / 10)
            await peer.send(b"1\r\na\r\n")
        await peer.send(b"0\r\n\r\n")

    async with serving(script) as (client, _):
        assert await fetch(client, get(idle_timeout=IDLE_TIMEOUT)) == b"a" * 20


@on_both_loops
async def test_a_slow_reader_does_not_trigger_the_idle_timeout():
    async def script(peer):
        await peer.head()
        await peer.send(b"HTTP/1.1 200 OK\r\n\r\n" + BLOCK)
        await peer.wait_for_close()

    async with serving(script) as (client, _):
        response, size = await client.send(get(idle_timeout=IDLE_TIMEOUT)), 0
        await asyncio.sleep(2 * IDLE_TIMEOUT)
        while size < MIB:
            size += len(await response.read())
        with pytest.raises(UpstreamTimeout):
            await response.read()


@on_both_loops
async def test_a_slow_uploader_does_not_trigger_the_idle_timeout():
    async def body():
        yield b"the "
        await asyncio.sleep(2 * IDLE_TIMEOUT)
        yield b"end"

    async def script(peer):
        await peer.reader.readuntil(b"the end")
        await peer.send(ok())

    async with serving(script) as (client, _):
        assert await fetch(client, post(body(), 7, idle_timeout=IDLE_TIMEOUT)) == b"ok"
