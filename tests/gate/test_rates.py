import asyncio
import signal
import subprocess

import pytest

from edge.gate import rates
from edge.gate.rates import LocalRateStore
from edge.policies import RateLimit
from tests.rig import free_port
from tests.wire import ask, busy_loop, until


async def statuses(edge, path, times, headers=()):
    return [(await ask(edge, "GET", path, headers)).status for _ in range(times)]


async def test_a_public_route_is_rate_limited_per_address(start_edge, backend):
    edge = await start_edge(trusted_proxy=["127.0.0.1"])
    for first, same in [("198.51.100.7", "::ffff:198.51.100.7"), ("2001:db8::1", "2001:db8::2")]:
        assert await statuses(edge, "/open/scarce", 3, [("X-Forwarded-For", first)]) == [200] * 3
        response = await ask(edge, "GET", "/open/scarce", [("X-Forwarded-For", same)])
        assert response.error == (429, "rate_limited")
        assert 30 < int(response.get("retry-after")) <= 60
    assert len(backend.seen) == 6


async def test_a_protected_route_is_rate_limited_per_user_whatever_the_credential(edge):
    assert await statuses(edge, "/v1/scarce", 5) == [401] * 5
    assert await statuses(edge, "/v1/scarce", 2, [("Cookie", "hwlab_session=ada")]) == [200, 200]
    assert await statuses(edge, "/v1/scarce", 2, [("X-Api-Key", "ada2")]) == [200, 429]
    assert await statuses(edge, "/v1/scarce", 1, [("X-Api-Key", "bob")]) == [200]


async def test_refused_requests_do_not_extend_the_window():
    now = [5.0]
    local, limit = LocalRateStore(lambda: now[0]), RateLimit(2, 60)
    waits = []
    for now[0] in (5, 6, 7, 64, 65, 65, 66):
        waits.append(await local.hit("route", limit, "a"))
    assert waits == [None, None, 58, 1, None, None, 59]
    assert await local.hit("other-route", limit, "a") is None


@pytest.fixture
async def store(tmp_path):
    port, log = free_port(), tmp_path / "valkey.log"
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "store-secret"]
    with (
        log.open("w") as output,
        subprocess.Popen(["valkey-server", *flags], cwd=tmp_path, stdout=output) as server,
    ):
        try:
            await until(lambda: "Ready to accept" in log.read_text())
            server.url = f"redis://:store-secret@127.0.0.1:{port}/0"
            yield server
        finally:
            server.kill()


@pytest.mark.system
async def test_replicas_share_their_counts(start_edge, store, monkeypatch):
    monkeypatch.setattr(rates, "STORE_SECONDS", 10)
    one, two = await start_edge(redis_url=store.url), await start_edge(redis_url=store.url)
    assert await statuses(one, "/open/scarce", 2) + await statuses(two, "/open/scarce", 2) == [200] * 3 + [
        429
    ]
    assert 30 < int((await ask(one, "GET", "/open/scarce")).get("retry-after")) <= 60


@pytest.mark.system
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
async def test_an_outage_of_the_store_falls_back_to_local_counts(start_edge, store, caplog, fault):
    edge = await start_edge(redis_url=store.url)
    assert await statuses(edge, "/open/scarce", 1) == [200]
    store.send_signal(fault)
    assert await statuses(edge, "/open/scarce", 3) == [200, 200, 429]
    assert caplog.text.count("counting per process") == 1
    assert "store-secret" not in caplog.text


@pytest.mark.system
async def test_counts_are_shared_again_once_the_store_is_back(start_edge, store, caplog, monkeypatch):
    monkeypatch.setattr(rates, "STORE_RETRY_SECONDS", 0)
    one, two = await start_edge(redis_url=store.url), await start_edge(redis_url=store.url)
    store.send_signal(signal.SIGSTOP)
    assert await statuses(one, "/open/scarce", 1) == [200]
    store.send_signal(signal.SIGCONT)
    monkeypatch.setattr(rates, "STORE_SECONDS", 10)
    key = [("X-Api-Key", "ada")]
    assert await statuses(one, "/v1/scarce", 3, key) + await statuses(two, "/v1/scarce", 1, key) == [
        200
    ] * 3 + [429]
    assert "store is back" in caplog.text


@pytest.mark.system
async def test_a_busy_event_loop_does_not_time_out_the_store(start_edge, store, caplog):
    replicas = [await start_edge(redis_url=store.url) for _ in range(2)]
    async with busy_loop(0.14):
        responses = await asyncio.gather(*(ask(edge, "GET", "/open/scarce") for edge in replicas * 5))
    assert sorted(response.status for response in responses) == [200] * 3 + [429] * 7
    assert "counting per process" not in caplog.text
