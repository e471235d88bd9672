"""Finds what became of each task in one submission of an array."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import chain

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.composer.models import Run
from jobs.pages import states
from scheduler.adapters.shared.states import WAITING
from scheduler.model.arrays import is_array, parse_array, tasks_in_id
from scheduler.model.indices import Indices
from scheduler.model.states import FINAL_STATES, State

MAX_TASKS = 1_000_000  # The tasks of a larger array are known only from its queue entries.
_ENTRY_FIELDS = [
    "cluster",
    "scheduler_id",
    "submission_id",
    "is_range",
    "state",
    "cause",
    "exit_code",
]
_ENTRY_FIELDS += ["signal", "started_at", "batch", "indices"]


@dataclass(frozen=True)
class Outcome:
    state: str = ""  # This is empty if the scheduler does not say which task is in which state.
    cause: str = ""
    exit_code: int | None = None
    signal: int | None = None
    has_started: bool = True

    @property
    def label(self) -> str:
        return states.describe(self.state, self.cause, self.exit_code, self.signal)


@dataclass(frozen=True)
class Attempt:
    """One task in one submission."""

    outcome: Outcome
    run: Run | None  # This is None for an array that was submitted from a shell.
    # This is the task's own entry, or the entry of the range that it waits in.
    entry: QueueEntry | None = None


def in_run(run: Run) -> dict[int, Attempt]:
    """Return the run's attempts by task number, or nothing if the run is not an array."""
    numbers = numbers_in(run)
    if not (numbers or run.task_counts):
        return {}
    if whole := QueueEntry.with_batches.filter(key=run.entry_key or 0).first():
        found = in_entry(whole.batch or whole, run, numbers)
    else:  # No poll has seen the run yet, or History has dropped its entry.
        found = {
            number: Attempt(Outcome(*outcome), run)
            for folded, *outcome in run.task_outcomes or ()
            for number in Indices.parse(folded)
        }
    if run.task_counts and len(found) >= sum(run.task_counts.values()):
        return found
    unlisted = Attempt(_outcome_of_unlisted_tasks(run, found), run)
    return dict.fromkeys(numbers, unlisted) | found


def in_entry(
    whole: QueueEntry, run: Run | None = None, numbers: Sequence[int] = ()
) -> dict[int, Attempt]:
    """Return the attempts that an array's queue entries stand for, by task number.

    `numbers` are the task numbers that were submitted.
    """
    cluster = registry.find(whole.cluster)
    by_position = bool(numbers and cluster and cluster.adapter_class.arrays.ids_count_from_zero)
    members = whole.tasks.only(*_ENTRY_FIELDS) if whole.is_batch else [whole]
    found: dict[int, Attempt] = {}
    # A task's own entry is applied last, because a range's id may still include the task.
    for entry in sorted(members, key=lambda each: (not each.is_range, each.key)):
        ranges = Indices.parse(entry.indices).ranges if entry.indices else ()
        named: Iterator[int] = chain.from_iterable(ranges or tasks_in_id(entry.scheduler_id))
        if len(numbers) == 1 and not whole.is_batch:
            named = iter(numbers)
        elif by_position:
            named = (numbers[position] for position in named if position < len(numbers))
        found |= dict.fromkeys(named, Attempt(_outcome_of(entry), run, entry))
    return found


def numbers_in(run: Run) -> list[int]:
    """Return a run's task numbers in order, or an empty list if only the scheduler knows them."""
    if chosen := run.only_tasks:
        return list(chosen.numbers)
    array, cluster = run.options.array, registry.find(run.cluster)
    if not array and cluster and not cluster.adapter_class.arrays.ids_count_from_zero:
        array = cluster.adapter_class.read_script(run.script_text).asked.array
    return numbers_in_array(array)


def numbers_in_array(array: str) -> list[int]:
    if not is_array(array) or (spec := parse_array(array)).count > MAX_TASKS:
        return []
    return sorted(set(chain.from_iterable(spec.ranges)))


def store_outcomes() -> None:
    """Store the outcome of each task in the arrays that have ended, before History drops them."""
    ended = Run.objects.filter(state__in=FINAL_STATES, task_outcomes__isnull=True).exclude(
        task_counts={}
    )
    for pk in ended.values_list("pk", flat=True):
        if run := ended.filter(pk=pk).first():
            alike = defaultdict(list)
            for number, attempt in in_run(run).items():
                alike[attempt.outcome].append(number)
            kept = [[str(Indices.of(numbers)), *astuple(each)] for each, numbers in alike.items()]
            ended.filter(pk=pk).update(task_outcomes=kept)


def _outcome_of(entry: QueueEntry) -> Outcome:
    has_started = bool(entry.started_at) or not _may_never_have_started(entry.state)
    return Outcome(entry.state, entry.cause, entry.exit_code, entry.signal, has_started)


def _outcome_of_unlisted_tasks(run: Run, named: Mapping[int, Attempt]) -> Outcome:
    """Return the outcome of the tasks that no queue entry stands for.

    It has a state only if the run's counts by state leave no doubt about it.
    """
    if not run.task_counts:
        has_started = bool(run.started_at) or not _may_never_have_started(run.state)
        return Outcome(run.state, run.cause, run.exit_code, run.signal, has_started)
    left = Counter(run.task_counts) - Counter(each.outcome.state for each in named.values())
    if len(left) != 1:
        return Outcome()
    [state] = left
    return Outcome(state, has_started=not _may_never_have_started(state))


def _may_never_have_started(state: str) -> bool:
    return state in (State.SUBMITTING, State.CANCELLED, *WAITING)
