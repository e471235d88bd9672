"""Defines the tables of the queue's SQLite file, and the steps that upgrade an old file."""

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
    """
    ALTER TABLE jobs ADD COLUMN array_size INTEGER;
    ALTER TABLE jobs ADD COLUMN may_requeue INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE jobs ADD COLUMN ends_if_doomed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN is_lowered INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN restarts INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN suspended_at REAL;
    ALTER TABLE entries ADD COLUMN suspended_seconds REAL NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD COLUMN cpu_seconds REAL;
    ALTER TABLE entries ADD COLUMN peak_memory_bytes INTEGER;
    CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
    CREATE TABLE conditions (
        job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        kind TEXT NOT NULL,
        on_job INTEGER NOT NULL,
        on_task INTEGER,
        is_doomed INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX conditions_by_job ON conditions (job_id)
    """,
)
# Files of version 3 exist, and differ from version 2 only by an added column. So the next step
# must be numbered 4, after an empty one.
NEWEST_VERSION = 3

# These columns of the table `queue` are added without a new version. Supervisors from before an
# upgrade go on starting jobs, and would lose each one to a version that they do not know.
ADDED_COLUMNS = {"identity": "TEXT NOT NULL DEFAULT ''", "owner": "BLOB"}

# A supervisor of 0.2.0 cannot read a launch that has script arguments, so it would lose such a job
# if it started one. It sets an entry's token and state in one statement, whereas `Store.start` sets
# the token first. This trigger refuses the former, so the job waits for the next command instead.
PROTECT_JOBS_WITH_ARGUMENTS = """
    CREATE TRIGGER IF NOT EXISTS protect_jobs_with_arguments BEFORE UPDATE OF state ON entries
    WHEN NEW.state = 'running' AND OLD.token IS NULL AND EXISTS (
        SELECT 1 FROM launches
        WHERE job_id = NEW.job_id AND instr(json, CAST('"arguments": [' AS BLOB))
    )
    BEGIN
        SELECT RAISE(ABORT, 'The next job has arguments, so a newer Jobdeck will start it.');
    END
"""
