"""Job 12, its task 12.3, and its waiting tasks 12.[5-9:2,14]."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

# Grid Engine takes other text for a job's name or a pattern, and its numbers have 32 bits.
_GREATEST = 2**32 - 1
_JOB = re.compile(r"[1-9][0-9]{0,9}")
_ID = re.compile(r"([0-9]+)(?:\.([0-9]+|\[[0-9,:-]+\]))?")


@dataclass(frozen=True)
class Target:
    """A whole job, or some of its tasks."""

    job: str
    tasks: tuple[range, ...] = ()

    @property
    def only_task(self) -> int | None:
        return self.tasks[0][0] if len(self.tasks) == 1 == len(self.tasks[0]) else None

    def has(self, task: int) -> bool:
        return not self.tasks or any(task in each for each in self.tasks)

    def meets(self, listed_tasks: str) -> bool:
        """Whether it has any of the tasks that qstat prints for its job."""
        if not (self.tasks and listed_tasks):
            return not self.tasks
        try:
            listed = tasks(listed_tasks)
        except ValueError:
            return True
        pairs = (sorted((one, other), key=len) for one in listed for other in self.tasks)
        return any(task in longer for shorter, longer in pairs for task in shorter)


def is_job(text: str) -> bool:
    return bool(_JOB.fullmatch(text)) and int(text) <= _GREATEST


def tasks(text: str) -> tuple[range, ...]:
    """Read `1,2,6-20:1`, or raise `ValueError`."""
    ranges = parse_array(text).ranges
    if not all(each[0] > 0 and max(each[-1], each.step) <= _GREATEST for each in ranges):
        raise ValueError(f"“{text}” is not a range of tasks.")
    return ranges


def of_range(job: str, ranges: Iterable[range]) -> str:
    return f"{job}.[{Indices(tuple(sorted(ranges, key=lambda each: each.start)))}]"


def covered_by(job_ids: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a job or task is one of these, or in one of their ranges."""
    single = set()
    ranges: dict[str, list[range]] = defaultdict(list)
    for each in job_ids:
        job, _, indices = each.partition(".")
        if indices.startswith("["):
            ranges[job] += tasks(indices)
        else:
            single.add(each)

    def is_covered(job_id: str) -> bool:
        job, _, task = job_id.partition(".")
        return job_id in single or any(int(task or 0) in each for each in ranges[job])

    return is_covered


def target(job_id: str) -> Target:
    match = _ID.fullmatch(job_id)
    if not (match and is_job(match[1])):
        raise Refused(f"“{job_id}” is not a Grid Engine job id.")
    try:
        return Target(match[1], tasks(match[2]) if match[2] else ())
    except ValueError as problem:
        raise Refused(str(problem)) from problem


def as_arguments(targets: Iterable[Target]) -> list[str]:
    """The programs take one range in each, and act again on a task that is named again."""
    by_job = defaultdict(list)
    for each in targets:
        by_job[each.job].append(each)
    arguments = []
    for job, own in by_job.items():
        if not all(each.tasks for each in own):
            arguments.append(job)
            continue
        ranges = [*Indices.of(filter(None, (each.only_task for each in own))).ranges]
        ranges += [part for each in own if not each.only_task for part in each.tasks]
        arguments += [f"{job}.{Indices((each,))}" for each in dict.fromkeys(ranges)]
    return arguments
