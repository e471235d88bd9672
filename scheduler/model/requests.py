"""What a user asks of a scheduler, and what a script asks by its directives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from scheduler.model.dependencies import Dependency
from scheduler.model.indices import Indices

# Holds Jobdeck's markers. It is not listed, copied or downloaded, and cannot be changed.
PRIVATE_NAME = ".jobdeck"


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """Unset options leave the choice to the script, and then to the scheduler."""

    account: str = ""
    queue: str = ""
    time_limit_seconds: int | None = None
    nodes: int | None = None
    cores: int | None = None  # per task
    memory_bytes: int | None = None  # per node
    gpus: int | None = None  # per node
    array: str = ""  # 1-100, 1,3,5, 0-20:2, 1-100%10
    qos: str = ""
    priority: int | None = None  # 0 is normal; lower lets other jobs go first
    features: str = ""  # that every node must have, between commas
    parallel_environment: str = ""
    disk_bytes: int | None = None
    duration_category: str = ""
    arguments: tuple[str, ...] = ()  # passed to the submit command as they are
    script_arguments: tuple[str, ...] = ()  # the script's $1, $2 and so on


@dataclass(frozen=True)
class ChosenTasks:
    """The tasks of an array that are to run again.

    A task's number is its index. In a batch that has no indices it is its place, counted from 0,
    which means the same task only while the batch is made as it was. The other fields tell that.
    """

    numbers: Indices
    earlier_count: int | None = None  # how many tasks the whole batch had
    earlier_at: datetime | None = None  # when it was submitted


@dataclass(frozen=True, kw_only=True)
class Submission:
    name: str  # any text; the adapter sends a form that its scheduler takes
    directory: str
    script: str  # relative to the directory
    script_text: str
    options: JobOptions = field(default_factory=JobOptions)
    dependencies: tuple[Dependency, ...] = ()  # all must be met, as must the script's own
    only_tasks: ChosenTasks | None = None


@dataclass(frozen=True)
class Directive:
    line: int  # from 1
    text: str  # as written: --time=1:00:00
    option: str | None = None  # the JobOptions field that overrides it, if any
    value: str = ""


@dataclass(frozen=True)
class ScriptWarning:
    line: int
    message: str
    mended: str | None = None  # the whole line as it was certainly meant
    # It only foretells a refusal, and so is void if the scheduler's dry run accepts the job.
    foretells_refusal: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class ScriptReading:
    directives: tuple[Directive, ...] = ()  # those that take effect, in order
    warnings: tuple[ScriptWarning, ...] = ()
    asked: JobOptions = field(default_factory=JobOptions)  # the directives that are also options
    program: str = ""  # what it runs, if it only describes a job and is no script itself
    parts: tuple["ScriptReading", ...] = ()  # of a heterogeneous job, each with its own request


@dataclass(frozen=True)
class Starter:
    """The files of a first job on some scheduler."""

    files: Mapping[str, str]  # text by name; those that begin with #! are executable
    script: str  # the one to submit


class Stream(StrEnum):
    OUTPUT = "output"  # includes the errors, unless they have a file of their own
    ERRORS = "errors"


@dataclass(frozen=True)
class LogPattern:
    """Where a submission writes: an absolute path as an `fnmatch` pattern.

    Wildcards stand for what differs between tasks or is not known yet. Literal `*`, `?` and `[`
    are escaped as by `glob.escape`.
    """

    stream: Stream
    pattern: str


def distinct_logs(patterns: Iterable[tuple[Stream, str]]) -> tuple[LogPattern, ...]:
    """A file that has both streams counts for the first."""
    streams: dict[str, Stream] = {}
    for stream, pattern in patterns:
        streams.setdefault(pattern, stream)
    return tuple(LogPattern(stream, pattern) for pattern, stream in streams.items())
