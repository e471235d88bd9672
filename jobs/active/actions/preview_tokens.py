"""What a preview showed, as text that comes back with the user's confirmation.

The text has the keys of jobs, and for each array its key and the indices of its tasks, as in
`4-6,9 12=1-3,7 15*0-99`. Tasks go by their indices, because a waiting range has other entries once
some of its tasks have started. A `*` marks an array that was chosen as a whole.
"""

import re
from dataclasses import dataclass, field

from jobs.active.access.viewer import Viewer
from jobs.active.actions import preview, selection
from jobs.active.actions.preview import Preview
from jobs.active.actions.selection import MOST_JOBS, Selection, Target
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import Part
from scheduler.model.arrays import parse_array
from scheduler.model.controls import Control
from scheduler.model.errors import Conflict
from scheduler.model.indices import Indices

HAS_CHANGED = "It had changed, and was no longer among those chosen."
HAS_LEFT = "It is no longer in the queue."
DAMAGED = "The preview is damaged. Ask for it again."
_ARRAY = re.compile(r"([0-9]{1,18})([=*])([0-9,-]+)")


@dataclass
class Previewed:
    keys: set[int] = field(default_factory=set)
    tasks: dict[int, Indices] = field(default_factory=dict)  # by the key of their array
    whole: set[int] = field(default_factory=set)


def as_text(shown: Preview) -> str:
    keys, arrays = [], []
    for each in shown.reached:
        unnamed = [part.entry.key for part in each.parts if not part.indices]
        if not each.job.is_batch or (each.is_whole and unnamed):
            keys.append(each.job.key)
            continue
        keys += unnamed
        if indices := each.indices:
            arrays.append(f"{each.job.key}{'*' if each.is_whole else '='}{indices}")
    return " ".join([str(Indices.of(keys)), *arrays]).strip()


def read(text: str) -> Previewed:
    previewed, words = Previewed(), text.split()
    if words and not _ARRAY.fullmatch(words[0]):
        previewed.keys = read_keys(words.pop(0))
    for word in words:
        if not (match := _ARRAY.fullmatch(word)):
            raise Conflict(DAMAGED)
        previewed.tasks[int(match[1])] = Indices.union(_ranges(match[3]))
        if match[2] == "*":
            previewed.whole.add(int(match[1]))
    return previewed


def read_keys(folded: str) -> set[int]:
    ranges = _ranges(folded) if folded else ()
    if sum(map(len, ranges)) > MOST_JOBS:
        raise Conflict(DAMAGED)
    return set().union(*ranges)


def confirmed(
    control: Control, previewed: Previewed, viewer: Viewer, still: Selection | None = None
) -> Preview:
    """Find what was previewed in the queue as it is now, and nothing besides.

    Jobs that were chosen by their state are meant only while they are in it. For those, `still` is
    the same choice made again.
    """
    found = selection.by_keys({*previewed.keys, *previewed.tasks}, viewer)
    meant = {each.entry.key for each in still.parts} if still else None
    chosen = Selection()

    def keep(parts: list[Part], job_key: int) -> list[Part]:
        kept = []
        for each in parts:
            entry = each.entry
            if meant is None or not entry.is_active or meant & {entry.key, entry.batch_id}:
                kept.append(each)
            else:
                chosen.skipped += preview.targets_of(each, found[job_key], viewer, HAS_CHANGED)
        return kept

    for key in sorted(previewed.keys):
        if key in found:
            chosen.parts += keep([Part(found[key])], key)
        else:
            chosen.skipped.append(Target("", f"key {key}", why_not=HAS_LEFT))
    arrays = sorted(previewed.tasks.keys() & found.keys())
    tasks_of = selection.tasks_by_array(arrays)
    for key in arrays:
        array, tasks = found[key], tasks_of[key]
        parts, gone = array_tasks.pick(tasks, previewed.tasks[key])
        parts = keep(parts, key)
        if gone:
            chosen.skipped += preview.targets_of(Part(array, gone), array, viewer, HAS_LEFT)
        if key in previewed.whole and preview.has_all_due(control, parts, tasks):
            due = [each for each in parts if selection.applies(control, each.entry)]
            parts = [Part(array)] if due else parts
        chosen.parts += parts
    return preview.of(control, chosen, viewer)


def _ranges(text: str) -> tuple[range, ...]:
    try:
        return parse_array(text).ranges
    except ValueError:
        raise Conflict(DAMAGED) from None
