"""A time-out measures the peer. Time in which the edge itself could not run is held against nobody."""

import asyncio
import signal

import pytest

from edge.logins import identify
from edge.server.upstream import pool
from edge.timeouts import peer_timeout
from tests.rig import Serve
from tests.wire import SIGNED_IN, Client, answer, ask, busy_loop


async def test_a_silent_peer_still_runs_out_of_time_on_a_busy_loop():
    async with busy_loop(0.02):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(30) as backstop, peer_timeout(0.01):
                await asyncio.Event().wait()
    assert not backstop.expired()


async def test_a_busy_loop_is_not_taken_for_a_slow_login_check_or_backend(start_edge, backend, monkeypatch):
    monkeypatch.setattr("edge.gate.build.CHECK_SECONDS", 0.2)
    monkeypatch.setattr(identify, "CHECK_SECONDS", 0.2)
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.1)
    edge = await start_edge()
    async with busy_loop(0.06):
        answers = await asyncio.gather(*(ask(edge, "GET", "/v1/x", SIGNED_IN) for _ in range(20)))
    assert ([got.status for got in answers], len(backend.checks)) == ([200] * 20, 1)


async def test_a_process_that_was_frozen_reads_what_came_meanwhile_before_it_gives_up(
    backend, policy_file, bundle
):
    waiting, frozen = asyncio.Semaphore(0), asyncio.Event()

    async def once_frozen(request, writer):
        waiting.release()
        await frozen.wait()
        await request.read_body()
        writer.write(backend.whose(request) if request.target == "/auth/session" else answer())

    backend.reply = backend.check_reply = once_frozen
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
                frozen.set()
                head.writer.write(b"Host: a\r\n\r\n")
                upload.writer.write(b"b")
                await asyncio.sleep(identify.CHECK_SECONDS + 0.3)
            finally:
                edge.process.send_signal(signal.SIGCONT)
            assert [(await each.receive()).status for each in (head, upload, login, silence)] == [200] * 4
