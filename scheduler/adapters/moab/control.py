"""The orders that Torque cannot carry out: on Moab's own holds, and on jobs that only Moab has."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from scheduler.adapters.moab import replies
from scheduler.adapters.moab.obstacles import DEFERRED
from scheduler.adapters.moab.showq import Entry
from scheduler.adapters.pbs.control import LOWEST_PRIORITY, Call, Target
from scheduler.adapters.pbs.ids import read_id
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Refusal

HOLD_TYPES = {"UserHold": "user", "SystemHold": "system", "BatchHold": "batch", "Hold": "user"}
# These concern states that Moab may have while Torque knows nothing of them.
ALWAYS_ASKED = (Control.RELEASE, Control.RESUME, Control.CLEAR_ERROR)

_NO_RIGHTS = re.compile(r"not authori[sz]ed|permission|not allowed", re.IGNORECASE)
_ID = re.compile(r"(?<![\w.])[0-9]+(?:\[[0-9]+\])?")


def entries_meant(
    targets: Mapping[str, Target], queue: Mapping[str, Entry]
) -> Iterator[tuple[str, str, Entry]]:
    """Each given id, with the short id and the entry of each job for which it stands."""
    by_number = defaultdict(list)
    for key, entry in queue.items():
        job = read_id(key)
        by_number[job.number].append((job, key, entry))
    for given, target in targets.items():
        group = by_number[target.job.number]
        yield from ((given, key, entry) for job, key, entry in group if target.covers(job))


def options_for(control: Control, entry: Entry, letter: str | None) -> tuple[str, ...]:
    """For mjobctl; none if Moab has no part in it. `letter` is the job's state in Torque."""
    word = entry.get("State")
    match control:
        case Control.RELEASE if word in HOLD_TYPES and letter != "H":
            return ("-u", HOLD_TYPES[word])
        case Control.CLEAR_ERROR if word == DEFERRED:
            return ("-u", "defer")
        case Control.RESUME if word == "Suspended" and letter != "S":
            return ("-r",)
        case Control.HOLD if letter is None:
            return ("-h", "user")
        case Control.LOWER_PRIORITY if letter is None:
            return ("-m", f"userprio={LOWEST_PRIORITY}")
    return ()


def read_refusals(call: Call, reply: Reply) -> dict[str, Refusal]:
    """A complaint that names no job is about them all."""
    refusals: dict[str, Refusal] = {}
    for line in replies.objection(reply).splitlines():
        if call.program == "canceljob" and replies.UNKNOWN_JOB.search(line):
            continue
        named: Sequence[str] = [
            given
            for job_id in _ID.findall(line.replace("\\", ""))
            for given in call.operands.get(job_id, ())
        ]
        refusal = Refusal(" ".join(line.split()), _NO_RIGHTS.search(line) is not None)
        refusals |= dict.fromkeys(named or call.given, refusal)
    return refusals
