import asyncio
import io
import json
import subprocess
import sys

import aiohttp
import pytest

from edge.devapi import BackendError, Options, start_backend
from tests.devapi.api_client import CHAT
from tests.wire import Client


@pytest.fixture
async def backend(tmp_path):
    running = await start_backend(tmp_path / "data", options=Options(pace=0))
    yield running
    await running.close()


@pytest.fixture
async def http(backend, me):
    async with aiohttp.ClientSession(backend.url, headers=me.headers) as client:
        yield client


def parse_stream(text):
    return [dict(line.split(": ", 1) for line in block.split("\n")) for block in text.split("\n\n")[:-1]]


async def test_the_port_and_the_direct_call_give_the_same_bytes(http, api, me, session):
    target = f"{CHAT}/result/{(await me.turn(session, '你好'))['traceId']}"
    assert await (await http.get(target)).read() == (await api.handle("GET", target, me.headers)).body


async def test_the_stream_sends_events_as_they_come_and_can_resume(http, me, session):
    trace_id = await me.send(session, "long turn")
    stream = await http.get(f"{CHAT}/trace/{trace_id}/stream")
    early = await stream.content.readuntil(b"round 2")
    await me.post(f"{CHAT}/cancel", traceId=trace_id)
    *events, end = parse_stream((early + await stream.read()).decode())
    assert [json.loads(event["data"]) for event in events] == (await me.trace(trace_id))["events"]
    assert (end["event"], json.loads(end["data"])["status"]) == ("end", "canceled")

    resumed = await http.get(stream.url.path, headers={"Last-Event-ID": events[-2]["id"]})
    assert parse_stream(await resumed.text()) == [events[-1], end]
    assert (await http.get(stream.url.path, headers={"Last-Event-ID": "x"})).status == 400


async def test_closing_ends_open_streams_and_can_be_repeated(backend, http, me, session):
    stream = await http.get(f"{CHAT}/trace/{await me.send(session, 'long turn')}/stream")
    await backend.close()
    await backend.close()
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()


async def test_a_port_in_use_is_named(backend, tmp_path):
    with pytest.raises(BackendError, match=f"{backend.port}: Address already in use"):
        await start_backend(tmp_path / "other", port=backend.port)


async def test_a_large_body_is_refused_and_expect_100_continue_works(http):
    assert (await http.post(CHAT, data=io.BytesIO(b" " * 2_000_000))).status == 413
    assert (
        await asyncio.wait_for(http.post("/v1/agent/sessions", json={}, expect100=True), 30)
    ).status == 201


def test_a_scripted_turn_in_process_loads_no_network_library(tmp_path):
    code = """
import asyncio, pathlib, sys
from edge.devapi import CloudApi, Options
from tests.devapi.api_client import ApiClient

async def main():
    me = ApiClient(CloudApi(pathlib.Path(sys.argv[1]), Options(pace=0)), "engineer")
    print((await me.turn(await me.new_session(), "hi"))["status"], {"aiohttp", "jwt"} & set(sys.modules))

asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "completed set()\n"


async def test_a_trailer_is_not_the_next_requests_credential(backend):
    async with Client(backend.port) as client:
        client.send("POST", "/auth/logout", [("Transfer-Encoding", "chunked")])
        client.writer.write(f"0\r\nX-Api-Key: {backend.accounts[0].api_key}\r\n\r\n".encode())
        client.send("GET", "/v1/device-pods")
        assert (await client.receive()).get("connection") == "close"
        assert await client.closed() == b""
