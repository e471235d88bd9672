"""Defines a DAG: one job that has the scheduler run many others, its nodes, in a given order."""

from dataclasses import dataclass

from scheduler.model.dependencies import After
from scheduler.model.states import State

SUFFIX = ".dag"
# This fact marks the record of the job that runs a DAG.
RUNS_A_DAG = ("Runs", "a DAG")
# These facts of a node's job hold the id of its DAG's job, and the node's name.
DAG_ID, DAG_NODE = "DAG", "DAG node"


def is_dag_file(path: str) -> bool:
    return path.lower().endswith(SUFFIX)


@dataclass(frozen=True, slots=True)
class Link:
    """Each of the children starts after all the parents.

    It is kept as it was written, because 500 parents of 500 children would be 250,000 pairs.
    """

    parents: tuple[str, ...]
    children: tuple[str, ...]
    after: After = After.SUCCESS


@dataclass(frozen=True, slots=True)
class DagNode:
    name: str
    state: State = State.DRAFT  # A node is a draft until its job is submitted.
    note: str = ""  # A few words on the state, such as “exit code 3”.
    job_id: str = ""  # The submission's id of its latest job, which may be an earlier run's.


@dataclass(frozen=True, kw_only=True)
class Rescue:
    """The record of a run that did not finish, by which the next run skips the nodes it did."""

    file: str  # The file's name.
    done: int
    total: int
    # The file's text, if the run ended without writing it. It must be saved before it is used.
    unwritten: str = ""


@dataclass(frozen=True, kw_only=True)
class Dag:
    file: str
    nodes: tuple[DagNode, ...]
    links: tuple[Link, ...]
    problem: str = ""  # Why the DAG as a whole failed, or why its nodes' states are not known.


@dataclass(frozen=True, kw_only=True)
class DagProblem:
    """A mistake that a check has found in a DAG or in a file that it names."""

    message: str
    line: int | None = None  # In the DAG's own file, counted from 1.
    option: str | None = None  # The name of the JobOptions field that it is about.


@dataclass(frozen=True, slots=True)
class NodeOutput:
    """A file that holds a node's output or errors."""

    path: str
    # The ids of the node's last job, and of the DAG's job that ran it. They are empty if unknown.
    job_id: str = ""
    dag_id: str = ""


@dataclass(frozen=True, kw_only=True)
class DagPlan:
    """What has to be done in a DAG's directory before the DAG is submitted. Paths are absolute."""

    programs: tuple[str, ...]  # Scripts that have Windows line ends or are not executable.
    outputs: tuple[NodeOutput, ...]  # The files that the nodes which are to run would overwrite.
    stale_locks: tuple[str, ...]  # With these, sub-DAGs would resume runs that were stopped.
    rescue: Rescue | None  # What the last run has left, whether or not it is to be used.
