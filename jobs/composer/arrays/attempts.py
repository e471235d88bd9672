"""What became of each task in one submission of an array."""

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

MOST_TASKS = 1_000_000  # an array that names more is known only by its entries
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
    state: str = ""  # empty where the scheduler does not say which task is in which state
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
    run: Run | None  # None for an array that was submitted from a shell
    entry: QueueEntry | None = None  # its own, or that of the range that it waits in


def in_run(run: Run) -> dict[int, Attempt]:
    """By the task's number. Empty for a run that is no array."""
    numbers = numbers_in(run)
    if not (numbers or run.task_counts):
        return {}
    if whole := QueueEntry.with_batches.filter(key=run.entry_key or 0).first():
        found = in_entry(whole.batch or whole, run, numbers)
    else:  # no poll has seen it yet, or History has dropped it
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
    """The tasks that the ids of an array's entries name. `numbers` are those that were sent."""
    cluster = registry.find(whole.cluster)
    by_position = bool(numbers and cluster and cluster.adapter_class.arrays.ids_count_from_zero)
    members = whole.tasks.only(*_ENTRY_FIELDS) if whole.is_batch else [whole]
    found: dict[int, Attempt] = {}
    # A task's own entry goes last, as a range's id may still have it.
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
    """The tasks that a run asked for, in order. Empty if only the scheduler knows them."""
    if chosen := run.only_tasks:
        return list(chosen.numbers)
    array, cluster = run.options.array, registry.find(run.cluster)
    if not array and cluster and not cluster.adapter_class.arrays.ids_count_from_zero:
        array = cluster.adapter_class.read_script(run.script_text).asked.array
    return numbers_in_array(array)


def numbers_in_array(array: str) -> list[int]:
    if not is_array(array) or (spec := parse_array(array)).count > MOST_TASKS:
        return []
    return sorted(set(chain.from_iterable(spec.ranges)))


def store_outcomes() -> None:
    """Store how each task of the arrays that have ended fared, before History drops them."""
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
    """The state of the tasks that no entry names, if the run's counts leave no doubt of it."""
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
