"""Translates the letters of a Grid Engine job's state, such as `hqw`, into Jobdeck's states."""

from collections.abc import Sequence

from scheduler.adapters.shared.states import Status
from scheduler.model.states import State

# The kinds of hold, by the letters with which `qstat -s` selects them.
HOLDS = {"hu": "user hold", "ho": "operator hold", "hs": "system hold"}
SUSPENSIONS = {
    "s": "suspended",
    "S": "queue suspended",
    "T": "queue over its suspend threshold",
    "P": "preempted",
    "N": "preempted",
}


def is_held(letters: str) -> bool:
    """Tell whether a waiting job has a hold or a dependency, which have the same letters."""
    return "h" in letters and "q" in letters


def read_status(letters: str, section: str, holds: Sequence[str], awaited: Sequence[str]) -> Status:
    """Return a job's status, given its section of the list, its holds and the jobs it waits for."""
    deletion = "being deleted" if "d" in letters else ""
    if section == "zombie":
        return Status(State.ENDED)
    if "E" in letters:
        return Status(State.BLOCKED, "error")
    if is_held(letters):
        if awaited and not holds:
            return Status(State.BLOCKED, f"waits for job {', '.join(awaited[:10])}")
        return Status(State.HELD, ", ".join(holds))
    for letter, words in SUSPENSIONS.items():
        if letter in letters:
            return Status(State.SUSPENDED, deletion or words)
    if "q" not in letters and ("r" in letters or "t" in letters or section == "running"):
        return Status(State.RUNNING, deletion)
    return Status(State.QUEUED, deletion)
