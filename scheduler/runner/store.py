"""The queue's state, in one SQLite file."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields

from scheduler.errors import Refused
from scheduler.indices import Indices
from scheduler.runner.jobs import Entry, Job, Launch, Status
from scheduler.states import Cause, State

FILE_NAME = "queue.sqlite3"
BUSY_TIMEOUT_SECONDS = 20

# Step N takes a file from user_version N to N + 1. Released steps never change; add new ones.
MIGRATIONS = (
    """
    CREATE TABLE queue (last_id INTEGER NOT NULL, cores INTEGER NOT NULL);
    INSERT INTO queue VALUES (0, 1);
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        directory TEXT NOT NULL,
        cores INTEGER NOT NULL,
        memory_bytes INTEGER,
        time_limit_seconds INTEGER,
        array_limit INTEGER,
        submitted_at REAL NOT NULL
    );
    CREATE INDEX jobs_by_age ON jobs (submitted_at);
    CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
    CREATE TABLE entries (
        key INTEGER PRIMARY KEY,
        job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        task INTEGER,
        tasks TEXT,
        number INTEGER,
        token TEXT,
        state TEXT NOT NULL DEFAULT 'queued',
        cause TEXT,
        reason TEXT NOT NULL DEFAULT '',
        exit_code INTEGER,
        signal INTEGER,
        started_at REAL,
        ended_at REAL
    );
    CREATE INDEX entries_by_job ON entries (job_id, ended_at);
    CREATE INDEX entries_by_end ON entries (ended_at, state, job_id)
    """,
)

JOB_COLUMNS = [field.name for field in fields(Job)]


class Store:
    """Use it inside `transaction`."""

    def __init__(self, directory: str) -> None:
        self.directory = os.path.realpath(directory)
        os.makedirs(self.directory, mode=0o700, exist_ok=True)
        path = os.path.join(self.directory, FILE_NAME)
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        # The default rollback journal is kept: WAL does not work on a network home directory.
        self._db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")
        self._migrate()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one process at a time: this is the queue's only mutex."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def cores(self) -> int:
        return int(self._db.execute("SELECT cores FROM queue").fetchone()[0])

    def set_cores(self, cores: int) -> None:
        self._db.execute("UPDATE queue SET cores = ? WHERE cores != ?", (cores, cores))

    def new_id(self) -> int:
        self._db.execute("UPDATE queue SET last_id = last_id + 1")
        return int(self._db.execute("SELECT last_id FROM queue").fetchone()[0])

    def add(self, job: Job, launch: Launch, tasks: Indices | None) -> None:
        values = ", ".join(f":{column}" for column in JOB_COLUMNS)
        self._db.execute(
            f"INSERT INTO jobs ({', '.join(JOB_COLUMNS)}) VALUES ({values})", asdict(job)
        )
        # Encoded as file names are, so that bytes that are not UTF-8 come back unchanged.
        encoded = os.fsencode(json.dumps(asdict(launch), ensure_ascii=False))
        self._db.execute("INSERT INTO launches VALUES (?, ?)", (job.id, encoded))
        self._add_entry(job, tasks=tasks)

    def launch(self, job: Job) -> Launch:
        row = self._db.execute("SELECT json FROM launches WHERE job_id = ?", (job.id,)).fetchone()
        return Launch(**json.loads(os.fsdecode(row[0])))

    def running(self) -> list[Entry]:
        return self._entries("ended_at IS NULL AND state = 'running'")

    def waiting(self, limit: int = -1) -> list[Entry]:
        """In the order of submission."""
        return self._entries("ended_at IS NULL AND state = 'queued' ORDER BY job_id LIMIT ?", limit)

    def ended_since(self, moment: float) -> list[Entry]:
        return self._entries("ended_at >= ?", moment)

    def entries_of(self, job_id: int) -> list[Entry]:
        return self._entries("job_id = ?", job_id)

    def live_entries_of(self, job_id: int) -> list[Entry]:
        return self._entries("job_id = ? AND ended_at IS NULL", job_id)

    def split(self, entry: Entry, taken: Indices, rest: Indices) -> Entry:
        """Give some of a range's tasks an entry of their own, and return it."""
        if len(taken) == 1:
            key = self._add_entry(entry.job, task=taken.split_first()[0])
        else:
            key = self._add_entry(entry.job, tasks=taken)
        if rest:
            self._db.execute("UPDATE entries SET tasks = ? WHERE key = ?", (str(rest), entry.key))
        else:
            self._db.execute("DELETE FROM entries WHERE key = ?", (entry.key,))
        return self._entries("key = ?", key)[0]

    def start(self, entry: Entry, token: str) -> None:
        number = entry.job.id if entry.task is None else self.new_id()
        self._db.execute(
            "UPDATE entries SET state = 'running', number = ?, token = ?, started_at = ? "
            "WHERE key = ?",
            (number, token, time.time(), entry.key),
        )

    def finish(self, entry: Entry, status: Status) -> None:
        self._db.execute(
            "UPDATE entries SET state = :state, cause = :cause, reason = :reason, "
            "exit_code = :exit_code, signal = :signal, ended_at = :now WHERE key = :key",
            {**asdict(status), "now": time.time(), "key": entry.key},
        )
        if not self.live_entries_of(entry.job.id):
            self._db.execute("DELETE FROM launches WHERE job_id = ?", (entry.job.id,))

    def forget_jobs_ended_before(self, moment: float) -> None:
        self._db.execute(
            "DELETE FROM jobs WHERE submitted_at < :moment AND NOT EXISTS (SELECT 1 FROM entries "
            "WHERE job_id = jobs.id AND (ended_at IS NULL OR ended_at >= :moment))",
            {"moment": moment},
        )

    def _add_entry(
        self, job: Job, *, task: int | None = None, tasks: Indices | None = None
    ) -> int | None:
        return self._db.execute(
            "INSERT INTO entries (job_id, task, tasks) VALUES (?, ?, ?)",
            (job.id, task, str(tasks) if tasks else None),
        ).lastrowid

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT * FROM entries JOIN jobs ON jobs.id = job_id WHERE {condition}"
        return [_entry(row) for row in self._db.execute(query, values)]

    def _migrate(self) -> None:
        if self._version() == len(MIGRATIONS):
            return
        with self.transaction():
            version = self._version()
            if version > len(MIGRATIONS):
                raise Refused(
                    f"The queue in {self.directory} was written by a newer Jobdeck. "
                    "Upgrade Jobdeck to use it."
                )
            for step in MIGRATIONS[version:]:
                # `executescript` would commit first, and let another process in.
                for statement in step.split(";"):
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])


def _entry(row: sqlite3.Row) -> Entry:
    return Entry(
        key=row["key"],
        job=Job(**{column: row[column] for column in JOB_COLUMNS}),
        task=row["task"],
        tasks=Indices.parse(row["tasks"]) if row["tasks"] else None,
        number=row["number"],
        token=row["token"],
        status=Status(
            State(row["state"]),
            Cause(row["cause"]) if row["cause"] else None,
            row["reason"],
            row["exit_code"],
            row["signal"],
        ),
        started_at=row["started_at"],
        ended_at=row["ended_at"],
    )
