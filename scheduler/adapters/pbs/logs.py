"""Works out the files to which a PBS job's output is delivered."""

import glob
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.adapters.pbs.replies import ERRORS
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable
from scheduler.model.requests import Stream

SPOOL_SUFFIXES = {"o": "OU", "e": "ER"}

ANY_INDEX = "[0-9]*"
VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")

_HOME = re.compile(r"^(?:[^:\n]*:){5}(/[^:\n]*):", re.MULTILINE)
_HOST_PREFIX = re.compile(r"^[\w.-]*:")


def letters(join: str) -> dict[Stream, str]:
    """Return which of the files `o` and `e` has each stream, given the value of `-j`."""
    if join in ("oe", "eo"):
        return {Stream.OUTPUT: join[0]}
    return {Stream.OUTPUT: "o", Stream.ERRORS: "e"}


def without_host(path: str) -> tuple[str, bool]:
    """Return the path without its host, and whether it had one.

    With a host, a relative path starts at the home directory.
    """
    bare = _HOST_PREFIX.sub("", path)
    return bare, bare != path


@dataclass(frozen=True)
class JobPaths:
    """The directories that a job's paths start from. Few jobs need the cluster to be asked."""

    directory: str  # from which the job was submitted
    user: str
    run: Run

    def home(self) -> str:
        entry = ERRORS.checked_text(self.run(Command(("getent", "passwd", "--", self.user))))
        if not (match := _HOME.search(entry)):
            raise Unreachable(f"The home directory of {self.user} is not known.")
        return match[1]

    def patterns(self, base: str, path: str, names: Sequence[str], ending: str = "") -> list[str]:
        """Return the patterns for a `path` from `-o` or `-e`, or for the `names` in that directory.

        All arguments but `base` are glob patterns.
        """
        whole = posixpath.normpath(posixpath.join(glob.escape(base), path))
        last = posixpath.basename(path)
        if last in ("", ".", "..") or ("." not in last and self._is_directory(base, path)):
            return [posixpath.join(whole, name) for name in names]
        return [whole + ending]

    def _is_directory(self, base: str, path: str) -> bool:
        return self.run(Command(("test", "-d", posixpath.join(base, path)))).exit_code == 0
