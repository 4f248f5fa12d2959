"""Small writes that leave together, on the loop's next turn.

Keeping the system calls apart from the Python around them is kinder to the processor's caches, and wakes
the other side less often.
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
