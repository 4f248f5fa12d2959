"""mitmproxy has its own HTTP parser. It may drop a connection, but no request may leak into another."""

import asyncio
import random
from contextlib import suppress

import pytest

from tests.mitm.carriers import Command
from tests.sequences import random_sequence, read_with_h11, record_arrivals, send_pipelined, split_randomly
from tests.wire import STREAM_HEAD, STREAM_TYPES, Client, chunk, raw_response


@pytest.fixture
def proxy(backend, policy_file, tmp_path):
    with Command(backend.url, tmp_path, policy=policy_file) as running:
        yield running


async def test_the_backend_receives_only_requests_that_h11_parses_from_the_same_bytes(proxy, backend):
    rng = random.Random(1)
    arrivals = record_arrivals(backend, rng)

    async def run(rng, name):
        requests, _ = read_with_h11(data := random_sequence(rng, name))
        with suppress(TimeoutError):
            sending = send_pipelined(
                proxy.port, split_randomly(rng, data), [request.method for request in requests]
            )
            for request, response in zip(requests, await asyncio.wait_for(sending, 10), strict=False):
                assert response.get("x-for") in (None, request.target)
        return [request.comparable for request in requests if request.status == 200]

    runs = await asyncio.gather(*(run(random.Random(rng.random()), f"run{n}") for n in range(100)))
    allowed = [request for each in runs for request in each]
    assert [request for request in arrivals if request not in allowed] == []
    assert len(allowed) / 4 < len(arrivals) == len({target for _, target, *_ in arrivals})


async def test_an_unsolicited_response_reaches_no_client(proxy, backend):
    backend.reply = raw_response(b"first") + raw_response(b"for nobody")
    async with Client(proxy.port) as client:
        assert (await client.ask("GET", "/open")).body == b"first"
        backend.reply = raw_response(b"second")
        assert (await client.ask("GET", "/open")).body == b"second"


async def test_every_stream_type_is_forwarded_without_buffering(proxy, backend):
    for media_type in STREAM_TYPES:
        backend.reply = STREAM_HEAD.replace(b"text/event-stream", media_type.encode()) + chunk(b"{}\n")
        async with Client(proxy.port) as client:
            client.send("GET", "/open")
            assert await anext((await client.head()).pieces()) == b"{}\n"
