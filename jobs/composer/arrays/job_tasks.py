"""Collects a job's tasks with their attempts over all its runs, and derives the job's state.

A sweep's tasks are those in the script of its newest run. An earlier run counts for a task as long
as the task has kept its values. For any other array, the last run of the whole array counts,
together with the reruns that followed it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Q, QuerySet

from jobs.active.mirror.batch_totals import PRECEDENCE
from jobs.active.models import QueueEntry
from jobs.composer.arrays import attempts
from jobs.composer.arrays.attempts import Attempt
from jobs.composer.child_jobs import outcomes
from jobs.composer.files import own_folders
from jobs.composer.models import Job, Run, RunValues
from jobs.composer.parameters.script_block import Values
from jobs.prepared_queries import Prepared
from scheduler.model.states import QUEUE_STATES, State

# A run that was stopped before its script was read says nothing about the tasks.
_IS_RELEVANT = Q(attempted_at__isnull=False) | Q(rerun_values__isnull=False) | ~Q(scheduler_id="")


@dataclass
class Task:
    number: int
    swept: Values = field(default_factory=dict)  # These values tell this task from the others.
    # These are the other values, as the latest attempt had them.
    shared: Values = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)  # The latest attempt is first.

    @property
    def latest(self) -> Attempt | None:
        return self.attempts[0] if self.attempts else None

    @property
    def run(self) -> Run | None:
        return self.latest.run if self.latest else None

    @property
    def state(self) -> State | None:
        """The state of the task's latest attempt, or None if the scheduler does not say."""
        word = self.latest.outcome.state if self.latest else State.DRAFT
        return State(word) if word else None

    @property
    def has_started(self) -> bool:
        return bool(self.latest and self.latest.outcome.has_started)

    @property
    def values(self) -> Values:
        return self.shared | self.swept


def relevant_runs(job: Job, before: Run | None = None) -> list[Run]:
    """Return the runs that can say something about the job's tasks, newest first.

    Runs from before a move are left out, because their files stayed in the old directory.
    """
    runs = _relevant_runs(job.pk, job.cluster, job.directory)
    for run in runs:
        run.job = job
    return [run for run in runs if before is None or run.number < before.number]


@Prepared
def _relevant_runs(job_id: int, cluster_id: str, directory: str) -> QuerySet[Run]:
    runs = Run.objects.filter(_IS_RELEVANT, job=job_id, cluster=cluster_id, directory=directory)
    return runs.defer("script_text").order_by("-number")


def tasks_of(job: Job, before: Run | None = None) -> list[Task]:
    """Return the job's tasks in order, or an empty list if it is no array or was not submitted."""
    runs = relevant_runs(job, before)
    newest = newest_values(runs)
    tasks = _of_sweep(runs, newest) if newest and newest.tasks else _of_array(job, runs)
    return [tasks[number] for number in sorted(tasks)]


def runs_of_other_sweeps(job: Job) -> dict[int, Run]:
    """Return the run that last started each task of the other sweeps that share `results`."""
    if own_folders.of_job(job):
        return {}
    beside = RunValues.objects.filter(
        run__job__owner=job.owner_id, run__cluster=job.cluster, run__directory=job.directory
    )
    others = Job.objects.filter(
        pk__in=beside.values("run__job"), cluster=job.cluster, directory=job.directory
    ).exclude(Q(pk=job.pk) | Q(form__own_folder__startswith=own_folders.PARENT))
    started = [
        (task.number, task.run)
        for other in others
        for task in tasks_of(other)
        if task.swept and task.run and task.has_started
    ]
    return dict(sorted(started, key=lambda each: each[1].pk))


def newest_values(runs: Sequence[Run]) -> RunValues | None:
    """Return the form's values in the newest run whose script has been read."""
    prepared = next((run for run in runs if run.attempted_at or run.scheduler_id), None)
    return values_of(prepared) if prepared else None


def values_of(run: Run) -> RunValues | None:
    return next(iter(_values(run.pk)), None)


@Prepared
def _values(run_id: int) -> QuerySet[RunValues]:
    return RunValues.objects.filter(run=run_id)


def _of_sweep(runs: Sequence[Run], newest: RunValues) -> dict[int, Task]:
    shared = dict(newest.shared)
    tasks = {number: Task(number, swept, shared) for number, swept in newest.by_task.items()}
    unsettled = set(tasks)
    for run in runs:
        values = values_of(run) if run.attempted_at else newest
        if values is None:
            break
        swept_then, shared_then = values.by_task, dict(values.shared)
        unsettled = {
            number
            for number in unsettled & swept_then.keys()
            if is_same_task(tasks[number], swept_then[number], shared_then)
        }
        for number, attempt in attempts.in_run(run).items():
            if number in unsettled:
                if not tasks[number].attempts:
                    tasks[number].shared = shared_then
                tasks[number].attempts.append(attempt)
                if attempt.outcome.state != State.CANCELLED or not run.only_tasks:
                    unsettled.remove(number)
        if not unsettled:
            break
    return tasks


def is_same_task(task: Task, swept: Mapping[str, str], shared: Mapping[str, str]) -> bool:
    """Return whether these values belong to the task. Only swept values tell tasks apart."""
    values, own = {**shared, **swept}, task.values
    return all(values.get(name) == own.get(name) for name in {*swept, *task.swept})


def _of_array(job: Job, runs: Sequence[Run]) -> dict[int, Task]:
    tasks: dict[int, Task] = {}
    for submission in _attempts_since_full_run(job, runs):
        for number, attempt in submission.items():
            tasks.setdefault(number, Task(number)).attempts.append(attempt)
    return tasks


def _attempts_since_full_run(job: Job, runs: Sequence[Run]) -> Iterator[dict[int, Attempt]]:
    for run in runs:
        yield attempts.in_run(run)
        if not run.only_tasks:
            return
    if runs and (adopted := adopted_entry(job)):
        yield attempts.in_entry(adopted)


def adopted_entry(job: Job) -> QueueEntry | None:
    return QueueEntry.with_batches.filter(key=job.adopted_key or 0, cluster=job.cluster).first()


@transaction.atomic
def update_job_state(job_id: int) -> None:
    """Store the job's state over all its tasks and child jobs, if its run does not decide it."""
    row = Job.objects.filter(pk=job_id)
    if (job := row.select_for_update(no_key=True).first()) is None:
        return
    if (run := job.current_run) is None:
        row.update(tasks_state="", task_counts={})
        return
    tasks = tasks_of(job) if _may_be_partial(run) else []
    own, counts = _over_all_tasks(job, run, tasks)
    earlier_tasks: dict[Run, set[int]] = {}
    for task in tasks:
        if task.run and task.run != run:
            earlier_tasks.setdefault(task.run, set()).add(task.number)
    state = outcomes.state_with_children(job, run, own, earlier_tasks)
    row.update(tasks_state=state if counts or state != run.state else "", task_counts=counts)
    if not state.is_final:
        row.update(is_archived=False)


def _over_all_tasks(job: Job, run: Run, tasks: Sequence[Task]) -> tuple[State, dict[State, int]]:
    """Return the job's own state, and its tasks by state if the run has only some of them."""
    if sum(task.run == run for task in tasks) in (0, len(tasks)):
        return State(run.state), {}

    def state_of(task: Task) -> State:
        is_under_way = task.run and not task.run.is_final
        return task.state or State(task.run.state if task.run and is_under_way else State.ENDED)

    counts = Counter(map(state_of, tasks))
    active = set(job.active_runs.values_list("state", flat=True))
    if active:
        state = next(each for each in (*QUEUE_STATES, State.SUBMITTING) if each in active)
    elif run.state == State.CANCELLED:
        state = State.CANCELLED
    else:
        state = next((each for each in PRECEDENCE if each.is_final and counts[each]), State.ENDED)
    return state, dict(counts)


def _may_be_partial(run: Run) -> bool:
    return bool(run.only_tasks or ((values := values_of(run)) and values.tasks))
