"""The edge forwards requests and responses unchanged, apart from the headers that a proxy must change."""

import asyncio
import gzip
from contextlib import AsyncExitStack

import pytest
import zstandard

from tests.wire import SIGNED_IN, STREAM_HEAD, Client, ask, ask_raw, chunk, raw_response, until

CHUNKED = [("Transfer-Encoding", "chunked")]
FORWARDING_HEADERS = {"host", "x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-request-id"}


async def test_one_callers_cookie_never_reaches_the_next_request_or_login_check(edge, backend):
    backend.reply = raw_response(headers=[("Set-Cookie", "hwlab_session=first; Path=/")])
    backend.check_reply = raw_response(
        b'{"actor":{"id":"a"}}', headers=[("Set-Cookie", "renewed=first; Path=/")]
    )
    await ask(edge, "GET", "/v1/a", SIGNED_IN)
    await ask(edge, "GET", "/v1/b", [("X-Api-Key", "bob")])
    assert backend.seen[1].get("cookie") is None
    assert backend.checks[1].get("cookie") is None


async def test_a_redirect_and_its_cookies_are_forwarded_in_order(edge, backend):
    headers = [("Location", "https://id.test/auth"), ("Set-Cookie", "b=1"), ("Set-Cookie", "a=2, 3")]
    backend.reply = raw_response(b"", 302, headers)
    response = await ask(edge, "GET", "/open")
    assert (response.line, response.headers[:3], len(backend.seen)) == ("HTTP/1.1 302 Fine", headers, 1)


@pytest.mark.parametrize("name,compress", [("gzip", gzip.compress), ("zstd", zstandard.compress)])
async def test_compressed_bodies_are_forwarded_unchanged(edge, backend, name, compress):
    body, coding = compress(b"firmware" * 500), [("Content-Encoding", name)]
    backend.reply = raw_response(body, headers=coding)
    response = await ask(edge, "POST", "/open", coding, body)
    for message in (backend.seen[0], response):
        assert (message.body, message.get("content-encoding")) == (body, name)
        assert message.get("content-length") == str(len(body))


@pytest.mark.parametrize(
    "target",
    ["/open/cb?state=x%2Fy%3Az%40w", "/open/a/", "/open/%61%E4%B8%AD", "/open?", "/open?a=1&a=+&b=%zz"],
)
async def test_the_request_target_is_forwarded_unchanged(edge, backend, target):
    await ask(edge, "GET", target)
    assert backend.seen[0].target == target


async def test_an_absolute_target_goes_to_the_backend_whatever_host_it_names(edge, backend):
    assert (await ask(edge, "GET", "http://other.invalid/open/x?y")).status == 200
    assert backend.seen[0].target == "/open/x?y"
    assert (await ask(edge, "GET", "http://xn--/v1/x")).error == (401, "unauthenticated")


async def test_only_the_expected_headers_are_added(edge, backend):
    response = await ask(edge, "POST", "/open", body=b"x")
    assert backend.seen[0].names == FORWARDING_HEADERS | {"content-length"}
    assert response.names == {"content-length", "date", "x-request-id"}
    assert response.get("x-request-id") == backend.seen[0].get("x-request-id")


async def test_header_bytes_that_are_not_utf8_are_forwarded_unchanged(edge, backend):
    header = [("Content-Disposition", "固件.bin".encode("gbk").decode("utf-8", "surrogateescape"))]
    backend.reply = raw_response(headers=header)
    response = await ask(edge, "GET", "/open", header)
    assert response.get("content-disposition") == backend.seen[0].get("content-disposition") == header[0][1]


async def test_hop_by_hop_and_forged_headers_are_removed(edge, backend):
    names = ["Keep-Alive", "TE", "Proxy-Authorization", "X-Hop", "Forwarded", "X-Real-IP", "x_real_ip"]
    names += [
        "X-Forwarded-For",
        "X_Forwarded_For",
        "x-forwarded_HOST",
        "X-Forwarded-Proto",
        "X-Forwarded-User",
    ]
    names += ["X-HTTP-Method-Override", "X-Original-URL", "X-Request-Id"]
    hops = [("Connection", "keep-alive, X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"), ("X-Kept", "1")]
    backend.reply = raw_response(headers=hops)
    sent = [("Connection", "x-hop"), ("traceparent", "00-ab-cd-01"), *((name, "forged") for name in names)]
    response = await ask(edge, "GET", "/open", sent)
    (seen,) = backend.seen
    assert seen.names == FORWARDING_HEADERS | {"traceparent"}
    assert [seen.all(f"x-forwarded-{part}") for part in ("for", "proto", "host")] == [
        ["127.0.0.1"],
        ["http"],
        ["lab.test:19666"],
    ]
    assert seen.get("x-request-id") != "forged"
    assert response.names == {"x-kept", "content-length", "date", "x-request-id"}


async def test_an_upgrade_header_is_dropped_and_the_body_is_forwarded(edge, backend):
    offer = [("Connection", "Upgrade, HTTP2-Settings"), ("Upgrade", "h2c"), ("HTTP2-Settings", "AAMAAABk")]
    assert (await ask(edge, "POST", "/open", offer, b"body")).status == 200
    assert (backend.seen[0].body, backend.seen[0].get("upgrade")) == (b"body", None)


LOCATIONS = {
    "http://localhost:{port}/a?b=%2F": "http://lab.test:19666/a?b=%2F",
    "HTTP://LOCALHOST:{port}": "http://lab.test:19666",
    "//localhost:{port}/a": "http://lab.test:19666/a",
    "http://localhost:{port}0/a": None,
    "http://localhost:{port}@id.test/a": None,
    "https://id.test/?back=http://localhost:{port}/": None,
    "/relative": None,
}


@pytest.mark.parametrize("sent,want", LOCATIONS.items())
async def test_only_a_location_that_names_the_backend_is_rewritten(edge, backend, sent, want):
    sent = sent.format(port=backend.port)
    backend.reply = raw_response(b"", 302, [("Location", sent)])
    assert (await ask(edge, "GET", "/open")).get("location") == (want or sent)


@pytest.mark.parametrize("size", [9_000, 16_500])
async def test_large_cookie_and_location_headers_are_forwarded(edge, backend, size):
    backend.reply = raw_response(b"", 302, [("Location", "/" + "l" * size)])
    response = await ask(edge, "GET", "/open", [("Cookie", "c=" + "c" * size)])
    assert (len(response.get("location")), len(backend.seen[0].get("cookie"))) == (size + 1, size + 2)


async def test_a_response_head_over_the_limit_is_a_502_and_is_not_quoted(edge, backend, caplog):
    backend.reply = raw_response(headers=[("Set-Cookie", "secret" * 20_000)])
    response = await ask(edge, "GET", "/open")
    assert response.error == (502, "upstream_unavailable")
    assert "secret" not in response.body.decode() + caplog.text


@pytest.mark.parametrize(
    "method,head",
    [
        ("HEAD", b"200 OK\r\nContent-Length: 500"),
        ("HEAD", b"200 OK\r\nTransfer-Encoding: chunked"),
        ("GET", b"204 No Content"),
        ("GET", b"304 Not Modified\r\nContent-Length: 500"),
    ],
)
async def test_a_response_without_a_body_leaves_the_connection_reusable(edge, backend, method, head):
    backend.reply = b"HTTP/1.1 " + head + b"\r\n\r\n"
    async with Client(edge.port) as client:
        first = await client.ask(method, "/open")
        assert first.get("content-length") == ("500" if b"500" in head else None)
        backend.reply = raw_response(b"next")
        second = await client.ask("GET", "/open")
    assert (second.line, second.body) == ("HTTP/1.1 200 Fine", b"next")


async def test_only_an_admitted_request_gets_100_continue(edge, backend):
    headers = [("Expect", "100-continue"), ("Content-Length", "4")]
    refused = await ask(edge, "POST", "/v1/x", headers)
    assert (refused.error, refused.get("connection")) == ((401, "unauthenticated"), "close")
    async with Client(edge.port) as client:
        assert (await client.ask("POST", "/v1/x", headers + SIGNED_IN)).status == 100
        client.writer.write(b"data")
        assert (await client.receive()).status == 200
    assert [(seen.body, seen.get("expect")) for seen in backend.seen] == [(b"data", None)]


@pytest.mark.parametrize("method,status,arrivals", [("GET", 200, 2), ("POST", 502, 1)])
async def test_a_get_is_retried_but_a_post_is_not_when_a_pooled_connection_closes(
    edge, backend, method, status, arrivals
):
    await ask(edge, "GET", "/open/warm")

    async def close_once(request, writer):
        backend.reply = raw_response()
        raise ConnectionError

    backend.reply = close_once
    assert (await ask(edge, method, "/open/x")).status == status
    assert len(backend.seen) - 1 == arrivals


@pytest.mark.parametrize("version", ["1.1", "1.0"])
@pytest.mark.parametrize(
    "start", [STREAM_HEAD + chunk(b"half"), b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"]
)
async def test_a_truncated_response_never_looks_complete(edge, backend, start, version):
    head_received = asyncio.Event()

    async def truncate(request, writer):
        writer.write(start)
        await head_received.wait()
        raise ConnectionError

    backend.reply = truncate
    async with Client(edge.port) as client:
        client.writer.write(f"GET /open HTTP/{version}\r\nHost: a\r\n\r\n".encode())
        response = await client.head()
        head_received.set()
        with pytest.raises((ConnectionResetError, asyncio.IncompleteReadError)):
            await response.read_body()
    assert (edge.log[0]["whole"], edge.log[0]["code"]) == (False, "upstream_unavailable")


async def test_a_streams_head_and_each_chunk_are_forwarded_without_buffering(edge, backend):
    events = asyncio.Queue()

    async def stream(request, writer):
        writer.write(STREAM_HEAD)
        while event := await events.get():
            writer.write(chunk(event))
        writer.write(chunk(b""))

    backend.reply = stream
    async with Client(edge.port) as client:
        client.send("GET", "/open/packed", [("Accept-Encoding", "gzip")])
        pieces = (await client.head()).pieces()
        for event in (b"data: 1\n\n", b"data: 2\n\n", b""):
            events.put_nowait(event)
            assert await anext(pieces, b"") == event


async def test_a_stream_stays_open_for_over_an_hour_while_events_arrive(edge, backend, monkeypatch):
    writers = []

    async def stream(request, writer):
        writer.write(STREAM_HEAD)
        writers.append(writer)

    backend.reply = stream
    loop = asyncio.get_running_loop()
    real_time = loop.time
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        pieces = (await client.head()).pieces()
        for minute in range(1, 62):
            monkeypatch.setattr(loop, "time", lambda skipped=60 * minute: real_time() + skipped)
            await asyncio.sleep(0.002)
            writers[0].write(chunk(b"tick"))
            assert await anext(pieces) == b"tick"


async def test_open_streams_do_not_block_other_requests(edge, backend):
    backend.reply = STREAM_HEAD
    async with AsyncExitStack() as stack:
        for _ in range(120):
            client = await stack.enter_async_context(Client(edge.port))
            client.send("GET", "/open")
            await client.head()
        backend.reply = raw_response(b"short")
        assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).body == b"short"


@pytest.mark.parametrize("start", [b"", STREAM_HEAD], ids=["before the head", "in an idle stream"])
async def test_a_client_disconnect_closes_the_upstream_connection(edge, backend, start):
    upstream_closed = asyncio.Event()

    async def wait(request, writer):
        writer.write(start)
        await request.reader.read()
        upstream_closed.set()

    backend.reply = wait
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        await (client.head() if start else until(lambda: backend.seen))
    await asyncio.wait_for(upstream_closed.wait(), 10)
    assert edge.log[0]["status"] == (200 if start else 499)


async def test_an_upload_is_streamed_and_the_response_may_begin_before_it_ends(edge, backend):
    async def echo(request, writer):
        writer.write(STREAM_HEAD)
        async for piece in request.pieces():
            writer.write(chunk(piece))
        writer.write(chunk(b""))

    backend.reply = echo
    async with Client(edge.port) as client:
        client.send("POST", "/open", CHUNKED)
        client.writer.write(chunk(b"one"))
        pieces = (await client.head()).pieces()
        assert await anext(pieces) == b"one"
        client.writer.write(chunk(b"two") + chunk(b""))
        assert [piece async for piece in pieces] == [b"two"]


async def writing_blocks(writer, block):
    """Whether writing blocks before 256 MiB have been written."""
    for _ in range(256):
        writer.write(block * (1 << 20))
        try:
            await asyncio.wait_for(writer.drain(), 1)
        except TimeoutError:
            return True
    return False


async def test_a_client_that_does_not_read_applies_backpressure_to_the_backend(edge, backend):
    outcome = asyncio.Queue()

    async def flood(request, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (1 << 30))
        outcome.put_nowait(await writing_blocks(writer, b"x"))

    backend.reply = flood
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        assert await outcome.get()


async def test_a_backend_that_does_not_read_applies_backpressure_to_the_client(edge, backend):
    backend.reply = lambda *_: asyncio.Event().wait()
    async with Client(edge.port) as client:
        client.send("POST", "/open/large", [("Content-Length", 1 << 30)])
        assert await writing_blocks(client.writer, b"x")


async def test_a_backend_timeout_is_a_504_and_an_unreachable_backend_is_a_502(start_edge, edge, backend):
    backend.reply = lambda *_: asyncio.Event().wait()
    assert (await ask(edge, "GET", "/open/impatient")).error == (504, "upstream_timeout")
    await backend.__aexit__()
    assert (await ask(edge, "GET", "/open")).error == (502, "upstream_unavailable")


@pytest.mark.parametrize("status", [404, 409, 500])
async def test_error_responses_from_the_backend_are_forwarded(edge, backend, status):
    backend.reply = raw_response(b'{"error":{"code":"theirs"}}', status)
    response = await ask(edge, "GET", "/v1/x", SIGNED_IN)
    assert (response.status, response.json) == (status, {"error": {"code": "theirs"}})


async def test_max_body_is_enforced_on_content_length(edge, backend):
    assert (await ask(edge, "POST", "/open/small", body=b"x" * 1025)).error == (413, "body_too_large")
    assert not backend.seen
    assert (await ask(edge, "POST", "/open/small", body=b"x" * 1024)).status == 200


@pytest.mark.parametrize("first,second,status", [(1000, 24, 200), (1000, 25, 413), (1025, 0, 413)])
async def test_max_body_is_enforced_on_a_chunked_body(edge, backend, first, second, status):
    async with Client(edge.port) as client:
        client.send("POST", "/open/small", CHUNKED)
        client.writer.write(chunk(b"x" * first))
        if second:
            await until(lambda: backend.seen)
            client.writer.write(chunk(b"x" * second) + chunk(b""))
        assert (await client.receive()).status == status
    assert [len(seen.body) for seen in backend.seen if seen.body] == ([1024] if status == 200 else [])


async def test_pipelined_requests_get_their_responses_in_order(edge, backend):
    async def echo(request, writer):
        writer.write(raw_response(request.target.encode()))

    backend.reply = echo
    async with Client(edge.port) as client:
        for number in range(100):
            client.send("GET", f"/open/{number}")
        assert [(await client.receive()).body for _ in range(100)] == [b"/open/%d" % n for n in range(100)]


@pytest.mark.parametrize(
    "last,status",
    [
        (b"GET /v1/a HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n", 401),
        (b"GET /v1/a HTTP/1.0\r\n\r\n", 401),
        (b"GET /v1/a HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n", 400),
    ],
)
async def test_buffered_responses_are_sent_before_the_response_that_closes_the_connection(edge, last, status):
    async with Client(edge.port) as client:
        client.writer.write(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n" * 20 + last)
        assert [(await client.receive()).status for _ in range(21)] == [200] * 20 + [status]
        assert await client.closed() == b""


async def test_an_http_1_0_client_gets_no_chunked_encoding(edge, backend):
    async def slow(request, writer):
        writer.write(STREAM_HEAD)
        await asyncio.sleep(0.05)
        writer.write(chunk(b"a") + chunk(b"b") + chunk(b""))

    backend.reply = slow
    response = await ask_raw(edge, b"GET /open HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    assert (response.body, response.get("transfer-encoding"), response.get("connection")) == (
        b"ab",
        None,
        "close",
    )
