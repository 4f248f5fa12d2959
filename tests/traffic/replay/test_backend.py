import json
from contextlib import asynccontextmanager

import pytest

from edge.gate.upstream import UpstreamRequest, UpstreamTimeout
from edge.server import Settings, start
from edge.traffic import CaptureError
from edge.traffic.replay.backend import RecordedBackend
from edge.traffic.replay.capture import read_capture
from tests.traffic.captures import SITE, entry, gate_info, save, truncated_stream
from tests.wire import ask

OLD, NEW = "trc_" + "0123456789ab" * 2, "trc_" + "ba9876543210" * 2


@pytest.fixture
def serving(tmp_path, bundle, backend):
    @asynccontextmanager
    async def running(*entries):
        recorded = RecordedBackend(read_capture(save(tmp_path, *entries), bodies=True))
        settings = Settings(upstream=backend.url, port=0, static=bundle)
        async with await start(settings, upstream=recorded, identity=recorded.identity) as edge:
            yield edge
        assert backend.seen == backend.checks == []

    return running


async def test_polls_get_their_responses_in_order_and_the_last_repeats(serving):
    polls = [entry(url=f"/v1/a?x=1&y=2&_={n}", response_body=n) for n in "123"]
    async with serving(*polls, entry(url="/v1/a?x=2", response_body="other")) as edge:
        assert (await ask(edge, "HEAD", "/v1/a?y=2&x=1")).status == 200
        assert [(await ask(edge, "GET", "/v1/a?y=2&x=1")).body for _ in range(4)] == [b"1", b"2", b"3", b"3"]
        missing = await ask(edge, "GET", "/v1/a?x=3")
        assert (missing.status, missing.json["error"]["code"]) == (404, "not_in_capture")
        assert (await ask(edge, "GET", "/v1/device-pods/a/leases")).error == (403, "route_denied")


async def test_a_turns_trace_is_never_older_than_its_result(serving):
    polls = [entry(url=f"/v1/{what}/{OLD}", response_body=n) for n in "123" for what in ("result", "trace")]
    async with serving(*polls) as edge:
        asked = ["result", "trace", "result", "result", "trace"]
        assert b"".join([(await ask(edge, "GET", f"/v1/{what}/{OLD}")).body for what in asked]) == b"11233"


async def test_a_write_advances_the_visit_and_the_browsers_id_is_used(serving):
    async with serving(
        *[entry(url="/v1/workspace", response_body={"active": None})] * 3,
        entry(
            "POST",
            "/v1/agent/chat",
            202,
            request_body={"traceId": OLD},
            response_body={"url": f"/result/{OLD}"},
        ),
        entry(url="/v1/workspace", response_body={"active": OLD}),
        entry(url=f"/v1/result/{OLD}", response_body={"traceId": OLD}),
    ) as edge:
        accepted = await ask(edge, "POST", "/v1/agent/chat", body=json.dumps({"traceId": NEW}).encode())
        assert (accepted.status, accepted.json) == (202, {"url": f"/result/{NEW}"})
        assert (await ask(edge, "GET", "/v1/workspace")).json == {"active": NEW}
        assert (await ask(edge, "GET", f"/v1/result/{NEW}")).json == {"traceId": NEW}


async def test_the_visitor_is_the_recorded_caller_from_the_start(serving):
    actor = {"id": "usr_admin", "role": "admin"}
    async with serving(
        entry(url="/auth/session", response_body={"actor": None}, **gate_info()),
        entry(url="/auth/session", response_body={"actor": actor}, **gate_info()),
        entry(url="/v1/a", status=401, **gate_info("refuse", 401, "unauthenticated")),
        entry(url="/v1/a", response_body="someone else's", **gate_info(role="user")),
        *[entry(url="/v1/a", response_body="mine", **gate_info(role="admin"))] * 2,
    ) as edge:
        assert (await ask(edge, "GET", "/auth/session")).json == {"actor": actor}
        assert (await ask(edge, "GET", "/v1/a")).body == b"mine"


async def test_a_capture_that_began_late_signs_in_the_workspaces_owner(serving):
    async with serving(
        entry(url="/v1/workbench/workspace", response_body={"workspace": {"ownerUserId": "usr_7"}})
    ) as edge:
        assert (await ask(edge, "GET", "/auth/session")).json["actor"]["id"] == "usr_7"


async def test_headers_describe_what_is_sent(serving):
    headers = {"Content-Encoding": "gzip", "Content-Length": "2", "Set-Cookie": "a=1\nb=2", "ETag": "x"}
    async with serving(
        entry(url="/v1/a", status=304, response_body=b"hello", response_headers=headers)
    ) as edge:
        got = await ask(edge, "GET", "/v1/a")
    assert (got.status, got.body, got.all("set-cookie")) == (200, b"hello", ["a=1", "b=2"])
    assert got.names.isdisjoint({"content-encoding", "etag"})


@pytest.mark.parametrize(
    ("location", "sent"),
    [
        (f"{SITE}/b?c", "/b?c"),
        ("/b", "/b"),
        ("https://idp.test/", None),
        ("//idp.test", None),
        ("/\t/idp.test", None),
    ],
)
async def test_no_redirect_leads_to_a_recorded_host(serving, location, sent):
    async with serving(entry(url="/v1/a", status=302, response_headers={"Location": location})) as edge:
        assert (await ask(edge, "GET", "/v1/a")).get("location") == sent


def test_a_capture_without_responses_is_refused(tmp_path):
    with pytest.raises(CaptureError, match="holds no answer from a backend"):
        RecordedBackend(read_capture(save(tmp_path, entry(status=0)), bodies=True))


async def test_a_stream_that_the_recorder_truncated_times_out_after_its_last_event(tmp_path):
    raw = entry(url="/v1/events", **gate_info(role="user"))
    raw["response"]["content"] = truncated_stream()
    recorded = RecordedBackend(read_capture(save(tmp_path, raw), bodies=True))
    incoming = await recorded.send(UpstreamRequest("GET", "/v1/events", [], idle_timeout=0.01))
    assert (incoming.whole(), await incoming.read()) == (None, b"data: 1\n\n")
    with pytest.raises(UpstreamTimeout):
        await incoming.read()
