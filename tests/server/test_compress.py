import asyncio
import gzip
import json
from itertools import count

import pytest

from edge.server.compress import MAX_SLICE_BYTES, MIN_SLICE_BYTES, Gzip
from tests.wire import answer, ask, chunk

JSON = [("Content-Type", "application/json")]
GZIP = [("Accept-Encoding", "br, gzip")]


def trace(events):
    return json.dumps([{"seq": seq, "message": "编译通过"} for seq in range(events)]).encode()


@pytest.mark.parametrize("events", [20, 100_000])
@pytest.mark.parametrize("chunked", [False, True])
async def test_a_plain_answer_is_packed(edge, backend, events, chunked):
    body = trace(events)
    backend.reply = answer(body, 202, [*JSON, ("ETag", '"1"'), ("Vary", "Cookie")])
    if chunked:
        head = backend.reply.partition(b"Content-Length")[0]
        backend.reply = head + b"Transfer-Encoding: chunked\r\n\r\n" + chunk(body) + chunk(b"")
    got = await ask(edge, "GET", "/open/packed", GZIP)
    assert gzip.decompress(got.body) == body
    assert len(got.body) < len(body) / 4
    assert (got.status, got.get("content-encoding"), got.get("etag")) == (202, "gzip", 'W/"1"')
    assert got.all("vary") == ["Cookie", "Accept-Encoding"]


LEFT_ALONE = {
    "another route": ("/open", GZIP, 200, JSON),
    "not asked for": ("/open/packed", [], 200, JSON),
    "declined": ("/open/packed", [("Accept-Encoding", "gzip;q=0.0, *")], 200, JSON),
    "already packed": ("/open/packed", GZIP, 200, [*JSON, ("Content-Encoding", "br")]),
    "a range": ("/open/packed", GZIP, 206, JSON),
    "no-transform": ("/open/packed", GZIP, 200, [*JSON, ("Cache-Control", "no-transform")]),
    "no-transform, then more": (
        "/open/packed",
        GZIP,
        200,
        [*JSON, ("Cache-Control", "no-transform"), ("Cache-Control", "private")],
    ),
    "packed, then identity": (
        "/open/packed",
        GZIP,
        200,
        [*JSON, ("Content-Encoding", "br"), ("Content-Encoding", "identity")],
    ),
    "an event stream": ("/open/packed", GZIP, 200, [("Content-Type", "Text/Event-Stream")]),
    "a stream of JSON": ("/open/packed", GZIP, 200, [("Content-Type", "application/x-ndjson")]),
}


@pytest.mark.parametrize("path,asked,status,headers", LEFT_ALONE.values(), ids=LEFT_ALONE)
async def test_other_answers_are_left_alone(edge, backend, path, asked, status, headers):
    backend.reply = answer(trace(100), status, headers)
    got = await ask(edge, "GET", path, asked)
    assert got.body == trace(100)
    assert "gzip" not in got.all("content-encoding")


@pytest.mark.parametrize("held", ['"1"', 'W/"1"'])
async def test_not_modified_names_the_copy_that_the_client_holds(edge, backend, held):
    backend.reply = b'HTTP/1.1 304 Not Modified\r\nETag: "1"\r\n\r\n'
    got = await ask(edge, "GET", "/open/packed", [*GZIP, ("If-None-Match", held)])
    assert (got.all("etag"), got.all("vary")) == ([held], ["Accept-Encoding"])


async def test_a_length_with_endless_zeros_is_read(edge, backend):
    backend.reply = answer(trace(100), 200, JSON).replace(b"Length: ", b"Length: " + b"0" * 5000)
    assert gzip.decompress((await ask(edge, "GET", "/open/packed", GZIP)).body) == trace(100)


@pytest.mark.parametrize("turn_seconds,slice_bytes", [(0, MIN_SLICE_BYTES), (1, MAX_SLICE_BYTES)])
async def test_other_requests_get_turns_while_a_body_is_packed_and_cannot_starve_it(
    monkeypatch, turn_seconds, slice_bytes
):
    monkeypatch.setattr("edge.server.compress.perf_counter", count(step=turn_seconds).__next__)
    body = b"x" * slice_bytes * 40
    packing = asyncio.create_task(Gzip().compress(body, last=True))
    turns = 0
    while not packing.done():
        turns += 1
        await asyncio.sleep(0)
    assert 40 <= turns <= 41
    assert gzip.decompress(packing.result()) == body
