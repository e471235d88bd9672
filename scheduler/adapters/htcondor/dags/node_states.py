"""Works out the state of each node of a DAG from what DAGMan and HTCondor have logged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from scheduler.adapters.htcondor.dags.dagman_log import DagRun
from scheduler.adapters.htcondor.dags.description import Description, Node
from scheduler.adapters.htcondor.dags.node_log import Attempt, Outcome
from scheduler.model.dags import DagNode, Link
from scheduler.model.dependencies import After
from scheduler.model.states import State

REMOVED = "its job was removed"
DONE_EARLIER = "in an earlier run"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known of one run of a DAG."""

    run: DagRun
    is_over: bool
    was_stopped: bool = False
    # This is None if the log of the nodes is a later run's.
    attempts: Mapping[str, Attempt] | None
    done_earlier: Set[str] = frozenset()  # The nodes that its rescue file let it skip.
    earlier_job_ids: Mapping[str, str]


def nodes_of(description: Description, evidence: Evidence) -> tuple[DagNode, ...]:
    # The file may have been edited since, so a node that was only logged is added.
    logged = [*evidence.run.job_ids, *(evidence.attempts or ())]
    names = dict.fromkeys([*description.nodes, *logged])
    nodes = {name: _node(name, description.nodes.get(name), evidence) for name in names}
    failed = [name for name, each in nodes.items() if each.state is State.FAILED]
    for name in _descendants(failed, description.links):
        if nodes[name].state is State.DRAFT:
            nodes[name] = replace(nodes[name], note="an earlier node failed")
    return tuple(nodes.values())


def links_of(description: Description) -> tuple[Link, ...]:
    """Return the DAG's links, with one that puts its FINAL node after all the others."""
    nodes, links = description.nodes.values(), tuple(description.links)
    parents = {each for link in links for each in link.parents}
    final = tuple(each.name for each in nodes if each.keyword == "FINAL")
    last = tuple(x.name for x in nodes if x.is_ordinary and x.name not in parents)
    return (*links, Link(last, final, After.END)) if last and final else links


def done_in(runs: Sequence[DagRun]) -> set[str]:
    """Return the nodes that were done at the end of these runs, going by DAGMan's log alone."""
    done: set[str] = set()
    for run in runs:
        done = (done if run.rescue_used else set()) | (run.completed - run.failed.keys())
    return done


def _node(name: str, node: Node | None, evidence: Evidence) -> DagNode:
    run, attempt = evidence.run, (evidence.attempts or {}).get(name)
    if name in evidence.done_earlier:
        return DagNode(name, State.COMPLETED, DONE_EARLIER, evidence.earlier_job_ids.get(name, ""))
    if node and node.is_done and not attempt:
        return DagNode(name, State.COMPLETED, "marked DONE")

    state, note = _outcome(name, node, attempt, evidence)
    number = attempt.number if attempt else 0
    if "JOB_ABORTED" in run.failed.get(name, ""):
        # DAGMan counts a removed job as a failure, even if the whole DAG was stopped.
        state, note = (State.CANCELLED, "") if evidence.was_stopped else (State.FAILED, REMOVED)
    elif name in run.failed and state is not State.FAILED:
        state, note = State.FAILED, run.failed[name]
    elif evidence.is_over and state is not State.DRAFT and not state.is_final:
        state, note = State.CANCELLED, ""
    elif state is State.FAILED and not evidence.is_over and _is_retried(node, number, note):
        state, note = State.QUEUED, f"to be retried after {note}"
    if number > 1:
        note = ", ".join(filter(None, [note, f"attempt {number}"]))
    return DagNode(name, state, note, attempt.job_id if attempt else run.job_ids.get(name, ""))


def _outcome(name: str, node: Node | None, attempt: Attempt | None, evidence: Evidence) -> Outcome:
    run = evidence.run
    if attempt and attempt.verdict and attempt.verdict[0] is State.COMPLETED:
        return attempt.verdict
    # DAGMan logs a job a moment after HTCondor does.
    is_newer = attempt and attempt.job_id and attempt.job_id != run.job_ids.get(name)
    if name in run.without_job and not is_newer:
        return run.without_job[name]
    if attempt:
        awaits_script = node and "POST" in node.scripts and attempt.outcome[0].is_final
        if attempt.verdict or not awaits_script:
            return attempt.verdict or attempt.outcome
        return State.RUNNING, "its POST script runs"
    if name in run.completed or (evidence.attempts is None and run.exit_code == 0):
        return State.COMPLETED, ""
    return (State.QUEUED if name in run.job_ids else State.DRAFT), ""


def _is_retried(node: Node | None, attempts: int, note: str) -> bool:
    if node is None or not 0 < attempts <= node.retries:
        return False
    return not note.endswith(f"exit code {node.no_retry_after}")


def _descendants(names: Iterable[str], links: Iterable[Link]) -> Iterator[str]:
    below = defaultdict(list)
    for number, link in enumerate(links):
        for parent in link.parents:
            below[parent].append((number, link))
    waiting, followed = list(names), set()
    while waiting:
        for number, link in below.pop(waiting.pop(), ()):
            if number not in followed:
                followed.add(number)
                waiting += link.children
                yield from link.children
