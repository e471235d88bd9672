"""The core that every scheduler's adapter must provide, and how its capabilities are found.

The optional capabilities are in `capabilities.py`, and the declared facts in `declarations.py`.
"""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar, TypeVar, cast

from scheduler.adapters.declarations import (
    Arrays,
    ComputeNodes,
    Controls,
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Feature,
    Options,
    Reporting,
    Timing,
)
from scheduler.model.commands import Command, Reply, Run
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.errors import Unsupported
from scheduler.model.indices import Indices
from scheduler.model.lazy_listing import LazyListing
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import (
    TASK_NUMBER,
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Submission,
)

OPTION_FOR_FEATURE = {Feature.ARRAYS: "array", Feature.MULTI_NODE: "nodes"}


@dataclass(frozen=True)
class Installation:
    """Where one cluster keeps its scheduler."""

    bin: str | None = None  # one directory, or several between colons
    env: Mapping[str, str] = field(default_factory=dict)
    state_directory: str = ""  # for a scheduler that Jobdeck itself runs
    # Several accounts must all reach the same cluster, whichever one their profiles prefer.
    is_shared: bool = False


class Capability:
    """Something optional that a scheduler can do. It runs its commands through `adapter`."""

    # What a user is told if the scheduler lacks the capability. {title} is the scheduler's name.
    unsupported: ClassVar[str] = "{title} cannot do that."
    feature: ClassVar[Feature | None] = None  # The name by which a job template may require it.

    def __init__(self, adapter: "Adapter") -> None:
        self.adapter = adapter


C = TypeVar("C", bound=Capability)
# A capability's abstract class. mypy would refuse an abstract class for `type[C]`.
Kind = Callable[["Adapter"], C]


class Adapter(ABC):
    """Builds one scheduler's commands and reads its replies. `run` does all the I/O.

    A method that runs a command raises `Unreachable` if the scheduler gave no usable answer.
    """

    do_not_call_in_templates = True  # pages read the declarations from the class

    title: ClassVar[str]
    evidence: ClassVar[Evidence]
    dialect: ClassVar[Dialect]
    capabilities: ClassVar[tuple[type[Capability], ...]] = ()
    options: ClassVar[Options] = Options()
    controls: ClassVar[Controls] = Controls()
    dependency_rules: ClassVar[DependencyRules] = DependencyRules()
    detection: ClassVar[Detection] = Detection()
    arrays: ClassVar[Arrays] = Arrays()
    timing: ClassVar[Timing] = Timing()
    reporting: ClassVar[Reporting] = Reporting()
    compute_nodes: ClassVar[ComputeNodes] = ComputeNodes()
    # This stands for a submission's id in `log_patterns` before the scheduler has given one.
    example_id: ClassVar[str] = "987654321"

    def __init__(self, run: Run, installation: Installation) -> None:
        self.run = run
        self.installation = installation

    # Listing jobs

    @abstractmethod
    def list_jobs(self) -> Listing:
        """Return everyone's jobs, with the finished ones that the scheduler still remembers."""

    def list_jobs_lazily(self) -> LazyListing:
        """Return the same jobs for a poll, which parses only the entries that are new to it.

        This is worth overriding if each job can be read from its own part of a long reply.
        """
        return LazyListing.of(self.list_jobs())

    @abstractmethod
    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        """Return all that is known of these submissions, with each job or task once.

        A submission that the scheduler does not know is left out. That is taken as proof that it
        has left the queue, unless an unreadable entry has its id. Jobs that ended before `since`
        are not needed, so the scheduler's history need not be read further back.
        """

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        """Return the jobs that have these ids now, sparing the history because a control waits."""
        return self.look_up(submission_ids, since=datetime.now(UTC))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        """Return what, by its record, keeps a job waiting or kept one that never started."""
        return Obstacle.UNKNOWN

    # Scripts

    @classmethod
    @abstractmethod
    def read_script(cls, text: str) -> ScriptReading:
        """Return the script's directives, and the lines that will not do what they seem to."""

    @classmethod
    @abstractmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        """Return a bash script `job.sh` with that body, and directives as a user would write them.

        The directives ask for the time limit, nodes, cores, memory and array in `options`. The job
        runs in its directory, and leaves its output and errors there. A script without any options
        may yet become an array, so its tasks must not share an output file.
        """

    # Submitting

    @abstractmethod
    def job_name(self, name: str) -> str:
        """Return the name under which the scheduler will list a job that the user calls `name`."""

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        """Return the name that the script or its further arguments give, or an empty string."""
        return ""

    @abstractmethod
    def submit_command(self, submission: Submission) -> Command:
        """Return the command that submits the job. The portal runs it, at most once."""

    @abstractmethod
    def read_submit_reply(self, reply: Reply) -> str:
        """Return the new job's id.

        Raise `Refused` only if the job was certainly not accepted, and otherwise `Unreachable`.
        """

    @abstractmethod
    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        """Return patterns for the files to which the job writes its output and errors."""

    def task_log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        """Return an array's log patterns, with `TASK_NUMBER` for the number in a task's id.

        Override this if a wildcard for digits can stand for something else.
        """
        return tuple(
            LogPattern(each.stream, each.pattern.replace("[0-9]*", TASK_NUMBER))
            for each in self.log_patterns(submission, submission_id, user)
        )

    def appends_to_logs(self, submission: Submission) -> bool:
        """Tell whether the job adds to a log file that exists, instead of replacing its text."""
        return False

    # Controlling jobs

    @abstractmethod
    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        """Carry out the order on these jobs, tasks, ranges or submissions, in few commands.

        Return the ids for which it was refused, and go on with the others. Stopping a job that is
        over is not a refusal. A submission stands for those of its tasks that the order applies to.
        """

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        """Tell whether this control of a task would also reach the other tasks of its job."""
        return False

    @classmethod
    def id_of_tasks(cls, submission_id: str, indices: Indices) -> str:
        """Return the id by which `control` reaches these tasks of an array, and no others."""
        return f"{submission_id}{cls.arrays.task_separator}[{indices}]"

    # The rest is provided here, and no adapter overrides it.

    def command(
        self,
        program: str,
        *arguments: str,
        env: Mapping[str, str] | None = None,
        directory: str | None = None,
        timeout_seconds: float = 30,
    ) -> Command:
        """Return a command for one of the scheduler's programs, wherever the cluster has them."""
        directories = self.installation.bin or ""
        return Command(
            (program if ":" in directories else posixpath.join(directories, program), *arguments),
            env={**self.installation.env, **(env or {})},
            directory=directory,
            extra_path=self.installation.bin,
            timeout_seconds=timeout_seconds,
        )

    @classmethod
    def features(cls) -> frozenset[Feature]:
        """Return what job templates may require, which follows from options and capabilities."""
        by_option = (each for each, option in OPTION_FOR_FEATURE.items() if option in cls.options)
        return frozenset({*by_option, *(each.feature for each in cls.capabilities if each.feature)})

    @classmethod
    def implementation(cls, kind: Kind[C]) -> type[C] | None:
        """Return the class by which the scheduler has a capability, to use without a connection."""
        abstract = cast("type[C]", kind)
        return next((each for each in cls.capabilities if issubclass(each, abstract)), None)

    @classmethod
    def has(cls, kind: Kind[Capability]) -> bool:
        """Tell whether the scheduler has a capability, such as `History`."""
        return cls.implementation(kind) is not None

    def get(self, kind: Kind[C]) -> C | None:
        """Return a capability that is ready to use, or None if the scheduler lacks it."""
        implementation = self.implementation(kind)
        return implementation(self) if implementation else None

    def require(self, kind: Kind[C]) -> C:
        """Return a capability that is ready to use, or raise `Unsupported` with words for users."""
        if (capability := self.get(kind)) is None:
            raise Unsupported(cast("type[C]", kind).unsupported.format(title=self.title))
        return capability
