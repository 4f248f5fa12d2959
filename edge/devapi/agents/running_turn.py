"""A running turn, as an agent sees it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Row

from edge.devapi import turns
from edge.devapi.database import Database
from edge.devapi.traces import Trace, runner_of
from edge.devapi.wire import Json


class TurnOver(Exception):
    """The turn was ended from outside, perhaps by another process."""


class LiveTurn:
    def __init__(self, db: Database, row: Row, pace: float) -> None:
        self.db, self.row, self.pace = db, row, pace
        self.message: str = turns.messages_of(db, row, "turn")[0]["text"]
        self.said: list[str] = []
        self._steers_taken = 0

    @contextmanager
    def trace(self) -> Iterator[Trace]:
        """One transaction on the trace. It raises once the turn has ended."""
        with self.db.transaction():
            row = turns.find(self.db, self.row["user_id"], self.row["trace_id"])
            if row is None or row["status"] != "running":
                raise TurnOver
            yield Trace(self.db, row)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self.pace)

    def open(self) -> list[Json]:
        """Record how the turn came by its runner, and return what the runner itself reported."""
        ids = runner_of(self.row)
        with self.trace() as trace:
            trace.note("request", "agentrun:request:accepted", "The request was accepted.", status="accepted")
            if reused := self.row["reuse"] == "reused":
                trace.note("backend", "agentrun:run:reused", f"Run {ids['runId']} is used again.", **ids)
            else:
                trace.note("backend", "agentrun:run:reuse-skipped", "This session has no run to use again.")
                trace.note("backend", "agentrun:run:created", f"Run {ids['runId']} created.", **ids)
            trace.note("backend", "agentrun:command:created", f"Command {ids['commandId']} created.", **ids)
            if reused:
                return trace.phases("command-created", "turn/started")
            trace.note("backend", "agentrun:runner-job:created", f"Job {ids['jobName']} created.", **ids)
            return trace.phases(
                "run-created",
                "command-created",
                "runner-job-created",
                "codex-app-server-starting",
                "initialize:completed",
                "thread/started",
                "turn/started",
            )

    def say(self, text: str, **fields: object) -> Json:
        with self.trace() as trace:
            self.said.append(text)
            return trace.relay("assistant", "agentrun:assistant:message", text, itemId="msg_item_0", **fields)

    def report(self, failure_kind: str, text: str) -> None:
        """An error that does not end the turn."""
        with self.trace() as trace:
            trace.relay("error", f"agentrun:error:{failure_kind}", text, errorCode=failure_kind)

    def take_steers(self) -> list[Row]:
        """The steers that have arrived since the last call."""
        steers = turns.messages_of(self.db, self.row, "steer")[self._steers_taken :]
        self._steers_taken += len(steers)
        return steers

    def end(self, failure_kind: str | None, text: str) -> None:
        with self.trace() as trace:
            turns.end(trace, self.db, failure_kind, text)

    def postscript(self, event: Json) -> None:
        """Repeat an event after the end. Call it in the transaction that ended the turn."""
        Trace(self.db, turns.get(self.db, self.row["user_id"], self.row["trace_id"])).repeat(event)
