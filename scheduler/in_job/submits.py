"""Records the jobs that a job submits, and reads that record.

No scheduler says which job submitted another, and a guess could have Stop end a job that is
unrelated. So a stand-in for the submit program comes first on the job's PATH. The jobs that it
submits inherit that PATH, and record theirs in the same place.
"""

import posixpath
import re
import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import resources

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NestedSubmits
from scheduler.model.commands import Command

MAX_LINES = 20_000  # for one reading

# The job is submitted even if the stand-in cannot be written. In a directory like /tmp, whoever
# owns .jobdeck could replace the stand-in although they cannot change the job's script.
# The function outlasts a profile or a module that changes PATH, but only bash knows it.
_INSTALL = """bin=$1/bin private=${1%/*}
if [[ -O $private || ! -k ${private%/*} ]] &&
    { mkdir -- "$bin" && printf %s "$3" >"$bin/$2" && chmod 700 "$bin/$2"; } 2>/dev/null
then
    [[ $bin == *:* ]] || PATH=$bin:$PATH
    if ! declare -F "$2" >/dev/null; then
        eval "$2() { if [[ -x $4 ]]; then $4 \\"\\$@\\"; else command $2 \\"\\$@\\"; fi; }"
        export -f "$2"
    fi
fi
shift 4; exec "$@"
"""
_READ = f"""{{ if [[ $3 ]]; then : >"$1/stopped"; else rm -f -- "$1/stopped"; fi; }} 2>/dev/null
cat -- "$1"/submits.* 2>/dev/null |
    awk -F '\\t' -v since="$2" '$1 + 0 >= since' | sort -s -n | head -n {MAX_LINES}"""
_LINE = re.compile(
    r"^(?P<at>[0-9]{1,10})\t(?P<parent>[0-9]{0,20})\t(?P<task>[0-9]{0,9})\t(?P<again>[01])"
    r"\t(?P<checksum>[0-9]{0,10})\t(?P<answer>.*)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Submit:
    id: str
    parent_id: str  # It is empty if the submitting program had cleared the scheduler's variables.
    parent_task: int | None
    at: datetime  # This is by the clock of the node.
    is_same_script: bool  # Whether the job's own script was submitted again.
    checksum: str  # This is the same for submits that had the same arguments.


@dataclass(frozen=True)
class Record:
    submits: list[Submit]
    goes_on_at: (
        datetime | None
    )  # If the record was too long for one reading, the rest is from here.


def recording(adapter: Adapter, submit: Command, marker_path: str, script: str) -> Command:
    """Return the submit command, changed so that its job records the jobs that it submits."""
    if (nested := adapter.get(NestedSubmits)) is None:
        return submit
    text = resources.files(__package__).joinpath("record_submits.sh").read_text(encoding="utf-8")
    stand_in = text.replace("@job_id", nested.submission_id)
    stand_in = stand_in.replace("@task_id", adapter.dialect.task_id)
    stand_in = stand_in.replace("@script", shlex.quote(posixpath.basename(script)))
    quoted = shlex.quote(f"{marker_path}/bin/{nested.program}")
    install = ("bash", "-c", _INSTALL, "jobdeck", marker_path, nested.program, stand_in, quoted)
    return replace(submit, argv=(*install, *submit.argv))


def read_record(
    adapter: Adapter, marker_path: str, since: datetime | None, *, is_stopped: bool = False
) -> Record:
    """Return the jobs that were submitted to this cluster, in order.

    With `is_stopped`, the stand-in is first told to submit nothing more.
    """
    first = str(int(since.timestamp()) if since else 0)
    argv = ("bash", "-c", _READ, "jobdeck", marker_path, first, "yes" if is_stopped else "")
    lines = list(_LINE.finditer(adapter.run(Command(argv)).text))
    ids = adapter.require(NestedSubmits).ids_in([each["answer"] for each in lines])
    submits = [
        Submit(
            id=ids[each["answer"]],
            parent_id=each["parent"],
            parent_task=int(each["task"]) if each["task"] else None,
            at=_time_of(each),
            is_same_script=each["again"] == "1",
            checksum=each["checksum"],
        )
        for each in lines
        if each["answer"] in ids
    ]
    return Record(submits, _time_of(lines[-1]) if len(lines) >= MAX_LINES else None)


def _time_of(line: re.Match[str]) -> datetime:
    return datetime.fromtimestamp(int(line["at"]), UTC)
