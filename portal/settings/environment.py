"""Reads settings from the environment, and says what is wrong with a bad one."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from scheduler.notation.quantities import parse_size

MAX_DAYS = 36_500  # To mean “never”, people write numbers that would reach back before the year 1.
PRIVATE_FILES = ("authority", "secret-key", "sign-in*", "jobdeck.sqlite3*", "queues")


def path(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None


def size(name: str, default: str) -> int:
    try:
        return parse_size(os.environ.get(name) or default)
    except ValueError as problem:
        raise ImproperlyConfigured(f"{name}: {problem}") from None


def days(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(f"{name}: “{text}” is not a number of days, such as {default}.")
    return min(int(text), MAX_DAYS)


def config_file() -> Path | None:
    usual = platformdirs.user_config_path("jobdeck") / "config.toml"
    return path("JOBDECK_CONFIG") or (usual if usual.exists() else None)


def centre_file(clusters_file: Path | None) -> Path:
    """Return where the centre's settings are, or would be. The file may be made at any time."""
    folder = clusters_file.parent if clusters_file else platformdirs.user_config_path("jobdeck")
    return path("JOBDECK_CENTRE") or folder / "centre.toml"


def data_directory() -> Path:
    directory = path("JOBDECK_DATA_DIR") or platformdirs.user_data_path("jobdeck")
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.environ.get("JOBDECK_URL"):
            # SQLite gives its journals the mode of the database, which holds sessions.
            (directory / "jobdeck.sqlite3").touch(mode=0o600)
    except OSError as problem:
        raise ImproperlyConfigured(
            f"Jobdeck cannot keep its data in {directory}: {problem.strerror}. "
            "Choose another place with --data-dir or JOBDECK_DATA_DIR."
        ) from None
    _make_private(directory)
    return directory


def _make_private(directory: Path) -> None:
    """Keep other users from writing to the data directory and from reading its secrets.

    A directory that was made by hand, or restored under another umask, may be open to others. It
    may also hold files that are not Jobdeck's, so others can still list it.
    """
    secret = [file for pattern in PRIVATE_FILES for file in directory.glob(pattern)]
    for file, forbidden in {directory: 0o022, **dict.fromkeys(secret, 0o077)}.items():
        with suppress(OSError):  # The file may be another account's, or be mounted read-only.
            mode = stat.S_IMODE(file.stat().st_mode)
            if mode & forbidden and not mode & stat.S_ISVTX:
                file.chmod(mode & ~forbidden)


def secret_key(directory: Path) -> str:
    """Return the portal's secret key, creating it at the first start."""
    file = directory / "secret-key"
    with FileLock(directory / "secret-key.lock"):
        if not file.exists() or not file.stat().st_size:
            write_private(file, secrets.token_urlsafe(48))
        return file.read_text().strip()


def write_private(file: Path, text: str) -> None:
    file.touch(mode=0o600)
    file.chmod(0o600)
    file.write_text(text, encoding="utf-8")
