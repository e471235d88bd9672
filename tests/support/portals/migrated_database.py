"""An empty SQLite database at the newest migration, so that not every process has to migrate."""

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


@cache
def migrated_database():
    """Return the database's bytes. They are kept between runs, until a migration changes."""
    digest = hashlib.sha256(django.__version__.encode())
    for package in ("jobs", "portal"):
        for migration in sorted((REPOSITORY / package).glob("**/migrations/*.py")):
            digest.update(migration.name.encode() + migration.read_bytes())
    CACHE.mkdir(parents=True, exist_ok=True)
    kept = CACHE / f"{digest.hexdigest()}.sqlite3"
    with FileLock(CACHE / "lock"):
        if not kept.exists():
            (CACHE / "new").write_bytes(_migrate())
            (CACHE / "new").replace(kept)
    return kept.read_bytes()


def _migrate():
    with tempfile.TemporaryDirectory() as directory:
        env = {"HOME": directory, "JOBDECK_DATA_DIR": directory}
        subprocess.run([*MANAGE, "migrate", "--skip-checks", "--verbosity=0"], env=env, check=True)
        return Path(directory, "jobdeck.sqlite3").read_bytes()
