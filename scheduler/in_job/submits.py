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
_INSTALL = """bin=$1/bin private=${1%/*}
if [[ $bin != *:* && (-O $private || ! -k ${private%/*}) ]] &&
    { mkdir -- "$bin" && printf %s "$3" >"$bin/$2" && chmod 700 "$bin/$2"; } 2>/dev/null
then PATH=$bin:$PATH
fi
shift 3; exec "$@"
"""
_READ = f"""cat -- "$1"/submits.* 2>/dev/null |
    awk -F '\t' -v since="$2" '$1 + 0 >= since' | sort -s -n | head -n {MAX_LINES}"""
_LINE = re.compile(r"^([0-9]{1,10})\t([0-9]{0,20})\t([01])\t(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Submit:
    id: str
    parent_id: str  # It is empty if the submitting program had cleared the scheduler's variables.
    at: datetime  # This is by the clock of the node.
    is_same_script: bool  # Whether the job's own script was submitted again.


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
    stand_in = stand_in.replace("@script", shlex.quote(posixpath.basename(script)))
    install = ("bash", "-c", _INSTALL, "jobdeck", marker_path, nested.program, stand_in)
    return replace(submit, argv=(*install, *submit.argv))


def read_record(adapter: Adapter, marker_path: str, since: datetime | None) -> Record:
    """Return the jobs that were submitted to this cluster, in order."""
    first = str(int(since.timestamp()) if since else 0)
    text = adapter.run(Command(("bash", "-c", _READ, "jobdeck", marker_path, first))).text
    lines = [
        (datetime.fromtimestamp(int(at), UTC), parent, again == "1", answer)
        for at, parent, again, answer in _LINE.findall(text)
    ]
    ids = adapter.require(NestedSubmits).ids_in([each[-1] for each in lines])
    submits = [
        Submit(ids[answer], parent, at, again)
        for at, parent, again, answer in lines
        if answer in ids
    ]
    return Record(submits, lines[-1][0] if len(lines) >= MAX_LINES else None)
