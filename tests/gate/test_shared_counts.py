"""The shared rate store's counts and its fallback, against a stand-in for Valkey's client."""

import logging
from collections import Counter
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from edge.gate import rates
from edge.gate.rates import STORE_RETRY_SECONDS, SharedRateStore
from edge.policies import RateLimit

LIMIT = RateLimit(2, 60)


@pytest.fixture
def valkey(monkeypatch):
    counts = Counter()

    async def incr(key, seconds):
        assert seconds == LIMIT.seconds
        counts[key] += 1
        return counts[key]

    async def get_expiry(key):
        return 1045 if key in counts else 0

    client = Mock(incr=AsyncMock(side_effect=incr), get_expiry=get_expiry, counts=counts, now=0)
    monkeypatch.setattr("limits.aio.storage.RedisStorage", lambda url, **options: client)
    monkeypatch.setattr(rates, "time", SimpleNamespace(time=lambda: 1000))
    return client


def replica(valkey):
    return SharedRateStore("redis://127.0.0.1:9", lambda: valkey.now)


async def test_replicas_add_up_their_requests_for_each_route_and_caller(valkey):
    one, two = replica(valkey), replica(valkey)
    assert [await store.hit("r", LIMIT, "ada") for store in (one, two, one)] == [None, None, 45]
    assert [await one.hit("r", LIMIT, "bob"), await one.hit("other", LIMIT, "ada")] == [None, None]
    assert valkey.counts == {"r/60/ada": 3, "r/60/bob": 1, "other/60/ada": 1}


async def test_a_request_over_the_local_limit_does_not_reach_the_store(valkey):
    store = replica(valkey)
    assert [await store.hit("r", LIMIT, "ada") for _ in range(3)] == [None, None, 60]
    assert valkey.incr.call_count == 2


async def test_a_failed_store_is_left_alone_for_a_while_and_the_outage_is_logged_once(valkey, caplog):
    caplog.set_level(logging.INFO, "edge")
    store, steps = replica(valkey), []
    retry = STORE_RETRY_SECONDS
    for valkey.now, error in [(0, OSError), (retry - 1, None), (retry, OSError), *[(2 * retry, None)] * 2]:
        valkey.incr.side_effect, valkey.incr.return_value = error, 1
        assert await store.hit("r", LIMIT, f"user {len(steps)}") is None
        steps.append((valkey.incr.call_count, store.up, len(caplog.messages)))
    assert steps == [(1, False, 1), (1, False, 1), (2, False, 1), (3, True, 2), (4, True, 2)]
    assert caplog.messages == [
        "the rate-limit store failed (OSError); counting per process",
        "the rate-limit store is back",
    ]
