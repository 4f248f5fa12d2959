"""Non-blocking standard output and standard error, so that a blocked pipe cannot stall the event loop."""

import io
import logging
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING

import orjson

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

log = logging.getLogger("edge.output")

FLUSH_SECONDS = 0.1
# How long the process waits at exit for the remaining output to be written.
CLOSE_SECONDS = 1
MAX_WAITING_ACCESS_LINES = 50_000
MAX_WAITING_LOG_MESSAGES = 5_000


class BackgroundWriter(io.RawIOBase):
    """Writes from a thread. If the reader is too slow, lines are dropped, and no request or exit is delayed.

    Each write is kept or dropped as a whole. `loss` is the warning about dropped writes, with `%d` for their
    count.
    """

    def __init__(self, descriptor: int, limit: int, loss: str) -> None:
        self.name = descriptor
        self._limit = limit
        self._loss = loss
        self._waiting = deque[bytes]()
        self._dropped = 0
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"output-{descriptor}", daemon=True)
        self._thread.start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.name

    def write(self, data: "ReadableBuffer", /) -> int:
        data = bytes(data)
        if len(self._waiting) < self._limit:
            self._waiting.append(data)
        else:
            self._dropped += 1
        return len(data)

    def flush(self) -> None:
        """Wake the thread, without waiting for it to write."""
        self._wake.set()

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._wake.set()
            self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        while not self._closing:
            self._wake.wait(FLUSH_SECONDS)
            self._wake.clear()
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        count = len(self._waiting)
        data = memoryview(b"".join([self._waiting.popleft() for _ in range(count)]))
        try:
            while data:
                try:
                    data = data[os.write(self.name, data) :]
                # Another process that shares the descriptor may have made it non-blocking.
                except BlockingIOError:
                    select.select([], [self.name], [])
        except OSError:
            self._dropped += count
            return
        if count and (dropped := self._dropped):
            self._dropped -= dropped
            log.warning(self._loss, dropped)


class AccessLog:
    """Writes one JSON line for each request to standard output."""

    def __init__(self) -> None:
        loss = "dropped %d access lines, because standard output did not take them"
        self._writer = BackgroundWriter(sys.stdout.fileno(), MAX_WAITING_ACCESS_LINES, loss)
        self.close = self._writer.close

    def __call__(self, entry: dict[str, object]) -> None:
        try:
            line = orjson.dumps(entry, option=orjson.OPT_UTC_Z)
        except orjson.JSONEncodeError:
            # A JWT's `sub` or roles can contain a lone surrogate, which orjson cannot encode.
            line = orjson.dumps(entry | _encodable_caller(entry), option=orjson.OPT_UTC_Z)
        # `+` makes a copy of the exact size. orjson's own buffer is several times larger, and would be
        # queued.
        self._writer.write(line + b"\n")


def _encodable_caller(entry: dict[str, object]) -> dict[str, object]:
    caller: dict[str, object] = {"actorId": ascii(entry["actorId"])}
    if isinstance(roles := entry.get("roles"), list):
        caller["roles"] = [role.encode("utf-8", "backslashreplace").decode() for role in roles]
    return caller


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Replaces `sys.stderr` itself, since warnings and libraries write there too."""
    loss = "dropped %d log messages, because standard error did not take them"
    writer = BackgroundWriter(sys.stderr.fileno(), MAX_WAITING_LOG_MESSAGES, loss)
    stream = io.TextIOWrapper(writer, sys.stderr.encoding, "backslashreplace", line_buffering=True)
    with stream, redirect_stderr(stream):
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", stream=stream)
        logging.getLogger("edge").setLevel(logging.INFO)
        yield
