import asyncio
import gzip
import json

import pytest

from edge.server.compress import SLICE_BYTES, Gzip
from tests.wire import ask, chunk, raw_response

JSON = [("Content-Type", "application/json")]
GZIP = [("Accept-Encoding", "br, gzip")]


def trace(events):
    return json.dumps([{"seq": seq, "message": "编译通过"} for seq in range(events)]).encode()


@pytest.mark.parametrize("events", [20, 100_000])
@pytest.mark.parametrize("chunked", [False, True])
async def test_an_uncompressed_response_is_compressed(edge, backend, events, chunked):
    body = trace(events)
    backend.reply = raw_response(body, 202, [*JSON, ("ETag", '"1"'), ("Vary", "Cookie")])
    if chunked:
        head = backend.reply.partition(b"Content-Length")[0]
        backend.reply = head + b"Transfer-Encoding: chunked\r\n\r\n" + chunk(body) + chunk(b"")
    response = await ask(edge, "GET", "/open/packed", GZIP)
    assert gzip.decompress(response.body) == body
    assert len(response.body) < len(body) / 4
    assert (response.status, response.get("content-encoding"), response.get("etag")) == (202, "gzip", 'W/"1"')
    assert response.all("vary") == ["Cookie", "Accept-Encoding"]


NOT_COMPRESSED = {
    "a route without compress": ("/open", GZIP, 200, JSON),
    "no Accept-Encoding": ("/open/packed", [], 200, JSON),
    "gzip with q=0": ("/open/packed", [("Accept-Encoding", "gzip;q=0.0, *")], 200, JSON),
    "already compressed": ("/open/packed", GZIP, 200, [*JSON, ("Content-Encoding", "br")]),
    "a range": ("/open/packed", GZIP, 206, JSON),
    "no-transform": ("/open/packed", GZIP, 200, [*JSON, ("Cache-Control", "no-transform")]),
    "no-transform in the first of two headers": (
        "/open/packed",
        GZIP,
        200,
        [*JSON, ("Cache-Control", "no-transform"), ("Cache-Control", "private")],
    ),
    "compressed, then identity": (
        "/open/packed",
        GZIP,
        200,
        [*JSON, ("Content-Encoding", "br"), ("Content-Encoding", "identity")],
    ),
    "an event stream": ("/open/packed", GZIP, 200, [("Content-Type", "Text/Event-Stream")]),
    "a stream of JSON": ("/open/packed", GZIP, 200, [("Content-Type", "application/x-ndjson")]),
}


@pytest.mark.parametrize("path,request_headers,status,headers", NOT_COMPRESSED.values(), ids=NOT_COMPRESSED)
async def test_other_responses_are_not_compressed(edge, backend, path, request_headers, status, headers):
    backend.reply = raw_response(trace(100), status, headers)
    response = await ask(edge, "GET", path, request_headers)
    assert response.body == trace(100)
    assert "gzip" not in response.all("content-encoding")


@pytest.mark.parametrize("cached_etag", ['"1"', 'W/"1"'])
async def test_a_304_has_the_etag_that_the_client_sent(edge, backend, cached_etag):
    backend.reply = b'HTTP/1.1 304 Not Modified\r\nETag: "1"\r\n\r\n'
    response = await ask(edge, "GET", "/open/packed", [*GZIP, ("If-None-Match", cached_etag)])
    assert (response.all("etag"), response.all("vary")) == ([cached_etag], ["Accept-Encoding"])


async def test_a_content_length_with_many_leading_zeros_is_parsed(edge, backend):
    backend.reply = raw_response(trace(100), 200, JSON).replace(b"Length: ", b"Length: " + b"0" * 5000)
    assert gzip.decompress((await ask(edge, "GET", "/open/packed", GZIP)).body) == trace(100)


async def test_compression_yields_to_the_event_loop_after_each_slice():
    body = b"x" * SLICE_BYTES * 40
    compressing = asyncio.create_task(Gzip().compress(body, last=True))
    iterations = 0
    while not compressing.done():
        iterations += 1
        await asyncio.sleep(0)
    assert 40 <= iterations <= 41
    assert gzip.decompress(compressing.result()) == body
