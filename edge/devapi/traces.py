"""Stores a turn's trace: its events, each as the JSON that clients receive.

The events use the types and labels of AgentRun, the service that runs agents for the real cloud-api. In
AgentRun, a *runner* executes a *run*, and each turn or steer is a *command* of that run.
"""

from sqlite3 import Row

import orjson

from edge.devapi.database import Database
from edge.devapi.wire import Json, now

KEPT_EVENTS = 6000


def runner_ids(turn: Row) -> Json:
    name = turn["run_id"].removeprefix("run_")
    return {
        "runId": turn["run_id"],
        "commandId": turn["command_id"],
        "runnerId": f"runner_{name[12:]}",
        "jobName": f"built-in-runner-{name[:12]}",
    }


class TraceWriter:
    """Appends to one turn's trace. Use it within the transaction that read `turn`."""

    def __init__(self, db: Database, turn: Row) -> None:
        self.turn = turn
        self._db = db
        self._seq: int = turn["seq"]
        self._source_seq: int = turn["source_seq"]

    def add_api_event(self, type_: str, label: str, message: str, **fields: object) -> Json:
        """Add an event that comes from cloud-api itself, not from the runner."""
        event = {
            "traceId": self.turn["trace_id"],
            "type": type_,
            "stage": type_,
            "status": "running",
            "label": label,
            "createdAt": now(),
            "message": message,
            "outputTruncated": False,
            "terminal": False,
        }
        return self.append(event | fields)

    def add_runner_event(self, type_: str, label: str, message: str, **fields: object) -> Json:
        """Add an event from the runner. Its `sourceSeq` counts across all the commands of a run."""
        self._source_seq += 1
        source = {"source": "agentrun", "sourceSeq": self._source_seq, **runner_ids(self.turn)}
        return self.add_api_event(type_, label, message, **source | fields)

    def add_phases(self, *names: str) -> list[Json]:
        return [self.add_runner_event("backend", f"agentrun:backend:{name}", name) for name in names]

    def append(self, event: Json) -> Json:
        """Store an event under the next `seq`. Its other fields, including its time, stay unchanged."""
        self._seq += 1
        db, turn_id, event = self._db, self.turn["id"], event | {"seq": self._seq}
        db.run("INSERT INTO events VALUES (?, ?, ?)", turn_id, self._seq, orjson.dumps(event))
        db.run("DELETE FROM events WHERE turn_id = ? AND seq <= ?", turn_id, self._seq - KEPT_EVENTS)
        db.update("turns", {"id": turn_id}, seq=self._seq, source_seq=self._source_seq, updated_at=now())
        return event


def events_after(db: Database, turn_id: int, seq: int, limit: int = KEPT_EVENTS) -> list[Row]:
    sql = "SELECT seq, json FROM events WHERE turn_id = ? AND seq > ? ORDER BY seq LIMIT ?"
    return db.all(sql, turn_id, seq, limit)
