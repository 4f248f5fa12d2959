"""Wraps the SQLite connection: opens the file, applies migrations, and runs transactions and queries."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Row

from edge.devapi import schema
from edge.devapi.options import BackendError

FILE_NAME = "cloud-api.sqlite3"
LOCK_SECONDS = 10.0


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)  # SQLite creates its journal files with the same permissions
        self._connection = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)
        self._connection.row_factory = Row
        try:
            with self.transaction():
                self._migrate(path)
            self._use_write_ahead_log()
            self.run("PRAGMA foreign_keys = ON")
        except BaseException:
            self.close()
            raise

    def _migrate(self, path: Path) -> None:
        version, latest = self.value("PRAGMA user_version"), len(schema.MIGRATIONS)
        if self.value("PRAGMA application_id") != schema.APPLICATION_ID and self.value(
            "SELECT count(*) FROM sqlite_master"
        ):
            raise BackendError(f"{path} is another program's database; choose another data folder")
        if version > latest:
            raise BackendError(
                f"{path} has format {version}, and this release reads up to {latest}; "
                "upgrade hwlab-edge, or choose another data folder"
            )
        for step in schema.MIGRATIONS[version:]:
            for statement in step:
                self.run(statement)
        self.run(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {latest}")

    def _use_write_ahead_log(self) -> None:
        # Unlike other statements, changing the journal mode fails at once if the database is locked. That
        # can happen when two processes create the database at the same time, so retry.
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                self.run("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        # With WAL and NORMAL, a commit survives a crash of the process, and storing an event needs no fsync.
        self.run("PRAGMA synchronous = NORMAL")

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """Commit on success and roll back on an exception. A nested call joins the open transaction.

        Never await inside it: all tasks share this connection, so another task would join the transaction.
        """
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE" if writes else "BEGIN")
        with self._connection:
            yield

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def all(self, sql: str, *values: object) -> list[Row]:
        return self.run(sql, *values).fetchall()

    def one(self, sql: str, *values: object) -> Row | None:
        return next(iter(self.all(sql, *values)), None)

    def value(self, sql: str, *values: object) -> int:
        return int(self.all(sql, *values)[0][0])

    def insert(self, table: str, **columns: object) -> Row:
        names, placeholders = ", ".join(columns), ", ".join("?" * len(columns))
        cursor = self.run(f"INSERT INTO {table} ({names}) VALUES ({placeholders})", *columns.values())
        return self.all(f"SELECT * FROM {table} WHERE rowid = ?", cursor.lastrowid)[0]

    def update(self, table: str, where: dict[str, object], **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        condition = " AND ".join(f"{name} = ?" for name in where)
        self.run(f"UPDATE {table} SET {changes} WHERE {condition}", *columns.values(), *where.values())

    def close(self) -> None:
        self._connection.close()
