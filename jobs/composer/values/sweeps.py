"""The tasks of a sweep, each with its values and the state of its latest run."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobs.active.models import QueueEntry
from jobs.clusters import registry
from jobs.composer import following
from jobs.composer.models import Job, JobForm, Run, Sweep
from jobs.composer.values import block, filling
from jobs.pages import states
from scheduler.adapters.base import Adapter
from scheduler.arrays import parse_array, tasks_in_id
from scheduler.errors import Conflict
from scheduler.states import State


@dataclass(frozen=True)
class Task:
    number: int
    values: block.Values
    state: State | None  # None where the scheduler does not say which task is in which state
    run: Run | None = None
    entry: QueueEntry | None = None  # its own, or that of the range that it waits in

    @property
    def has_only_waited(self) -> bool:
        if self.state is State.CANCELLED:
            return bool(self.entry and not self.entry.started_at)
        return self.state in (State.SUBMITTING, State.QUEUED, State.BLOCKED, State.HELD)

    @property
    def label(self) -> str:
        if self.entry:
            entry = self.entry
            return states.describe(entry.state, entry.cause, entry.exit_code, entry.signal)
        return states.describe(self.state) if self.state else ""


def is_sweep(job: Job) -> bool:
    """Without asking the cluster."""
    if job.current_run and job.state != State.SUBMITTING:
        return Sweep.objects.filter(run=job.current_run).exists()
    form = JobForm.objects.filter(job=job, is_array=False).first()
    return bool(form and job.options.array and form.is_swept)


def tasks_of(job: Job) -> list[Task]:
    """Of the last whole run, and the reruns of its failed tasks. Before that, of the script."""
    runs = _runs_that_count(job)
    sweeps = {each.run_id: each for each in Sweep.objects.filter(run__in=runs)}
    if not runs or (runs[0].state == State.SUBMITTING and runs[0].pk not in sweeps):
        planned = block.tasks_in(filling.program_of(job).text)
        return [Task(number, values, job.state) for number, values in planned.items()]

    tasks: dict[int, Task] = {}
    numbers_by_id: dict[str, list[int]] = {}
    for run in runs:
        if run.pk not in sweeps:
            continue
        values = {number: dict(pairs) for number, pairs in sweeps[run.pk].tasks}
        if run.only_tasks:
            numbers = sorted({n for each in run.only_tasks for n in numbers_by_id.get(each, ())})
        else:
            tasks = {number: Task(number, each, State.DRAFT) for number, each in values.items()}
            numbers = _numbers_submitted(run, list(values))
        entries, state_of_others = _entries_by_number(run, numbers)
        numbers_by_id = {}
        for number in numbers:
            entry = entries.get(number)
            state = State(entry.state) if entry else state_of_others
            tasks[number] = Task(number, values.get(number, {}), state, run, entry)
            if entry:
                numbers_by_id.setdefault(entry.scheduler_id, []).append(number)
    return [tasks[number] for number in sorted(tasks)]


def refuse_if_renumbered(job: Job) -> None:
    """Tasks are run again by number. A failed task's values may be mended, but no other's."""
    if not Sweep.objects.filter(run__in=_runs_that_count(job)).exists():
        return
    planned = block.tasks_in(filling.program_of(job).text)
    for task in tasks_of(job):
        may_differ = task.state in (State.FAILED, State.DRAFT, None)
        if task.number not in planned or not (may_differ or planned[task.number] == task.values):
            raise Conflict(
                f"The sweep's values have changed, and task {task.number} is no longer what it "
                "was. Give the whole list again in Values, in the same order, or submit all tasks."
            )


def _runs_that_count(job: Job) -> list[Run]:
    runs = job.runs.defer("script_text")
    whole = runs.filter(only_tasks=[]).last() if job.current_run_id else None
    return list(runs.filter(number__gte=whole.number)) if whole else []


def _numbers_submitted(run: Run, numbers: Sequence[int]) -> list[int]:
    """Job Options can narrow the array, to try a few tasks first."""
    ranges = parse_array(run.options.array).ranges if run.options.array else ()
    return [n for n in sorted(numbers) if not ranges or any(n in each for each in ranges)]


def _entries_by_number(
    run: Run, numbers: Sequence[int]
) -> tuple[dict[int, QueueEntry], State | None]:
    """Also the state of the tasks that no entry names, if there is no doubt of it."""
    whole = following.entry_of(run) if run.entry_key else None
    if whole is None:  # no poll has seen it yet, or History has dropped it
        counted = set(run.task_counts) or {run.state}
        return {}, State(counted.pop()) if len(counted) == 1 else None
    cluster = registry.find(run.cluster)
    by_position = (cluster.adapter_class if cluster else Adapter).ids_count_tasks_from_zero
    in_ids = list(enumerate(numbers)) if by_position else [(n, n) for n in numbers]
    own = dict(in_ids)
    found: dict[int, QueueEntry] = {}
    unnamed = set()
    members = whole.tasks.defer("search_text", "facts") if whole.is_batch else [whole]
    # A task's own entry goes last, as a range's id may still have it.
    for entry in sorted(members, key=lambda each: (not each.is_range, each.key)):
        ranges = tasks_in_id(entry.scheduler_id)
        if not ranges:
            unnamed.add(entry.state)
        for each in ranges:
            named = [n for n in each if n in own] if len(each) < len(own) else own
            found |= {own[n]: entry for n in named if n in each}
    return found, State(unnamed.pop()) if len(unnamed) == 1 else None
