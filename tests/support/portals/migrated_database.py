"""Empty databases at the newest migration, so that not every process has to migrate.

They are kept between runs, until a migration changes.
"""

import hashlib
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import django
from filelock import FileLock

from tests.support.paths import REPOSITORY

MANAGE = [sys.executable, REPOSITORY / "manage.py"]
CACHE = REPOSITORY / ".pytest_cache/databases"
# A site's settings need these, and migrating uses none of them.
SITE = {
    "JOBDECK_URL": "https://127.0.0.1",
    "JOBDECK_SIGN_IN": "password",
    "JOBDECK_TRUSTED_PROXIES": "127.0.0.2",
    "JOBDECK_ADDRESSES": "127.0.0.1",
    "REDIS_URL": "redis://127.0.0.1:1",
}


@cache
def migrated_database():
    """Return the bytes of an SQLite database."""
    return _kept("sqlite3", _migrate_sqlite)


def load_migrated_tables(postgres, database):
    """Give an empty PostgreSQL database the tables that migrating it would."""

    def migrate_and_dump():
        url = postgres.url(postgres.new_database())
        with tempfile.TemporaryDirectory() as directory:
            _migrate(directory, DATABASE_URL=url, **SITE)
        return subprocess.check_output([postgres.programs / "pg_dump", url])

    psql = [
        postgres.programs / "psql",
        "--no-psqlrc",
        "--set=ON_ERROR_STOP=1",
        "--output=/dev/null",
    ]
    dump = _kept("sql", migrate_and_dump)
    subprocess.run([*psql, "--single-transaction", postgres.url(database)], input=dump, check=True)


def _kept(extension, make):
    digest = hashlib.sha256(django.__version__.encode())
    for package in ("jobs", "portal"):
        for migration in sorted((REPOSITORY / package).glob("**/migrations/*.py")):
            digest.update(migration.name.encode() + migration.read_bytes())
    CACHE.mkdir(parents=True, exist_ok=True)
    kept, new = CACHE / f"{digest.hexdigest()}.{extension}", CACHE / f"new.{extension}"
    with FileLock(CACHE / f"{extension}.lock"):
        if not kept.exists():
            new.write_bytes(make())
            new.replace(kept)
    return kept.read_bytes()


def _migrate_sqlite():
    with tempfile.TemporaryDirectory() as directory:
        _migrate(directory)
        return Path(directory, "jobdeck.sqlite3").read_bytes()


def _migrate(directory, **variables):
    env = {"HOME": directory, "JOBDECK_DATA_DIR": directory, **variables}
    subprocess.run([*MANAGE, "migrate", "--skip-checks", "--verbosity=0"], env=env, check=True)
