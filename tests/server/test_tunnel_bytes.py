"""A tunnel as a stream of bytes: on both event loops, with and without TLS on each side."""

import asyncio
import random
import socket
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from edge.server import Settings, start
from edge.server.sockets import reset
from tests.server.upstream.backend import on_both_loops
from tests.tunnels import POLICY, SWITCH, UPGRADE, read_to_end
from tests.wire import Client, Message, until

SIDES = ["client", "backend"]
with_any_tls = pytest.mark.parametrize("secure", ["", "client", "backend", "client backend"])
from_either_side = pytest.mark.parametrize("speaker", SIDES)
# Far more than the kernel's buffers on both connections hold.
FLOOD_BYTES = 256 << 20


@pytest.fixture
def rig(tmp_path, bundle, tls, monkeypatch, caplog):
    """`rig(secure)` runs an edge and a raw backend. The sides that `secure` names use TLS."""
    monkeypatch.setenv("SSL_CERT_FILE", str(tls["tls_cert"]))
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tls["tls_cert"], tls["tls_key"])

    @asynccontextmanager
    async def run(secure="", **settings):
        ends, log = asyncio.Queue(), []
        backend = await asyncio.start_server(
            lambda reader, writer: ends.put_nowait(SimpleNamespace(reader=reader, writer=writer)),
            "127.0.0.1",
            ssl=serving if "backend" in secure else None,
        )
        url = (
            f"{'https' if 'backend' in secure else 'http'}://127.0.0.1:{backend.sockets[0].getsockname()[1]}"
        )
        settings |= tls if "client" in secure else {}
        trust = ssl.create_default_context() if "client" in secure else None
        async with AsyncExitStack() as stack:
            stack.callback(backend.close)
            edge = await start(
                Settings(upstream=url, port=0, policy=policy, static=bundle, **settings), on_access=log.append
            )
            await stack.enter_async_context(edge)

            async def request(early=b""):
                """The client's end and the backend's, once the backend has read the request's head."""
                client = await Client(edge.port, ssl=trust).__aenter__()
                stack.callback(abort, client)
                client.send("GET", "/ws/a", UPGRADE)
                client.writer.write(early)
                end = await ends.get()
                stack.callback(abort, end)
                await Message.read_head(end.reader)
                # The test's own TLS peers would lose bytes too: see `keep_input_while_paused`.
                for each in (client, end):
                    getattr(each.writer.transport, "set_read_buffer_limits", lambda *_: None)(1, 0)
                return client, end

            async def tunnel(first="client"):
                """The two ends of an open tunnel, with the side `first` first."""
                client, end = await request()
                end.writer.write(SWITCH)
                assert (await client.head()).status == 101
                return (client, end) if first == "client" else (end, client)

            yield SimpleNamespace(edge=edge, log=log, request=request, tunnel=tunnel)

    yield run
    records = caplog.get_records("call")
    assert not [record.getMessage() for record in records if record.exc_info or record.name == "asyncio"]


def abort(end):
    # asyncio raises this if a `close` had to wait for its buffer, and has finished.
    with suppress(AttributeError):
        end.writer.transport.abort()


async def write_in_pieces(writer, data, rng):
    at = 0
    while at < len(data):
        size = rng.choice([1, 2, 7, 126, 4096, 16385, 300_000])
        writer.write(data[at : at + size])
        at += size
        await writer.drain()
        await asyncio.sleep(rng.choice([0, 0, 0.002]))


async def read_in_pieces(reader, count, rng):
    received = bytearray()
    while len(received) < count:
        received += await reader.readexactly(min(rng.choice([1, 1000, 200_000]), count - len(received)))
        await asyncio.sleep(rng.choice([0, 0, 0.004]))
    return received


async def fill(source):
    """Write until the edge stops reading, and return the bytes that were written."""
    block, count = random.Random(0).randbytes(100_003), 0
    while True:
        source.writer.write(block)
        count += 1
        assert count * len(block) < FLOOD_BYTES, "no back-pressure"
        try:
            await asyncio.wait_for(source.writer.drain(), 0.3)
        except TimeoutError:
            return block * count


@with_any_tls
@on_both_loops
async def test_random_bytes_arrive_whole_and_in_order_however_they_are_split(rig, secure):
    async def one(seed):
        rng = random.Random(f"{secure} {seed}")
        up, down, last = (rng.randbytes(rng.choice([0, 1, 300, 70_000, 1_500_000])) for _ in range(3))
        early = rng.choice([0, 0, 1, 5000])
        client, end = await running.request(up[:early])

        async def receive():
            assert (await client.head()).status == 101
            return await read_in_pieces(client.reader, len(down), random.Random(seed))

        at_client, at_backend, *_ = await asyncio.gather(
            receive(),
            read_in_pieces(end.reader, len(up), random.Random(seed + 1)),
            write_in_pieces(end.writer, SWITCH + down, random.Random(seed + 2)),
            send_after_101(client, up[early:], random.Random(seed + 3)),
        )
        closer, other = rng.sample([client, end], 2)
        closer.writer.write(last)
        closer.writer.close()
        assert (at_client == down, at_backend == up, await read_to_end(other.reader) == last) == (True,) * 3
        other.writer.close()
        entry = (await until(lambda: running.log[seed:]))[0]
        assert (entry["bytes"], entry["whole"]) == (len(down) + len(last) * (closer is end), True)

    async def send_after_101(client, data, rng):
        await until(lambda: any(writer.status == 101 for writer in running.edge._carrier.open))
        await write_in_pieces(client.writer, data, rng)

    async with rig(secure) as running:
        for seed in range(20):
            await one(seed)


@with_any_tls
@on_both_loops
async def test_early_bytes_wait_for_the_101(rig, secure):
    async with rig(secure) as running:
        client, end = await running.request(b"early")
        for byte in SWITCH[:-1]:
            end.writer.write(bytes([byte]))
            await asyncio.sleep(0.001)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(end.reader.read(1), 0.1)
        end.writer.write(SWITCH[-1:])
        assert await end.reader.readexactly(5) == b"early"
        assert (await client.head()).status == 101


@with_any_tls
@on_both_loops
async def test_a_101_with_its_last_frames_and_the_close_all_at_once(rig, secure):
    async with rig(secure) as running:
        client, end = await running.request()
        end.writer.write(SWITCH + b"last")
        end.writer.close()
        assert ((await client.head()).status, await read_to_end(client.reader)) == (101, b"last")


@with_any_tls
@from_either_side
@on_both_loops
async def test_a_slow_reader_stops_the_sender_and_still_gets_all_after_its_close(rig, secure, speaker):
    async with rig(secure) as running:
        source, sink = await running.tunnel(speaker)
        sent = await fill(source)
        # The other direction is not held up.
        sink.writer.write(b"a")
        assert await source.reader.readexactly(1) == b"a"
        source.writer.close()
        received = await read_to_end(sink.reader)
        assert (len(received), received == sent) == (len(sent), True)


@from_either_side
@on_both_loops
async def test_a_paused_tls_side_that_closes_loses_nothing(rig, speaker):
    async with rig(speaker) as running:
        source, sink = await running.tunnel(speaker)
        (writer,) = running.edge._carrier.open
        side = writer._tunnel._backend if speaker == "client" else writer._tunnel._client
        # A full write buffer, at a moment when all the rest and the close fit into the kernel's buffers.
        side.pause_writing()
        source.writer.write(b"last")
        await asyncio.sleep(0.05)
        with source.writer.get_extra_info("socket").dup() as duplicate:
            duplicate.shutdown(socket.SHUT_WR)
        await asyncio.sleep(0.1)
        side.resume_writing()
        assert await read_to_end(sink.reader) == b"last"


@from_either_side
@on_both_loops
async def test_a_half_close_is_passed_on_and_the_other_direction_goes_on(rig, speaker):
    async with rig() as running:
        first, second = await running.tunnel(speaker)
        first.writer.write(b"question")
        first.writer.write_eof()
        assert await second.reader.read() == b"question"
        second.writer.write(b"answer")
        second.writer.write_eof()
        assert await first.reader.read() == b"answer"
        assert (await until(lambda: running.log))[0]["whole"]


@on_both_loops
async def test_a_half_closed_tunnel_that_stays_silent_is_closed(rig):
    async with rig(stall_timeout=0.5) as running:
        client, _ = await running.tunnel()
        client.writer.write_eof()
        assert await read_to_end(client.reader) == b""


@from_either_side
@on_both_loops
async def test_the_last_bytes_before_a_reset_arrive_though_a_write_fails_first(rig, speaker):
    async with rig() as running:
        source, sink = await running.tunnel(speaker)
        (writer,) = running.edge._carrier.open
        (writer._tunnel._backend if speaker == "client" else writer._tunnel._client).pause_writing()
        source.writer.write(b"last")
        await asyncio.sleep(0.05)
        reset(source.writer.transport)
        await asyncio.sleep(0.05)
        sink.writer.write(b"a")
        assert await read_to_end(sink.reader) == b"last"
        sink.writer.close()
        assert not (await until(lambda: running.log))[0]["whole"]


@with_any_tls
@from_either_side
@on_both_loops
async def test_a_lost_connection_closes_the_other_one(rig, secure, speaker):
    async with rig(secure) as running:
        lost, other = await running.tunnel(speaker)
        reset(lost.writer.transport)
        assert await read_to_end(other.reader) == b""
        other.writer.close()
        await until(lambda: running.log and not running.edge._listener.connections)


@pytest.mark.parametrize("secure", ["", "client backend"])
@from_either_side
@on_both_loops
async def test_a_side_that_never_reads_is_reset_after_the_stall_timeout(rig, secure, speaker):
    async with rig(secure, stall_timeout=1.5) as running:
        source, _ = await running.tunnel(speaker)
        source.writer.write(bytes(32 << 20))
        assert await read_to_end(source.reader) == b""
        assert (await until(lambda: running.log))[0]["whole"] is False


@pytest.mark.parametrize("secure", ["", "client"])
@on_both_loops
async def test_a_drain_delivers_what_was_relayed_to_a_client_that_is_still_sending(rig, secure):
    async with rig(secure, grace=600) as running:
        client, end = await running.tunnel()
        sent = await fill(end)
        draining = asyncio.create_task(running.edge.drain())
        for _ in range(10):
            await asyncio.sleep(0.02)
            client.writer.write(b"a")
        received = await read_to_end(client.reader)
        client.writer.close()
        end.writer.close()
        await asyncio.wait_for(draining, 30)
        assert (len(received), sent.startswith(received)) == (running.log[0]["bytes"], True)
