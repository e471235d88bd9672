"""Where a job's output is: in the end, and on its first node while it runs."""

import glob
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.adapters.pbs.ids import JobId
from scheduler.adapters.pbs.replies import checked_text
from scheduler.adapters.shared.replies import SPOOL_BYTES
from scheduler.model.commands import SSH_TO_NODE, Command, Reply, Run
from scheduler.model.errors import Unreachable
from scheduler.model.requests import Stream

SPOOL_SUFFIXES = {"o": "OU", "e": "ER"}
HOMES = ("/var/spool/torque", "/var/spool/pbs", "/var/spool/PBS", "/opt/torque", "/usr/spool/PBS")
MARKER = "jobdeck-spool"  # what comes before it was printed by a login profile
# On one line, for a login shell that is csh. Anyone may write to the spool, hence -O.
READ_SPOOL = (
    f'echo {MARKER}; new=$1 old=$2 suffix=$3; shift 3; for place in "$@" '
    '"$(sed -n s/^PBS_HOME=//p /etc/pbs.conf 2>/dev/null)/spool" ~/.pbs_spool ~; do '
    'for file in "$place/$new".*"$suffix" "$place/$old".*"$suffix"; do '
    f'[ -f "$file" ] && [ -O "$file" ] && exec tail -c {SPOOL_BYTES} -- "$file"; '
    "done; done; true"
)

ANY_INDEX = "[0-9]*"
VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")

_HOME = re.compile(r"^(?:[^:\n]*:){5}(/[^:\n]*):", re.MULTILINE)
_HOST_PREFIX = re.compile(r"^[\w.-]*:")


def letters(join: str) -> dict[Stream, str]:
    """Which of the files `o` and `e` has each stream, after `-j`."""
    if join in ("oe", "eo"):
        return {Stream.OUTPUT: join[0]}
    return {Stream.OUTPUT: "o", Stream.ERRORS: "e"}


def without_host(path: str) -> tuple[str, bool]:
    """Also whether it named a host, which makes a relative path start at the home directory."""
    bare = _HOST_PREFIX.sub("", path)
    return bare, bare != path


@dataclass(frozen=True)
class Places:
    """What only the cluster knows of a job's paths. Few jobs need it to be asked."""

    directory: str  # from which the job was submitted
    user: str
    run: Run

    def home(self) -> str:
        entry = checked_text(self.run(Command(("getent", "passwd", "--", self.user))))
        if not (match := _HOME.search(entry)):
            raise Unreachable(f"The home directory of {self.user} is not known.")
        return match[1]

    def patterns(self, base: str, path: str, names: Sequence[str], ending: str = "") -> list[str]:
        """For a `path` from `-o` or `-e`, or the `names` in it. All but `base` are patterns."""
        whole = posixpath.normpath(posixpath.join(glob.escape(base), path))
        last = posixpath.basename(path)
        if last in ("", ".", "..") or ("." not in last and self._is_directory(base, path)):
            return [posixpath.join(whole, name) for name in names]
        return [whole + ending]

    def _is_directory(self, base: str, path: str) -> bool:
        return self.run(Command(("test", "-d", posixpath.join(base, path)))).exit_code == 0


def spool_argv(node: str, job: JobId, letter: str, home: str | None) -> tuple[str, ...]:
    stems = [job.number] * 2
    if job.task_index is not None:
        stems = [f"{job.number}[{job.task_index}]", f"{job.number}-{job.task_index}"]
    places = [posixpath.join(each, "spool") for each in ((home,) if home else HOMES)]
    remote = ("bash", "-c", READ_SPOOL, "jobdeck", *stems, SPOOL_SUFFIXES[letter], *places)
    return (*SSH_TO_NODE, node, shlex.join(remote))


def read_spool(reply: Reply, node: str) -> bytes:
    _, marker, output = reply.stdout.partition(f"{MARKER}\n".encode())
    if reply.exit_code != 0 or not marker:
        raise Unreachable(f"The output could not be fetched from {node}. {reply.complaint}")
    return output
