"""Reads the log of a DAG's nodes, in which HTCondor notes every event of their jobs.

DAGMan empties it when a run begins, so it tells only of the last run.
"""

import re
from dataclasses import dataclass, field

from scheduler.adapters.htcondor.dags.files import output_of
from scheduler.model.commands import Run
from scheduler.model.states import State

SUBMITTED, TERMINATED, ABORTED, POST_SCRIPT_ENDED, SKIPPED = 0, 5, 9, 16, 34
FACTORY_SUBMITTED, FACTORY_ENDED = 35, 36
STATE_AFTER = {
    **dict.fromkeys((SUBMITTED, 4, 7, 13, 24), State.QUEUED),  # also when evicted or released
    **dict.fromkeys((1, 11), State.RUNNING),
    10: State.SUSPENDED,
    12: State.HELD,
    ABORTED: State.CANCELLED,
}

_READ = r"""
[ -f "$1" ] && LC_ALL=C grep -aE -e '^0[0-3][0-9] \(|DAG Node: |ormal termination \(' -- "$1"
"""
_EVENT = re.compile(
    r"^([0-9]{3}) \(0*([0-9]+)\.(-?[0-9]+)\.(-?[0-9]+)\).*((?:\n[ \t].*)*)", re.MULTILINE
)
_NODE = re.compile(r"DAG Node: (\S+)")
_END = re.compile(r"termination \((return value|signal) (-?[0-9]+)\)")

Outcome = tuple[State, str]  # A state, with a note such as “exit code 3”.


@dataclass
class Attempt:
    """The latest job of a node."""

    number: int = 1
    job_id: str = ""  # It is empty for a node that needs no job.
    tasks: dict[str, Outcome] = field(default_factory=dict)
    has_more_tasks: bool = False  # Whether a factory is still making them.
    verdict: Outcome | None = None  # That of a script, which overrules the job's own.

    @property
    def outcome(self) -> Outcome:
        """The state of the job as a whole."""
        outcomes = [*self.tasks.values(), *[(State.QUEUED, "")] * self.has_more_tasks]
        order = (State.RUNNING, State.HELD, State.SUSPENDED, State.QUEUED, State.FAILED)
        found = (
            each for state in (*order, State.CANCELLED) for each in outcomes if each[0] is state
        )
        return next(found, (State.COMPLETED, ""))


def read_attempts(run: Run, path: str) -> dict[str, Attempt]:
    return attempts_in(b"".join(output_of(run, _READ, path)).decode(errors="replace"))


def attempts_in(text: str) -> dict[str, Attempt]:
    """Return each node's latest attempt, by the node's name."""
    latest: dict[str, Attempt] = {}
    by_job: dict[tuple[str, str], Attempt] = {}
    for number, cluster, process, subprocess, body in _EVENT.findall(text):
        # Jobs that DAGMan only pretends to submit differ in the third part of their id.
        event, job = int(number), (cluster, subprocess if cluster == "0" else "")
        if job not in by_job and (named := _NODE.search(body)):
            earlier = latest.get(named[1], Attempt(number=0))
            by_job[job] = latest[named[1]] = Attempt(earlier.number + 1, cluster.lstrip("0"))
        if (attempt := by_job.get(job)) is None:
            continue
        if event in STATE_AFTER:
            attempt.tasks[process] = STATE_AFTER[event], ""
        elif event == TERMINATED:
            attempt.tasks[process] = _ending(body)
        elif event == POST_SCRIPT_ENDED:
            state, note = _ending(body)
            attempt.verdict = state, note and f"its POST script failed: {note}"
        elif event == SKIPPED:
            attempt.verdict = State.COMPLETED, "skipped by its PRE script"
        elif event in (FACTORY_SUBMITTED, FACTORY_ENDED):
            attempt.has_more_tasks = event == FACTORY_SUBMITTED
    return latest


def _ending(body: str) -> Outcome:
    if not (end := _END.search(body)):
        return State.RUNNING, ""  # The rest of the event has yet to be written.
    if end[1] == "signal":
        return State.FAILED, f"signal {end[2]}"
    return (State.COMPLETED, "") if end[2] == "0" else (State.FAILED, f"exit code {end[2]}")
