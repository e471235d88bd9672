"""Chooses the runs of qdel that stop jobs and tasks, around two faults of OpenPBS 23.06.

A qdel that names several tasks of an array skips some of them. And the server crashes on a list
whose known jobs are followed by a range of tasks, or by a job that it does not know.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from scheduler.adapters.pbs.control import Call, Target, calls_of
from scheduler.adapters.pbs.ids import JobId, without_steps
from scheduler.model.indices import Indices


def is_whole(target: Target) -> bool:
    return not target.tasks and target.job.task_index is None


def calls(targets: Mapping[str, Target], forgotten: Collection[str]) -> list[Call]:
    """Return calls for all the whole jobs together, and for each run of tasks by itself.

    `forgotten` has the numbers of the jobs that the server no longer knows.
    """
    whole = {
        given: [given]
        for given, target in targets.items()
        if is_whole(target) and target.job.number not in forgotten
    }
    of_tasks = calls_of(["qdel"], dict(_runs_of_tasks(targets)))
    return [
        *calls_of(["qdel"], whole),
        *(replace(call, is_one_at_a_time=len(call.operands) > 1) for call in of_tasks),
    ]


def _runs_of_tasks(targets: Mapping[str, Target]) -> Iterator[tuple[str, list[str]]]:
    """Yield the id of each run of consecutive tasks, with the ids that were given for its array."""
    ranges: dict[JobId, list[range]] = defaultdict(list)
    ids: dict[JobId, list[str]] = defaultdict(list)
    for given, (job, tasks) in targets.items():
        if job.task_index is not None:
            tasks = (range(job.task_index, job.task_index + 1),)
        if tasks:
            array = job._replace(task_index=None)
            ranges[array] += tasks
            ids[array].append(given)
    for array, tasks_meant in ranges.items():
        for each in without_steps(Indices.union(tasks_meant).ranges):
            yield array.task(each), ids[array]
