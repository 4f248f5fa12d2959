"""Whatever a connection carries, and however it is cut, nothing of one request reaches another."""

import asyncio
import random

import pytest

from tests.sequences import converse, cut, note_arrivals, random_run, read_with_h11

RUNS = 60


async def check_run(edge, rng, name):
    """Returns the requests that must have reached the backend."""
    data = random_run(rng, name)
    requests, garbage = read_with_h11(data)
    methods = [request.method for request in requests] + ["GET"] * garbage
    responses = await asyncio.wait_for(converse(edge.port, cut(rng, data), methods), 20)
    forwarded = []
    for request in requests:
        assert responses, (request, data)
        response = responses.pop(0)
        assert response.status == request.status, (request, data)
        if request.status == 200:
            assert response.get("x-for") == request.target
            forwarded.append(request.essence)
        closes = response.get("connection") == "close"
        # A refusal does not wait for the body, and so may have to close.
        assert closes == request.is_last or (closes and request.status != 200 and request.body), (
            request,
            data,
        )
        if closes:
            assert not responses
            return forwarded
    assert [response.status for response in responses] == [400] * garbage, data
    return forwarded


@pytest.mark.parametrize("seed", range(10))
async def test_the_backend_gets_what_h11_reads_in_the_same_bytes(edge, backend, seed):
    rng = random.Random(seed)
    arrivals = note_arrivals(backend, rng)
    runs = [check_run(edge, random.Random(rng.random()), f"run{n}") for n in range(RUNS)]
    expected = [request for run in await asyncio.gather(*runs) for request in run]
    assert sorted(arrivals) == sorted(expected)
    assert len(expected) > RUNS / 2
