import pytest

from edge.client.errors import ClientError, no_answer
from edge.client.follow import follow
from tests.client.fakes import Line

HOUR = 3600
RUNNING = 202, {"status": "running"}


def ended(request):
    return 200, {"accepted": True, "status": "completed", "from": request.target.split("/")[-2]}


def test_a_turn_of_ten_hours_survives_with_an_outage_every_hour():
    def serve(request, now):
        if now >= 10 * HOUR:
            return ended(request)
        if 600 < now % HOUR < 720:
            raise no_answer("edge_unreachable", "down", sent=False)
        if 720 <= now % HOUR < 780:
            return 404, b"<html>no such tunnel</html>"
        return (503, {"error": {"code": "overloaded"}}) if 780 <= now % HOUR < 1500 else RUNNING

    line = Line(serve)
    result, trace = follow(line.api.connection, "trc_1")
    assert (result["from"], trace["from"]) == ("result", "trace")
    assert 10 * HOUR <= line.now < 10 * HOUR + 2
    assert len(line.requests) > 25_000


def goes_silent(request, now):
    if 10 < now < HOUR:
        raise no_answer("connection_lost", "down")
    return RUNNING if now <= 10 else ended(request)


def test_the_wait_ends_one_window_after_the_last_answer():
    line = Line(goes_silent)
    with pytest.raises(ClientError) as raised:
        follow(line.api.connection, "trc_1", window_ms=3000, interval_ms=200)
    assert raised.value.code == "inactivity_timeout"
    assert line.now == pytest.approx(13, abs=0.3)


def test_a_window_of_zero_waits_out_any_silence():
    assert follow(Line(goes_silent).api.connection, "trc_1", window_ms=0).result["status"] == "completed"


def test_a_total_time_out_holds_only_when_asked_for():
    line = Line(lambda request, now: RUNNING, timeout_ms=90_500)
    with pytest.raises(ClientError) as raised:
        follow(line.api.connection, "trc_1")
    assert (raised.value.code, line.now) == ("wait_timeout", pytest.approx(90.5, abs=0.01))


def test_a_refusal_ends_the_wait_at_once():
    line = Line(lambda request, now: (401, {"error": {"code": "unauthenticated"}}))
    with pytest.raises(ClientError) as raised:
        follow(line.api.connection, "trc_1")
    assert (raised.value.code, len(line.requests)) == ("unauthenticated", 1)
