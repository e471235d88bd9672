"""Gives the centre's current settings, which are read again whenever one of their files changes.

The last good settings are also kept in the cache, so that all the processes of a site fall back on
the same ones, including a process that starts while the file is broken.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured

from jobs.centre import centre_file
from jobs.centre.centre_file import Centre, digest_of

logger = logging.getLogger(__name__)

# An editor may remove or empty the file for a moment while it saves. That must neither lift the
# terms nor end the announcements.
SAVING_SECONDS = 1

Signature = tuple[int, ...] | None


@dataclass(frozen=True)
class _Reading:
    centre: Centre
    signatures: dict[Path, Signature]


_readings: dict[Path, _Reading] = {}


def current() -> Centre:
    file = settings.CENTRE_FILE
    last = _readings.get(file)
    if last and all(_signature(path) == old for path, old in last.signatures.items()):
        return last.centre
    signatures = {file: _signature(file)}
    key = f"centre:{digest_of(str(file))}"
    try:
        centre = read(file, signatures)
    except ImproperlyConfigured as problem:
        logger.error("The centre's settings are not in use. %s", problem)
        centre = replace(_last_good(file, cache.get(key), last), problem=str(problem))
    else:
        if last and _must_not_lapse(last.centre) and _is_being_saved(file):
            return last.centre
        cache.set(key, centre, timeout=None)
    _readings[file] = _Reading(centre, signatures)
    return centre


def read(file: Path, signatures: dict[Path, Signature]) -> Centre:
    """Return the settings as they are on disk, and add the files that they name to `signatures`."""
    if not settings.CENTRE_FILE_IS_REQUIRED and _is_absent(file):
        return Centre()
    return centre_file.read(file, lambda path: signatures.setdefault(path, _signature(path)))


def _last_good(file: Path, shared: Centre | None, last: _Reading | None) -> Centre:
    centre = shared or (last.centre if last else Centre())
    if centre.terms or (last and not last.centre.is_closed):
        return centre
    return replace(centre, is_closed=_may_have_terms(file))


def _may_have_terms(file: Path) -> bool:
    """Tell whether a file that cannot be parsed may have been meant to ask for terms."""
    try:
        # Without its zero bytes, UTF-16 can be searched too.
        return b"term" in centre_file.read_small_file(file).replace(b"\0", b"").lower()
    except ValueError:
        return True


def _is_absent(file: Path) -> bool:
    try:
        file.lstat()
    except OSError as problem:
        return isinstance(problem, FileNotFoundError | NotADirectoryError)
    return False


def _must_not_lapse(centre: Centre) -> bool:
    return bool(centre.terms or centre.is_closed or centre.announcements)


def _is_being_saved(file: Path) -> bool:
    with suppress(OSError):
        if _is_absent(file):
            return abs(time.time() - file.parent.stat().st_mtime) < SAVING_SECONDS
        status = file.stat()
        return not status.st_size and abs(time.time() - status.st_mtime) < SAVING_SECONDS
    return False


def _signature(path: Path) -> Signature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
