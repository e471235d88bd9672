"""Reads and writes the queue's state, which is in one SQLite file."""

import json
import os
import sqlite3
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields

from scheduler.model.dependencies import After
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.states import Cause, State
from scheduler.runner.model.jobs import Condition, Entry, Job, Launch, Status
from scheduler.runner.model.machine_identity import MachineIdentity
from scheduler.runner.storage.schema import (
    ADDED_COLUMNS,
    MIGRATIONS,
    NEWEST_VERSION,
    PROTECT_JOBS_WITH_ARGUMENTS,
)

FILE_NAME = "queue.sqlite3"
BUSY_TIMEOUT_SECONDS = 20


JOB_COLUMNS = [field.name for field in fields(Job)]
# This is the order in which jobs start. A range's text begins with its first index.
_START_ORDER = "ORDER BY is_lowered, job_id, coalesce(task, CAST(tasks AS INTEGER))"
_CONDITION = "job_id = ? AND kind = ? AND on_job = ? AND on_task IS ?"


class Store:
    """The queue's database. Call its methods inside `transaction`."""

    def __init__(self, directory: str) -> None:
        self.directory = os.path.realpath(directory)
        os.makedirs(self.directory, mode=0o700, exist_ok=True)
        self.path = path = os.path.join(self.directory, FILE_NAME)
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        # The default rollback journal is kept: WAL does not work on a network home directory.
        self._db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        weakref.finalize(self, self._db.close)
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")
        self._migrate()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Apply all the changes or none, one process at a time. This is the queue's only lock."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def cores(self) -> int:
        return int(self._db.execute("SELECT cores FROM queue").fetchone()[0])

    def set_cores(self, cores: int) -> None:
        self._db.execute("UPDATE queue SET cores = ? WHERE cores != ?", (cores, cores))

    def identity(self) -> str:
        """Return the identity of the file that the queue was last used in, or "" at first."""
        return str(self._db.execute("SELECT identity FROM queue").fetchone()[0])

    def set_identity(self, identity: str) -> None:
        self._db.execute("UPDATE queue SET identity = ?", (identity,))

    def owner(self) -> MachineIdentity | None:
        """Return the machine that runs the queue's jobs, or None until one has been recorded."""
        stored = self._db.execute("SELECT owner FROM queue").fetchone()[0]
        return MachineIdentity(**json.loads(os.fsdecode(stored))) if stored else None

    def set_owner(self, owner: MachineIdentity) -> None:
        self._db.execute("UPDATE queue SET owner = ?", (_encode_json(asdict(owner)),))

    def skip_ids_to(self, last_id: int) -> None:
        self._db.execute("UPDATE queue SET last_id = max(last_id, ?)", (last_id,))

    def new_id(self) -> int:
        self._db.execute("UPDATE queue SET last_id = last_id + 1")
        return int(self._db.execute("SELECT last_id FROM queue").fetchone()[0])

    def add(self, job: Job, launch: Launch, tasks: Indices | None, state: State) -> None:
        values = ", ".join(f":{column}" for column in JOB_COLUMNS)
        self._db.execute(
            f"INSERT INTO jobs ({', '.join(JOB_COLUMNS)}) VALUES ({values})", asdict(job)
        )
        stored = asdict(launch)
        if launch.arguments:
            self._db.execute(PROTECT_JOBS_WITH_ARGUMENTS)
        else:
            del stored["arguments"]  # A supervisor from before an upgrade refuses this key.
        self._db.execute("INSERT INTO launches VALUES (?, ?)", (job.id, _encode_json(stored)))
        self._db.execute(
            "INSERT INTO entries (job_id, tasks, state) VALUES (?, ?, ?)",
            (job.id, str(tasks) if tasks else None, state),
        )

    def launch(self, job: Job) -> Launch:
        """Return what is needed to start a job. It is stored only until the job has ended."""
        row = self._db.execute("SELECT json FROM launches WHERE job_id = ?", (job.id,)).fetchone()
        return Launch(**json.loads(os.fsdecode(row[0])))

    def set_origin(self, job: Job, origin: dict[str, object]) -> None:
        self._db.execute("INSERT INTO origins VALUES (?, ?)", (job.id, _encode_json(origin)))

    def origin(self, job: Job) -> dict[str, object]:
        """Return how a job was submitted, or {} for a job from before that was recorded."""
        row = self._db.execute("SELECT json FROM origins WHERE job_id = ?", (job.id,)).fetchone()
        return json.loads(os.fsdecode(row[0])) if row else {}

    def running(self) -> list[Entry]:
        return self._entries("ended_at IS NULL AND state = 'running'")

    def waiting(self) -> list[Entry]:
        """Return the queued, held and blocked entries, in the order in which they would start."""
        return self._entries(f"ended_at IS NULL AND state != 'running' {_START_ORDER}")

    def first_queued(self, passed_over: Iterable[int]) -> Entry | None:
        """Return the entry that is next to start, leaving out the jobs in `passed_over`."""
        found = self._entries(
            "ended_at IS NULL AND state = 'queued' "
            f"AND job_id NOT IN ({', '.join(map(str, passed_over))}) {_START_ORDER} LIMIT 1"
        )
        return found[0] if found else None

    def ended_since(self, moment: float, most: int = -1) -> list[Entry]:
        return self._entries("ended_at >= ? ORDER BY ended_at DESC LIMIT ?", moment, most)

    def entries_of(self, job_id: int) -> list[Entry]:
        return self._entries("job_id = ?", job_id)

    def live_entries_of(self, job_id: int) -> list[Entry]:
        return self._entries("job_id = ? AND ended_at IS NULL", job_id)

    def states_of(self, job_id: int, task: int | None) -> set[State]:
        """Return the states of all of a job's entries, or of the one entry that has this task."""
        if task is None:
            rows = self._db.execute(
                "SELECT DISTINCT state FROM entries WHERE job_id = ?", (job_id,)
            )
            return {State(state) for (state,) in rows}
        return {
            entry.status.state
            for entry in self._entries("job_id = ? AND (task = ? OR tasks NOT NULL)", job_id, task)
            if not entry.tasks or any(task in numbers for numbers in entry.tasks.ranges)
        }

    def split(self, entry: Entry, taken: Indices, rest: Indices) -> Entry:
        """Give some of a range's tasks an entry of their own, and return it."""
        task, tasks = (taken.split_first()[0], None) if len(taken) == 1 else (None, str(taken))
        key = self._db.execute(
            "INSERT INTO entries (job_id, task, tasks, state, reason, is_lowered) "
            "SELECT job_id, ?, ?, state, reason, is_lowered FROM entries WHERE key = ?",
            (task, tasks, entry.key),
        ).lastrowid
        self.set_tasks(entry, rest)
        return self._entries("key = ?", key)[0]

    def set_tasks(self, entry: Entry, tasks: Indices | None) -> None:
        """Change the tasks of a range, and delete the range if it is left with none."""
        if tasks:
            self._update(entry, tasks=str(tasks))
        else:
            self._db.execute("DELETE FROM entries WHERE key = ?", (entry.key,))

    def hold(self, entry: Entry) -> None:
        self._update(entry, state=State.HELD)

    def hold_all(self, reason: str) -> None:
        """Hold every waiting job. None is cancelled for a dependency that then cannot be met."""
        waiting = "ended_at IS NULL AND state != 'running'"
        self._db.execute(f"UPDATE entries SET state = 'held', reason = ? WHERE {waiting}", [reason])
        self._db.execute("UPDATE jobs SET ends_if_doomed = 0 WHERE ends_if_doomed")

    def release(self, entry: Entry) -> None:
        state = State.BLOCKED if self._has_conditions(entry.job.id) else State.QUEUED
        self._update(entry, state=state, reason="")

    def lower(self, entry: Entry) -> None:
        self._update(entry, is_lowered=True)

    def start(self, entry: Entry, token: str) -> None:
        number = entry.number or (entry.job.id if entry.task is None else self.new_id())
        self._update(entry, token=token)  # PROTECT_JOBS_WITH_ARGUMENTS needs the token set first.
        self._update(entry, state=State.RUNNING, number=number, started_at=time.time())

    def suspend(self, entry: Entry) -> None:
        self._update(entry, suspended_at=entry.suspended_at or time.time())

    def resume(self, entry: Entry) -> None:
        self._db.execute(
            "UPDATE entries SET suspended_seconds = suspended_seconds + ? - suspended_at, "
            "suspended_at = NULL WHERE key = ? AND suspended_at NOT NULL",
            (time.time(), entry.key),
        )

    def requeue(self, entry: Entry) -> None:
        self._update(
            entry,
            state=State.QUEUED,
            restarts=entry.restarts + 1,
            token=None,
            started_at=None,
            suspended_at=None,
            suspended_seconds=0,
        )

    def finish(self, entry: Entry, status: Status) -> None:
        """Record how an entry ended, and delete the job's launch if that was its last entry."""
        self.resume(entry)
        self._update(entry, **asdict(status), ended_at=time.time())
        job_id = entry.job.id
        if not self.live_entries_of(job_id):
            self._db.execute("DELETE FROM launches WHERE job_id = ?", (job_id,))
            self._db.execute("DELETE FROM conditions WHERE job_id = ? AND NOT is_doomed", (job_id,))

    def add_condition(self, job_id: int, condition: Condition) -> None:
        self._db.execute(
            "INSERT INTO conditions (job_id, kind, on_job, on_task) VALUES (?, ?, ?, ?)",
            _condition_key(job_id, condition),
        )

    def conditions(self) -> dict[int, list[Condition]]:
        """Return the dependencies that are not met, by the id of the job that waits."""
        found: dict[int, list[Condition]] = {}
        for row in self._db.execute("SELECT * FROM conditions ORDER BY rowid"):
            found.setdefault(row["job_id"], []).append(_condition_from_row(row))
        return found

    def conditions_to_check(self) -> list[tuple[int, Condition]]:
        """Return the dependencies that may now be decided, each with the waiting job's id.

        Most dependencies wait for the end of a job that is still in the queue, and are left out.
        """
        rows = self._db.execute(
            "SELECT * FROM conditions WHERE NOT is_doomed AND (kind = ? OR on_task NOT NULL OR "
            "NOT EXISTS (SELECT 1 FROM entries WHERE job_id = on_job AND ended_at IS NULL))",
            (After.START,),
        )
        return [(row["job_id"], _condition_from_row(row)) for row in rows]

    def mark_met(self, job_id: int, condition: Condition) -> None:
        """Delete a dependency that is met, and queue the job if it has no others."""
        self._db.execute(
            f"DELETE FROM conditions WHERE {_CONDITION}", _condition_key(job_id, condition)
        )
        if not self._has_conditions(job_id):
            self._db.execute(
                "UPDATE entries SET state = 'queued' WHERE job_id = ? AND state = 'blocked'",
                (job_id,),
            )

    def mark_doomed(self, job_id: int, condition: Condition) -> None:
        """Record that a dependency can never be met."""
        self._db.execute(
            f"UPDATE conditions SET is_doomed = 1 WHERE {_CONDITION}",
            _condition_key(job_id, condition),
        )

    def forget_jobs_ended_before(self, moment: float) -> None:
        self._db.execute(
            "DELETE FROM jobs WHERE submitted_at < :moment AND NOT EXISTS (SELECT 1 FROM entries "
            "WHERE job_id = jobs.id AND (ended_at IS NULL OR ended_at >= :moment))",
            {"moment": moment},
        )

    def _has_conditions(self, job_id: int) -> bool:
        query = "SELECT EXISTS (SELECT 1 FROM conditions WHERE job_id = ?)"
        return bool(self._db.execute(query, (job_id,)).fetchone()[0])

    def _update(self, entry: Entry, **values: object) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        self._db.execute(
            f"UPDATE entries SET {changes} WHERE key = ?", (*values.values(), entry.key)
        )

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT * FROM entries JOIN jobs ON jobs.id = job_id WHERE {condition}"
        return [_entry_from_row(row) for row in self._db.execute(query, values)]

    def _migrate(self) -> None:
        if len(MIGRATIONS) <= self._version() <= NEWEST_VERSION and not self._missing_columns():
            return
        with self.transaction():
            version = self._version()
            if version > NEWEST_VERSION:
                raise Refused(
                    f"The queue in {self.directory} was written by a newer Jobdeck. "
                    "Upgrade Jobdeck to use it."
                )
            for step in MIGRATIONS[version:]:
                # `executescript` would commit first, and let another process in.
                for statement in step.split(";"):
                    self._db.execute(statement)
            for name in self._missing_columns():
                self._db.execute(f"ALTER TABLE queue ADD COLUMN {name} {ADDED_COLUMNS[name]}")
            self._db.execute(f"PRAGMA user_version = {max(version, len(MIGRATIONS))}")

    def _missing_columns(self) -> list[str]:
        present = {row["name"] for row in self._db.execute("PRAGMA table_info(queue)")}
        return [name for name in ADDED_COLUMNS if name not in present]

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])


def _encode_json(value: object) -> bytes:
    """Return JSON encoded as file names are, so that bytes that are not UTF-8 survive."""
    return os.fsencode(json.dumps(value, ensure_ascii=False))


def _condition_key(job_id: int, condition: Condition) -> tuple[object, ...]:
    return job_id, condition.after, condition.job_id, condition.task


def _condition_from_row(row: sqlite3.Row) -> Condition:
    return Condition(After(row["kind"]), row["on_job"], row["on_task"], bool(row["is_doomed"]))


def _entry_from_row(row: sqlite3.Row) -> Entry:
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
            row["cpu_seconds"],
            row["peak_memory_bytes"],
        ),
        started_at=row["started_at"],
        ended_at=row["ended_at"],
        is_lowered=bool(row["is_lowered"]),
        restarts=row["restarts"],
        suspended_at=row["suspended_at"],
        suspended_seconds=row["suspended_seconds"],
    )
