"""Measure throughput under full load from wrk, and the memory of idle streams and WebSockets."""

import socket
import subprocess
import time
from contextlib import ExitStack
from typing import NamedTuple

from bench.proxies.testbed import CONFIGS, RunningProxy, Testbed, find

CONNECTIONS = 64
_UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"


class IdleKind(NamedTuple):
    """The bytes of one kind of long-lived connection."""

    path: str
    request_lines: bytes
    response_head: bytes
    # What the backend sends before the measurement and after it.
    first: bytes
    last: bytes
    # What the client sends back, both times.
    reply: bytes = b""


STREAM = IdleKind(
    "/v1/stream",
    b"",
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n",
    b"data: first\n\n",
    b"data: last\n\n",
)
# The key and its answer are the example of RFC 6455. The client's frame has a mask of zeros.
WEBSOCKET = IdleKind(
    "/v1/socket",
    _UPGRADE + b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n",
    b"HTTP/1.1 101 Switching Protocols\r\n%bSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
    % _UPGRADE,
    b"\x81\x05first",
    b"\x81\x04last",
    b"\x81\x85\0\0\0\0reply",
)


def requests_per_cpu_second(
    testbed: Testbed,
    running: RunningProxy,
    path: str,
    expected: bytes,
    seconds: int,
    *,
    numbered: bool = False,
) -> float:
    """With `numbered`, each request has a header that no other has, in this run or an earlier one."""
    requests, body = testbed.folder / "requests", testbed.folder / "expected"
    requests.write_bytes(b"".join(running.requests(path)))
    body.write_bytes(expected)
    command = [find("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(CONFIGS / "wrk.lua")]
    command += [f"http://127.0.0.1:{running.port}", "--", str(requests), str(body)]
    command += [f"X-Number: {time.time_ns()}-"] if numbered else []
    # Empty the access log, which grows by megabytes a second.
    running.log.write_bytes(b"")
    is_uncached = running.proxy.login_ttl == 0 and path.startswith("/v1/")
    checks = running.login_checks() if is_uncached else 0
    before = running.cpu_seconds()
    output = subprocess.run(command, capture_output=True, check=True, timeout=seconds + 60).stdout
    used = running.cpu_seconds() - before
    count, wrong = map(int, output.split()[-2:])
    running.expect(count > 0 and not wrong, f"right answers to {path}, but {wrong} of {count} were not")
    running.expect(running.log.stat().st_size > 10 * count, "an access log")
    if is_uncached:
        # Not quite all: concurrent requests with one login share a check.
        running.expect(running.login_checks() - checks >= 0.95 * count, "a login check for each request")
    return count / used


def bytes_per_idle_stream(testbed: Testbed, running: RunningProxy, count: int, kind: IdleKind) -> float:
    """The growth in resident memory per stream. Each stream delivers one message before and one after."""
    requests = [request[:-2] + kind.request_lines + b"\r\n" for request in running.requests(kind.path)]
    testbed.stream_source.settimeout(30)
    with ExitStack() as stack:

        def open_stream(number: int) -> tuple[socket.socket, socket.socket]:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", running.port), 30))
            client.sendall(requests[number % len(requests)])
            source = stack.enter_context(testbed.stream_source.accept()[0])
            source.settimeout(30)
            _read_until(running, source, b"\r\n\r\n")
            source.sendall(kind.response_head + kind.first)
            _read_until(running, client, kind.first)
            client.sendall(kind.reply)
            _read_until(running, source, kind.reply)
            return source, client

        # Warm up, so that one-time allocations are not counted as the cost of a stream.
        for number in range(20):
            open_stream(number)
        before = running.memory()
        streams = [open_stream(number) for number in range(count)]
        time.sleep(0.5)
        growth = running.memory() - before
        for source, client in streams:
            source.sendall(kind.last)
            client.sendall(kind.reply)
        for source, client in streams:
            _read_until(running, client, kind.last)
            _read_until(running, source, kind.reply)
    return growth / count


def _read_until(running: RunningProxy, end: socket.socket, marker: bytes) -> None:
    received = b""
    while marker not in received:
        data = end.recv(4096)
        running.expect(bool(data), "a stream to stay open")
        received += data
