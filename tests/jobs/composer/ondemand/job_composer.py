"""A user's data as Open OnDemand's Job Composer keeps it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

SCHEMA = """
CREATE TABLE workflows (
    id integer PRIMARY KEY AUTOINCREMENT, name varchar, batch_host varchar, staged_dir varchar,
    script_name varchar, job_attrs text, created_at datetime, updated_at datetime
);
CREATE TABLE jobs (
    id integer PRIMARY KEY AUTOINCREMENT, workflow_id integer, status varchar, job_cache text,
    created_at datetime, updated_at datetime
);
"""


class JobComposer:
    def __init__(self, home, portal="ondemand"):
        self.root = home / portal / "data/sys/myjobs"
        self.file = self.root / "production.sqlite3"
        self.root.mkdir(parents=True)
        self._directories = 0
        with closing(self.connect()) as database:
            database.executescript(SCHEMA)

    def connect(self):
        database = sqlite3.connect(self.file, isolation_level=None)
        database.execute("PRAGMA synchronous = OFF")
        return database

    def directory(self, script="true"):
        self._directories += 1
        made = self.root / f"projects/default/{self._directories}"
        made.mkdir(parents=True)
        (made / "main_job.sh").write_text(f"#!/bin/bash\n{script}\n")
        return made

    def add(self, name, pbsid=None, status="C", *, at=None, directory=None, **columns):
        """Add a workflow, submitted if it has a `pbsid`, and return its directory."""
        directory = directory or self.directory()
        stamp = f"{at or datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
        times = {"created_at": stamp, "updated_at": stamp}
        usual = {"batch_host": "oakley", "staged_dir": str(directory), "script_name": "main_job.sh"}
        row = {"name": name, "job_attrs": "{}", **usual, **times, **columns}
        workflow = self._insert("workflows", row)
        if pbsid:
            script = f"{directory}/main_job.sh"
            cache = json.dumps({"script": script, "pbsid": pbsid, "host": row["batch_host"]})
            self._insert(
                "jobs", {"workflow_id": workflow, "status": status, "job_cache": cache} | times
            )
        return directory

    def template(self, name, manifest=None):
        made = self.root / "templates" / name
        made.mkdir(parents=True)
        (made / "main_job.sh").write_text("#!/bin/bash\necho from a template\n")
        if manifest is not None:
            (made / "manifest.yml").write_text(manifest)
        return made

    def execute(self, statement):
        with closing(self.connect()) as database:
            database.execute(statement)

    def snapshot(self):
        """Describe all files and directories, whose times reveal even a short-lived file."""
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in [self.root, *self.root.rglob("*")]
        }

    def _insert(self, table, row):
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        with closing(self.connect()) as database:
            return database.execute(statement, list(row.values())).lastrowid


def run_import(jobdeck, cluster="oakley", **source):
    """Run an import to its end, and return its report."""
    route = f"clusters/{cluster}/ondemand-import"
    assert jobdeck.call("POST", route, source)["pending"]
    jobdeck.work()
    report = jobdeck.call("GET", route)
    assert not report["pending"]
    return report


def jobs_by_name(jobdeck):
    return {job["name"]: job for job in jobdeck.call("GET", "jobs?limit=1000")["items"]}


def notes_in(report):
    return {note["name"]: note["text"] for note in report["notes"]}
