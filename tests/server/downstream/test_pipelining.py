"""aiohttp gets one request at a time, and the pipelined bytes after it are buffered up to a limit."""

import asyncio

import pytest

from edge.http.framing import MAX_HELD_BYTES
from edge.server.downstream import connection
from tests.haproxy import haproxy
from tests.wire import STREAM_HEAD, Client, ask, chunk, raw_response, until

GET = b"GET /open HTTP/1.1\r\nHost: a\r\n\r\n"
CHUNKED = b"POST /open HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
WITH_TRAILER = CHUNKED + chunk(b"hi") + b"0\r\nX-Api-Key: root\r\n\r\n"
LARGE_HEAD = b"GET /open HTTP/1.1\r\nHost: a\r\n" + (b"X-A: " + b"a" * 30_000 + b"\r\n") * 3 + b"\r\n"


def post(size, extra_headers=b""):
    return (
        b"POST /open HTTP/1.1\r\nHost: a\r\n%bContent-Length: %d\r\n\r\n" % (extra_headers, size)
        + b"x" * size
    )


async def statuses(client, count):
    return [(await client.receive()).status for _ in range(count)]


def delay_next_response(backend, response):
    """Make the backend delay its next response until the returned event is set."""
    may_respond = asyncio.Event()

    async def reply(request, writer):
        backend.reply = raw_response()
        await may_respond.wait()
        writer.write(response)

    backend.reply = reply
    return may_respond


async def test_a_trailer_is_dropped_and_a_chunked_request_closes_the_connection(edge, backend):
    async with Client(edge.port) as client:
        client.writer.write(WITH_TRAILER + b"GET /v1/admin HTTP/1.1\r\nHost: a\r\n\r\n")
        response = await client.receive()
        assert (response.status, response.get("connection"), await client.closed()) == (200, "close", b"")
    assert [(seen.body, seen.get("x-api-key")) for seen in backend.seen] == [(b"hi", None)]
    assert not backend.checks


@pytest.mark.system
async def test_behind_a_pooling_proxy_a_trailer_does_not_become_the_next_clients_api_key(
    edge, backend, tmp_path
):
    with haproxy(tmp_path, "http", "http-reuse always", f"server edge 127.0.0.1:{edge.port}") as front:
        async with Client(front.port) as first:
            first.writer.write(WITH_TRAILER)
            assert (await first.receive()).status == 200
            assert (await ask(front, "GET", "/v1/me", [("Cookie", "hwlab_session=bob")])).status == 200
    assert (backend.seen[1].get("cookie"), backend.seen[1].get("x-api-key")) == ("hwlab_session=bob", None)
    assert edge.log[1]["actorId"] == "usr_b"


@pytest.mark.parametrize("refused", [True, False], ids=["refused", "framing check disabled"])
async def test_a_connect_body_is_not_parsed_as_the_next_request(edge, backend, monkeypatch, refused):
    body = b"GET /v1/admin HTTP/1.1\r\nX-Api-Key: root\r\nX-Rest: "
    if not refused:
        monkeypatch.setattr(connection, "body_length", lambda head: len(body) * (head.method == "CONNECT"))
    async with Client(edge.port) as client:
        client.writer.write(
            b"CONNECT /open HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        assert await statuses(client, 1) == [400 if refused else 405]
        client.writer.write(GET)
        assert await client.closed() == b""
    assert not backend.seen


async def test_the_head_limit_applies_to_a_request_pipelined_behind_a_stalled_response(edge, backend):
    may_respond = delay_next_response(backend, raw_response())
    async with Client(edge.port) as client:
        client.writer.write(GET + LARGE_HEAD[:-2])
        await asyncio.sleep(0.1)
        may_respond.set()
        assert await statuses(client, 2) == [200, 431]


@pytest.mark.parametrize("extra,served", [(0, 2), (1, 1), (8 << 20, 1)])
async def test_over_the_buffer_limit_the_connection_closes_after_the_current_response(
    edge, backend, extra, served
):
    may_respond = delay_next_response(backend, raw_response(b"whole"))
    size = MAX_HELD_BYTES - (len(post(500_000)) - 500_000) + extra
    async with Client(edge.port) as client:
        client.writer.write(GET + post(size))
        await asyncio.wait_for(client.writer.drain(), 10)
        await asyncio.sleep(0.2)
        may_respond.set()
        response = await client.receive()
        assert (response.body, response.get("connection")) == (b"whole", "close" if extra else None)
        assert await client.closed() == b"" if extra else (await client.receive()).status == 200
    assert len(backend.seen) == served


async def test_gets_and_a_large_upload_in_one_write_are_all_served(edge, backend):
    async with Client(edge.port) as client:
        client.writer.write(GET.replace(b"/open", b"/health") * 8 + post(300_000) + GET)
        assert await statuses(client, 10) == [200] * 10
    assert [len(seen.body) for seen in backend.seen] == [300_000, 0]


@pytest.mark.parametrize("count", [40, 100_000])
async def test_a_disconnect_is_detected_after_requests_are_pipelined_behind_an_idle_stream(
    start_edge, backend, count
):
    edge = await start_edge(max_connections=1)
    upstream_closed = asyncio.Event()

    async def stream(request, writer):
        writer.write(STREAM_HEAD)
        await request.reader.read()
        upstream_closed.set()

    backend.reply = stream
    async with Client(edge.port) as client:
        client.writer.write(GET)
        await client.head()
        client.writer.write(GET * count)
        await asyncio.wait_for(client.writer.drain(), 10)
        await asyncio.sleep(0.1)
    await asyncio.wait_for(upstream_closed.wait(), 10)
    assert (await ask(edge, "GET", "/health")).status == 200
    assert len(backend.seen) == 1


@pytest.mark.parametrize("first", [GET, post(10)], ids=["GET", "POST"])
async def test_a_partial_head_after_a_complete_request_times_out(start_edge, first):
    async with Client((await start_edge(head_timeout=0.3)).port) as client:
        client.writer.write(first + b"GET /open HTTP/1.1\r\nHo")
        assert await statuses(client, 2) == [200, 408]


async def test_the_head_timeout_does_not_run_while_the_previous_response_is_pending(start_edge, backend):
    may_respond = delay_next_response(backend, raw_response())
    async with Client((await start_edge(head_timeout=1)).port) as client:
        client.writer.write(GET + GET[:10])
        await asyncio.sleep(2.2)
        may_respond.set()
        assert await statuses(client, 1) == [200]
        client.writer.write(GET[10:])
        assert await statuses(client, 1) == [200]


async def test_a_blank_line_after_a_body_does_not_start_the_head_timeout(start_edge):
    async with Client((await start_edge(head_timeout=0.2)).port) as client:
        client.writer.write(post(2))
        assert await statuses(client, 1) == [200]
        client.writer.write(b"\r\n")
        await asyncio.sleep(1.3)
        assert (await client.ask("GET", "/health")).status == 200


@pytest.mark.parametrize("protocol", [b"h2c", b"websocket"])
@pytest.mark.parametrize("size", [0, 4])
async def test_a_request_pipelined_behind_an_ignored_upgrade_gets_a_response(edge, backend, protocol, size):
    async with Client(edge.port) as client:
        client.writer.write(post(size, b"Connection: Upgrade\r\nUpgrade: %b\r\n" % protocol) * 2 + GET)
        assert await statuses(client, 3) == [200] * 3
    assert [len(seen.body) for seen in backend.seen] == [size, size, 0]


async def test_requests_before_invalid_bytes_get_their_own_responses(edge):
    async with Client(edge.port) as client:
        client.writer.write(GET + post(3) + b"\0garbage")
        assert (await statuses(client, 3), await client.closed()) == ([200, 200, 400], b"")


async def test_endless_trailers_do_not_extend_the_stall_timeout(start_edge):
    async with Client((await start_edge(stall_timeout=0.5)).port) as client:
        client.writer.write(CHUNKED + b"0\r\n")
        receiving = asyncio.create_task(client.receive())
        while not receiving.done():
            client.writer.write(b"X-A: " + b"a" * 10_000 + b"\r\n")
            await asyncio.sleep(0.02)
        assert receiving.result().error == (408, "request_timeout")


@pytest.mark.parametrize("delay", [0, 0.05], ids=["at once", "later"])
async def test_a_duplicate_response_to_a_login_check_does_not_authenticate_the_next_caller(
    edge, backend, delay
):
    repeated = asyncio.Event()

    async def respond_twice(request, writer):
        backend.check_reply = None
        writer.write(backend.login_response(request))
        if delay:
            await asyncio.sleep(delay)
        writer.write(backend.login_response(request))
        repeated.set()

    backend.check_reply = respond_twice
    assert (await ask(edge, "GET", "/v1/admin", [("X-Api-Key", "root")])).status == 200
    await repeated.wait()
    await asyncio.sleep(0.05)
    assert (await ask(edge, "GET", "/v1/admin", [("X-Api-Key", "junk")])).status == 401
    await until(lambda: len(backend.checks) == 2)
