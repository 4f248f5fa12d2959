"""mitmproxy reads the connection itself. It may give up on one, but nothing may cross between requests."""

import asyncio
import random
from contextlib import suppress

import pytest

from tests.mitm.carriers import Command
from tests.sequences import converse, cut, note_arrivals, random_run, read_with_h11
from tests.wire import STREAM_HEAD, STREAM_TYPES, Client, answer, chunk


@pytest.fixture
def proxy(backend, policy_file, tmp_path):
    with Command(backend.url, tmp_path, policy=policy_file) as running:
        yield running


async def test_the_backend_gets_nothing_but_what_h11_reads_in_the_same_bytes(proxy, backend):
    rng = random.Random(1)
    arrivals = note_arrivals(backend, rng)

    async def run(rng, name):
        requests, _ = read_with_h11(data := random_run(rng, name))
        with suppress(TimeoutError):
            talk = converse(proxy.port, cut(rng, data), [request.method for request in requests])
            for request, response in zip(requests, await asyncio.wait_for(talk, 10), strict=False):
                assert response.get("x-for") in (None, request.target)
        return [request.essence for request in requests if request.status == 200]

    runs = await asyncio.gather(*(run(random.Random(rng.random()), f"run{n}") for n in range(100)))
    allowed = [request for each in runs for request in each]
    assert [request for request in arrivals if request not in allowed] == []
    assert len(allowed) / 4 < len(arrivals) == len({target for _, target, *_ in arrivals})


async def test_a_response_that_nobody_asked_for_reaches_nobody(proxy, backend):
    backend.reply = answer(b"first") + answer(b"for nobody")
    async with Client(proxy.port) as client:
        assert (await client.ask("GET", "/open")).body == b"first"
        backend.reply = answer(b"second")
        assert (await client.ask("GET", "/open")).body == b"second"


async def test_every_kind_of_stream_passes_piece_by_piece(proxy, backend):
    for media_type in STREAM_TYPES:
        backend.reply = STREAM_HEAD.replace(b"text/event-stream", media_type.encode()) + chunk(b"{}\n")
        async with Client(proxy.port) as client:
            client.send("GET", "/open")
            assert await anext((await client.head()).pieces()) == b"{}\n"
