"""Which jobs an order is for, and which of those it will be sent to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet

from jobs.active import entries, lookup
from jobs.active.models import QueueEntry, in_queue
from jobs.active.viewer import Viewer
from jobs.pages.controls import CONTROL_WORDS
from jobs.pages.states import LOOKS
from scheduler.adapters.replies import in_batches
from scheduler.controls import APPLIES_TO, Control
from scheduler.errors import NotFound, Refused, TooLarge
from scheduler.obstacles import Obstacle
from scheduler.states import State

MOST_JOBS = 100_000
MOST_TYPED = 1000
NOT_YOURS = "It is not yours."
NO_SUCH_JOB = "There is no such job."
# All that is needed of each of many thousand entries.
_READ = ["cluster", "scheduler_id", "name", "user", "state", "obstacle", "is_active", "is_batch"]
_READ += ["batch", "task_count", "task_counts"]
_TYPED_ID = re.compile(r"(?:[^\s,;\[]|\[[^\s\[\]]*\]?)+")
_DASH = re.compile(r"(?<=[0-9])[ \t]?[-–—][ \t]?(?=[0-9])")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)")


@dataclass(frozen=True)
class Target:
    cluster: str
    scheduler_id: str
    entry: QueueEntry | None = None
    why_not: str = ""
    task_count: int = 1

    @classmethod
    def of(cls, entry: QueueEntry) -> "Target":
        return cls(entry.cluster, entry.scheduler_id, entry)

    @property
    def is_part(self) -> bool:
        """Tasks that were named by hand, and have no entry but their array's."""
        return self.entry is not None and self.entry.is_batch and not self.is_whole

    @property
    def is_whole(self) -> bool:
        return self.entry is None or self.entry.scheduler_id == self.scheduler_id


@dataclass
class Selection:
    control: Control
    chosen: list[Target] = field(default_factory=list)
    skipped: list[Target] = field(default_factory=list)

    @property
    def task_count(self) -> int | None:
        """None if only the scheduler can tell."""
        if any(each.is_part for each in self.chosen):
            return None
        return sum(_tasks(self.control, each.entry) for each in self.chosen if each.entry)


def applies(control: Control, entry: QueueEntry) -> bool:
    if control is Control.CLEAR_ERROR and not entry.is_batch:
        return entry.is_active and entry.obstacle == Obstacle.ERROR
    return entry.is_active and not APPLIES_TO[control].isdisjoint(entry.states)


def why_not(control: Control, entry: QueueEntry, viewer: Viewer) -> str:
    cluster = viewer.clusters[entry.cluster]
    if not viewer.may_control(entry):
        return NOT_YOURS
    if control not in cluster.adapter_class.controls:
        return f"Jobs on {cluster.title} cannot be {CONTROL_WORDS[control].done}."
    if not entry.is_active:
        return "It has already ended."
    if applies(control, entry):
        return ""
    if control is Control.CLEAR_ERROR:
        return "It is in no error state."
    return f"It is {LOOKS[State(entry.state)].label.lower()}."


def sort_out(control: Control, targets: Iterable[Target], viewer: Viewer) -> Selection:
    unique = {(each.cluster, each.scheduler_id, each.entry): each for each in targets}
    if len(unique) > MOST_JOBS:
        raise TooLarge(f"At most {MOST_JOBS:,} jobs can be chosen at once.")
    whole = {each.entry.key for each in unique.values() if each.entry and each.is_whole}
    selection = Selection(control)
    for target in unique.values():
        if target.entry is None:
            selection.skipped.append(target)
        elif target.entry.batch_id in whole or (target.is_part and target.entry.key in whole):
            continue  # its array stands for it
        elif reason := why_not(control, target.entry, viewer):
            selection.skipped.append(
                Target(target.cluster, target.scheduler_id, target.entry, reason)
            )
        else:
            selection.chosen.append(target)
    return selection


def among(found: QuerySet[QueueEntry]) -> list[Target]:
    return [Target.of(entry) for entry in found.only(*_READ)[: MOST_JOBS + 1]]


def by_keys(keys: Iterable[int], viewer: Viewer) -> list[Target]:
    visible = viewer.visible(with_batches=True).order_by("key")
    return [each for some in in_batches(list(keys)) for each in among(visible.filter(key__in=some))]


def typed(text: str, cluster_id: str, viewer: Viewer) -> Iterator[Target]:
    """Ids and ranges such as 868834-868850. A range means only the user's own jobs in it."""
    words = list(dict.fromkeys(_TYPED_ID.findall(_DASH.sub("-", text))))
    if len(words) > MOST_TYPED:
        raise TooLarge(f"Give at most {MOST_TYPED:,} ids and ranges.")
    clusters = [each for each in viewer.clusters if cluster_id in ("", each)]
    own = viewer.visible(with_batches=True).filter(
        viewer.own(), in_queue(), cluster__in=clusters, batch=None
    )
    for word in words:
        if bounds := _RANGE.fullmatch(word):
            found = among(own.filter(number__range=_checked(word, *bounds.groups())))
            if len({each.cluster for each in found}) > 1:
                raise Refused(f"You have jobs {word} on more than one cluster. Choose the cluster.")
            why_none = "None of your jobs in the queue has an id in that range."
        else:
            found = _named(word, clusters, own, viewer)
            why_none = NO_SUCH_JOB
        yield from found or [Target(cluster_id, entries.storable(word[:200]), why_not=why_none)]


def _checked(word: str, first: str, last: str) -> tuple[int, int]:
    if max(len(first), len(last)) > 18 or int(last) - int(first) >= MOST_JOBS:
        raise TooLarge(f"The range {word[:60]} is too wide. One may span {MOST_JOBS:,} ids.")
    if int(last) < int(first):
        raise Refused(f"The range {word} ends before it starts. Write both ids in full.")
    return int(first), int(last)


def _named(
    word: str, clusters: Iterable[str], own: QuerySet[QueueEntry], viewer: Viewer
) -> list[Target]:
    found = []
    for cluster_id in clusters:
        try:
            found.append(Target.of(lookup.find(viewer, cluster_id, word)))
        except NotFound:
            found += _shortened_or_part(word, own.filter(cluster=cluster_id))
    # Clusters count their jobs alike, and a stranger's job on another is never what is meant.
    live = [each for each in found if each.entry and each.entry.is_active]
    meant = [each for each in live if each.entry and viewer.owns(each.entry)] or live
    if len(meant) > 1:
        raise Refused(f"There is a job {word} on more than one cluster. Choose the cluster.")
    return meant or found[:1]


def _shortened_or_part(word: str, own: QuerySet[QueueEntry]) -> list[Target]:
    """123 for 123.head.example.org; or 123_[5-9], which the adapter checks, for some tasks."""
    number = entries.NUMBER.match(word)
    entry = own.filter(number=int(number[0][:18])).first() if number and word.isascii() else None
    if entry and word.isdecimal():
        return [Target.of(entry)]
    is_part = entry and entry.is_batch and word.isprintable() and len(word) <= 2000
    return [Target(entry.cluster, word, entry)] if entry and is_part else []


def _tasks(control: Control, entry: QueueEntry) -> int:
    if not entry.task_counts:
        return entry.task_count
    return sum(entry.task_counts.get(state, 0) for state in APPLIES_TO[control])
