"""Turns a user's choice of rows or filters into jobs and tasks, and says which controls apply."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Count, QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import SELECTION_FIELDS, EntryPart
from jobs.active.lists.matching import Matching
from jobs.active.models import QueueEntry
from jobs.pages.controls import CONTROL_WORDS
from jobs.pages.states import STATE_STYLES
from scheduler.chunks import in_chunks
from scheduler.model.arrays import tasks_in_id
from scheduler.model.controls import APPLIES_TO, Control
from scheduler.model.errors import TooLarge
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State

MAX_JOBS = 100_000
NOT_YOURS = "It is not yours."
NO_SUCH_JOB = "There is no such job."
HAS_ENDED = "It has already ended."


@dataclass(frozen=True)
class Target:
    """An id to send a control for, or with `why_not` an id that is skipped.

    If the id names only some tasks of a waiting range, `entry` is the entry of their array.
    """

    cluster: str
    scheduler_id: str
    entry: QueueEntry | None = None
    why_not: str = ""
    task_count: int = 1


@dataclass
class Selection:
    """The jobs and tasks that a user has chosen, and the ids they gave that cannot be chosen."""

    parts: list[EntryPart] = field(default_factory=list)
    skipped: list[Target] = field(default_factory=list)


def applies(control: Control, entry: QueueEntry) -> bool:
    """Tell whether the control has any effect on an entry in this state."""
    if control is Control.CLEAR_ERROR and not entry.is_batch:
        return entry.is_active and entry.obstacle == Obstacle.ERROR
    if entry.is_running and entry.runs_a_dag:
        # A DAG runs even while its nodes wait. Only these controls reach its nodes.
        return control in (Control.STOP, Control.HOLD)
    return entry.is_active and not APPLIES_TO[control].isdisjoint(entry.states)


def why_not(control: Control, entry: QueueEntry, viewer: Viewer) -> str:
    """Return the reason why the user cannot apply the control, or an empty string if they can."""
    cluster = viewer.clusters[entry.cluster]
    if not viewer.may_control(entry):
        return NOT_YOURS
    if control not in cluster.adapter_class.controls:
        return f"Jobs on {cluster.title} cannot be {CONTROL_WORDS[control].done}."
    if not entry.is_active:
        return HAS_ENDED
    if applies(control, entry):
        return ""
    if control is Control.CLEAR_ERROR:
        return "It is in no error state."
    if entry.is_running and entry.runs_a_dag:
        return "It runs a DAG, which can only be held or stopped."
    return f"It is {STATE_STYLES[State(entry.state)].label.lower()}."


def all_that_match(matching: Matching, viewer: Viewer) -> Selection:
    """Choose every job and task that matches the filters."""
    return Selection(_with_whole_arrays(map(matching.part, load_entries(matching.tasks())), viewer))


def ticked_rows(keys: Iterable[int], matching: Matching, viewer: Viewer) -> Selection:
    """Choose the rows with these keys. An array's row stands for those of its tasks that match."""
    keys = set(keys)
    found = by_keys(keys, viewer)
    arrays = {key: each for key, each in found.items() if each.is_batch and each.is_active}
    tasks = [
        matching.part(task)
        for chunk in in_chunks(list(arrays))
        for task in load_entries(matching.tasks_of(chunk).filter(is_active=True))
    ]
    chosen = Selection(_with_whole_arrays(tasks, viewer))
    with_matches = {each.entry.batch_id for each in tasks}
    state = matching.filters.state
    for key, entry in found.items():
        why_not = ""
        if key in arrays:
            why_not = "" if key in with_matches else "None of its unfinished tasks matches."
        elif entry.is_active and state not in ("", entry.state):
            why_not = f"It is no longer {state}."
        else:
            chosen.parts.append(matching.part(entry))
        if why_not:
            chosen.skipped.append(Target(entry.cluster, entry.scheduler_id, entry, why_not))
    unknown = sorted(keys - found.keys())
    chosen.skipped += [Target("", f"key {key}", why_not=NO_SUCH_JOB) for key in unknown]
    return chosen


def named_in_url(
    entry: QueueEntry, scheduler_id: str, matching: Matching, viewer: Viewer
) -> Selection:
    """Choose the job or tasks that the id in a URL names.

    The entry of a waiting range may hold other tasks by now, so such an id is resolved by its
    indices.
    """
    if (
        entry.is_range
        and scheduler_id != entry.scheduler_id
        and (named := tasks_in_id(scheduler_id))
    ):
        tasks = tasks_by_array([entry.batch_id or 0])[entry.batch_id or 0]
        return Selection(array_tasks.find_tasks(tasks, array_tasks.typed_indices(named))[0])
    return ticked_rows([entry.key], matching, viewer)


def load_entries(found: QuerySet[QueueEntry]) -> list[QueueEntry]:
    """Load the entries with only the fields that actions need, refusing too large a number."""
    entries = list(
        found.only(*SELECTION_FIELDS).order_by("number", "task_number", "key")[: MAX_JOBS + 1]
    )
    if len(entries) > MAX_JOBS:
        raise TooLarge(f"At most {MAX_JOBS:,} jobs can be chosen at once.")
    return entries


def by_keys(keys: Iterable[int], viewer: Viewer) -> dict[int, QueueEntry]:
    """Return those of the entries with these keys that the user may see, by key."""
    visible = viewer.visible(with_batches=True)
    chunks = (visible.filter(key__in=chunk) for chunk in in_chunks(sorted(keys)))
    return {entry.key: entry for chunk in chunks for entry in load_entries(chunk)}


def tasks_by_array(
    arrays: Iterable[int], *, unfinished: bool = False
) -> dict[int, list[QueueEntry]]:
    """Return the tasks of the arrays with these keys, in order, by the key of their array."""
    tasks = QueueEntry.objects.filter(is_active=True) if unfinished else QueueEntry.objects.all()
    found = defaultdict(list)
    for chunk in in_chunks(list(arrays)):
        for task in (
            tasks.filter(batch__in=chunk).only(*SELECTION_FIELDS).order_by("task_number", "key")
        ):
            found[task.batch_id or 0].append(task)
    return found


def _with_whole_arrays(parts: Iterable[EntryPart], viewer: Viewer) -> list[EntryPart]:
    """Replace an array's tasks by the array itself, if all its unfinished tasks are chosen."""
    parts = list(parts)
    chosen = Counter(each.entry.batch_id for each in parts if each.entry.batch_id and not each.only)
    unfinished = QueueEntry.objects.filter(is_active=True).values_list("batch")
    complete = [
        array
        for chunk in in_chunks(list(chosen))
        for array, count in unfinished.filter(batch__in=chunk).annotate(Count("key"))
        if count == chosen[array]
    ]
    whole = by_keys(complete, viewer)
    others = [each for each in parts if each.entry.batch_id not in whole]
    return [*others, *map(EntryPart, whole.values())]
