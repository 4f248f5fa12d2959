"""Runs this process's turns as asyncio tasks, and ends orphaned turns.

A turn is orphaned if the database says that it is running, but its task has stopped or its process has died.
"""

import asyncio
import logging
from sqlite3 import Row

from edge.devapi import turns
from edge.devapi.agents import scripted
from edge.devapi.agents.running_turn import RunningTurn, TurnEnded
from edge.devapi.database import Database
from edge.devapi.options import SCRIPTED, Options
from edge.devapi.process_lock import ProcessLock
from edge.devapi.traces import TraceWriter
from edge.devapi.wire import ApiError

log = logging.getLogger(__name__)

MAX_RUNNING_TURNS = 50  # for each user


class TurnRunner:
    def __init__(self, db: Database, process_lock: ProcessLock, options: Options) -> None:
        self._db, self._process_lock, self._options = db, process_lock, options
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.closed = False

    def start(self, session: Row, trace_id: str, text: str) -> Row:
        """Store a new turn and create its task. The task first runs after the request's transaction ends."""
        profile = self._options.profiles.get(session["profile"])
        if profile is None:
            message = "This session uses a model, and the backend was started without one."
            raise ApiError(409, "provider_profile_unavailable", message)
        sql = "SELECT count(*) FROM turns WHERE status = 'running' AND user_id = ?"
        if self._db.value(sql, session["user_id"]) >= MAX_RUNNING_TURNS:
            raise ApiError(409, "too_many_turns", f"You have {MAX_RUNNING_TURNS} turns running; cancel one.")
        new_run = profile is SCRIPTED and scripted.wants_new_run(text)
        turn = turns.begin(
            self._db, session, trace_id, text, profile, self._process_lock.process_id, new_run=new_run
        )
        task = asyncio.create_task(self._run(RunningTurn(self._db, turn, self._options.pace)))
        self._tasks[turn["id"]] = task
        task.add_done_callback(lambda _: self._tasks.pop(turn["id"], None))
        return turn

    async def _run(self, turn: RunningTurn) -> None:
        try:
            if self._options.model and turn.row["profile"] != SCRIPTED.id:
                from edge.devapi.agents import model  # imports aiohttp, which scripted turns do not need

                await model.run(turn, self._options.model)
            else:
                await scripted.play(turn)
        except TurnEnded:
            pass
        except Exception:
            # Write nothing here, because the database may be what failed. Once this task has ended, the turn
            # is orphaned, and `end_orphaned_turns` marks it as interrupted.
            log.exception("turn %s stopped", turn.row["trace_id"])

    def cancel(self, turn: Row) -> None:
        turns.require_running(turn)
        turns.end(TraceWriter(self._db, turn), self._db, turns.CANCELLED, "The user canceled the turn.")
        # If the turn runs in another process, its agent gets `TurnEnded` at its next write.
        if task := self._tasks.get(turn["id"]):
            task.cancel()

    def end_orphaned_turns(self) -> None:
        if not self._orphaned_turns():
            return
        with self._db.transaction():
            for turn in self._orphaned_turns():
                message = (
                    "The turn was interrupted: the backend stopped while it ran. Send the message again."
                )
                turns.end(TraceWriter(self._db, turn), self._db, turns.INTERRUPTED, message)

    def _orphaned_turns(self) -> list[Row]:
        running = self._db.all("SELECT * FROM turns WHERE status = 'running'")
        others = {turn["process_id"] for turn in running} - {self._process_lock.process_id}
        alive = set(filter(self._process_lock.is_alive, others))
        return [turn for turn in running if turn["id"] not in self._tasks and turn["process_id"] not in alive]

    async def close(self) -> None:
        self.closed = True
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._tasks.clear()
        self.end_orphaned_turns()
