"""Finds the jobs and tasks whose ids a user has typed. The text never reaches a scheduler."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Q, QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.selection import MAX_JOBS, NO_SUCH_JOB, Selection, Target
from jobs.active.entries import array_tasks, from_records, lookup
from jobs.active.entries.array_tasks import EntryPart
from jobs.active.models import QueueEntry, in_queue
from scheduler.model.arrays import is_array, parse_array, read_task_name
from scheduler.model.errors import NotFound, Refused, TooLarge
from scheduler.model.indices import Indices

MAX_TYPED_IDS = 1000
NO_SUCH_TASK = "There is no such task in the queue."
INDICES_UNKNOWN = (
    "The scheduler does not say which tasks wait, so tick their row to choose them all."
)
_WORD = re.compile(r"(?:[^\s,;\[]|\[[^\[\]]*\]|\[)+")
_DASH = re.compile(r"(?<=[0-9])[ \t]?[-–—][ \t]?(?=[0-9])")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)")


class TypedJob(NamedTuple):
    """The entry that a typed word names, with the indices if it names only some of its tasks."""

    entry: QueueEntry
    tasks: Sequence[range] = ()


def choose_jobs(text: str, cluster_id: str, viewer: Viewer) -> Selection:
    """Choose jobs by typed ids, task ids and ranges of ids.

    A range, such as 868834-868850, means only the user's own jobs in it.
    """
    text = _DASH.sub("-", text)
    words = _words(text)
    _refuse_ambiguous(text)
    clusters = [each for each in viewer.clusters if cluster_id in ("", each)]
    visible = viewer.visible(with_batches=True)
    own = visible.filter(viewer.own(), in_queue(), cluster__in=clusters, batch=None)
    named, skipped = [], []
    for word in words:
        if bounds := _RANGE.fullmatch(word):
            found = _in_range(word, own.filter(number__range=_range_bounds(word, *bounds.groups())))
            why_none = "None of your jobs in the queue has an id in that range."
        else:
            found = _most_likely(word, _candidates(word, clusters, viewer), viewer)
            why_none = NO_SUCH_JOB
        named += found
        if not found:
            skipped.append(Target(cluster_id, from_records.storable(word[:200]), why_not=why_none))
    return _selection(named, skipped, viewer)


def choose_tasks(text: str, array: QueueEntry, viewer: Viewer) -> Selection:
    """Choose tasks by typed indices and task ids. Only tasks of `array` are ever chosen."""
    adapter = viewer.clusters[array.cluster].adapter_class
    named, skipped = [], []
    for word in _words(_DASH.sub("-", text)):
        name = read_task_name(word)
        is_own = name and name.job_number == array.number
        if is_array(word):
            named.append(TypedJob(array, parse_array(word).ranges))
        elif name and is_own and array_tasks.is_named_by(name, array, adapter):
            named.append(TypedJob(array, name.tasks.ranges))
        elif task := array.tasks.filter(scheduler_id=from_records.storable(word)).first():
            named.append(TypedJob(task))
        else:
            why_not = f"It is not a task of job {array.scheduler_id}. Write tasks like 3, 5-9."
            skipped.append(
                Target(array.cluster, from_records.storable(word[:200]), why_not=why_not)
            )
    return _selection(named, skipped, viewer)


def _words(text: str) -> list[str]:
    words = list(dict.fromkeys("".join(each.split()) for each in _WORD.findall(text)))
    if len(words) > MAX_TYPED_IDS:
        raise TooLarge(f"Give at most {MAX_TYPED_IDS:,} ids and ranges.")
    return words


def _refuse_ambiguous(text: str) -> None:
    """Refuse text such as `14_5,6`, in which 6 may be a task of job 14 or a job of its own."""
    for first, second in pairwise(_WORD.finditer(text)):
        name = read_task_name(first[0])
        follows_comma = "," in text[first.end() : second.start()]
        if name and follows_comma and "[" not in first[0] and is_array(second[0]):
            job, _, own = first[0][:60].partition(name.separator)
            other = second[0][:60]
            raise Refused(
                f"In “{job}{name.separator}{own},{other}”, {other} could mean tasks or jobs. "
                f"For tasks of job {job}, write {job}{name.separator}[{own},{other}]. "
                f"For other jobs, leave out the comma: {job}{name.separator}{own} {other}."
            )


def _range_bounds(word: str, first: str, last: str) -> tuple[int, int]:
    """Return the first and last id of a typed range, refusing one that is reversed or too wide."""
    if max(len(first), len(last)) > 18 or int(last) - int(first) >= MAX_JOBS:
        raise TooLarge(f"The range {word[:60]} is too wide. One may span {MAX_JOBS:,} ids.")
    if int(last) < int(first):
        raise Refused(f"The range {word} ends before it starts. Write both ids in full.")
    return int(first), int(last)


def _in_range(word: str, own: QuerySet[QueueEntry]) -> list[TypedJob]:
    found = selection.load_entries(own)
    if len({each.cluster for each in found}) > 1:
        raise Refused(f"You have jobs {word} on more than one cluster. Choose the cluster.")
    return list(map(TypedJob, found))


def _candidates(word: str, clusters: Iterable[str], viewer: Viewer) -> Iterator[TypedJob]:
    """Yield what the word names on each cluster that has such a job."""
    name = read_task_name(word)
    for cluster_id in clusters:
        adapter = viewer.clusters[cluster_id].adapter_class
        here = viewer.may_see() & Q(cluster=cluster_id, batch=None)
        job = _newest(name.job_number, here) if name else None
        if name and job and array_tasks.is_named_by(name, job, adapter):
            yield TypedJob(job, name.tasks.ranges)
            continue
        try:
            yield TypedJob(lookup.find(viewer, cluster_id, word))
        except NotFound:
            # A bare number, such as 123, may be short for an id such as 123.head.
            is_number = word.isascii() and word.isdecimal() and len(word) <= 18
            if is_number and (job := _newest(int(word), here & viewer.own() & in_queue())):
                yield TypedJob(job)


def _newest(number: int, condition: Q) -> QueueEntry | None:
    found = array_tasks.with_job_number(number, condition)
    return max(found, key=lambda each: (each.is_active, each.key), default=None)


def _most_likely(word: str, candidates: Iterable[TypedJob], viewer: Viewer) -> list[TypedJob]:
    """Pick the job that the user means, preferring active jobs and then their own.

    The same id can exist on several clusters, and another user's job there is never the one meant.
    """
    found = list(candidates)
    live = [each for each in found if each.entry.is_active]
    meant = [each for each in live if viewer.owns(each.entry)] or live
    if len(meant) > 1:
        raise Refused(f"There is a job {word[:60]} on more than one cluster. Choose the cluster.")
    return meant or found[:1]


def _selection(named: Sequence[TypedJob], skipped: list[Target], viewer: Viewer) -> Selection:
    """Make the selection, looking for the typed indices among the tasks in the mirror."""
    chosen = Selection([EntryPart(each.entry) for each in named if not each.tasks], skipped)
    typed: dict[QueueEntry, list[range]] = defaultdict(list)
    for each in named:
        if each.tasks:
            typed[each.entry] += each.tasks
    tasks_of = selection.tasks_by_array(job.key for job in typed if job.is_batch)
    for job, ranges in typed.items():
        own = tasks_of[job.key] if job.is_batch else [job]
        parts, missing = array_tasks.find_tasks(own, array_tasks.typed_indices(ranges))
        chosen.parts += parts
        if missing:
            chosen.skipped.append(_missing(job, missing, own, viewer))
    return chosen


def _missing(job: QueueEntry, tasks: Indices, own: Iterable[QueueEntry], viewer: Viewer) -> Target:
    """Return a skipped target for the typed indices that no entry of the job has."""
    waiting = (each for each in own if each.is_range and each.is_active)
    has_indices = all(map(array_tasks.indices_of, waiting))
    spelled = viewer.clusters[job.cluster].adapter_class.id_of_tasks(job.submission_id, tasks)
    return Target(job.cluster, spelled, why_not=NO_SUCH_TASK if has_indices else INDICES_UNKNOWN)
