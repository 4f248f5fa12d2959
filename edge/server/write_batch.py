"""Batching small socket writes, so that they are all made in the next event-loop iteration.

Making the system calls together, apart from the Python code around them, causes fewer CPU cache misses and
wakes the receiving process less often.
"""

import asyncio
from typing import Protocol


class Sender(Protocol):
    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...

    def flush(self) -> None: ...


class WriteBatch:
    def __init__(self) -> None:
        self._due: list[Sender] = []

    def add(self, sender: Sender) -> None:
        if not self._due:
            sender.loop.call_soon(self._flush)
        self._due.append(sender)

    def _flush(self) -> None:
        due, self._due = self._due, []
        for sender in due:
            sender.flush()
