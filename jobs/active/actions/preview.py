"""Works out which jobs and tasks of a selection a control affects, and which ids to send."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.selection import HAS_ENDED, MAX_JOBS, Selection, Target
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import EntryPart
from jobs.active.models import QueueEntry
from scheduler.chunks import in_chunks
from scheduler.model.controls import Control
from scheduler.model.errors import TooLarge
from scheduler.model.indices import Indices
from scheduler.model.states import QUEUE_STATES

RANGES_PER_ID = 200  # An id has to fit into one argument of a command.


@dataclass(frozen=True)
class AffectedJob:
    """A plain job that a control will affect, or an array with its affected tasks."""

    job: QueueEntry
    parts: Sequence[EntryPart]
    is_whole: bool  # The control is sent for the job's own id, not for ids of its tasks.

    @property
    def task_count(self) -> int:
        return sum(each.task_count for each in self.parts)

    @property
    def indices(self) -> Indices:
        return _indices_in(self.parts)

    @property
    def tasks_by_state(self) -> Iterator[tuple[str, int, str]]:
        """Yield each state with the number of affected tasks in it, and their indices as text."""
        for state in QUEUE_STATES:
            if parts := [each for each in self.parts if each.entry.state == state]:
                names = [str(_indices_in(parts)).replace(",", ", ")]
                names += [each.entry.scheduler_id for each in parts if not each.indices]
                yield state, sum(each.task_count for each in parts), ", ".join(filter(None, names))


@dataclass
class Preview:
    """What a control will do: the jobs it affects, the ids to send, and the ids left alone."""

    affected: list[AffectedJob] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)  # the ids to send
    skipped: list[Target] = field(default_factory=list)

    @property
    def task_count(self) -> int:
        return sum(each.task_count for each in self.affected)

    @property
    def has_arrays(self) -> bool:
        return any(each.job.is_batch for each in self.affected)


def build(control: Control, chosen: Selection, viewer: Viewer) -> Preview:
    """Return the preview of applying `control` to the chosen jobs and tasks."""
    by_job = _by_job(chosen.parts)
    jobs = {each.entry.key: each.entry for each in chosen.parts}
    jobs |= selection.by_keys(by_job.keys() - jobs.keys(), viewer)
    arrays = [key for key, job in jobs.items() if job.is_batch]
    unfinished = selection.tasks_by_array(arrays, unfinished=True)

    preview = Preview(skipped=list(chosen.skipped))
    for job in sorted(map(jobs.__getitem__, by_job.keys() & jobs.keys()), key=_sort_key):
        parts = by_job[job.key]
        if any(each.entry.key == job.key for each in parts):
            _add_whole(
                preview, control, job, unfinished[job.key] if job.is_batch else [job], viewer
            )
        else:
            _add_tasks(preview, control, job, parts, unfinished[job.key], viewer)
    return preview


def targets_of(part: EntryPart, job: QueueEntry, viewer: Viewer, why_not: str = "") -> list[Target]:
    """Return the ids that name a part of `job`.

    A whole entry is named by its listed id. For some tasks of a range, the adapter writes the ids.
    """
    if not part.only:
        entry = part.entry
        return [Target(entry.cluster, entry.scheduler_id, entry, why_not, entry.task_count)]
    spell = viewer.clusters[job.cluster].adapter_class.id_of_tasks
    pieces = (Indices(tuple(chunk)) for chunk in in_chunks(part.only.ranges, RANGES_PER_ID))
    return [
        Target(job.cluster, spell(job.submission_id, each), job, why_not, len(each))
        for each in pieces
    ]


def _by_job(parts: Sequence[EntryPart]) -> dict[int, list[EntryPart]]:
    """Group the parts by the key of their job, merging parts of the same entry."""
    by_entry = defaultdict(list)
    for each in parts:
        by_entry[each.entry.key].append(each)
    if len(by_entry) > MAX_JOBS:
        raise TooLarge(f"At most {MAX_JOBS:,} jobs can be chosen at once.")
    by_job = defaultdict(list)
    for part in map(array_tasks.merge_parts, by_entry.values()):
        by_job[part.entry.batch_id or part.entry.key].append(part)
    return by_job


def _sort_key(job: QueueEntry) -> tuple[str, int, int]:
    return job.cluster, job.number, job.key


def _add_whole(
    preview: Preview, control: Control, job: QueueEntry, tasks: Sequence[QueueEntry], viewer: Viewer
) -> None:
    """Add a job that was chosen as a whole. `tasks` are its unfinished tasks, or the job itself."""
    applicable = [EntryPart(each) for each in tasks if selection.applies(control, each)]
    why_not = selection.why_not(control, job, viewer)
    if not (why_not or applicable):
        why_not = selection.why_not(control, tasks[0], viewer) if tasks else HAS_ENDED
    [target] = targets_of(EntryPart(job), job, viewer, why_not)
    if why_not:
        preview.skipped.append(target)
    else:
        preview.affected.append(AffectedJob(job, applicable, is_whole=True))
        preview.targets.append(replace(target, task_count=preview.affected[-1].task_count))


def _add_tasks(
    preview: Preview,
    control: Control,
    array: QueueEntry,
    parts: Sequence[EntryPart],
    unfinished: Sequence[QueueEntry],
    viewer: Viewer,
) -> None:
    """Add some tasks of an array, skipping those to which the control cannot be applied."""
    adapter = viewer.clusters[array.cluster].adapter_class
    whole_job_only = ""
    reaches_all = adapter.reaches_whole_job(control, parts[0].entry.scheduler_id)
    if reaches_all and not covers_whole_array(control, parts, unfinished):
        whole_job_only = f"{adapter.title} does that only to the whole job. Choose all its tasks."
    applicable = []
    for part in parts:
        if why_not := selection.why_not(control, part.entry, viewer) or whole_job_only:
            preview.skipped += targets_of(part, array, viewer, why_not)
        else:
            applicable.append(part)
            preview.targets += targets_of(part, array, viewer)
    if applicable:
        preview.affected.append(AffectedJob(array, applicable, is_whole=False))


def covers_whole_array(
    control: Control, parts: Sequence[EntryPart], tasks: Sequence[QueueEntry]
) -> bool:
    """Tell whether these parts include every task that a control for the whole array affects."""
    chosen = {each.entry.key for each in parts if not each.only}
    return all(each.key in chosen for each in tasks if selection.applies(control, each))


def _indices_in(parts: Sequence[EntryPart]) -> Indices:
    return Indices.union(each for part in parts for each in part.indices.ranges)
