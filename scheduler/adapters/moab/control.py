"""The orders that only Moab can carry out: on its own holds, and on jobs that Torque lacks."""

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
# Moab is always asked for these, as it may have states of which Torque knows nothing.
ALWAYS_ASKED = (Control.RELEASE, Control.RESUME, Control.CLEAR_ERROR)

_ID = re.compile(r"(?<![\w.])[0-9]+(?:\[[0-9]+\])?")


def entries_meant(
    targets: Mapping[str, Target], queue: Mapping[str, Entry]
) -> Iterator[tuple[str, str, Entry]]:
    """Yield each id of the order, with the short id and the entry of each job it stands for."""
    by_number = defaultdict(list)
    for key, entry in queue.items():
        job = read_id(key)
        by_number[job.number].append((job, key, entry))
    for given, target in targets.items():
        group = by_number[target.job.number]
        yield from ((given, key, entry) for job, key, entry in group if target.covers(job))


def options_for(control: Control, entry: Entry, letter: str | None) -> tuple[str, ...]:
    """Return mjobctl's options for the control, or none if Moab has no part in it.

    `letter` is the job's state in Torque, or None if Torque does not have the job.
    """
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
    """Match each error line to the jobs that it names. One that names none is about all."""
    refusals: dict[str, Refusal] = {}
    for line in replies.objection(reply).splitlines():
        if call.program == "canceljob" and replies.ERRORS.job_gone.search(line):
            continue
        named: Sequence[str] = [
            given
            for job_id in _ID.findall(line.replace("\\", ""))
            for given in call.operands.get(job_id, ())
        ]
        refusal = replies.ERRORS.refusal(" ".join(line.split()))
        refusals |= dict.fromkeys(named or call.given, refusal)
    return refusals
