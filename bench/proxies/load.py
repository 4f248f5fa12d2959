"""Measure throughput under full load from wrk, and the memory of idle streams."""

import socket
import subprocess
import time
from contextlib import ExitStack

from bench.proxies.testbed import CONFIGS, RunningProxy, Testbed, find

CONNECTIONS = 64
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


def requests_per_cpu_second(
    testbed: Testbed, running: RunningProxy, path: str, expected: bytes, seconds: int
) -> float:
    requests, body = testbed.folder / "requests", testbed.folder / "expected"
    requests.write_bytes(b"".join(running.requests(path)))
    body.write_bytes(expected)
    command = [find("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(CONFIGS / "wrk.lua")]
    command += [f"http://127.0.0.1:{running.port}", "--", str(requests), str(body)]
    # Empty the access log, which grows by megabytes a second.
    running.log.write_bytes(b"")
    before = running.cpu_seconds()
    output = subprocess.run(command, capture_output=True, check=True, timeout=seconds + 60).stdout
    used = running.cpu_seconds() - before
    count, wrong = map(int, output.split()[-2:])
    running.expect(count > 0 and not wrong, f"right answers to {path}, but {wrong} of {count} were not")
    running.expect(running.log.stat().st_size > 10 * count, "an access log")
    return count / used


def bytes_per_idle_stream(testbed: Testbed, running: RunningProxy, count: int) -> float:
    """The growth in resident memory per stream. Each stream delivers one event before and one after."""
    requests = running.requests("/v1/stream")
    testbed.stream_source.settimeout(30)
    with ExitStack() as stack:

        def open_stream(number: int) -> tuple[socket.socket, socket.socket]:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", running.port), 30))
            client.sendall(requests[number % len(requests)])
            source = stack.enter_context(testbed.stream_source.accept()[0])
            source.settimeout(30)
            _read_until(running, source, b"\r\n\r\n")
            source.sendall(_STREAM_HEAD + b"data: first\n\n")
            _read_until(running, client, b"data: first\n\n")
            return source, client

        # Warm up, so that one-time allocations are not counted as the cost of a stream.
        for number in range(20):
            open_stream(number)
        before = running.memory()
        streams = [open_stream(number) for number in range(count)]
        time.sleep(0.5)
        growth = running.memory() - before
        for source, _ in streams:
            source.sendall(b"data: last\n\n")
        for _, client in streams:
            _read_until(running, client, b"data: last\n\n")
    return growth / count


def _read_until(running: RunningProxy, end: socket.socket, marker: bytes) -> None:
    received = b""
    while marker not in received:
        data = end.recv(4096)
        running.expect(bool(data), "a stream to stay open")
        received += data
