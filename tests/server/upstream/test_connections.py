"""Opening, reusing and closing connections, and the one retry."""

import asyncio
import socket

import pytest

from edge.gate.upstream import UpstreamError, UpstreamRequest, UpstreamTimeout
from edge.server.upstream import Pool, connection, pool
from tests.server.upstream.backend import (
    CHUNKED,
    always_ok,
    fetch,
    get,
    ok,
    on_both_loops,
    read_body,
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
def test_a_url_that_is_not_an_origin_is_refused(url):
    with pytest.raises(ValueError, match=r"http\[s\]://host") as caught:
        Pool(url)
    assert "secret" not in str(caught.value)


@on_both_loops
async def test_an_ipv6_backend_is_in_brackets_in_the_host_header():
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
async def test_connecting_has_a_timeout(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.05)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent_server,
        pytest.raises(UpstreamError, match="no connection"),
    ):
        await fetch(Pool(f"https://127.0.0.1:{silent_server.getsockname()[1]}"))


@on_both_loops
async def test_small_exchanges_share_a_connection_and_need_no_task_or_timer(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    async with serving(always_ok) as (client, backend):
        await fetch(client)
        [kept] = client._pool.idle
        timer, tasks = kept._timer, []
        kept.loop.set_task_factory(lambda *arguments, **_: tasks.append(arguments))
        for _ in range(20):
            response = await client.send(get(idle_timeout=120))
            assert response.whole() == b"ok"
            response.close()
        kept.loop.set_task_factory(None)
        assert (len(backend.peers), tasks, kept._timer) == (1, [], timer)


@on_both_loops
async def test_streams_do_not_queue_and_excess_idle_connections_are_closed(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_CONNECTIONS", 5)
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    release = asyncio.Event()

    async def script(peer):
        await peer.head()
        await peer.send(CHUNKED)
        await release.wait()
        await peer.send(b"0\r\n\r\n")
        await peer.wait_for_close()

    async with serving(script) as (client, backend):
        streams = await asyncio.gather(*(client.send(get()) for _ in range(300)))
        release.set()
        assert await asyncio.gather(*map(read_body, streams)) == [b""] * 300
        await until(lambda: backend.ended >= 295)
        assert len(client._pool.open) == 5


@on_both_loops
async def test_an_idle_connection_expires_but_a_busy_one_does_not(monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 0.05)

    async def script(peer):
        while True:
            if b"/slow" in await peer.head():
                await asyncio.sleep(0.2)
            await peer.send(ok())

    async with serving(script) as (client, backend):
        assert [await fetch(client), await fetch(client, get("/slow"))] == [b"ok", b"ok"]
        await until(lambda: backend.ended == len(backend.peers))


@pytest.mark.parametrize("unsolicited", [ok(b"stale"), b"\r\n"])
@on_both_loops
async def test_unsolicited_bytes_from_the_backend_close_the_connection(unsolicited, monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE_SECONDS", 60)
    async with serving(always_ok) as (client, backend):
        await fetch(client)
        await backend.peers[0].send(unsolicited)
        await until(lambda: backend.ended)
        assert await fetch(client, UpstreamRequest("POST", "/", [])) == b"ok"


@on_both_loops
async def test_bytes_that_arrive_before_the_request_is_sent_are_not_its_response():
    async with serving(always_ok) as (client, _):
        await fetch(client)
        [kept] = client._pool.idle
        kept.loop.call_soon(kept.data_received, ok(b"stale"))
        assert await fetch(client) == b"ok"


@on_both_loops
async def test_a_request_that_is_aborted_before_it_is_sent_does_not_block_the_others():
    async with serving(always_ok) as (client, backend):
        await asyncio.gather(fetch(client), fetch(client))
        aborted = asyncio.create_task(fetch(client, get("/doomed")))
        other = asyncio.create_task(fetch(client))
        last = list(client._pool.idle)[-1]
        last.loop.call_soon(last.abort, UpstreamError())
        assert await other == b"ok"
        with pytest.raises(UpstreamError):
            await aborted
        assert len(backend.heads) == 3


RETRIES = {
    "GET": (lambda: get(), b"", True),
    "HEAD": (lambda: UpstreamRequest("HEAD", "/", []), b"", True),
    "GET with a body": (lambda: get(body=b"x"), b"", False),
    "GET with a stream": (lambda: get(body=stream(b"x")), b"", False),
    "GET after one byte": (lambda: get(), b"H", False),
    "GET after an interim response": (lambda: get(), b"HTTP/1.1 100 Continue\r\n\r\n", False),
    "POST": (lambda: UpstreamRequest("POST", "/", []), b"", False),
    "DELETE": (lambda: UpstreamRequest("DELETE", "/", []), b"", False),
}


@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
@pytest.mark.parametrize(("make", "last_bytes", "retried"), RETRIES.values(), ids=RETRIES)
@on_both_loops
async def test_which_requests_are_retried_when_a_reused_connection_closes(make, last_bytes, retried, reset):
    async def script(peer):
        await peer.head()
        await peer.send(ok())
        await peer.head()
        await peer.send(last_bytes)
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
            await peer.send(ok())

    async with serving(script) as (client, backend):
        with pytest.raises(UpstreamError, match="without an answer"):
            await fetch(client, get("/fatal"))
        assert len(backend.heads) == 1
        await asyncio.gather(*(fetch(client) for _ in range(3)))
        with pytest.raises(UpstreamError, match="without an answer"):
            await fetch(client, get("/fatal"))
        assert len(backend.heads) == 1 + 3 + 2


@on_both_loops
async def test_a_timeout_is_not_retried():
    async def script(peer):
        await peer.head()
        await peer.send(ok())
        await peer.wait_for_close()

    async with serving(script) as (client, backend):
        await fetch(client)
        with pytest.raises(UpstreamTimeout):
            await fetch(client, get(idle_timeout=0.05))
        assert len(backend.peers) == 1


@on_both_loops
async def test_closing_a_finished_response_does_not_affect_the_next_request():
    async with serving(always_ok) as (client, backend):
        first = await client.send(get())
        second = asyncio.create_task(fetch(client))
        await asyncio.sleep(0)
        first.close()
        assert (await second, await read_body(first), len(backend.peers)) == (b"ok", b"ok", 1)


@on_both_loops
async def test_closing_the_pool_closes_every_connection_and_fails_every_request():
    async def script(peer):
        while b"/stream" not in await peer.head():
            await peer.send(ok())
        await peer.send(CHUNKED)
        await peer.wait_for_close()

    async with serving(script) as (client, backend):
        reading = asyncio.create_task(read_body(await client.send(get("/stream"))))
        await fetch(client)
        await client.close()
        for failing in (reading, fetch(client)):
            with pytest.raises(UpstreamError, match="pool is closed"):
                await failing
        await until(lambda: backend.ended == 2)
