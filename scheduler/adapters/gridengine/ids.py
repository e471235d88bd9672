"""Grid Engine's ids: job 12, its task 12.3, and its waiting tasks 12.[5-9:2,14]."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from scheduler.adapters.shared.ids import IdSyntax, Target
from scheduler.model.indices import Indices

# Grid Engine takes other text for a job's name or a pattern, and its numbers have 32 bits.
SYNTAX = IdSyntax(
    pattern=re.compile(r"(?P<job>[1-9][0-9]*)(?:\.(?P<tasks>[0-9]+|\[[0-9,:-]+\]))?"),
    invalid="“{}” is not a Grid Engine job id.",
    job_numbers=range(1, 2**32),
    task_indices=range(1, 2**32),
    range_form="{job}.[{tasks}]",
    explains_tasks=True,
)


def of_range(job: str, ranges: Iterable[range]) -> str:
    return SYNTAX.of_tasks(job, Indices(tuple(sorted(ranges, key=lambda each: each.start))))


def overlaps(target: Target, listed_tasks: str) -> bool:
    """Tell whether the target has any of the tasks that qstat prints for its job."""
    if not (target.tasks and listed_tasks):
        return not target.tasks
    try:
        listed = SYNTAX.read_tasks(listed_tasks)
    except ValueError:
        return True
    pairs = (sorted((one, other), key=len) for one in listed for other in target.tasks)
    return any(task in longer for shorter, longer in pairs for task in shorter)


def covered_by(job_ids: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a job or task is one of these, or is in one of their ranges."""
    single = set()
    ranges: dict[str, list[range]] = defaultdict(list)
    for each in job_ids:
        job, _, indices = each.partition(".")
        if indices.startswith("["):
            ranges[job] += SYNTAX.read_tasks(indices)
        else:
            single.add(each)

    def is_covered(job_id: str) -> bool:
        job, _, task = job_id.partition(".")
        return job_id in single or any(int(task or 0) in each for each in ranges[job])

    return is_covered


def as_arguments(targets: Iterable[Target]) -> list[str]:
    """Spell the targets for qdel and its like.

    These programs take one range in each argument, and act again on a task that is named again.
    """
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
