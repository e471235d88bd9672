"""The optional capabilities of a scheduler, each with the contract that an implementation keeps.

A scheduler implements one as a class in its `capabilities/` package, and lists that class in its
adapter's `capabilities`. The portal asks with `Adapter.has`, `Adapter.get` or `Adapter.require`,
and offers a page or a button only where the capability behind it exists.

Every method that runs a command raises `Unreachable` if the scheduler gave no usable answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from typing import ClassVar

from scheduler.adapters.base import Capability
from scheduler.adapters.declarations import Feature
from scheduler.model.accounting import AccountingSettings, Allocation
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.dags import Dag, DagPlan, DagProblem, Rescue
from scheduler.model.dependencies import Dependency
from scheduler.model.errors import Unsupported
from scheduler.model.privacy import PrivateData
from scheduler.model.readings import Recording, StepReading
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, DryRunResult, Origin, Outlook, Process
from scheduler.model.requests import JobOptions, Stream, Submission
from scheduler.notation.scripts import interpreter_words, lines_of

# These are about one job, and run as the job's owner.


class JobDetails(Capability, ABC):
    """Tells all that the scheduler knows of a job, for its Details tab and for why it waits."""

    unsupported = "{title} has no more to say about a job."
    # Which parts of `Details` the scheduler fills in, beside the attributes.
    has_resource_use: ClassVar[bool] = False
    has_explanations: ClassVar[bool] = False
    has_start_estimates: ClassVar[bool] = False
    has_place_in_queue: ClassVar[bool] = False

    @abstractmethod
    def details(self, job: JobRecord) -> Details:
        """Return the job's details, or raise `NotFound` if the scheduler no longer knows it."""


class JobOrigin(Capability, ABC):
    """Finds the script, logs and options of a job that was submitted from a shell."""

    unsupported = "{title} does not tell what a job was submitted with."

    @abstractmethod
    def origin(self, job: JobRecord) -> Origin:
        """Return what the job was submitted with, even after its end, or raise `NotFound`."""


class Processes(Capability, ABC):
    """Lists what a running job is running."""

    unsupported = "{title} does not let a job's processes be listed."

    @abstractmethod
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        """Return the job's processes on its first node."""


class SpooledOutput(Capability, ABC):
    """Fetches output that stays on a node until its job ends, so that it can be followed."""

    unsupported = "{title} does not fetch output from nodes."

    @abstractmethod
    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        """Return the last 64 KiB of what the running job keeps on its node.

        Return no bytes if it keeps nothing there, or writes straight to its file.
        """


class ExitCodeFiles(Capability, ABC):
    """Reads the exit codes that jobs write down, where the scheduler forgets a job at its end."""

    unsupported = "Jobs on {title} do not write down their exit codes."

    @abstractmethod
    def exit_codes_left(self, directory: str, submission_id: str) -> Mapping[str, int]:
        """Return, by job id, the codes that a submission made by `submit_command` wrote down."""


class DependencyChanges(Capability, ABC):
    """Lets a waiting job follow a new run of the job that it waits for."""

    unsupported = "{title} cannot change what a job waits for."

    @abstractmethod
    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        """Make a job that still waits depend on `submission.dependencies` instead of on `old`."""


class Dags(Capability, ABC):
    """Checks and follows DAG files.

    The adapter's `submit_command` takes a script whose name ends in .dag, and obeys
    `Submission.from_rescue`. The record of the job that runs it has the fact `RUNS_A_DAG`. Stop,
    hold and release of that job also reach its nodes.
    """

    unsupported = "{title} does not run DAG files."
    feature = Feature.DAGS
    # The fields of `JobOptions` that a DAG takes, each with its help. Any other is refused.
    options: ClassVar[Mapping[str, str]] = {}

    @classmethod
    @abstractmethod
    def is_left_by_a_run(cls, path: str) -> bool:
        """Tell whether the file is a record of a DAG's run, which a copy must not have."""

    @abstractmethod
    def check(self, submission: Submission) -> list[DagProblem]:
        """Return the mistakes in `submission.script_text`, the files it names and the options."""

    @abstractmethod
    def outline(self, submission: Submission) -> Dag:
        """Return the nodes and links of a DAG that has not been submitted."""

    @abstractmethod
    def progress(self, job: JobRecord, path: str, text: str | None = None) -> Dag:
        """Return the state of each node in the job's run of the DAG at this absolute path.

        `text` is the file as it was submitted, if that was kept.
        """

    @abstractmethod
    def rescue(self, submission: Submission) -> Rescue | None:
        """Return what the DAG's last run has left to continue from, unless that run succeeded."""

    @abstractmethod
    def plan(self, submission: Submission) -> DagPlan:
        """Return what to do before the submit, or raise `Conflict` if the DAG is in the queue."""


class Requeueing(Capability, ABC):
    """Lets a running job put itself back in the queue, so that it can go on past its time limit.

    The shell commands are for bash, inside the job.
    """

    unsupported = "On {title}, a job cannot continue when its time runs out."
    # These further arguments allow the requeue, and have each start add to the job's logs.
    arguments: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def time_limit_seconds(self, submission: Submission) -> int | None:
        """Return the limit that the options, the further arguments or the script ask for."""

    @abstractmethod
    def requeue(self) -> str:
        """Return shell commands that requeue this job or task, or fail if it is being stopped."""

    def check(self, submission: Submission) -> None:
        """Raise `Refused` if the job asks for something that would keep it from continuing."""

    def end_time(self) -> str:
        """Return a shell command that prints the end of the job's time in seconds since 1970."""
        return "false"

    def interpreter(self, submission: Submission) -> list[str]:
        """Return the program, with its argument, by which the scheduler would run the script."""
        return interpreter_words(lines_of(submission.script_text)[0]) or ["/bin/bash"]


class NestedSubmits(Capability, ABC):
    """Lets the jobs that a job submits be recorded. Jobs must inherit their submitter's PATH."""

    unsupported = "On {title}, Jobdeck cannot tell which jobs a job has submitted."
    feature = Feature.WORKFLOWS  # The dialect must then have a `workflow_setup`.
    program: ClassVar[str]  # the name of the submit program
    # A shell expression for the id that the submit program gave the job or its array.
    submission_id: ClassVar[str]

    @abstractmethod
    def ids_in(self, lines: Sequence[str]) -> Mapping[str, str]:
        """Return, for each of the program's lines that announces a job on this cluster, its id."""


class Shells(Capability, ABC):
    """Gives the commands that open a shell on a compute node.

    A terminal runs them on the login node, with a pty as their controlling terminal. Their time
    limit does not apply. The class methods give lines for a user to paste, without a connection.
    """

    unsupported = "{title} cannot open a shell on a node."
    # Whether a shell in a job is inside its allocation. Otherwise it is only on the same node.
    enters_allocation: ClassVar[bool] = False
    has_interactive_jobs: ClassVar[bool] = False
    # The fields of `JobOptions` that `interactive_job` leaves out.
    not_for_interactive_jobs: ClassVar[frozenset[str]] = frozenset(
        {"array", "script_arguments", "continue_times", "warning_seconds"}
    )

    @abstractmethod
    def shell_in_job(self, job: JobRecord) -> Command:
        """Return a command for the user's login shell on the job's first node, in its directory.

        Raise `Refused` if the job is not running.
        """

    @abstractmethod
    def top_of_job(self, job: JobRecord) -> Command:
        """Return a command for a live `top` of the job's processes on its first node.

        Raise `Refused` if the job is not running.
        """

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        """Return a command that waits for a new allocation, and opens a login shell in it.

        The job is listed under exactly this name, which has only letters, digits and hyphens. It
        may outlive a hang-up, so the caller must also stop it. Raise `Refused` if the scheduler
        cannot take one of the options.
        """
        raise Unsupported(f"{self.adapter.title} has no interactive jobs.")

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        """Return what a user would type for a shell on a running job's node, if anything."""
        return ()

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        """Return what a user would type for an interactive job, if anything, or raise `Refused`."""
        return ()


# These are about one user, and run as that user.


class History(Capability, ABC):
    """Reads a user's earlier jobs from the scheduler's accounting."""

    unsupported = "{title} keeps no accounts of earlier jobs."

    @abstractmethod
    def past_jobs(self, user: str, since: datetime) -> Listing:
        """Return the user's jobs and tasks that have ended since then, with what they used."""


class FairShare(Capability, ABC):
    """Tells how much a user has used, and how that weighs on the priority of their jobs."""

    unsupported = "{title} does not tell a user's share."

    @abstractmethod
    def own_share(self, user: str) -> Facts:
        """Return the user's usage and fair share, labelled in plain words."""


class DryRun(Capability, ABC):
    """Asks whether the scheduler would accept a job, without queueing or writing anything."""

    unsupported = "{title} has no dry run."

    @abstractmethod
    def dry_run(self, submission: Submission) -> DryRunResult:
        """Return the scheduler's answer to `submission.script_text`. The file is not read."""


# These are about the cluster, and run as the account that polls it.


class Inventory(Capability, ABC):
    """Lists nodes and queues, for the Clusters page, Job Options and the checks of a job."""

    unsupported = "{title} does not list its nodes."

    @abstractmethod
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        """Return every node once."""

    def list_queues(self) -> tuple[QueueRecord, ...]:
        """Return every queue once, with its limits. A scheduler without queues leaves this out."""
        return ()

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        """Return the values to offer for options other than queue, account and node features."""
        return {}


class ClusterOutlook(Capability, ABC):
    """Tells the scheduler's plans, from which the portal shows what is free and for how long."""

    unsupported = "{title} does not tell its plans."

    @abstractmethod
    def outlook(self) -> Outlook:
        """Return the reservations, the planned starts and the scheduler's own statistics."""


class Accounts(Capability, ABC):
    """Lists the project accounts that jobs are charged to."""

    unsupported = "{title} does not list accounts."

    @abstractmethod
    def list_accounts(self, user: str) -> tuple[str, ...]:
        """Return the accounts that the user may charge, or none if accounting is off."""

    @abstractmethod
    def account_members(self) -> Mapping[str, Set[str]]:
        """Return, by account, the users who may charge it and, each after an @, the Unix groups.

        Leave out an account that is open to all, or that every new user gets.
        """

    def account_leaders(self) -> Mapping[str, Set[str]]:
        """Return, by account, the users who manage it, if the scheduler has such a role."""
        return {}

    def account_parents(self) -> Mapping[str, str]:
        """Return the account above each account, if accounts form a tree."""
        return {}


class AccountedUsage(Capability, ABC):
    """Reads from accounting what jobs have held, as the scheduler's own reports count it.

    An adapter that has this also has `Accounts` and `Privacy`.
    """

    unsupported = "{title} does not account for the cores that jobs have held."

    @abstractmethod
    def settings(self) -> AccountingSettings | None:
        """Return what accounting records, or None if it is turned off."""

    @abstractmethod
    def allocations(self, start: datetime, end: datetime, user: str = "") -> Sequence[Allocation]:
        """Return every attempt that ran from `start` until before `end`, of one user or of all.

        Never leave one out: raise `Unreachable` if the answer cannot be read in full.
        """


class Privacy(Capability, ABC):
    """Tells what the scheduler hides from its users, so that a site's portal hides the same."""

    unsupported = "{title} does not tell what it hides from its users."

    @abstractmethod
    def private_data(self) -> PrivateData:
        """Return what the scheduler keeps from ordinary users, whoever is asking."""

    def missing_privilege(self, user: str) -> str:
        """Return a clause that says what the asking user lacks to list private jobs, if any."""
        return ""


class NothingPrivate(Privacy):
    """The privacy of a scheduler that lets every user list all jobs."""

    def private_data(self) -> PrivateData:
        return {}


# These measure running jobs, for the charts of usage.


class StepUsage(Capability, ABC):
    """Reads the CPU time and memory that the scheduler accounts to running jobs."""

    unsupported = "{title} does not tell what running jobs use."

    @abstractmethod
    def step_usage_seconds(self) -> float | None:
        """Return how often the scheduler renews its figures, or None if it gathers none."""

    @abstractmethod
    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        """Return the running steps of these jobs, which must be the asking user's."""


class RecordedUsage(Capability, ABC):
    """Fetches the samples of a scheduler that measures its jobs and its one node itself."""

    unsupported = "{title} does not record what jobs use."

    @abstractmethod
    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        """Return each curve after its time in `cursor`. Earlier samples may then be forgotten."""


class CommandInJob(Capability, ABC):
    """Runs a command beside a running job, on its nodes, without a login to them."""

    unsupported = "{title} cannot run a command inside a job."

    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """Return the id by which nodes know each of these jobs. Unknown jobs are left out."""
        return {each: each for each in ids}

    @abstractmethod
    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        """Return a command that runs `argv` once on each of these nodes, with the same input."""
