import pytest

from edge.client.errors import ClientError, no_response_error
from edge.client.follow import follow
from tests.client.fakes import FakeNetwork

HOUR = 3600
RUNNING = 202, {"status": "running"}


def ended(request):
    return 200, {"accepted": True, "status": "completed", "from": request.target.split("/")[-2]}


def test_a_turn_of_ten_hours_survives_with_an_outage_every_hour():
    def serve(request, now):
        if now >= 10 * HOUR:
            return ended(request)
        if 600 < now % HOUR < 720:
            raise no_response_error("edge_unreachable", "down", sent=False)
        if 720 <= now % HOUR < 780:
            return 404, b"<html>no such tunnel</html>"
        return (503, {"error": {"code": "overloaded"}}) if 780 <= now % HOUR < 1500 else RUNNING

    network = FakeNetwork(serve)
    result, trace = follow(network.api.client, "trc_1")
    assert (result["from"], trace["from"]) == ("result", "trace")
    assert 10 * HOUR <= network.now < 10 * HOUR + 2
    assert len(network.requests) > 25_000


def unreachable_for_an_hour(request, now):
    if 10 < now < HOUR:
        raise no_response_error("connection_lost", "down")
    return RUNNING if now <= 10 else ended(request)


def test_the_wait_ends_one_idle_timeout_after_the_last_response():
    network = FakeNetwork(unreachable_for_an_hour)
    with pytest.raises(ClientError) as raised:
        follow(network.api.client, "trc_1", idle_timeout_ms=3000, interval_ms=200)
    assert raised.value.code == "inactivity_timeout"
    assert network.now == pytest.approx(13, abs=0.3)


def test_an_idle_timeout_of_zero_never_expires():
    assert (
        follow(FakeNetwork(unreachable_for_an_hour).api.client, "trc_1", idle_timeout_ms=0).result["status"]
        == "completed"
    )


def test_a_total_timeout_ends_the_wait():
    network = FakeNetwork(lambda request, now: RUNNING, timeout_ms=90_500)
    with pytest.raises(ClientError) as raised:
        follow(network.api.client, "trc_1")
    assert (raised.value.code, network.now) == ("wait_timeout", pytest.approx(90.5, abs=0.01))


def test_a_refusal_ends_the_wait_at_once():
    network = FakeNetwork(lambda request, now: (401, {"error": {"code": "unauthenticated"}}))
    with pytest.raises(ClientError) as raised:
        follow(network.api.client, "trc_1")
    assert (raised.value.code, len(network.requests)) == ("unauthenticated", 1)
