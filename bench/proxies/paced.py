"""Requests at a fixed rate. Each is timed from when it was due, so a stall counts for all that it delays."""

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

from bench.proxies.testbed import Lab, Running

CONNECTIONS = 64
POLLERS = 10
WARM_UP_SECONDS = 0.5
# Logins come and go at this rate, each for half a second. A cache then misses as steadily as with 500
# people whose 5 s ran out at different times, and not all at once when the run starts.
NEW_LOGINS_PER_SECOND = 100


class _Lane:
    """One kind of request: its timetable, its connections, and how it fared."""

    def __init__(self, timetable: Iterable[tuple[float, bytes]]) -> None:
        self.timetable = deque(timetable)
        self.idle: deque[_Client] = deque()
        self.answers: list[tuple[float, float, int, bytes]] = []


class _Client:
    def __init__(self, connection: socket.socket, lane: _Lane, clock: Callable[[], float]) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self._lane, self._clock = connection, lane, clock
        self.due: float | None = None
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self.parser = HttpResponseParser(self)
        lane.idle.append(self)

    def fileno(self) -> int:
        return self.socket.fileno()

    def on_message_complete(self) -> None:
        assert self.due is not None
        waited = self._clock() - self.due
        self._lane.answers.append((self.due, waited, self.parser.get_status_code(), b"".join(self._pieces)))
        self._pieces.clear()
        self.due = None
        self._lane.idle.append(self)


def p99_seconds(lab: Lab, running: Running, rate: int, seconds: int, *, polled: bool = False) -> float:
    """Of small signed-in requests. If `polled`, ten people each fetch the trace once a second meanwhile."""
    rng, end = random.Random(0), WARM_UP_SECONDS + seconds
    requests, polls = running.requests("/v1/small"), running.requests("/v1/trace")

    def someone(due: float) -> bytes:
        return requests[int((due + rng.random() / 2) * NEW_LOGINS_PER_SECOND) % len(requests)]

    small = _Lane((n / rate, someone(n / rate)) for n in range(int(end * rate)))
    traces = _Lane((n / POLLERS, polls[n % POLLERS]) for n in range(int(end * POLLERS) if polled else 0))
    with ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        _drive(stack, running, {small: CONNECTIONS, traces: POLLERS if polled else 0})
    right = {(status, body) for _, _, status, body in small.answers} == {(200, lab.content.small)}
    running.expect(right, "right answers at a fixed rate")
    for status, body in {(status, body) for _, _, status, body in traces.answers}:
        running.expect(status == 200 and gzip.decompress(body) == lab.content.trace, "the whole trace")
    waits = sorted(waited for due, waited, _, _ in small.answers if due >= WARM_UP_SECONDS)
    return waits[len(waits) * 99 // 100]


def _drive(stack: ExitStack, running: Running, lanes: dict[_Lane, int]) -> None:
    def clock() -> float:
        return perf_counter() - start

    for lane, count in lanes.items():
        for _ in range(count):
            _Client(
                stack.enter_context(socket.create_connection(("127.0.0.1", running.port), 30)), lane, clock
            )
    busy: set[_Client] = set()
    start = perf_counter()
    while busy or any(lane.timetable for lane in lanes):
        for lane in lanes:
            while lane.timetable and lane.idle and lane.timetable[0][0] <= clock():
                client = lane.idle.popleft()
                client.due, request = lane.timetable.popleft()
                client.socket.sendall(request)
                busy.add(client)
        coming = [lane.timetable[0][0] for lane in lanes if lane.timetable and lane.idle]
        # `select`, because the event loops round a wait up to a whole millisecond.
        ready, _, _ = select.select(busy, [], [], max(min(coming) - clock(), 0) if coming else 30)
        running.expect(bool(ready or coming), "an answer within 30 s")
        for client in ready:
            data = client.socket.recv(65536)
            running.expect(bool(data), "a connection to stay open")
            client.parser.feed_data(data)
            if client.due is None:
                busy.remove(client)
