"""Work is reused between identical requests and responses, and nothing of one reaches another."""

import asyncio

import pytest

from edge.http import header_lines
from edge.server.downstream.aiohttp_adapter import MAX_RAW_HEAD_BYTES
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


async def send_in_parts(client, headers):
    client.writer.write(f"GET /v1/x HTTP/1.1\r\n{header_lines.header_text(headers)}".encode())
    for _ in range(10):
        await asyncio.sleep(0)
    client.writer.write(b"Host: lab\r\nAccept: */*\r\n\r\n")
    return (await client.receive()).status


async def test_heads_that_arrive_in_parts_are_not_taken_for_one_another(edge):
    async with Client(edge.port) as client:
        statuses = [await send_in_parts(client, headers) for headers in [SIGNED_IN] * 3 + [[]]]
    assert statuses == [200, 200, 200, 401]


async def test_compressing_one_response_does_not_change_the_next_with_the_same_head(edge, backend):
    backend.reply = raw_response(b"a" * 999)
    seen = []
    async with Client(edge.port) as client:
        for accepted in ("gzip", "identity", "gzip"):
            response = await client.ask("GET", "/open/packed", [("Accept-Encoding", accepted)])
            seen.append((response.get("content-encoding"), response.all("vary")))
    gzipped = "gzip", ["Accept-Encoding"]
    assert seen == [gzipped, (None, ["Accept-Encoding"]), gzipped]


async def test_one_caller_s_renewed_cookie_is_not_in_another_s_identical_response(edge, backend):
    actor = b'{"actor": {"id": "ada", "role": "user"}}'
    backend.check_reply = raw_response(actor, headers=[("Set-Cookie", "hwlab_session=renewed")])
    async with Client(edge.port) as client:
        responses = [
            await client.ask("GET", *request) for request in [("/v1/x", SIGNED_IN), ("/open/x",)] * 3
        ]
    seen = [(each.get("set-cookie"), each.get("cache-control")) for each in responses]
    assert seen == [("hwlab_session=renewed", "private"), (None, None)] * 3


async def test_response_headers_are_forwarded_as_the_backend_wrote_them(edge, backend):
    lines = b"cache-CONTROL:no-store\r\nX-A:  \xff b \r\nX-A: c\r\nContent-Length: 0\r\n"
    backend.reply = b"HTTP/1.1 200 OK\r\nConnection: x-hop\r\n%bX-Hop: 1\r\n\r\n" % lines
    async with Client(edge.port) as client:
        for _ in range(2):
            client.send("GET", "/open/x")
            head = await client.reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200 OK\r\n%bX-Request-Id: " % lines)


async def test_small_heads_are_checked_only_twice_even_after_one_that_came_in_parts(edge, checked):
    async with Client(edge.port) as client:
        await send_in_parts(client, [])
        for _ in range(4):
            await client.ask("GET", "/open/small-head")
            await client.ask("GET", "/open/large-head", [("X", "a" * MAX_RAW_HEAD_BYTES)])
    assert (checked.count("/open/small-head"), checked.count("/open/large-head")) == (2, 4)


@pytest.mark.parametrize(
    "line,known",
    [
        ("Content-Type: a/b", True),
        ("Set-Cookie: a=b", False),
        ("Location: /?code=a", False),
        ("X-Token: a", False),
        ("Vary: " + "a" * heads.MAX_CACHED_HEAD_BYTES, False),
    ],
)
def test_only_short_heads_and_lines_with_no_secret_stay_in_memory(line, known):
    data = f"HTTP/1.1 200 OK\r\n{line}\r\n\r\n".encode()
    assert (heads.read_head(data) is heads.read_head(data)) is known
    assert (line in header_lines._known_lines) is known


def test_the_same_head_has_a_body_after_a_get_and_none_after_a_head():
    for method, complete in (("GET", False), ("HEAD", True), ("GET", False)):
        (parser := ResponseParser(method)).feed(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
        assert parser.complete is complete


def test_the_number_of_cached_heads_is_bounded():
    for length in range(heads.MAX_CACHED_HEADS + 1):
        heads.read_head(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % length)
    assert 0 < len(heads._cached) <= heads.MAX_CACHED_HEADS


def test_the_number_of_known_lines_is_bounded():
    header_lines.read_block([f"Content-Length: {n}" for n in range(header_lines.MAX_KNOWN_LINES + 1)])
    assert len(header_lines._known_lines) <= header_lines.MAX_KNOWN_LINES
