"""Opening, reusing and closing connections, and the one retry."""

import asyncio
import socket

import pytest

from edge.gate.upstream import UpstreamError, UpstreamRequest, UpstreamTimeout
from edge.server.upstream import Pool, connection, pool
from tests.server.upstream.backend import (
    CHUNKED,
    always_ok,
    drain,
    fetch,
    get,
    ok,
    on_both_loops,
    serving,
    stream,
    until,
)


@pytest.mark.parametrize(
    "url",
    [
        "backend:80",
        "ftp://backend",
        "http://",
        "http://b/v1",
        "http://b?x",
        "http://u:secret@b",
        "http://b:0",
    ],
)
def test_an_address_that_is_not_an_origin_is_refused(url):
    with pytest.raises(ValueError, match=r"http\[s\]://host") as caught:
        Pool(url)
    assert "secret" not in str(caught.value)


@on_both_loops
async def test_an_ipv6_backend_is_named_in_brackets():
    async with serving(always_ok, host="::1") as (client, backend):
        assert await fetch(client) == b"ok"
    assert backend.heads == [b"GET / HTTP/1.1\r\nHost: [::1]:%d\r\n\r\n" % backend.port]


@on_both_loops
async def test_a_refused_connection_names_the_cause_and_not_the_address():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(UpstreamError, match=r"^cannot connect to the backend: connection refused$"):
            await fetch(Pool(f"http://127.0.0.1:{unlistening.getsockname()[1]}"))


@on_both_loops
async def test_connecting_has_a_time_out(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UpstreamError, match="no connection"):
        await fetch(Pool(f"https://127.0.0.1:{mute.getsockname()[1]}"))


@on_both_loops
async def test_small_exchanges_share_a_connection_and_need_no_task_or_timer(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    async with serving(always_ok) as (client, backend):
        await fetch(client)
        [kept] = client._pool.idle
        alarm, tasks = kept._timer, []
        kept.loop.set_task_factory(lambda *arguments, **_: tasks.append(arguments))
        for _ in range(20):
            answer = await client.send(get(idle_timeout=120))
            assert answer.whole() == b"ok"
            answer.close()
        kept.loop.set_task_factory(None)
        assert (len(backend.peers), tasks, kept._timer) == (1, [], alarm)


@on_both_loops
async def test_streams_do_not_queue_and_the_surplus_is_not_kept(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_CONNECTIONS", 5)
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    release = asyncio.Event()

    async def script(peer):
        await peer.head()
        await peer.say(CHUNKED)
        await release.wait()
        await peer.say(b"0\r\n\r\n")
        await peer.hung_up()

    async with serving(script) as (client, backend):
        streams = await asyncio.gather(*(client.send(get()) for _ in range(300)))
        release.set()
        assert await asyncio.gather(*map(drain, streams)) == [b""] * 300
        await until(lambda: backend.ended >= 295)
        assert len(client._pool.open) == 5


@on_both_loops
async def test_an_idle_connection_expires_but_a_busy_one_does_not(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 0.05)

    async def script(peer):
        while True:
            if b"/slow" in await peer.head():
                await asyncio.sleep(0.2)
            await peer.say(ok())

    async with serving(script) as (client, backend):
        assert [await fetch(client), await fetch(client, get("/slow"))] == [b"ok", b"ok"]
        await until(lambda: backend.ended == len(backend.peers))


@pytest.mark.parametrize("unasked", [ok(b"stale"), b"\r\n"])
@on_both_loops
async def test_a_backend_that_speaks_unasked_loses_the_connection(unasked, monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    async with serving(always_ok) as (client, backend):
        await fetch(client)
        await backend.peers[0].say(unasked)
        await until(lambda: backend.ended)
        assert await fetch(client, UpstreamRequest("POST", "/", [])) == b"ok"


@on_both_loops
async def test_bytes_that_arrive_before_the_request_has_left_are_not_its_answer():
    async with serving(always_ok) as (client, _):
        await fetch(client)
        [kept] = client._pool.idle
        kept.loop.call_soon(kept.data_received, ok(b"stale"))
        assert await fetch(client) == b"ok"


@on_both_loops
async def test_a_request_that_is_aborted_before_it_leaves_does_not_hold_up_the_others():
    async with serving(always_ok) as (client, backend):
        await asyncio.gather(fetch(client), fetch(client))
        doomed = asyncio.create_task(fetch(client, get("/doomed")))
        other = asyncio.create_task(fetch(client))
        last = list(client._pool.idle)[-1]
        last.loop.call_soon(last.abort, UpstreamError())
        assert await other == b"ok"
        with pytest.raises(UpstreamError):
            await doomed
        assert len(backend.heads) == 3


RETRIES = {
    "GET": (lambda: get(), b"", True),
    "HEAD": (lambda: UpstreamRequest("HEAD", "/", []), b"", True),
    "GET with a body": (lambda: get(body=b"x"), b"", False),
    "GET with a stream": (lambda: get(body=stream(b"x")), b"", False),
    "GET after one byte": (lambda: get(), b"H", False),
    "GET after an interim answer": (lambda: get(), b"HTTP/1.1 100 Continue\r\n\r\n", False),
    "POST": (lambda: UpstreamRequest("POST", "/", []), b"", False),
    "DELETE": (lambda: UpstreamRequest("DELETE", "/", []), b"", False),
}


@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
@pytest.mark.parametrize(("make", "last_words", "retried"), RETRIES.values(), ids=RETRIES)
@on_both_loops
async def test_what_is_sent_again_when_a_reused_connection_dies(make, last_words, retried, reset):
    async def script(peer):
        await peer.head()
        await peer.say(ok())
        await peer.head()
        await peer.say(last_words)
        if reset:
            peer.reset()

    async with serving(script) as (client, backend):
        await fetch(client)
        if retried:
            assert (await client.send(make())).status == 200
        else:
            with pytest.raises(UpstreamError):
                await client.send(make())
        assert len(backend.heads) == 2 + retried


@on_both_loops
async def test_there_is_one_retry_and_none_for_a_new_connection():
    async def script(peer):
        while b"/fatal" not in await peer.head():
            await peer.say(ok())

    async with serving(script) as (client, backend):
        with pytest.raises(UpstreamError, match="without an answer"):
            await fetch(client, get("/fatal"))
        assert len(backend.heads) == 1
        await asyncio.gather(*(fetch(client) for _ in range(3)))
        with pytest.raises(UpstreamError, match="without an answer"):
            await fetch(client, get("/fatal"))
        assert len(backend.heads) == 1 + 3 + 2


@on_both_loops
async def test_silence_is_not_retried():
    async def script(peer):
        await peer.head()
        await peer.say(ok())
        await peer.hung_up()

    async with serving(script) as (client, backend):
        await fetch(client)
        with pytest.raises(UpstreamTimeout):
            await fetch(client, get(idle_timeout=0.05))
        assert len(backend.peers) == 1


@on_both_loops
async def test_closing_a_finished_answer_leaves_the_next_exchange_alone():
    async with serving(always_ok) as (client, backend):
        first = await client.send(get())
        second = asyncio.create_task(fetch(client))
        await asyncio.sleep(0)
        first.close()
        assert (await second, await drain(first), len(backend.peers)) == (b"ok", b"ok", 1)


@on_both_loops
async def test_closing_the_pool_ends_everything():
    async def script(peer):
        while b"/stream" not in await peer.head():
            await peer.say(ok())
        await peer.say(CHUNKED)
        await peer.hung_up()

    async with serving(script) as (client, backend):
        reading = asyncio.create_task(drain(await client.send(get("/stream"))))
        await fetch(client)
        await client.close()
        for failing in (reading, fetch(client)):
            with pytest.raises(UpstreamError, match="pool is closed"):
                await failing
        await until(lambda: backend.ended == 2)
