"""Reads DAGMan's own log, FILE.dagman.out, to which each run of a DAG adds its part.

It tells what the log of the nodes does not: which rescue file a run used, why a node or the whole
DAG failed without a job, and what became of the runs before the last.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from scheduler.adapters.htcondor.dags.files import output_of
from scheduler.model.commands import Run
from scheduler.model.states import State

TAIL_BYTES = 256 * 1024**2
MAX_ERRORS = 4
RESTARTS = 3  # DAGMan exits with this when it is held, and is started again under the same id.

_WANTED = (
    r"STARTING UP|EXITING WITH|batch-id: |argv\[|node log file is|USING RESCUE|Writing Rescue"
    r"|ULOG_SUBMIT for|job completed$|PRE [Ss]cript of|Submitting HTCondor Node|submit failed after"
    r"|Node Name: | Error: |ERROR[: ]|Warning: "
)
_READ = r"""
[ -f "$1" ] && tail -c "$2" -- "$1" | LC_ALL=C grep -aE -e "$3"
"""
_LINE = re.compile(
    r"(?:scheduniv_exec\.(?P<own_id>[0-9]+)\.[0-9]+ )?\(CONDOR_DAGMAN\) (?P<start>STARTING UP)"
    r"|EXITING WITH STATUS (?P<exit>[0-9]{1,3})"
    r"|Workflow batch-id: <(?P<batch>[0-9]+)\."
    r'|argv\[[0-9]+\] == "(?P<argument>.*)"'
    r"|node log file is: <(?P<node_log>.*)>"
    r"|USING RESCUE DAG (?P<rescue>.*)"
    r"|(?P<writing>Writing Rescue)"
    r"|ULOG_SUBMIT for HTCondor Node (?P<submitted>\S+) \((?P<job>[0-9]+)\."
    r"|Node (?P<completed>\S+) job completed"
    r"|Running PRE script of Node (?P<pre>\S+)\.\.\."
    r"|PRE Script of \w+ (?P<pre_ended>\S+) (?P<pre_outcome>.*)"
    r"|Submitting HTCondor Node (?P<submitting>\S+) job"
    r"|(?P<refused>submit failed after)"
    r"|Node Name: (?P<failed>\S+)"
    r"|  Error: (?P<why>.*)"
    r"|(?P<error>\b(?:ERROR[: ]|Warning: ).*)"
)


@dataclass
class DagRun:
    """What DAGMan has logged of one run."""

    # Newer versions do not log their job's id. A sub-DAG then has that of the outermost DAG.
    id: int = 0
    exit_code: int | None = None
    arguments: list[str] = field(default_factory=list)
    node_log: str = ""
    rescue_used: str = ""
    wrote_rescue: bool = False
    job_ids: dict[str, str] = field(default_factory=dict)  # by node
    completed: set[str] = field(default_factory=set)  # The nodes whose jobs did.
    # The state and a note for each node that has been worked on since its last job, if any.
    without_job: dict[str, tuple[State, str]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)  # Why each node failed, at the run's end.
    errors: list[str] = field(default_factory=list)  # The last ones.

    def values_of(self, flag: str) -> list[str]:
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return list(dict.fromkeys(value for name, value in pairs if name.lower() == flag))


def read_runs(run: Run, dag_path: str) -> list[DagRun]:
    """Return the DAG's runs, oldest first."""
    found = output_of(run, _READ, f"{dag_path}.dagman.out", str(TAIL_BYTES), _WANTED)
    return runs_in(b"".join(found).decode(errors="replace"))


def runs_in(text: str) -> list[DagRun]:
    runs, node, warning = [DagRun()], "", ""
    for match in filter(None, map(_LINE.search, text.split("\n"))):
        current = runs[-1]
        if match["start"]:
            runs.append(DagRun(id=int(match["own_id"] or 0)))
        elif match["exit"]:
            current.exit_code = int(match["exit"])
        elif match["batch"]:
            current.id = current.id or int(match["batch"])
        elif match["argument"]:
            current.arguments.append(match["argument"])
        elif match["node_log"]:
            current.node_log = match["node_log"]
        elif match["rescue"]:
            current.rescue_used = match["rescue"]
        elif match["writing"]:
            current.wrote_rescue = True
        elif name := match["submitted"]:
            current.job_ids[name] = match["job"].lstrip("0")  # A NOOP node's job is 0.
            current.completed.discard(name)
            current.without_job.pop(name, None)
        elif name := match["completed"]:
            current.completed.add(name)
        elif name := match["pre"]:
            current.without_job[name] = State.RUNNING, "its PRE script runs"
        elif name := match["pre_ended"]:
            has_passed = match["pre_outcome"].startswith("completed")
            failure = State.FAILED, f"its PRE script {match['pre_outcome']}"
            current.without_job[name] = (State.DRAFT, "") if has_passed else failure
        elif match["refused"]:
            current.without_job[node] = State.FAILED, "its job could not be submitted"
        elif name := match["submitting"] or match["failed"]:
            node = name
        elif match["why"]:
            current.failed[node] = match["why"].strip()
        elif (error := match["error"] or "").startswith("Warning"):
            warning = error
        elif error and "the following" not in error:
            cause = [warning] if "Warning is fatal" in error else []
            current.errors = [*dict.fromkeys([*current.errors, *cause, error])][-MAX_ERRORS:]
    return _joined([each for each in runs if each != DagRun()])


def _joined(parts: Sequence[DagRun]) -> list[DagRun]:
    """Join the parts that DAGMan logged under one id, before and after it was started again."""
    runs: list[DagRun] = []
    for part in parts:
        if runs and runs[-1].id == part.id and runs[-1].exit_code in (None, RESTARTS):
            earlier = runs.pop()
            part.job_ids = earlier.job_ids | part.job_ids
            part.completed |= earlier.completed
        runs.append(part)
    return runs


def position_of(dag_id: int, runs: Sequence[DagRun], is_a_node: bool) -> int | None:
    """Return where the run with this id is among the runs, or None if it has logged nothing."""
    exact = [at for at, each in enumerate(runs) if each.id == dag_id]
    # A run without an id of its own is told by its nodes' jobs, which came after the DAG's.
    likely = [
        at
        for at, each in enumerate(runs)
        if (is_a_node or not each.id)
        and each.id < dag_id < min(map(int, filter(None, each.job_ids.values())), default=0)
    ]
    return exact[-1] if exact else next(iter(likely), None)
