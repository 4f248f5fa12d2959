"""What the recorder drops when its memory is full, and how it reports the loss."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack

import pytest
from multidict import CIMultiDict

from edge.gate.context import RequestContext
from edge.http.messages import Request
from edge.policies import SHIPPED_POLICY, decide, load_policy, match
from edge.traffic.record import recording as record
from edge.traffic.replay.capture import read_capture
from tests.traffic.record.test_recording import redactor_process
from tests.wire import STREAM_HEAD, Client, ask, chunk, raw_response, until

BUDGET = 2**18
EVENT = b"data: " + b"a " * 508 + b"\n\n"
FULL = "the recorder's memory was full"
PADDING = [("X-Padding", "a " * 10_000)]


@pytest.fixture(autouse=True)
def small_budget(monkeypatch, caplog):
    monkeypatch.setattr(record, "MAX_BACKLOG_BYTES", BUDGET)
    caplog.set_level(logging.INFO, "edge")


@pytest.fixture
def open_streams(backend):
    async def open_all(stack, edge, count, events, headers=()):
        async def stream(request, writer):
            writer.write(STREAM_HEAD + chunk(EVENT) * events)
            await asyncio.Future()

        backend.reply = stream
        for _ in range(count):
            client = await stack.enter_async_context(Client(edge.port))
            client.send("GET", "/open/events", headers)
            pieces, left = (await client.head()).pieces(), events * len(EVENT)
            while left:
                left -= len(await anext(pieces))
        backend.reply = raw_response()

    return open_all


def entries_at(capture, target):
    return [exchange.entry for exchange in capture.exchanges if exchange.target == target]


def totals(written, left_out, bodies):
    return (
        f"ended; entries written: {written}, entries left out: {left_out}, bodies cut or left out: {bodies}\n"
    )


async def test_open_streams_make_room_for_small_exchanges(recording_edge, open_streams, caplog):
    async with recording_edge(max_body=BUDGET // 8) as edge, AsyncExitStack() as stack:
        await open_streams(stack, edge, 8, events=32)
        for _ in range(5):
            await ask(edge, "POST", "/open/small", body=b"hello")
        await until(lambda: edge.capture.read_bytes().count(b"/open/small") == 5)
        assert caplog.text.count(f"missing data: {FULL}") == 1
    capture = read_capture(edge.capture, bodies=True)
    small = entries_at(capture, "/open/small")
    assert [(each.request.body, each.response.body) for each in small] == [(b"hello", b"ok")] * 5
    streams = [each.response for each in entries_at(capture, "/open/events")]
    cut = [each for each in streams if each.body != EVENT * 32]
    assert len(streams) == 8 and {each.missing_reason for each in cut} == {FULL}
    assert all(each.body and each.body == EVENT * each.body.count(EVENT) for each in cut)
    assert totals(13, 0, len(cut)) in caplog.text
    assert capture.notes() == [f"The recorder had to cut or leave out {len(cut)} bodies."]


async def test_the_heads_of_open_exchanges_are_inside_the_limit(recording_edge, open_streams, caplog):
    async with recording_edge() as edge, AsyncExitStack() as stack:
        await open_streams(stack, edge, 30, events=0, headers=PADDING)
        await ask(edge, "POST", "/open/small", body=b"hello")
    capture = read_capture(edge.capture, bodies=True)
    kept = len(entries_at(capture, "/open/events"))
    assert 0 < kept <= BUDGET // 20_000 and kept + capture.file_info.lost == 30
    assert entries_at(capture, "/open/small")[0].request.body == b"hello"
    assert totals(kept + 1, 30 - kept, 0) in caplog.text


@pytest.mark.parametrize("place", ["target", "request headers", "response headers"])
async def test_the_heads_of_waiting_exchanges_are_inside_the_limit(recording_edge, backend, place):
    async with recording_edge() as edge:
        (child := redactor_process()).suspend()
        backend.reply = raw_response(headers=PADDING if place == "response headers" else ())
        target = "/open/a?" + "a+" * 10_000 * (place == "target")
        for _ in range(30):
            await ask(edge, "GET", target, PADDING if place == "request headers" else ())
        backend.reply = raw_response()
        await ask(edge, "POST", "/open/small", body=b"hello")
        child.resume()
    capture = read_capture(edge.capture, bodies=True)
    kept = len(capture.exchanges) - 1
    # One more entry was in the writer thread, outside the limit.
    assert 0 < kept <= BUDGET // 20_000 + 1 and kept + capture.file_info.lost == 30
    assert entries_at(capture, "/open/small")[0].request.body == b"hello"


async def test_memory_is_free_again_once_entries_are_written(recording_edge, caplog):
    async with recording_edge() as edge:
        for count in range(1, 21):
            await ask(edge, "POST", "/open/a", PADDING, body=b"a " * (BUDGET // 4))
            await until(lambda count=count: edge.capture.read_bytes().count(b"/open/a") == count)
    assert totals(20, 0, 0) in caplog.text and "missing" not in caplog.text


async def test_bodies_past_their_limit_are_counted_and_logged_once(recording_edge, caplog):
    async with recording_edge(max_body=1000) as edge:
        for size in (1000, 1001, 1001):
            await ask(edge, "POST", "/open/a", body=b"x" * size)
        await ask(edge, "GET", "/")
    assert caplog.text.count("it is larger than 1,000 bytes") == 1
    assert totals(4, 0, 2) in caplog.text


async def test_a_body_that_masks_make_too_large_is_left_out(recording_edge, monkeypatch):
    monkeypatch.setattr(record, "MAX_BACKLOG_BYTES", 2**27)
    monkeypatch.setattr(record, "CLOSE_SECONDS", 120)
    text = json.dumps({"token": [1] * 500_000}, separators=(",", ":"))
    for _ in range(5):
        text = json.dumps([text])
    async with recording_edge() as edge:
        await ask(edge, "POST", "/open/large", body=text.encode())
    (exchange,) = read_capture(edge.capture, bodies=True).exchanges
    assert exchange.entry.request.missing_reason == "it is larger than 33,554,432 bytes once cleaned"


def test_an_exchange_that_is_still_open_at_the_end_is_counted(tmp_path, caplog):
    recording = record.Recording(path := tmp_path / "a.har")
    decision = decide(match(load_policy(SHIPPED_POLICY), "GET", "/v1/a"), "user")
    tap = recording(
        RequestContext(
            Request("GET", "/v1/a", CIMultiDict(), "::1"), "req_1", client="::1", decision=decision
        )
    )
    recording.close()
    tap.response_body(b"late")
    tap.end(False)
    assert read_capture(path).file_info.lost == 1
    assert totals(0, 1, 0) in caplog.text
