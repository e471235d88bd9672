"""The jobs and tasks that a user has typed. The text itself is never sent to a scheduler."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Q, QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.selection import MOST_JOBS, NO_SUCH_JOB, Selection, Target
from jobs.active.entries import array_tasks, from_records, lookup
from jobs.active.entries.array_tasks import Part
from jobs.active.models import QueueEntry, in_queue
from scheduler.model.arrays import is_array, parse_array, read_task_name
from scheduler.model.errors import NotFound, Refused, TooLarge
from scheduler.model.indices import Indices

MOST_TYPED = 1000
NO_SUCH_TASK = "There is no such task in the queue."
NOT_TOLD = "The scheduler does not say which tasks wait, so tick their row to choose them all."
_WORD = re.compile(r"(?:[^\s,;\[]|\[[^\[\]]*\]|\[)+")
_DASH = re.compile(r"(?<=[0-9])[ \t]?[-–—][ \t]?(?=[0-9])")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)")


class Named(NamedTuple):
    """An entry, and if the word was for some of its tasks, their indices."""

    entry: QueueEntry
    tasks: Sequence[range] = ()


def jobs(text: str, cluster_id: str, viewer: Viewer) -> Selection:
    """Read ids, tasks, and ranges such as 868834-868850, which mean only the user's own jobs."""
    text = _DASH.sub("-", text)
    words = _words(text)
    _refuse_ambiguous(text)
    clusters = [each for each in viewer.clusters if cluster_id in ("", each)]
    visible = viewer.visible(with_batches=True)
    own = visible.filter(viewer.own(), in_queue(), cluster__in=clusters, batch=None)
    named, skipped = [], []
    for word in words:
        if bounds := _RANGE.fullmatch(word):
            found = _in_range(word, own.filter(number__range=_checked(word, *bounds.groups())))
            why_none = "None of your jobs in the queue has an id in that range."
        else:
            found = _most_likely(word, _candidates(word, clusters, viewer), viewer)
            why_none = NO_SUCH_JOB
        named += found
        if not found:
            skipped.append(Target(cluster_id, from_records.storable(word[:200]), why_not=why_none))
    return _selection(named, skipped, viewer)


def tasks(text: str, array: QueueEntry, viewer: Viewer) -> Selection:
    """Read indices and tasks' ids. Whatever is typed, only tasks of `array` are chosen."""
    adapter = viewer.clusters[array.cluster].adapter_class
    named, skipped = [], []
    for word in _words(_DASH.sub("-", text)):
        name = read_task_name(word)
        is_own = name and name.job_number == array.number
        if is_array(word):
            named.append(Named(array, parse_array(word).ranges))
        elif name and is_own and array_tasks.is_named_by(name, array, adapter):
            named.append(Named(array, name.tasks.ranges))
        elif task := array.tasks.filter(scheduler_id=from_records.storable(word)).first():
            named.append(Named(task))
        else:
            why_not = f"It is not a task of job {array.scheduler_id}. Write tasks like 3, 5-9."
            skipped.append(
                Target(array.cluster, from_records.storable(word[:200]), why_not=why_not)
            )
    return _selection(named, skipped, viewer)


def _words(text: str) -> list[str]:
    words = list(dict.fromkeys("".join(each.split()) for each in _WORD.findall(text)))
    if len(words) > MOST_TYPED:
        raise TooLarge(f"Give at most {MOST_TYPED:,} ids and ranges.")
    return words


def _refuse_ambiguous(text: str) -> None:
    """In 14_5,6 the 6 may be a task of 14 or a job of its own."""
    for first, second in pairwise(_WORD.finditer(text)):
        name = read_task_name(first[0])
        is_listed_on = "," in text[first.end() : second.start()]
        if name and is_listed_on and "[" not in first[0] and is_array(second[0]):
            job, _, own = first[0][:60].partition(name.separator)
            other = second[0][:60]
            raise Refused(
                f"In “{job}{name.separator}{own},{other}”, {other} could mean tasks or jobs. "
                f"For tasks of job {job}, write {job}{name.separator}[{own},{other}]. "
                f"For other jobs, leave out the comma: {job}{name.separator}{own} {other}."
            )


def _checked(word: str, first: str, last: str) -> tuple[int, int]:
    if max(len(first), len(last)) > 18 or int(last) - int(first) >= MOST_JOBS:
        raise TooLarge(f"The range {word[:60]} is too wide. One may span {MOST_JOBS:,} ids.")
    if int(last) < int(first):
        raise Refused(f"The range {word} ends before it starts. Write both ids in full.")
    return int(first), int(last)


def _in_range(word: str, own: QuerySet[QueueEntry]) -> list[Named]:
    found = selection.read(own)
    if len({each.cluster for each in found}) > 1:
        raise Refused(f"You have jobs {word} on more than one cluster. Choose the cluster.")
    return list(map(Named, found))


def _candidates(word: str, clusters: Iterable[str], viewer: Viewer) -> Iterator[Named]:
    """Yield what the word means on each cluster that has such a job."""
    name = read_task_name(word)
    for cluster_id in clusters:
        adapter = viewer.clusters[cluster_id].adapter_class
        here = viewer.may_see() & Q(cluster=cluster_id, batch=None)
        job = _newest(name.job_number, here) if name else None
        if name and job and array_tasks.is_named_by(name, job, adapter):
            yield Named(job, name.tasks.ranges)
            continue
        try:
            yield Named(lookup.find(viewer, cluster_id, word))
        except NotFound:
            is_number = word.isascii() and word.isdecimal() and len(word) <= 18  # 123 for 123.head
            if is_number and (job := _newest(int(word), here & viewer.own() & in_queue())):
                yield Named(job)


def _newest(number: int, condition: Q) -> QueueEntry | None:
    found = array_tasks.numbered(number, condition)
    return max(found, key=lambda each: (each.is_active, each.key), default=None)


def _most_likely(word: str, candidates: Iterable[Named], viewer: Viewer) -> list[Named]:
    """Clusters count their jobs alike, and a stranger's job on another is never what is meant."""
    found = list(candidates)
    live = [each for each in found if each.entry.is_active]
    meant = [each for each in live if viewer.owns(each.entry)] or live
    if len(meant) > 1:
        raise Refused(f"There is a job {word[:60]} on more than one cluster. Choose the cluster.")
    return meant or found[:1]


def _selection(named: Sequence[Named], skipped: list[Target], viewer: Viewer) -> Selection:
    """Look for the typed indices among the tasks that the mirror has."""
    chosen = Selection([Part(each.entry) for each in named if not each.tasks], skipped)
    typed: dict[QueueEntry, list[range]] = defaultdict(list)
    for each in named:
        if each.tasks:
            typed[each.entry] += each.tasks
    tasks_of = selection.tasks_by_array(job.key for job in typed if job.is_batch)
    for job, ranges in typed.items():
        own = tasks_of[job.key] if job.is_batch else [job]
        parts, missing = array_tasks.pick(own, array_tasks.written(ranges))
        chosen.parts += parts
        if missing:
            chosen.skipped.append(_missing(job, missing, own, viewer))
    return chosen


def _missing(job: QueueEntry, tasks: Indices, own: Iterable[QueueEntry], viewer: Viewer) -> Target:
    waiting = (each for each in own if each.is_range and each.is_active)
    is_told = all(map(array_tasks.indices_of, waiting))
    spelled = viewer.clusters[job.cluster].adapter_class.id_of_tasks(job.submission_id, tasks)
    return Target(job.cluster, spelled, why_not=NO_SUCH_TASK if is_told else NOT_TOLD)
