"""Measure latency with requests at a fixed rate.

Each request is timed from when it was scheduled, not from when it was sent. A stall therefore counts for
every request that it delays (this avoids coordinated omission).
"""

import gc
import gzip
import random
import select
import socket
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from time import perf_counter

from httptools import HttpResponseParser

from bench.proxies.testbed import RunningProxy, Testbed

CONNECTIONS = 64
POLLERS = 10
WARM_UP_SECONDS = 0.5
# New logins come into use at this rate, and each is used for half a second. Misses of the login cache are
# then spread evenly, as with 500 users whose 5 s entries expire at different times. Otherwise they would all
# happen at the start of the run.
NEW_LOGINS_PER_SECOND = 100


class _RequestGroup:
    """One kind of request: its schedule, its idle connections, and the responses received."""

    def __init__(self, schedule: Iterable[tuple[float, bytes]]) -> None:
        self.schedule = deque(schedule)
        self.idle: deque[_Client] = deque()
        self.responses: list[tuple[float, float, int, bytes]] = []


class _Client:
    def __init__(self, connection: socket.socket, group: _RequestGroup, clock: Callable[[], float]) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self._group, self._clock = connection, group, clock
        self.due: float | None = None
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self.parser = HttpResponseParser(self)
        group.idle.append(self)

    def fileno(self) -> int:
        return self.socket.fileno()

    def on_message_complete(self) -> None:
        assert self.due is not None
        waited = self._clock() - self.due
        self._group.responses.append(
            (self.due, waited, self.parser.get_status_code(), b"".join(self._pieces))
        )
        self._pieces.clear()
        self.due = None
        self._group.idle.append(self)


def p99_seconds(
    testbed: Testbed, running: RunningProxy, rate: int, seconds: int, *, polled: bool = False
) -> float:
    """The p99 latency of small signed-in requests. If `polled`, ten users also poll the trace each second."""
    rng, end = random.Random(0), WARM_UP_SECONDS + seconds
    requests, polls = running.requests("/v1/small"), running.requests("/v1/trace")

    def pick_request(due: float) -> bytes:
        return requests[int((due + rng.random() / 2) * NEW_LOGINS_PER_SECOND) % len(requests)]

    small = _RequestGroup((n / rate, pick_request(n / rate)) for n in range(int(end * rate)))
    traces = _RequestGroup(
        (n / POLLERS, polls[n % POLLERS]) for n in range(int(end * POLLERS) if polled else 0)
    )
    with ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        _send_on_schedule(stack, running, {small: CONNECTIONS, traces: POLLERS if polled else 0})
    right = {(status, body) for _, _, status, body in small.responses} == {(200, testbed.content.small)}
    running.expect(right, "correct responses at a fixed rate")
    for status, body in {(status, body) for _, _, status, body in traces.responses}:
        running.expect(status == 200 and gzip.decompress(body) == testbed.content.trace, "the whole trace")
    waits = sorted(waited for due, waited, _, _ in small.responses if due >= WARM_UP_SECONDS)
    return waits[len(waits) * 99 // 100]


def _send_on_schedule(stack: ExitStack, running: RunningProxy, groups: dict[_RequestGroup, int]) -> None:
    def clock() -> float:
        return perf_counter() - start

    for group, count in groups.items():
        for _ in range(count):
            _Client(
                stack.enter_context(socket.create_connection(("127.0.0.1", running.port), 30)), group, clock
            )
    busy: set[_Client] = set()
    start = perf_counter()
    while busy or any(group.schedule for group in groups):
        for group in groups:
            while group.schedule and group.idle and group.schedule[0][0] <= clock():
                client = group.idle.popleft()
                client.due, request = group.schedule.popleft()
                client.socket.sendall(request)
                busy.add(client)
        next_due = [group.schedule[0][0] for group in groups if group.schedule and group.idle]
        # `select`, because asyncio and uvloop round a timeout up to a whole millisecond.
        ready, _, _ = select.select(busy, [], [], max(min(next_due) - clock(), 0) if next_due else 30)
        running.expect(bool(ready or next_due), "a response within 30 s")
        for client in ready:
            data = client.socket.recv(65536)
            running.expect(bool(data), "a connection to stay open")
            client.parser.feed_data(data)
            if client.due is None:
                busy.remove(client)
