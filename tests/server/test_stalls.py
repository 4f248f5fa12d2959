"""A timeout measures the peer's delay. Time in which the edge itself could not run does not count."""

import asyncio
import signal

import pytest

from edge.logins import identify
from edge.server.upstream import pool
from edge.timeouts import peer_timeout
from tests.rig import Serve
from tests.wire import SIGNED_IN, Client, ask, busy_loop, raw_response


async def test_a_silent_peer_still_times_out_on_a_busy_event_loop():
    async with busy_loop(0.02):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(30) as outer_timeout, peer_timeout(0.01):
                await asyncio.Event().wait()
    assert not outer_timeout.expired()


async def test_a_busy_event_loop_does_not_time_out_the_login_check_or_the_backend(
    start_edge, backend, monkeypatch
):
    monkeypatch.setattr("edge.gate.build.CHECK_SECONDS", 0.2)
    monkeypatch.setattr(identify, "CHECK_SECONDS", 0.2)
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.1)
    edge = await start_edge()
    async with busy_loop(0.06):
        responses = await asyncio.gather(*(ask(edge, "GET", "/v1/x", SIGNED_IN) for _ in range(20)))
    assert ([response.status for response in responses], len(backend.checks)) == ([200] * 20, 1)


async def test_a_suspended_process_reads_pending_data_before_it_applies_its_timeouts(
    backend, policy_file, bundle
):
    waiting, suspended = asyncio.Semaphore(0), asyncio.Event()

    async def respond_once_suspended(request, writer):
        waiting.release()
        await suspended.wait()
        await request.read_body()
        writer.write(backend.login_response(request) if request.target == "/auth/session" else raw_response())

    backend.reply = backend.check_reply = respond_once_suspended
    flags = ["--policy", policy_file, "--static", bundle, "--head-timeout", 2, "--stall-timeout", 2]
    with Serve(backend.url, *flags) as edge:
        async with (
            Client(edge.port) as head,
            Client(edge.port) as upload,
            Client(edge.port) as login,
            Client(edge.port) as silence,
        ):
            head.writer.write(b"GET /health HTTP/1.1\r\n")
            upload.send("POST", "/open", [("Content-Length", 2)])
            upload.writer.write(b"a")
            login.send("GET", "/v1/x", SIGNED_IN)
            silence.send("GET", "/open/impatient")
            for _ in range(3):
                await waiting.acquire()
            edge.process.send_signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(0.1)
                suspended.set()
                head.writer.write(b"Host: a\r\n\r\n")
                upload.writer.write(b"b")
                await asyncio.sleep(identify.CHECK_SECONDS + 0.3)
            finally:
                edge.process.send_signal(signal.SIGCONT)
            assert [(await each.receive()).status for each in (head, upload, login, silence)] == [200] * 4
