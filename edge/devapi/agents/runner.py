"""The tasks that run this process's turns, and the care of turns that have lost theirs."""

import asyncio
import logging
from sqlite3 import Row

from edge.devapi import turns
from edge.devapi.agents import scripted
from edge.devapi.agents.running_turn import LiveTurn, TurnOver
from edge.devapi.database import Database
from edge.devapi.options import SCRIPTED, Options
from edge.devapi.process_lock import Presence
from edge.devapi.traces import Trace
from edge.devapi.wire import Refusal

log = logging.getLogger(__name__)

MAX_RUNNING_TURNS = 50  # for each user


class Runner:
    def __init__(self, db: Database, presence: Presence, options: Options) -> None:
        self._db, self._presence, self._options = db, presence, options
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.closed = False

    def start(self, session: Row, trace_id: str, text: str) -> Row:
        """Record a turn. Its agent starts once the caller's transaction is over."""
        profile = self._options.profiles.get(session["profile"])
        if profile is None:
            words = "This session uses a model, and the backend was started without one."
            raise Refusal(409, "provider_profile_unavailable", words)
        sql = "SELECT count(*) FROM turns WHERE status = 'running' AND user_id = ?"
        if self._db.value(sql, session["user_id"]) >= MAX_RUNNING_TURNS:
            raise Refusal(409, "too_many_turns", f"You have {MAX_RUNNING_TURNS} turns running; cancel one.")
        new_run = profile is SCRIPTED and scripted.wants_new_run(text)
        turn = turns.begin(
            self._db, session, trace_id, text, profile, self._presence.process_id, new_run=new_run
        )
        task = asyncio.create_task(self._run(LiveTurn(self._db, turn, self._options.pace)))
        self._tasks[turn["id"]] = task
        task.add_done_callback(lambda _: self._tasks.pop(turn["id"], None))
        return turn

    async def _run(self, turn: LiveTurn) -> None:
        try:
            if self._options.model and turn.row["profile"] != SCRIPTED.id:
                from edge.devapi.agents import model  # brings in aiohttp, which scripted turns do without

                await model.run(turn, self._options.model)
            else:
                await scripted.play(turn)
        except TurnOver:
            pass
        except Exception:
            # With its task gone the turn counts as interrupted, even if nothing can be written just now.
            log.exception("turn %s stopped", turn.row["trace_id"])

    def cancel(self, turn: Row) -> None:
        turns.require_running(turn)
        turns.end(Trace(self._db, turn), self._db, turns.CANCELLED, "The user canceled the turn.")
        # If another process runs it, that one finds out at its next write.
        if task := self._tasks.get(turn["id"]):
            task.cancel()

    def interrupt_orphans(self) -> None:
        if not self._orphans():
            return
        with self._db.transaction():
            for turn in self._orphans():
                words = "The turn was interrupted: the backend stopped while it ran. Send the message again."
                turns.end(Trace(self._db, turn), self._db, turns.INTERRUPTED, words)

    def _orphans(self) -> list[Row]:
        running = self._db.all("SELECT * FROM turns WHERE status = 'running'")
        others = {turn["process_id"] for turn in running} - {self._presence.process_id}
        alive = set(filter(self._presence.is_alive, others))
        return [turn for turn in running if turn["id"] not in self._tasks and turn["process_id"] not in alive]

    async def close(self) -> None:
        self.closed = True
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._tasks.clear()
        self.interrupt_orphans()
