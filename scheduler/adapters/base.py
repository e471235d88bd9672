"""What every scheduler's adapter provides."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar

from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.readings import JobMarks, Recording, StepReading
from scheduler.model.commands import Command, Reply, Run
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Unsupported
from scheduler.model.indices import Indices
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Outlook, Process, Trial
from scheduler.model.requests import (
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Stream,
    Submission,
)


@dataclass(frozen=True)
class Installation:
    """Where one cluster keeps its scheduler."""

    bin: str | None = None  # one directory, or several between colons
    env: Mapping[str, str] = field(default_factory=dict)
    state_directory: str = ""  # for a scheduler that Jobdeck itself runs
    # Several accounts must all reach the same cluster, whichever one their profiles prefer.
    is_shared: bool = False


class Adapter(ABC):
    """Builds one scheduler's commands and reads its replies. `run` does all the I/O.

    A method that runs a command raises `Unreachable` if the scheduler gave no usable answer.
    """

    do_not_call_in_templates = True  # pages read these attributes from the class
    title: ClassVar[str]
    evidence: ClassVar[Evidence]
    dialect: ClassVar[Dialect]
    features: ClassVar[frozenset[Feature]]
    abilities: ClassVar[frozenset[Ability]]
    controls: ClassVar[frozenset[Control]]
    # What to know before using one, such as that most sites reserve it for operators.
    control_notes: ClassVar[Mapping[Control, str]] = {}
    # The kinds that `submit_command` takes, and how their meaning is particular or why it has none.
    dependency_kinds: ClassVar[frozenset[After]] = frozenset()
    dependency_note: ClassVar[str] = ""
    # The JobOptions fields that have an effect. The others are left out of the submit command.
    options: ClassVar[frozenset[str]]
    # Help for the options that mean something particular here, by the same names.
    option_hints: ClassVar[Mapping[str, str]] = {}
    # Programs that are on PATH where this scheduler is installed; empty if it is never detected.
    programs: ClassVar[tuple[str, ...]] = ()
    # The schedulers that have those programs too, and so are the ones meant if they are found.
    yields_to: ClassVar[tuple[str, ...]] = ()
    # Variables by which those programs find their cluster.
    locating_variables: ClassVar[tuple[str, ...]] = ()
    default_poll_seconds: ClassVar[float] = 10
    # How long after a job has left the queue `look_up` may still not know how it ended.
    outcome_delay_seconds: ClassVar[float] = 0
    # By how much one job's submit time may differ between answers, unless it was requeued.
    submit_time_error_seconds: ClassVar[float] = 120
    # An array's tasks all have its submit time, except those that were themselves requeued.
    tasks_share_submit_time: ClassVar[bool] = False
    # `look_up` and `past_jobs` give the attempts that came before a requeue.
    tells_earlier_attempts: ClassVar[bool] = False
    # A job's time limit keeps running while the job is suspended.
    limit_counts_suspension: ClassVar[bool] = False
    # Its nodes belong to the site, so that a login to them may be tried.
    has_own_nodes: ClassVar[bool] = True
    # A task's id has its place among those that were submitted together, and not its index.
    ids_count_tasks_from_zero: ClassVar[bool] = False
    # What stands between an array's id and a task's index; empty where the index is in brackets.
    task_separator: ClassVar[str] = ""
    # How many characters the list of `Submission.only_tasks` may have. More are sent in parts.
    longest_task_list: ClassVar[int | None] = None
    # It measures its jobs and its one node itself, and has `recorded_usage`.
    records_usage: ClassVar[bool] = False
    job_marks: ClassVar[JobMarks] = JobMarks()
    # Stands for a submission's id in `log_patterns` before there is one.
    example_id: ClassVar[str] = "987654321"

    def __init__(self, run: Run, installation: Installation) -> None:
        self.run = run
        self.installation = installation

    def command(
        self,
        program: str,
        *arguments: str,
        env: Mapping[str, str] | None = None,
        directory: str | None = None,
        timeout_seconds: float = 30,
    ) -> Command:
        """A command for one of the scheduler's programs, wherever this cluster keeps them."""
        directories = self.installation.bin or ""
        return Command(
            (program if ":" in directories else posixpath.join(directories, program), *arguments),
            env={**self.installation.env, **(env or {})},
            directory=directory,
            extra_path=self.installation.bin,
            timeout_seconds=timeout_seconds,
        )

    @abstractmethod
    def list_jobs(self) -> Listing:
        """Everyone's jobs, with the finished ones that the scheduler still remembers."""

    @abstractmethod
    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        """All that is known of these submissions, with each id once. Unknown ones are absent.

        Absence is taken as proof that a job has left the queue, unless an unreadable entry has
        its id. What ended before `since` is not needed, so history need not be read further back.
        """

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        """Tell which jobs have these ids now. An order waits for this, so history is spared."""
        return self.look_up(submission_ids, since=datetime.now(UTC))

    @abstractmethod
    def list_nodes(self) -> tuple[NodeRecord, ...]: ...

    @abstractmethod
    def list_queues(self) -> tuple[QueueRecord, ...]: ...

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        """Values to offer for options, other than queues, accounts and node features."""
        return {}

    def outlook(self) -> Outlook:
        raise Unsupported(f"{self.title} does not tell its plans.")

    def details(self, job: JobRecord) -> Details:
        """For the job's owner. Raises `NotFound` if the scheduler no longer knows the job."""
        raise Unsupported(f"{self.title} has no more to say about a job.")

    @classmethod
    @abstractmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        """What its listing says keeps a job waiting, or kept one that never started."""

    def origin(self, job: JobRecord) -> Origin:
        """For the job's owner, also after its end. Raises `NotFound` if nothing is known."""
        raise Unsupported(f"{self.title} does not tell what a job was submitted with.")

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        """For the owner of a running job: those on its first node."""
        raise Unsupported(f"{self.title} does not let a job's processes be listed.")

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        """What the owner of a running job types on the login node for a shell on its node."""
        return ""

    @classmethod
    def interactive_command(cls, options: JobOptions) -> str:
        """What a user types on the login node for such an interactive job. May raise `Refused`."""
        return ""

    def past_jobs(self, user: str, since: datetime) -> Listing:
        """For that user: their jobs and tasks that have ended since then, with what they used."""
        raise Unsupported(f"{self.title} keeps no accounts of earlier jobs.")

    def own_share(self, user: str) -> Facts:
        """For that user: what they have used, and their fair share, labelled in plain words."""
        raise Unsupported(f"{self.title} does not tell a user's share.")

    def dry_run(self, submission: Submission) -> Trial:
        """For its user. It judges `script_text`, not the file, and queues and writes nothing."""
        raise Unsupported(f"{self.title} has no dry run.")

    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        """For the job's owner: the last 64 KiB of what a running job still keeps on its node.

        Empty if there is nothing, or the job writes straight to its file.
        """
        raise Unsupported(f"{self.title} does not fetch output from nodes.")

    def exit_codes_left(self, directory: str, submission_id: str) -> Mapping[str, int]:
        """For the job's owner: by id, the codes that jobs sent by `submit_command` wrote down."""
        raise Unsupported(f"Jobs on {self.title} do not write down their exit codes.")

    def list_accounts(self, user: str) -> tuple[str, ...]:
        """The project accounts that `user` may charge; none where there is no accounting."""
        return ()

    def account_members(self) -> Mapping[str, Set[str]]:
        """By account, the users who may charge it, and each after an @, the Unix groups that may.

        An account that is open to all, or that every new user gets, is left out.
        """
        return {}

    def private_data(self) -> PrivateData:
        """What the scheduler keeps from ordinary users, whoever is asking."""
        raise Unsupported(f"{self.title} does not tell what it hides from its users.")

    def missing_privilege(self, user: str) -> str:
        """A clause that says what `user`, who is asking, lacks to list private jobs; else empty."""
        return ""

    @classmethod
    @abstractmethod
    def read_script(cls, text: str) -> ScriptReading:
        """The script's directives, and the lines that will not do what they seem to."""

    @classmethod
    @abstractmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        """A bash script `job.sh` with that body, and directives as a user would write them.

        They ask for the time limit, nodes, cores, memory and array in `options`. The job runs in
        its directory, and leaves its output and errors there. Without any options the script may
        yet become an array, so its tasks must not share an output file.
        """

    @abstractmethod
    def job_name(self, name: str) -> str:
        """The name under which the scheduler will list a job that the user calls `name`."""

    @classmethod
    @abstractmethod
    def own_name(cls, submission: Submission) -> str:
        """The name that the script or the further arguments give the job; empty if none."""

    @abstractmethod
    def submit_command(self, submission: Submission) -> Command: ...

    @abstractmethod
    def read_submit_reply(self, reply: Reply) -> str:
        """The new job's id.

        Raises `Refused` only if the job was certainly not accepted, else `Unreachable`.
        """

    @abstractmethod
    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]: ...

    def appends_to_logs(self, submission: Submission) -> bool:
        """Whether the job adds to a log file that exists, instead of replacing its text."""
        return False

    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        """Have a job that still waits depend on `submission.dependencies` instead of on `old`."""
        raise Unsupported(f"{self.title} cannot change what a job waits for.")

    @abstractmethod
    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        """Carry it out on these jobs, tasks, waiting ranges or whole submissions, in few commands.

        Returns those for which it was refused, and goes on with the others. To stop a job that is
        over is no refusal. A whole submission stands for those of its tasks to which it applies.
        """

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        """Tell whether this order for a task would also reach the other tasks of its job."""
        return False

    @classmethod
    def id_of_tasks(cls, submission_id: str, indices: Indices) -> str:
        """Spell the id by which `control` reaches these tasks of an array, and no others."""
        return f"{submission_id}{cls.task_separator}[{indices}]"

    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        """Each curve after its time in `cursor`. What lies before that may then be forgotten."""
        raise Unsupported(f"{self.title} does not record what jobs use.")

    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """The id by which nodes know each of these running jobs. Unknown ones are absent."""
        return {each: each for each in ids}

    def step_usage_seconds(self) -> float | None:
        """How often the figures of `step_usage` are renewed; None if there are none."""
        return None

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        """The running steps of these jobs, which must be the asking user's."""
        return ()

    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        """Runs `argv` once on each of these nodes of a running job, all with the same input."""
        raise Unsupported(f"{self.title} cannot run a command inside a job.")
