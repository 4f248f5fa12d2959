"""The interface through which an agent reads its turn's message and steers, adds events and ends the turn."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Row

from edge.devapi import turns
from edge.devapi.database import Database
from edge.devapi.traces import TraceWriter, runner_ids
from edge.devapi.wire import Json


class TurnEnded(Exception):
    """Stops an agent whose turn has already ended, for example because another process canceled the turn."""


class RunningTurn:
    def __init__(self, db: Database, row: Row, pace: float) -> None:
        self.db, self.row, self.pace = db, row, pace
        self.message: str = turns.messages_of(db, row, "turn")[0]["text"]
        self.said: list[str] = []
        self._steers_taken = 0

    @contextmanager
    def trace(self) -> Iterator[TraceWriter]:
        """Open a transaction to write to the trace. Raises `TurnEnded` if the turn is no longer running."""
        with self.db.transaction():
            row = turns.find(self.db, self.row["user_id"], self.row["trace_id"])
            if row is None or row["status"] != "running":
                raise TurnEnded
            yield TraceWriter(self.db, row)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self.pace)

    def open(self) -> list[Json]:
        """Add the first events, which say whether the run is new or reused. Return the runner's events."""
        ids = runner_ids(self.row)
        with self.trace() as trace:
            trace.add_api_event(
                "request", "agentrun:request:accepted", "The request was accepted.", status="accepted"
            )
            if reused := self.row["reuse"] == "reused":
                trace.add_api_event(
                    "backend", "agentrun:run:reused", f"Run {ids['runId']} is used again.", **ids
                )
            else:
                trace.add_api_event(
                    "backend", "agentrun:run:reuse-skipped", "This session has no run to use again."
                )
                trace.add_api_event("backend", "agentrun:run:created", f"Run {ids['runId']} created.", **ids)
            trace.add_api_event(
                "backend", "agentrun:command:created", f"Command {ids['commandId']} created.", **ids
            )
            if reused:
                return trace.add_phases("command-created", "turn/started")
            trace.add_api_event(
                "backend", "agentrun:runner-job:created", f"Job {ids['jobName']} created.", **ids
            )
            return trace.add_phases(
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
            return trace.add_runner_event(
                "assistant", "agentrun:assistant:message", text, itemId="msg_item_0", **fields
            )

    def report_error(self, failure_kind: str, text: str) -> None:
        """Add an error event, without ending the turn."""
        with self.trace() as trace:
            trace.add_runner_event("error", f"agentrun:error:{failure_kind}", text, errorCode=failure_kind)

    def take_steers(self) -> list[Row]:
        """The steers that have arrived since the last call."""
        steers = turns.messages_of(self.db, self.row, "steer")[self._steers_taken :]
        self._steers_taken += len(steers)
        return steers

    def end(self, failure_kind: str | None, text: str) -> None:
        with self.trace() as trace:
            turns.end(trace, self.db, failure_kind, text)

    def repeat_after_end(self, event: Json) -> None:
        """Repeat an event after the terminal event. Call this in the transaction that ended the turn."""
        TraceWriter(self.db, turns.get(self.db, self.row["user_id"], self.row["trace_id"])).append(event)
