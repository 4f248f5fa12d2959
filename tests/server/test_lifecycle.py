"""Embedding the edge, and stopping it."""

import asyncio
import signal
import socket
from contextlib import AsyncExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge.server import Settings, StartError, start
from tests.rig import free_port
from tests.wire import SIGNED_IN, STREAM_HEAD, STREAM_TYPES, Client, ask, chunk, raw_response, until


async def test_an_embedded_edge_prints_nothing_sets_no_signal_handler_and_leaks_nothing(
    start_edge, backend, capfd
):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    tasks = asyncio.all_tasks()
    edge = await start_edge(admin_port=0)
    backend.reply = STREAM_HEAD
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    async with Client(edge.port) as streaming, Client(edge.port) as waiting, Client(edge.port) as idle:
        streaming.send("GET", "/v1/x", SIGNED_IN)
        await streaming.head()
        backend.reply = b""
        waiting.send("GET", "/open")
        await until(lambda: len(backend.seen) == 2)
        await asyncio.gather(edge.close(), edge.close())
        await edge.close()
        assert [await client.closed() for client in (streaming, waiting, idle)] == [chunk(b""), b"", b""]
    for port in (edge.port, edge.admin_port):
        socket.create_server(("127.0.0.1", port)).close()
    await until(lambda: asyncio.all_tasks() <= tasks | {asyncio.current_task()})
    assert capfd.readouterr() == ("", "")


async def test_a_failed_start_releases_its_ports_and_tasks(start_edge, backend):
    port, tasks = free_port(), asyncio.all_tasks()
    with pytest.raises(StartError, match=f"port {backend.port}: Address already in use"):
        await start_edge(port=port, admin_port=backend.port)
    socket.create_server(("127.0.0.1", port)).close()
    assert asyncio.all_tasks() == tasks


async def test_a_drain_ends_streams_finishes_requests_and_fails_the_readiness_probe(start_edge, backend):
    edge = await start_edge(admin_port=0, grace=60)
    may_respond = asyncio.Event()

    async def reply(request, writer):
        if request.target != "/open/stream":
            await may_respond.wait()
        writer.write(raw_response(b"finished") if request.target == "/open/slow" else STREAM_HEAD)

    backend.reply = reply
    async with Client(edge.port) as stream, Client(edge.port) as slow, Client(edge.port) as late:
        for client, path in ((stream, "/open/stream"), (slow, "/open/slow"), (late, "/open/late-stream")):
            client.send("GET", path)
        await stream.head()
        await until(lambda: len(backend.seen) == 3)
        draining = asyncio.create_task(edge.drain())
        assert await stream.closed() == chunk(b"")
        async with Client(edge.admin_port) as probe:
            probes = [(await probe.ask("GET", f"/health/{name}")).status for name in ("ready", "live")]
        assert (probes, draining.done()) == ([503, 200], False)
        may_respond.set()
        response = await slow.receive()
        assert (response.body, response.get("connection"), (await late.receive()).body) == (
            b"finished",
            "close",
            b"",
        )
        await asyncio.wait_for(draining, 20)


@pytest.mark.parametrize("media_type", STREAM_TYPES)
async def test_every_stream_type_is_uncompressed_counted_and_ended_by_a_drain(
    start_edge, backend, media_type
):
    edge = await start_edge(grace=600, admin_port=0)
    backend.reply = STREAM_HEAD.replace(b"text/event-stream", media_type.encode()) + chunk(b"{}\n")
    async with Client(edge.port) as client, Client(edge.admin_port) as admin:
        client.send("GET", "/open/packed", [("Accept-Encoding", "gzip")])
        pieces = (await client.head()).pieces()
        assert await anext(pieces) == b"{}\n"
        assert b"hwlab_edge_streams 1.0" in (await admin.ask("GET", "/metrics")).body
        await asyncio.wait_for(edge.drain(), 20)
        assert [piece async for piece in pieces] == []
    await until(lambda: edge.log)
    assert (edge.log[0]["status"], edge.log[0]["whole"]) == (200, False)


@pytest.mark.parametrize(
    "file_header", [b"ETag: W/1", b"Last-Modified: x", b"Content-Disposition: attachment"]
)
async def test_a_drain_lets_a_json_lines_download_finish(edge, backend, file_header):
    async def download(request, writer):
        writer.write(
            STREAM_HEAD.replace(b"text/event-stream", b"application/jsonl\r\n" + file_header) + chunk(b"1\n")
        )
        await asyncio.sleep(0.5)
        writer.write(chunk(b"2\n") + chunk(b""))

    backend.reply = download
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        response = await client.head()
        await edge.drain()
        assert (await response.read_body()).body == b"1\n2\n"


async def test_an_ndjson_stream_that_begins_during_a_drain_is_reset_not_sent_as_an_empty_body(edge, backend):
    async def late(request, writer):
        await asyncio.sleep(0.5)
        writer.write(STREAM_HEAD.replace(b"text/event-stream", b"application/x-ndjson"))

    backend.reply = late
    pending = asyncio.create_task(ask(edge, "GET", "/open"))
    await until(lambda: backend.seen)
    await edge.drain()
    with pytest.raises(ConnectionResetError):
        await pending


async def test_a_drain_resets_an_ndjson_stream_that_is_in_the_middle_of_a_line(start_edge, backend):
    edge = await start_edge(grace=600)
    backend.reply = STREAM_HEAD.replace(b"text/event-stream", b"application/x-ndjson") + chunk(b"1\n23")
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        pieces = (await client.head()).pieces()
        assert await anext(pieces) == b"1\n23"
        await asyncio.wait_for(edge.drain(), 20)
        with pytest.raises(ConnectionResetError):
            await anext(pieces)


async def test_shutdown_succeeds_when_a_streams_client_has_half_closed_its_connection(edge, backend):
    backend.reply = STREAM_HEAD + chunk(b"x" * (32 << 20))
    with socket.create_connection(("127.0.0.1", edge.port)) as client:
        client.sendall(b"GET /open HTTP/1.1\r\nHost: a\r\n\r\n")
        await asyncio.sleep(0.5)
        client.shutdown(socket.SHUT_WR)
        await asyncio.sleep(0.2)
        await edge.close()
    assert [entry["status"] for entry in await until(lambda: edge.log)] == [200]


async def test_a_client_that_disconnects_during_the_login_check_is_logged(edge, backend):
    backend.check_reply = lambda *_: asyncio.Event().wait()
    async with Client(edge.port) as client:
        client.send("GET", "/v1/things", SIGNED_IN)
        await until(lambda: backend.checks)
    (entry,) = await until(lambda: edge.log)
    assert (entry["status"], entry["route"], entry["code"], backend.seen) == (499, "api", None, [])


async def test_an_exception_in_on_access_loses_no_other_log_entry(backend, policy_file, caplog):
    paths = []

    def on_access(entry):
        paths.append(entry["path"])
        raise RuntimeError("the embedder's fault")

    settings = Settings(upstream=backend.url, port=0, policy=policy_file)
    async with await start(settings, on_access=on_access) as edge, AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(Client(edge.port)) for _ in range(5)]
        await asyncio.gather(*(client.ask("GET", "/health") for client in clients))
    assert paths == ["/health"] * 5
    assert caplog.text.count("on_access failed") == 1


async def test_a_request_that_exceeds_the_grace_period_is_reset(start_edge, backend):
    edge = await start_edge(grace=0.2)
    backend.reply = STREAM_HEAD.replace(b"text/event-stream", b"application/json") + chunk(b"[1,")
    async with Client(edge.port) as client:
        client.send("GET", "/open")
        response = await client.head()
        await edge.drain()
        with pytest.raises(ConnectionResetError):
            await response.read_body()


async def test_the_probes_succeed_while_the_backend_is_down(start_edge):
    edge = await start_edge(upstream=f"http://127.0.0.1:{free_port()}", admin_port=0)
    assert (await ask(edge, "GET", "/open")).status == 502
    async with Client(edge.admin_port) as probe:
        paths = ("/health/ready", "/health/live", "/open")
        assert [(await probe.ask("GET", path)).status for path in paths] == [200, 200, 404]


async def test_metrics_are_labelled_by_route_and_not_served_on_the_public_port(start_edge):
    edge = await start_edge(admin_port=0)
    for path in ("/v1/one", "/v1/two", "/open/three", "/metrics"):
        assert b"hwlab_edge" not in (await ask(edge, "GET", path, SIGNED_IN)).body
    await ask(edge, "GET", "/v1/four")
    async with Client(edge.admin_port) as admin:
        text = (await admin.ask("GET", "/metrics")).body.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counted = {
        tuple(sample.labels[name] for name in ("route", "verdict", "status", "code")): sample.value
        for sample in samples
        if sample.name == "hwlab_edge_requests_total"
    }
    assert counted == {
        ("api", "forward", "200", ""): 2,
        ("open", "forward", "200", ""): 1,
        ("none", "local", "200", ""): 1,
        ("api", "refuse", "401", "unauthenticated"): 1,
    }
    assert 'hwlab_edge_upstream_seconds_count{route="api"} 2.0' in text
    assert 'hwlab_edge_login_checks_total{result="valid"} 1.0' in text
