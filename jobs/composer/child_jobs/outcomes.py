"""Derives a job's state from its own and from those of the jobs that it has submitted."""

from collections.abc import Mapping, Sequence, Set
from datetime import datetime

from jobs.composer.models import ChildJob, Job, Run
from scheduler.model.states import QUEUE_STATES, Cause, State

WORST_FIRST = (State.FAILED, State.CANCELLED, State.ENDED)


def state_with_children(
    job: Job, run: Run, own: State, earlier_tasks: Mapping[Run, Set[int]]
) -> State:
    """Return the state of a job whose current run and tasks, by themselves, have the state `own`.

    A job is not over until its marker has been read, or it would read Completed for a moment.
    `earlier_tasks` has the tasks whose latest attempt was in an earlier run.
    """
    if not own.is_final:
        return own
    if job.unfinished_runs.exists():
        active = ChildJob.objects.filter(run__job=job, state__in=QUEUE_STATES).order_by()
        found = set(active.values_list("state", flat=True).distinct())
        return next((each for each in QUEUE_STATES if each in found), State.RUNNING)
    children = list(run.children.all())
    if own is not State.COMPLETED and not _was_continued(run, _continued_ids(children)):
        return own
    worst = [worst_child(run, children)]
    for earlier, tasks in earlier_tasks.items():
        of_tasks = [each for each in earlier.children.all() if each.task in tasks]
        worst.append(worst_child(earlier, of_tasks))
    states = {each.state for each in worst if each}
    return next((each for each in WORST_FIRST if each in states), State.COMPLETED)


def worst_child(run: Run, children: Sequence[ChildJob]) -> ChildJob | None:
    """Return the child that keeps the job from counting as completed, if there is one."""
    ends = {each.scheduler_id: each.ended_at for each in children}
    ends[run.scheduler_id] = run.ended_at
    continued = _continued_ids(children)
    last_success = {
        (each.parent_id, each.name, each.checksum): each.submitted_at
        for each in children
        if each.state == State.COMPLETED
    }

    def counts(child: ChildJob) -> bool:
        if child.state == State.FAILED:
            # A failed job that was submitted again in the same way counts as that second try.
            retried_at = last_success.get((child.parent_id, child.name, child.checksum))
            was_retried = retried_at and child.ended_at and retried_at > child.ended_at
            return not (was_retried or _was_continued(child, continued))
        # A script may cancel the next leg once it has finished, and a workflow knows its own jobs.
        return not _ended_by(child, ends.get(child.parent_id))

    for state in WORST_FIRST:
        if found := [each for each in children if each.state == state and counts(each)]:
            return found[0]
    return None


def _was_continued(job: Run | ChildJob, continued: Set[str]) -> bool:
    """Tell whether a job ran out of time, and had submitted its script again to go on."""
    return job.cause == Cause.TIME_LIMIT and not job.task_counts and job.scheduler_id in continued


def _continued_ids(children: Sequence[ChildJob]) -> set[str]:
    return {each.parent_id for each in children if each.is_same_script and each.started_at}


def _ended_by(child: ChildJob, moment: datetime | None) -> bool:
    return bool(child.ended_at and moment and child.ended_at <= moment)
