import asyncio
import gzip
import json

import pytest

from edge.server.compress import SLICE_BYTES, Gzip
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
    "an event stream": ("/open/packed", GZIP, 200, [("Content-Type", "Text/Event-Stream")]),
    "a stream of JSON": ("/open/packed", GZIP, 200, [("Content-Type", "application/x-ndjson")]),
}


@pytest.mark.parametrize("path,asked,status,headers", LEFT_ALONE.values(), ids=LEFT_ALONE)
async def test_other_answers_are_left_alone(edge, backend, path, asked, status, headers):
    backend.reply = answer(trace(100), status, headers)
    got = await ask(edge, "GET", path, asked)
    assert got.body == trace(100)
    assert "gzip" not in got.all("content-encoding")


async def test_other_requests_get_a_turn_while_a_large_body_is_packed():
    packing = asyncio.create_task(Gzip().pack(b"x" * SLICE_BYTES * 40, last=True))
    turns = 0
    while not packing.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns >= 40
