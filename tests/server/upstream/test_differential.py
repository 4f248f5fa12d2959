"""The pool and aiohttp's client receive the same bytes on real sockets, and must give the same result."""

import asyncio

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.gate.upstream import UpstreamRequest
from edge.server.upstream import Pool
from tests.server.upstream import responses
from tests.server.upstream.backend import CHUNKED, LOOPS, fetch, get, ok, outcome, run, serving, stream
from tests.server.upstream.oracle import SessionUpstream

pytestmark = pytest.mark.parametrize("loop", LOOPS)
BOTH = (Pool, SessionUpstream)


async def exchange(upstream, method, pieces, *, then_close):
    """The outcome of one scripted response, and whether the next request reused its connection."""

    async def script(peer):
        while True:
            if b" /next " in await peer.head():
                await peer.send(ok(b"next"))
                continue
            await peer.send(*pieces)
            if then_close:
                return

    async with serving(script, upstream=upstream) as (client, backend):
        seen = await outcome(client, UpstreamRequest(method, "/", []))
        assert await fetch(client, get("/next")) == b"next"
        return seen, len(backend.peers) == 1


@settings(max_examples=200)
@given(sample=responses.samples(), cuts=responses.cuts)
def test_both_clients_parse_a_complete_response_the_same_however_it_is_split(loop, sample, cuts):
    pieces = responses.split(sample.wire, cuts)
    ours, theirs = (
        run(exchange(u, sample.method, pieces, then_close=sample.until_close), loop) for u in BOTH
    )
    assert ours == (sample.seen, sample.keeps_alive)
    assert theirs[0] == sample.seen


@given(sample=responses.samples().filter(lambda sample: not sample.until_close), keep=st.integers(0, 1000))
def test_a_truncated_response_never_looks_complete(loop, sample, keep):
    truncated = sample.wire[: -1 - keep % (len(sample.wire) - 1)]
    for upstream in BOTH:
        assert run(exchange(upstream, sample.method, [truncated], then_close=True), loop) == (None, False)


def test_a_response_may_be_split_or_truncated_at_any_byte(loop):
    wire = responses.INTERIM[0] + CHUNKED + b"3;a=b\r\nabc\r\n2\r\n\r\n\r\n0\r\nX-Sum: 1\r\n\r\n"
    seen = (200, "OK", [("Transfer-Encoding", "chunked")], b"abc\r\n")

    async def check(upstream):
        for at in range(1, len(wire)):
            assert await exchange(upstream, "GET", [wire[:at], wire[at:]], then_close=False) == (seen, True)
            assert await exchange(upstream, "GET", [wire[:at]], then_close=True) == (None, False)

    for upstream in BOTH:
        run(check(upstream), loop)


@given(
    sample=responses.samples().filter(lambda sample: not sample.until_close),
    extra=st.sampled_from(responses.LOOKALIKES) | st.binary(min_size=1, max_size=8),
)
def test_extra_bytes_after_a_response_are_discarded_with_the_connection(loop, sample, extra):
    # Not compared with aiohttp, which fails the response or keeps the connection, depending on the bytes.
    assert run(exchange(Pool, sample.method, [sample.wire + extra], then_close=False), loop) == (
        sample.seen,
        False,
    )


@settings(max_examples=50)
@given(sample=responses.samples(), length=st.sampled_from([None, 1000]))
def test_an_early_response_is_delivered_while_the_client_is_still_uploading(loop, sample, length):
    async def stalled():
        yield b"start"
        await asyncio.Event().wait()

    async def script(peer):
        if b" /next " in await peer.head():
            await peer.send(ok(b"next"))
            return
        await peer.reader.readuntil(b"start\r\n" if length is None else b"start")
        await peer.send(sample.wire)
        if not sample.until_close:
            await peer.wait_for_close()

    async def check(upstream):
        method = "HEAD" if sample.method == "HEAD" else "POST"
        async with serving(script, upstream=upstream) as (client, _):
            assert await outcome(client, UpstreamRequest(method, "/", [], stalled(), length)) == sample.seen
            assert await fetch(client, get("/next")) == b"next"

    for upstream in BOTH:
        run(check(upstream), loop)


@given(
    method=st.sampled_from(["POST", "PUT", "PATCH", "DELETE", "GET"]),
    target=st.sampled_from(["/", "/v1/x/", "/a%2Fb?state=x%2Fy%3Az%40w&b=+", "/%e6%9d%bf?%zz"]),
    headers=st.lists(
        st.tuples(st.sampled_from(["Cookie", "x-a", "X-B"]), st.sampled_from(["", 'a="b', "板子"])),
        max_size=4,
    ),
    parts=st.lists(st.binary(max_size=20) | st.just(b"x" * 300_000), min_size=1, max_size=3).filter(any),
    form=st.sampled_from(["bytes", "sized", "chunked"]),
)
def test_a_server_receives_the_same_request_from_both(loop, method, target, headers, parts, form):
    body, received = b"".join(parts), []

    async def handle(request):
        sent = [(name.decode(), value.decode()) for name, value in request.raw_headers]
        received.append((request.method, request.raw_path, sent, await request.content.read()))
        return web.Response()

    async def check():
        runner = web.ServerRunner(web.Server(handle))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        host = f"127.0.0.1:{runner.addresses[0][1]}"
        for upstream in BOTH:
            client = upstream(f"http://{host}")
            content = body if form == "bytes" else stream(*parts)
            await fetch(
                client,
                UpstreamRequest(method, target, headers, content, len(body) if form == "sized" else None),
            )
            await client.close()
        await runner.cleanup()
        return host

    host = run(check(), loop)
    framing = ("Transfer-Encoding", "chunked") if form == "chunked" else ("Content-Length", str(len(body)))
    sent = [("Host", host), *headers, framing]
    ours = [*sent, ("Connection", "close")] if method in ("GET", "DELETE") else sent
    assert received == [(method, target, ours, body), (method, target, sent, body)]
