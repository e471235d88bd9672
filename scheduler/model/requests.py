"""Defines what a user asks of a scheduler, and what a script asks for in its directives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from scheduler.model.dependencies import Dependency
from scheduler.model.indices import Indices

# The folder in a job's directory that holds Jobdeck's own files, such as tickets. It is not listed,
# copied or downloaded, and cannot be changed through the portal.
PRIVATE_NAME = ".jobdeck"


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """What a job asks for. An unset option is left to the script, and then to the scheduler."""

    account: str = ""
    queue: str = ""
    time_limit_seconds: int | None = None
    nodes: int | None = None
    cores: int | None = None  # For each task.
    memory_bytes: int | None = None  # For each node.
    gpus: int | None = None  # For each node.
    array: str = ""  # Such as 1-100, 1,3,5, 0-20:2 or 1-100%10.
    qos: str = ""
    priority: int | None = None  # 0 is normal, and a lower number lets other jobs go first.
    features: str = ""  # The features that every node must have, separated by commas.
    parallel_environment: str = ""
    disk_bytes: int | None = None
    duration_category: str = ""
    continue_times: int | None = None  # How often the job may start again when its time runs out.
    warning_seconds: int | None = None  # How long before its time limit such a job is warned.
    arguments: tuple[str, ...] = ()  # They are passed to the submit command as they are.
    script_arguments: tuple[str, ...] = ()  # The script's $1, $2 and so on.


@dataclass(frozen=True)
class ChosenTasks:
    """The tasks of an array that are to run again.

    A task's number is its index. In a batch that has no indices, it is the task's position, counted
    from 0. A position means the same task only while the batch is unchanged, and the other fields
    let an adapter check that.
    """

    numbers: Indices
    earlier_count: int | None = None  # How many tasks the whole batch had.
    earlier_at: datetime | None = None  # When that batch was submitted.


@dataclass(frozen=True, kw_only=True)
class Submission:
    """All that an adapter needs in order to submit a job."""

    name: str  # It may be any text. The adapter sends a form of it that the scheduler accepts.
    directory: str
    script: str  # A path that is relative to the directory.
    script_text: str
    options: JobOptions = field(default_factory=JobOptions)
    # All of these must be met, and so must the script's own dependencies.
    dependencies: tuple[Dependency, ...] = ()
    only_tasks: ChosenTasks | None = None
    from_rescue: bool = False  # Whether a DAG skips the nodes that its rescue file has as done.


@dataclass(frozen=True)
class Directive:
    """One option that a script gives to its scheduler."""

    line: int  # Lines are counted from 1.
    text: str  # The option as it is written, such as --time=1:00:00.
    option: str | None = None  # The name of the JobOptions field that overrides it, if any.
    value: str = ""


@dataclass(frozen=True)
class ScriptWarning:
    """A problem that an adapter has found on one line of a script."""

    line: int
    message: str
    mended: str | None = None  # The whole line corrected, if the correction is certain.
    # Whether the warning only predicts a refusal, and so is dropped if the scheduler's dry run
    # accepts the job.
    foretells_refusal: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class ScriptReading:
    """What an adapter has read from a script's directives."""

    directives: tuple[Directive, ...] = ()  # Those that take effect, in order.
    warnings: tuple[ScriptWarning, ...] = ()
    # The values of the directives that are also Job Options.
    asked: JobOptions = field(default_factory=JobOptions)
    program: str = ""  # The program to run, if the file only describes a job and is not a script.
    # The parts of a heterogeneous job, each with its own request.
    parts: tuple["ScriptReading", ...] = ()


@dataclass(frozen=True)
class Starter:
    """The files of a minimal job for one scheduler, from which a user can start."""

    # Each file's text, by its name. A file that begins with #! is executable.
    files: Mapping[str, str]
    script: str  # The name of the file to submit.


class Stream(StrEnum):
    OUTPUT = "output"  # It includes the errors, unless they have a file of their own.
    ERRORS = "errors"


@dataclass(frozen=True)
class LogPattern:
    """The absolute path to which a submission writes one stream, as an `fnmatch` pattern.

    Wildcards stand for what differs between tasks or is not known yet. Literal `*`, `?` and `[` are
    escaped as by `glob.escape`.
    """

    stream: Stream
    pattern: str


# In a pattern from `Adapter.task_log_patterns`, this stands for the number of an array's task.
TASK_NUMBER = "\2"


def distinct_logs(patterns: Iterable[tuple[Stream, str]]) -> tuple[LogPattern, ...]:
    """Return one log for each pattern. A file that has both streams counts as the first."""
    streams: dict[str, Stream] = {}
    for stream, pattern in patterns:
        streams.setdefault(pattern, stream)
    return tuple(LogPattern(stream, pattern) for pattern, stream in streams.items())
