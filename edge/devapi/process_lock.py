"""Detects which of the processes that share a data folder are still alive.

Each process holds a lock on its own file. The operating system releases the lock when the process dies, for
any reason. Unlike a heartbeat, a lock cannot be late, and unlike a PID, it cannot be reused by another
process. Each file is an empty SQLite database, because SQLite's file locking works on every platform.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from edge.devapi.wire import new_id


class ProcessLock:
    """This process's lock. Creating it also deletes the lock files of dead processes.

    Create it inside a write transaction on the main database. Otherwise another process that is starting
    could delete this process's file before the file is locked.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        for path in folder.glob("process_*"):
            if not self.is_alive(path.name):
                path.unlink(missing_ok=True)
        self.process_id = new_id("process")
        self._lock = sqlite3.connect(folder / self.process_id, isolation_level=None)
        self._lock.execute("PRAGMA journal_mode = OFF")
        self._lock.execute("BEGIN EXCLUSIVE")

    def is_alive(self, process_id: str) -> bool:
        uri = f"{(self._folder / process_id).absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=0)) as probe:
                probe.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False

    def close(self) -> None:
        self._lock.close()
        (self._folder / self.process_id).unlink(missing_ok=True)
