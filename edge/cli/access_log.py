"""One JSON line a request on standard output."""

import logging
import os
import threading
from collections import deque

import orjson

log = logging.getLogger("edge.access")

FLUSH_SECONDS = 0.1
MAX_WAITING_LINES = 50_000


class AccessLog:
    """A thread writes, so that a slow or stuck reader costs log lines and never delays a request."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lines = deque[bytes]()
        self._dropped = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="access-log", daemon=True)
        self._thread.start()

    def __call__(self, entry: dict[str, object]) -> None:
        if len(self._lines) >= MAX_WAITING_LINES:
            self._dropped += 1
            return
        try:
            line = orjson.dumps(entry, option=orjson.OPT_UTC_Z)
        except orjson.JSONEncodeError:
            # A token's subject can hold half a surrogate pair.
            line = orjson.dumps(entry | {"actorId": ascii(entry["actorId"])}, option=orjson.OPT_UTC_Z)
        # The sum is a copy of the right size; orjson's own buffer is several times larger.
        self._lines.append(line + b"\n")

    def _run(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        count = len(self._lines)
        data = memoryview(b"".join([self._lines.popleft() for _ in range(count)]))
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError:
            self._dropped += count
            return
        if count and (dropped := self._dropped):
            self._dropped -= dropped
            log.warning("dropped %d access lines, because standard output did not take them", dropped)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
