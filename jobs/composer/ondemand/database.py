"""Reads Job Composer's SQLite database.

SQLite only ever opens a copy, so nothing is locked or written beside the user's file. The copy is
opened on the portal's machine and may hold anything, so the time and memory it gets are bounded.
"""

import hashlib
import json
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from django.utils import timezone

from jobs.clusters.ondemand.descriptions import id_for
from jobs.pages import non_utf8
from scheduler.model.errors import NotFound, Refused, TooLarge
from scheduler.notation.quantities import format_size
from scheduler.workspace.folder import Folder, normalize

FILE_NAME = "production.sqlite3"
LIMIT_BYTES = 64 * 1024**2
MAX_VALUE_BYTES = 1024**2
MAX_PATH_LENGTH = 4096
MAX_ROWS = 20_000
# This limits the steps of SQLite's virtual machine. Reading MAX_ROWS rows takes a fifth of it.
MAX_STEPS = 5_000_000
MAX_COPIES = 4
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
COLUMNS = {
    "workflows": "id name batch_host staged_dir script_name job_attrs created_at updated_at",
    "jobs": "workflow_id status job_cache created_at updated_at",
}


@dataclass(frozen=True)
class OnDemandSubmission:
    """One submission of a workflow, which is a row in Job Composer's table `jobs`."""

    scheduler_id: str
    host: str
    status: str
    at: datetime
    updated_at: datetime

    @property
    def has_left_the_queue(self) -> bool:
        return self.status in ("C", "F")


@dataclass(frozen=True)
class Workflow:
    """A row in Job Composer's table `workflows`, which its pages show as a job."""

    fingerprint: str  # This is the same on every cluster that shares the home directory.
    name: str
    host: str
    directory: str
    script: str
    account: str
    array: str
    copies_environment: bool
    created_at: datetime
    updated_at: datetime
    submissions: tuple[OnDemandSubmission, ...]

    @property
    def unfinished(self) -> OnDemandSubmission | None:
        """The latest submission that OnDemand has not seen leave the queue."""
        return next((each for each in self.submissions[::-1] if not each.has_left_the_queue), None)

    @property
    def cluster_id(self) -> str:
        """The id of the workflow's cluster.

        An unfinished submission decides it, because that is in the queue that took it even if the
        workflow now names another cluster.
        """
        host = (self.unfinished and self.unfinished.host) or self.host
        return id_for(host) if host else ""

    @property
    def script_in_directory(self) -> str:
        """The script's path as a job stores it, or an empty string if it lies elsewhere."""
        with suppress(Refused):
            path = self.script[:MAX_PATH_LENGTH].removeprefix(f"{self.directory}/")
            return non_utf8.portable(normalize(path))
        return ""


def read(folder: Folder) -> list[Workflow]:
    """Return the workflows in the folder's database, newest first."""
    try:
        with tempfile.TemporaryDirectory() as place:
            _copy_when_stable(folder, Path(place))
            with closing(sqlite3.connect(Path(place, FILE_NAME))) as copy:
                _restrict(copy)
                return _workflows(copy)
    except sqlite3.Error as problem:
        raise Refused(
            f"{FILE_NAME} is damaged, or is not Job Composer's database: {str(problem)[:200]}."
        ) from None
    # This comes from SQLite's own error message, which quotes the schema.
    except UnicodeDecodeError:
        raise Refused(f"{FILE_NAME} is damaged: its tables cannot be read.") from None
    except OSError as problem:
        raise Refused(
            f"The portal cannot hold a copy of {FILE_NAME}: {problem.strerror}."
        ) from None


def _copy_when_stable(folder: Folder, place: Path) -> None:
    """Copy the database until two copies in a row are equal.

    The file is not locked, so that is the only proof that a copy is complete.
    """
    earlier = None
    for _ in range(MAX_COPIES):
        digests = [_copy(folder, FILE_NAME, place), b""]
        log = f"{FILE_NAME}-wal"  # The write-ahead log has the latest changes.
        (place / log).unlink(missing_ok=True)
        with suppress(NotFound):
            digests[1] = _copy(folder, log, place)
        if digests == earlier and not _is_half_written(folder):
            return
        earlier = digests
    raise Refused(
        f"OnDemand is writing to {FILE_NAME}, or was cut off while it did. "
        "Open Job Composer once, close it, and import again."
    )


def _copy(folder: Folder, name: str, place: Path) -> bytes:
    info, chunks = folder.open(name)
    if info.size > LIMIT_BYTES:
        size, most = format_size(info.size), format_size(LIMIT_BYTES)
        raise TooLarge(f"{name} ({size}) is over {most}, the most that is imported.")
    digest = hashlib.sha256()
    with closing(chunks), (place / name).open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            digest.update(chunk)
    return digest.digest()


def _is_half_written(folder: Folder) -> bool:
    """Return whether the database has a rollback journal with an unfinished transaction.

    The journal is not copied and played back, because it can name a file for SQLite to delete.
    """
    with suppress(NotFound), closing(folder.open(f"{FILE_NAME}-journal")[1]) as chunks:
        return any(next(chunks, b"")[:8])
    return False


def _restrict(copy: sqlite3.Connection) -> None:
    """Limit the time and memory that the copy can take, and keep it from running its own SQL."""
    thousands = count()
    copy.set_progress_handler(lambda: next(thousands) * 1000 > MAX_STEPS, 1000)
    copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    copy.text_factory = lambda data: data.decode(errors="surrogateescape")
    copy.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
    # Views are refused, because a view would run the file's own SQL.
    copy.set_authorizer(lambda *asked: sqlite3.SQLITE_DENY if asked[4] else sqlite3.SQLITE_OK)


def _rows(copy: sqlite3.Connection, table: str) -> Iterator[dict[str, str]]:
    columns = COLUMNS[table].split()
    # This leaves out computed columns, which would run the file's own SQL too.
    stored = {each[1] for each in copy.execute(f"PRAGMA table_info({table})")}
    if lacking := [each for each in columns if each not in stored]:
        raise sqlite3.DatabaseError(f"it has no {table}.{lacking[0]}")
    values = ", ".join(f"CAST({each} AS TEXT)" for each in columns)
    size = 0
    for number, row in enumerate(copy.execute(f"SELECT {values} FROM {table} ORDER BY rowid"), 1):
        texts = [each or "" for each in row]
        size += sum(map(len, texts))
        if number > MAX_ROWS or size > LIMIT_BYTES:
            raise TooLarge(
                f"{FILE_NAME} has more than {MAX_ROWS:,} jobs or {format_size(LIMIT_BYTES)} "
                "of text, the most that is imported."
            )
        yield dict(zip(columns, texts, strict=True))


def _workflows(copy: sqlite3.Connection) -> list[Workflow]:
    submissions = defaultdict(list)
    for row in _rows(copy, "jobs"):
        cache = _texts_in(row["job_cache"])
        submissions[row["workflow_id"]].append(
            OnDemandSubmission(
                scheduler_id=cache.get("pbsid", ""),
                host=cache.get("host", ""),
                status=row["status"],
                at=_parse_time(row["created_at"]),
                updated_at=_parse_time(row["updated_at"]),
            )
        )
    found = [_workflow(row, submissions.pop(row["id"], [])) for row in _rows(copy, "workflows")]
    return found[::-1]


def _workflow(row: dict[str, str], submissions: list[OnDemandSubmission]) -> Workflow:
    attributes = _texts_in(row["job_attrs"])
    # The id alone is not enough. Ids start again in a new database, and a deleted job's directory
    # is reused for the next job.
    identity = json.dumps([row["id"], row["created_at"], row["staged_dir"]])
    return Workflow(
        fingerprint=hashlib.sha256(identity.encode()).hexdigest(),
        name=row["name"],
        host=row["batch_host"],
        directory=row["staged_dir"],
        script=row["script_name"],
        account=attributes.get("account", ""),
        array=attributes.get("job_array_request", ""),
        copies_environment=attributes.get("copy_environment") == "1",
        created_at=_parse_time(row["created_at"]),
        updated_at=_parse_time(row["updated_at"]),
        submissions=tuple(submissions),
    )


def _texts_in(text: str) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return {
                key: str(each).strip() for key, each in found.items() if type(each) in (str, int)
            }
    return {}


def _parse_time(text: str) -> datetime:
    """Parse a time from the database. Rails writes times in UTC without saying so."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return EARLIEST
    return min(max(moment.replace(tzinfo=moment.tzinfo or UTC), EARLIEST), timezone.now())
