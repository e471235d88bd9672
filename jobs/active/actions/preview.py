"""Which jobs and tasks of a selection an order will reach, and by which ids it is sent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.selection import HAS_ENDED, MOST_JOBS, Selection, Target
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import Part
from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.model.controls import Control
from scheduler.model.errors import TooLarge
from scheduler.model.indices import Indices
from scheduler.model.states import QUEUE_STATES

RANGES_PER_ID = 200  # an id has to fit into one argument of a command


@dataclass(frozen=True)
class Reached:
    """A plain job, or an array with the tasks that an order will reach."""

    job: QueueEntry
    parts: Sequence[Part]
    is_whole: bool  # the order is sent for the job's own id

    @property
    def task_count(self) -> int:
        return sum(each.task_count for each in self.parts)

    @property
    def indices(self) -> Indices:
        return _indices_in(self.parts)

    @property
    def tasks_by_state(self) -> Iterator[tuple[str, int, str]]:
        """Yield each state with how many of the tasks are in it, and which."""
        for state in QUEUE_STATES:
            if parts := [each for each in self.parts if each.entry.state == state]:
                names = [str(_indices_in(parts)).replace(",", ", ")]
                names += [each.entry.scheduler_id for each in parts if not each.indices]
                yield state, sum(each.task_count for each in parts), ", ".join(filter(None, names))


@dataclass
class Preview:
    reached: list[Reached] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)  # the same, as the scheduler is sent them
    skipped: list[Target] = field(default_factory=list)

    @property
    def task_count(self) -> int:
        return sum(each.task_count for each in self.reached)

    @property
    def has_arrays(self) -> bool:
        return any(each.job.is_batch for each in self.reached)


def of(control: Control, chosen: Selection, viewer: Viewer) -> Preview:
    by_job = _by_job(chosen.parts)
    jobs = {each.entry.key: each.entry for each in chosen.parts}
    jobs |= selection.by_keys(by_job.keys() - jobs.keys(), viewer)
    arrays = [key for key, job in jobs.items() if job.is_batch]
    unfinished = selection.tasks_by_array(arrays, unfinished=True)

    preview = Preview(skipped=list(chosen.skipped))
    for job in sorted(map(jobs.__getitem__, by_job.keys() & jobs.keys()), key=_place):
        parts = by_job[job.key]
        if any(each.entry.key == job.key for each in parts):
            _add_whole(
                preview, control, job, unfinished[job.key] if job.is_batch else [job], viewer
            )
        else:
            _add_tasks(preview, control, job, parts, unfinished[job.key], viewer)
    return preview


def targets_of(part: Part, job: QueueEntry, viewer: Viewer, why_not: str = "") -> list[Target]:
    """Name a part of `job` by the id that is listed, or by ids that the adapter spells."""
    if not part.only:
        entry = part.entry
        return [Target(entry.cluster, entry.scheduler_id, entry, why_not, entry.task_count)]
    spell = viewer.clusters[job.cluster].adapter_class.id_of_tasks
    pieces = (Indices(tuple(some)) for some in in_batches(part.only.ranges, RANGES_PER_ID))
    return [
        Target(job.cluster, spell(job.submission_id, each), job, why_not, len(each))
        for each in pieces
    ]


def _by_job(parts: Sequence[Part]) -> dict[int, list[Part]]:
    """Group the parts by the key of their job, with each entry once."""
    by_entry = defaultdict(list)
    for each in parts:
        by_entry[each.entry.key].append(each)
    if len(by_entry) > MOST_JOBS:
        raise TooLarge(f"At most {MOST_JOBS:,} jobs can be chosen at once.")
    by_job = defaultdict(list)
    for part in map(array_tasks.joined, by_entry.values()):
        by_job[part.entry.batch_id or part.entry.key].append(part)
    return by_job


def _place(job: QueueEntry) -> tuple[str, int, int]:
    return job.cluster, job.number, job.key


def _add_whole(
    preview: Preview, control: Control, job: QueueEntry, tasks: Sequence[QueueEntry], viewer: Viewer
) -> None:
    due = [Part(each) for each in tasks if selection.applies(control, each)]
    why_not = selection.why_not(control, job, viewer)
    if not (why_not or due):
        why_not = selection.why_not(control, tasks[0], viewer) if tasks else HAS_ENDED
    [target] = targets_of(Part(job), job, viewer, why_not)
    if why_not:
        preview.skipped.append(target)
    else:
        preview.reached.append(Reached(job, due, is_whole=True))
        preview.targets.append(replace(target, task_count=preview.reached[-1].task_count))


def _add_tasks(
    preview: Preview,
    control: Control,
    array: QueueEntry,
    parts: Sequence[Part],
    unfinished: Sequence[QueueEntry],
    viewer: Viewer,
) -> None:
    adapter = viewer.clusters[array.cluster].adapter_class
    not_for_some = ""
    reaches_all = adapter.reaches_whole_job(control, parts[0].entry.scheduler_id)
    if reaches_all and not has_all_due(control, parts, unfinished):
        not_for_some = f"{adapter.title} does that only to the whole job. Choose all its tasks."
    due = []
    for part in parts:
        if why_not := selection.why_not(control, part.entry, viewer) or not_for_some:
            preview.skipped += targets_of(part, array, viewer, why_not)
        else:
            due.append(part)
            preview.targets += targets_of(part, array, viewer)
    if due:
        preview.reached.append(Reached(array, due, is_whole=False))


def has_all_due(control: Control, parts: Sequence[Part], tasks: Sequence[QueueEntry]) -> bool:
    """Tell whether an order for the whole array would reach no task besides these parts."""
    chosen = {each.entry.key for each in parts if not each.only}
    return all(each.key in chosen for each in tasks if selection.applies(control, each))


def _indices_in(parts: Sequence[Part]) -> Indices:
    return Indices.union(each for part in parts for each in part.indices.ranges)
