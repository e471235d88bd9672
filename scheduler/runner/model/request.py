"""Reads what a submission asks of this machine from its sbatch options and directives."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.runner.model import machine
from scheduler.runner.model.ids import parse_dependencies
from scheduler.runner.model.jobs import Condition
from scheduler.runner.model.unsupported_options import refusal
from scheduler.sbatch.filenames import DEFAULT_ARRAY_OUTPUT, DEFAULT_OUTPUT
from scheduler.sbatch.script import settings
from scheduler.sbatch.values import parse_memory, parse_time

MAX_ARRAY_TASKS = 100_000
HIGHEST_ARRAY_INDEX = 999_999_999
MAX_TIME_LIMIT_SECONDS = 3650 * 24 * 3600

Settings = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str
    directory: str
    task_count: int
    cores_per_task: int
    memory_bytes: int | None
    time_limit_seconds: int | None
    array: Indices | None
    array_limit: int | None
    output: str
    error: str | None
    append: bool
    is_held: bool
    conditions: tuple[Condition, ...]
    ends_if_doomed: bool
    may_requeue: bool

    @property
    def cores(self) -> int:
        return self.task_count * self.cores_per_task


def read_request(script: str, arguments: Sequence[str], default_name: str) -> Request:
    """Return the job's request. Raises `Refused` if it is malformed or can never be met here."""
    try:
        return _request(settings(script, arguments), default_name)
    except ValueError as error:
        raise Refused(str(error)) from error


def _request(options: Settings, default_name: str) -> Request:
    for name, value in options.items():
        if message := refusal(name, value):
            raise Refused(message)
    task_count, cores_per_task = _cores(options)
    array, array_limit = _array(options["array"]) if options.get("array") else (None, None)
    if options.get("open-mode", "append") not in ("append", "truncate"):
        raise Refused("--open-mode must be append or truncate.")
    return Request(
        name=options.get("job-name") or default_name,
        directory=_directory(options),
        task_count=task_count,
        cores_per_task=cores_per_task,
        memory_bytes=_memory(options, task_count * cores_per_task),
        time_limit_seconds=_time_limit(options),
        array=array,
        array_limit=array_limit,
        output=_log(options, "output") or (DEFAULT_ARRAY_OUTPUT if array else DEFAULT_OUTPUT),
        error=_log(options, "error"),
        append=options.get("open-mode") == "append",
        is_held="hold" in options,
        conditions=parse_dependencies(options.get("dependency", "")),
        ends_if_doomed=options.get("kill-on-invalid-dep", "").lower() == "yes",
        may_requeue="no-requeue" not in options,
    )


def _cores(options: Settings) -> tuple[int, int]:
    """Return the number of tasks and the cores of each, if this machine has that many."""
    tasks_option = "ntasks" if "ntasks" in options else "ntasks-per-node"
    tasks, each = _count(options, tasks_option), _count(options, "cpus-per-task")
    if tasks * each > machine.cores():
        lower = [
            f"--{name}" for name in (tasks_option, "cpus-per-task") if _count(options, name) > 1
        ]
        raise Refused(
            f"The job asks for {tasks * each} cores, but this machine has {machine.cores()}. "
            f"Lower {' or '.join(lower)}."
        )
    return tasks, each


def _count(options: Settings, name: str) -> int:
    text = options.get(name, "1")
    if not text.isdecimal() or int(text) < 1:
        raise Refused(f"--{name} must be a whole number from 1 up, not “{text}”.")
    return int(text)


def _memory(options: Settings, cores: int) -> int | None:
    if "mem" in options and "mem-per-cpu" in options:
        raise Refused("--mem and --mem-per-cpu cannot both be given. Remove one of them.")
    name, factor = ("mem", 1) if "mem" in options else ("mem-per-cpu", cores)
    size = parse_memory(options.get(name, "0")) * factor
    if size > machine.memory_bytes():
        raise Refused(
            f"The job asks for {machine.describe_memory(size)} of memory, but this machine has "
            f"{machine.describe_memory(machine.memory_bytes())}. Lower --{name}."
        )
    return size or None  # To Slurm, zero means all the memory there is.


def _time_limit(options: Settings) -> int | None:
    seconds = parse_time(options.get("time", "0"))
    if seconds and seconds > MAX_TIME_LIMIT_SECONDS:
        raise Refused("The time limit is over ten years. Lower --time, or leave it out.")
    return seconds


def _array(text: str) -> tuple[Indices, int | None]:
    spec = parse_array(text)
    if spec.count > MAX_ARRAY_TASKS:
        raise Refused(
            f"The array has {spec.count:,} tasks, and the most is {MAX_ARRAY_TASKS:,}. "
            "Shorten --array, and let each task do more."
        )
    if max(numbers[-1] for numbers in spec.ranges) > HIGHEST_ARRAY_INDEX:
        raise Refused(f"The indices in --array must not be above {HIGHEST_ARRAY_INDEX:,}.")
    limit = spec.limit and min(spec.limit, MAX_ARRAY_TASKS)
    return Indices.of(chain.from_iterable(spec.ranges)), limit


def _directory(options: Settings) -> str:
    directory = os.path.abspath(options.get("chdir", ""))
    if not os.path.isdir(directory):
        raise Refused(f"The directory {directory} does not exist. Create it, or change --chdir.")
    return directory


def _log(options: Settings, name: str) -> str | None:
    pattern = options.get(name)
    return os.devnull if pattern and pattern.lower() == "none" else pattern or None
