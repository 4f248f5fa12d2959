"""No part of one request leaks into another, whatever a connection carries and however it is split."""

import asyncio
import random

import pytest

from tests.sequences import random_sequence, read_with_h11, record_arrivals, send_pipelined, split_randomly

SEQUENCE_COUNT = 60


async def check_sequence(edge, rng, name):
    """Returns the requests that must have reached the backend."""
    data = random_sequence(rng, name)
    requests, ends_invalid = read_with_h11(data)
    methods = [request.method for request in requests] + ["GET"] * ends_invalid
    responses = await asyncio.wait_for(send_pipelined(edge.port, split_randomly(rng, data), methods), 20)
    forwarded = []
    for request in requests:
        assert responses, (request, data)
        response = responses.pop(0)
        assert response.status == request.status, (request, data)
        if request.status == 200:
            assert response.get("x-for") == request.target
            forwarded.append(request.comparable)
        closes = response.get("connection") == "close"
        # The edge refuses a request without waiting for its body, so it may have to close the connection.
        assert closes == request.is_last or (closes and request.status != 200 and request.body), (
            request,
            data,
        )
        if closes:
            assert not responses
            return forwarded
    assert [response.status for response in responses] == [400] * ends_invalid, data
    return forwarded


@pytest.mark.parametrize("seed", range(10))
async def test_the_backend_receives_the_requests_that_h11_parses_from_the_same_bytes(edge, backend, seed):
    rng = random.Random(seed)
    arrivals = record_arrivals(backend, rng)
    checks = [check_sequence(edge, random.Random(rng.random()), f"run{n}") for n in range(SEQUENCE_COUNT)]
    expected = [request for forwarded in await asyncio.gather(*checks) for request in forwarded]
    assert sorted(arrivals) == sorted(expected)
    assert len(expected) > SEQUENCE_COUNT / 2
