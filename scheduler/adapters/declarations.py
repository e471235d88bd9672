"""The facts that an adapter declares about its scheduler, so that no page asks which one it has.

Each group has defaults that suit a plain scheduler. An adapter declares only what differs.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from scheduler.model.controls import Control
from scheduler.model.dependencies import After
from scheduler.model.readings import JobMarks


class Feature(StrEnum):
    """Something that a job template may require of a cluster."""

    ARRAYS = "arrays"
    MULTI_NODE = "multi-node"
    DAGS = "dags"
    WORKFLOWS = "workflows"  # The jobs that a job submits are followed, and stopped with it.


class Evidence(StrEnum):
    """What an adapter is tested against. The value is shown in the manual."""

    LIVE = "Live"
    RECORDED = "Recordings"
    PUBLISHED = "Published samples only"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a scheduler's scripts are written. Templates and the checks of scripts read this."""

    name: str  # what its directives are called, such as #SBATCH or “submit file”
    variable_prefixes: tuple[str, ...]  # of the variables that only this scheduler sets for a job
    # These three are shell expressions that are valid between double quotes.
    job_id: str
    task_id: str = ""  # empty if the scheduler has no arrays
    cores: str = "1"  # the cores that the job has on its first node
    # Shell lines that name the job's nodes and start a command on each.
    parallel_example: str = ""
    # Shell lines for a workflow manager, which set $executor to its word for the scheduler.
    workflow_setup: str = ""
    understands: tuple[str, ...] = ()  # other dialects whose directives the scheduler also reads


@dataclass(frozen=True)
class Options:
    """The fields of `JobOptions` that have an effect. The submit command leaves the others out."""

    usual: Collection[str] = ()  # those for which the form's own help is right
    hints: Mapping[str, str] = field(default_factory=dict)  # the others, each with its help

    @property
    def names(self) -> frozenset[str]:
        return frozenset({*self.usual, *self.hints})

    def __contains__(self, name: object) -> bool:
        return name in self.usual or name in self.hints

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.names))


@dataclass(frozen=True)
class Controls:
    """The controls that `Adapter.control` carries out. Active Jobs offers only these."""

    offered: frozenset[Control] = frozenset({Control.STOP})
    # What a user should know before using one, such as that most sites reserve it for operators.
    notes: Mapping[Control, str] = field(default_factory=dict)
    # What else a control does to the jobs that have a certain fact, given as its label and value.
    warnings: Mapping[tuple[Control, tuple[str, str]], str] = field(default_factory=dict)

    def __contains__(self, control: object) -> bool:
        return control in self.offered

    def __iter__(self) -> Iterator[Control]:
        return iter(self.offered)


@dataclass(frozen=True, kw_only=True)
class DependencyRules:
    """The ways in which a submission can wait for other jobs. “Starts after” reads this."""

    kinds: frozenset[After] = frozenset()
    note: str = ""  # says how their meaning is unusual, or why the scheduler has none


@dataclass(frozen=True, kw_only=True)
class Detection:
    """How a personal portal finds the scheduler on a machine."""

    # All of these are on PATH where it is installed. Without any, it is never detected.
    programs: tuple[str, ...] = ()
    # Schedulers that have those programs too, and are the ones meant if they are found.
    yields_to: tuple[str, ...] = ()
    # The environment variables by which the programs find their cluster.
    locating_variables: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Arrays:
    """How the scheduler names the tasks of an array, and whether it can run some of them again."""

    # What stands between an array's id and a task's index. Empty if the index is in brackets.
    task_separator: str = ""
    # A task's id holds its position among the tasks submitted together, and not its index.
    ids_count_from_zero: bool = False
    can_rerun_tasks: bool = False  # `submit_command` obeys `Submission.only_tasks`
    # How many characters the list of `only_tasks` may have. A longer one is submitted in parts.
    longest_task_list: int | None = None


@dataclass(frozen=True, kw_only=True)
class Timing:
    """The scheduler's quirks about time, which the poll and the mirror allow for."""

    default_poll_seconds: float = 10
    # For how long after a job has left the queue `look_up` may still not know how it ended.
    outcome_delay_seconds: float = 0
    # By how much a job's submit time may differ between two answers, unless it was requeued.
    submit_time_error_seconds: float = 120
    # Every task has its array's submit time, unless the task itself was requeued.
    tasks_share_submit_time: bool = False
    # A job's time limit keeps running while the job is suspended.
    limit_counts_suspension: bool = False


@dataclass(frozen=True, kw_only=True)
class Reporting:
    """What the scheduler's records of jobs tell. The mirror works around what they lack."""

    outcomes: bool = True  # how a job ended
    unix_groups: bool = False  # if not, a job is taken to have its owner's primary group
    sites: bool = False  # the site where a job ran
    earlier_attempts: bool = False  # `look_up` and `past_jobs` give the attempts before a requeue


@dataclass(frozen=True, kw_only=True)
class ComputeNodes:
    """What the sampling of usage may assume about the nodes on which jobs run."""

    belong_to_site: bool = True  # so that a login to them may be tried
    job_marks: JobMarks = field(default_factory=JobMarks)
