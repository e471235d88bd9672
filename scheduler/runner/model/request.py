"""What a submission asks of this machine, read from sbatch's options."""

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

MOST_ARRAY_TASKS = 100_000
HIGHEST_ARRAY_INDEX = 999_999_999
LONGEST_TIME_LIMIT_SECONDS = 3650 * 24 * 3600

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
    """Raises `Refused` for what is malformed, or can never be granted here."""
    try:
        return _request(settings(script, arguments), default_name)
    except ValueError as error:
        raise Refused(str(error)) from error


def _request(found: Settings, default_name: str) -> Request:
    for name, value in found.items():
        if message := refusal(name, value):
            raise Refused(message)
    task_count, cores_per_task = _cores(found)
    array, array_limit = _array(found["array"]) if found.get("array") else (None, None)
    if found.get("open-mode", "append") not in ("append", "truncate"):
        raise Refused("--open-mode must be append or truncate.")
    return Request(
        name=found.get("job-name") or default_name,
        directory=_directory(found),
        task_count=task_count,
        cores_per_task=cores_per_task,
        memory_bytes=_memory(found, task_count * cores_per_task),
        time_limit_seconds=_time_limit(found),
        array=array,
        array_limit=array_limit,
        output=_log(found, "output") or (DEFAULT_ARRAY_OUTPUT if array else DEFAULT_OUTPUT),
        error=_log(found, "error"),
        append=found.get("open-mode") == "append",
        is_held="hold" in found,
        conditions=parse_dependencies(found.get("dependency", "")),
        ends_if_doomed=found.get("kill-on-invalid-dep", "").lower() == "yes",
        may_requeue="no-requeue" not in found,
    )


def _cores(found: Settings) -> tuple[int, int]:
    """The number of tasks, and the cores of each."""
    tasks_option = "ntasks" if "ntasks" in found else "ntasks-per-node"
    tasks, each = _count(found, tasks_option), _count(found, "cpus-per-task")
    if tasks * each > machine.cores():
        lower = [f"--{name}" for name in (tasks_option, "cpus-per-task") if _count(found, name) > 1]
        raise Refused(
            f"The job asks for {tasks * each} cores, but this machine has {machine.cores()}. "
            f"Lower {' or '.join(lower)}."
        )
    return tasks, each


def _count(found: Settings, name: str) -> int:
    text = found.get(name, "1")
    if not text.isdecimal() or int(text) < 1:
        raise Refused(f"--{name} must be a whole number from 1 up, not “{text}”.")
    return int(text)


def _memory(found: Settings, cores: int) -> int | None:
    if "mem" in found and "mem-per-cpu" in found:
        raise Refused("--mem and --mem-per-cpu cannot both be given. Remove one of them.")
    name, factor = ("mem", 1) if "mem" in found else ("mem-per-cpu", cores)
    size = parse_memory(found.get(name, "0")) * factor
    if size > machine.memory_bytes():
        raise Refused(
            f"The job asks for {machine.describe_memory(size)} of memory, but this machine has "
            f"{machine.describe_memory(machine.memory_bytes())}. Lower --{name}."
        )
    return size or None  # to Slurm, zero means all there is


def _time_limit(found: Settings) -> int | None:
    seconds = parse_time(found.get("time", "0"))
    if seconds and seconds > LONGEST_TIME_LIMIT_SECONDS:
        raise Refused("The time limit is over ten years. Lower --time, or leave it out.")
    return seconds


def _array(text: str) -> tuple[Indices, int | None]:
    spec = parse_array(text)
    if spec.count > MOST_ARRAY_TASKS:
        raise Refused(
            f"The array has {spec.count:,} tasks, and the most is {MOST_ARRAY_TASKS:,}. "
            "Shorten --array, and let each task do more."
        )
    if max(numbers[-1] for numbers in spec.ranges) > HIGHEST_ARRAY_INDEX:
        raise Refused(f"The indices in --array must not be above {HIGHEST_ARRAY_INDEX:,}.")
    limit = spec.limit and min(spec.limit, MOST_ARRAY_TASKS)
    return Indices.of(chain.from_iterable(spec.ranges)), limit


def _directory(found: Settings) -> str:
    directory = os.path.abspath(found.get("chdir", ""))
    if not os.path.isdir(directory):
        raise Refused(f"The directory {directory} does not exist. Create it, or change --chdir.")
    return directory


def _log(found: Settings, name: str) -> str | None:
    pattern = found.get(name)
    return os.devnull if pattern and pattern.lower() == "none" else pattern or None
