"""Malformed, large, slow and numerous clients get a quick, clear response, and others are still served."""

import asyncio
import random
import socket
from contextlib import AsyncExitStack

import pytest

from tests.wire import STREAM_HEAD, Client, ask, ask_raw, chunk, raw_response, until

POST = b"POST /open HTTP/1.1\r\nHost: a\r\nCookie: hwlab_session=secret\r\n"
MALFORMED = {
    "Content-Length and chunked": POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "chunked and Content-Length": POST + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
    "two lengths": POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "a list of lengths": POST + b"Content-Length: 1, 1\r\n\r\na",
    "a signed length": POST + b"Content-Length: +1\r\n\r\na",
    "a length with 5000 leading zeros": POST + b"Content-Length: " + b"0" * 5000 + b"1\r\n\r\na",
    "another coding": POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "an unknown coding": POST + b"Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
    "chunks in HTTP/1.0": b"POST /open HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "a bad chunk size": POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\na\r\n0\r\n\r\n",
    "a space before the colon": POST + b"Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
    "a folded line": POST + b"X-A: 1\r\n 2\r\n\r\n",
    "a bare line feed": POST + b"X-A: 1\nX-B: 2\r\n\r\n",
    "a NUL": POST + b"X-A: secret\0\r\n\r\n",
    "no host": b"GET /open HTTP/1.1\r\n\r\n",
    "two hosts": b"GET /open HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
    "an invalid host": b"GET /open HTTP/1.1\r\nHost: a/secret\r\n\r\n",
    "CONNECT": b"CONNECT localhost:1 HTTP/1.1\r\nHost: a\r\n\r\n",
    "OPTIONS *": b"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
    "HTTP/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "TLS": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
}
TOO_LARGE = {
    "one line": POST + b"X-A: " + b"secret" * 6000 + b"\r\n\r\n",
    "the target": b"GET /open?" + b"secret" * 6000 + b" HTTP/1.1\r\nHost: a\r\n\r\n",
    "many lines": POST + b"X-A: secret\r\n" * 200 + b"\r\n",
    "the total size": POST + (b"X-A: " + b"secret" * 4000 + b"\r\n") * 3 + b"\r\n",
    "a head with no end": POST + (b"X-A: " + b"secret" * 4000 + b"\r\n") * 3,
}


@pytest.mark.parametrize("data", [*MALFORMED.values(), *TOO_LARGE.values()], ids=[*MALFORMED, *TOO_LARGE])
async def test_an_invalid_head_is_refused_and_is_neither_quoted_nor_forwarded(edge, backend, caplog, data):
    response = await ask_raw(edge, data)
    assert response.error == (
        (431, "headers_too_large") if data in TOO_LARGE.values() else (400, "bad_request")
    )
    assert "secret" not in response.body.decode() + caplog.text + str(edge.log)
    assert [entry["status"] for entry in edge.log] == [response.status]
    assert not backend.seen


async def test_a_content_length_over_the_limit_is_refused_before_the_body_is_sent(edge):
    response = await ask(edge, "POST", "/open/small", [("Content-Length", 1025), ("Expect", "100-continue")])
    assert response.error == (413, "body_too_large")


async def test_a_large_body_does_not_count_towards_the_head_limit(edge, backend):
    async with Client(edge.port) as client:
        for _ in range(5):
            assert (await client.ask("POST", "/open", body=b"x" * 900_000)).status == 200


@pytest.mark.parametrize("good", [b"", chunk(b"good")], ids=["first", "later"])
async def test_a_malformed_chunk_that_arrives_after_the_head_is_a_400(edge, backend, good):
    async with Client(edge.port) as client:
        client.send("POST", "/open", [("Transfer-Encoding", "chunked")])
        client.writer.write(good)
        await asyncio.sleep(0.1)
        client.writer.write(b"zz\r\nGET /open/smuggled HTTP/1.1\r\nHost: a\r\n\r\n")
        assert (await client.receive()).error == (400, "bad_request")
    assert [(seen.target, seen.body) for seen in backend.seen] == ([("/open", b"")] if good else [])


async def test_corrupted_requests_never_cause_a_500(edge):
    rng = random.Random(7)
    valid = [
        POST + b"Transfer-Encoding: chunked\r\nOrigin: http://a\r\n\r\n2\r\nab\r\n0\r\n\r\n",
        b"GET http://a:1/v1/%41?q HTTP/1.1\r\nHost: a:1\r\nAuthorization: Bearer ada\r\nCookie: a=b\r\n\r\n",
        b"GET /assets/x.js HTTP/1.1\r\nHost: a\r\nAccept-Encoding: br;q=1\r\nIf-None-Match: *\r\n\r\n",
    ]

    async def send_corrupted():
        data = bytearray(rng.choice(valid))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 2)] = rng.choice(
                [rng.randbytes(1), *b"% : ; [ \xff \r\n / @ #".split(b" ")]
            )
        async with Client(edge.port) as client:
            client.writer.write(data + b"\r\n\r\n")
            await asyncio.sleep(0.2)

    for _ in range(8):
        await asyncio.gather(*(send_corrupted() for _ in range(100)))
    statuses = {entry["status"] for entry in edge.log}
    assert {200, 400} <= statuses
    assert max(statuses) < 500


async def test_the_head_timeout_starts_at_the_first_byte_of_the_head(start_edge):
    edge = await start_edge(head_timeout=0.5)
    async with Client(edge.port) as client:
        assert (await client.ask("GET", "/health")).status == 200
        await asyncio.sleep(1.2)
        assert (await client.ask("GET", "/health")).status == 200
        client.writer.write(b"GET /health HTTP/1.1\r\nX-A: ")
        receiving = asyncio.create_task(client.receive())
        while not receiving.done():
            client.writer.write(b"a")
            await asyncio.sleep(0.1)
        assert receiving.result().error == (408, "request_timeout")


@pytest.mark.parametrize("size", [10, 100_000])
async def test_the_end_of_an_upload_does_not_start_the_head_timeout(start_edge, size):
    edge = await start_edge(head_timeout=0.3)
    async with Client(edge.port) as client:
        client.send("POST", "/open", [("Content-Length", size)])
        await asyncio.sleep(0.1)
        client.writer.write(b"a" * size)
        assert (await client.receive()).status == 200
        await asyncio.sleep(1.2)
        assert (await client.ask("GET", "/health")).status == 200


async def test_a_very_slow_upload_times_out(start_edge):
    edge = await start_edge(stall_timeout=0.5)
    async with Client(edge.port) as client:
        client.send("POST", "/open", [("Content-Length", 100_000)])
        receiving = asyncio.create_task(client.receive())
        while not receiving.done():
            client.writer.write(b"a")
            await asyncio.sleep(0.1)
        assert receiving.result().error == (408, "request_timeout")


async def test_a_slow_but_steady_upload_succeeds(start_edge, backend):
    edge = await start_edge(stall_timeout=1)
    async with Client(edge.port) as client:
        client.send("POST", "/open", [("Content-Length", 20_000)])
        for _ in range(20):
            client.writer.write(b"a" * 1000)
            await asyncio.sleep(0.1)
        assert (await client.receive()).status == 200


async def test_a_client_that_stops_reading_is_disconnected(start_edge, backend):
    edge = await start_edge(stall_timeout=0.5)
    backend.reply = raw_response(b"x" * (64 << 20))
    with socket.create_connection(("127.0.0.1", edge.port)) as client:
        client.sendall(b"GET /open HTTP/1.1\r\nHost: a\r\n\r\n")
        (entry,) = await until(lambda: edge.log)
    assert (entry["status"], entry["whole"]) == (200, False)


async def test_a_slow_but_steady_reader_stays_connected(start_edge, backend):
    edge = await start_edge(stall_timeout=1.5)
    backend.reply = raw_response(b"x" * (32 << 20))
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", edge.port))
        client.setblocking(False)
        client.sendall(b"GET /open HTTP/1.1\r\nHost: a\r\n\r\n")
        for _ in range(70):
            await asyncio.get_running_loop().sock_recv(client, 4096)
            await asyncio.sleep(0.05)
        assert not edge.log


async def test_over_the_connection_limit_the_response_is_503_and_open_streams_stay_open(start_edge, backend):
    edge = await start_edge(max_connections=3, admin_port=0)
    backend.reply = STREAM_HEAD
    async with AsyncExitStack() as stack:
        for _ in range(3):
            client = await stack.enter_async_context(Client(edge.port))
            client.send("GET", "/open")
            await client.head()
        await asyncio.sleep(0.4)
        response = await ask(edge, "GET", "/health")
        assert (response.error, response.get("retry-after")) == ((503, "overloaded"), "1")
        assert [entry["status"] for entry in edge.log] == [503]
        async with Client(edge.admin_port) as probe:
            assert (await probe.ask("GET", "/health/ready")).status == 200
    await until(lambda: len(edge.log) == 4)
    assert (await ask(edge, "GET", "/health")).status == 200


async def test_idle_and_slow_connections_are_closed_to_admit_a_new_one(start_edge):
    edge = await start_edge(max_connections=2)
    async with Client(edge.port) as slow, Client(edge.port):
        slow.writer.write(b"GET /hea")
        await asyncio.sleep(0.6)
        assert (await ask(edge, "GET", "/health")).status == 200
        assert await slow.closed() == b""
