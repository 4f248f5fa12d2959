"""Work is reused between identical requests and responses, and nothing of one reaches another."""

import asyncio

import pytest

from edge.server.upstream import heads
from edge.server.upstream.wire import ResponseParser
from tests.wire import SIGNED_IN, Client, raw_response, until


async def test_each_repeat_has_its_own_id_query_and_access_line(edge, backend):
    async with Client(edge.port) as client:
        responses = [await client.ask("GET", f"/v1/x?since={n}", SIGNED_IN) for n in range(5)]
    await until(lambda: len(edge.log) == 5)
    ids = [[entry["requestId"]] for entry in edge.log]
    assert len({each for (each,) in ids}) == 5
    assert [each.all("x-request-id") for each in responses] == ids
    assert [each.all("x-request-id") for each in backend.seen] == ids
    assert [each.target for each in backend.seen] == [f"/v1/x?since={n}" for n in range(5)]
    assert len({(entry["actorId"], entry["route"], entry["client"]) for entry in edge.log}) == 1
    assert all(entry["loginMs"] is not None for entry in edge.log)


async def test_heads_that_arrive_in_parts_are_not_taken_for_one_another(edge):
    statuses = []
    async with Client(edge.port) as client:
        for headers in [SIGNED_IN] * 3 + [[]]:
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
            client.writer.write(f"GET /v1/x HTTP/1.1\r\n{lines}".encode())
            for _ in range(10):
                await asyncio.sleep(0)
            client.writer.write(b"Host: lab\r\nAccept: */*\r\n\r\n")
            statuses.append((await client.receive()).status)
    assert statuses == [200, 200, 200, 401]


async def test_compressing_one_response_does_not_change_the_next_with_the_same_head(edge, backend):
    backend.reply = raw_response(b"a" * 999, headers=[("ETag", '"1"')])
    seen = []
    async with Client(edge.port) as client:
        for accepted in ("gzip", "identity", "gzip"):
            response = await client.ask("GET", "/open/packed", [("Accept-Encoding", accepted)])
            seen.append((response.get("content-encoding"), response.get("etag"), response.all("vary")))
    gzipped = "gzip", 'W/"1"', ["Accept-Encoding"]
    assert seen == [gzipped, (None, '"1"', ["Accept-Encoding"]), gzipped]


def test_the_same_head_has_a_body_after_a_get_and_none_after_a_head():
    for method, complete in (("GET", False), ("HEAD", True), ("GET", False)):
        (parser := ResponseParser(method)).feed(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
        assert parser.complete is complete


@pytest.mark.parametrize(
    "line,kept",
    [(b"ETag: 1", True), (b"set-COOKIE: a=b", False), (b"X: " + b"a" * heads.MAX_CACHED_HEAD_BYTES, False)],
    ids=["small", "with a cookie", "large"],
)
def test_which_response_heads_are_kept(line, kept):
    data = b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % line
    assert (heads.read_head(data) is heads.read_head(data)) is kept


def test_the_number_of_kept_response_heads_is_bounded():
    sent = [b"HTTP/1.1 200 OK\r\nX: %d\r\n\r\n" % n for n in range(heads.MAX_CACHED_HEADS + 1)]
    first, *_ = map(heads.read_head, sent)
    assert heads.read_head(sent[0]) is not first
