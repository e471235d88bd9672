"""Writes what a preview showed as a token, which comes back with the user's confirmation.

The token has the keys of jobs, and for each array its key and the indices of its tasks, as in
`4-6,9 12=1-3,7 15*0-99`. Tasks are named by their indices, because the entries of a waiting range
change once some of its tasks have started. A `*` marks an array that was chosen as a whole.
"""

import re
from dataclasses import dataclass, field

from jobs.active.access.viewer import Viewer
from jobs.active.actions import preview, selection
from jobs.active.actions.preview import Preview
from jobs.active.actions.selection import MAX_JOBS, Selection, Target
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import EntryPart
from scheduler.model.arrays import parse_array
from scheduler.model.controls import Control
from scheduler.model.errors import Conflict
from scheduler.model.indices import Indices

HAS_CHANGED = "It had changed, and was no longer among those chosen."
HAS_LEFT = "It is no longer in the queue."
DAMAGED = "The preview is damaged. Ask for it again."
_ARRAY = re.compile(r"([0-9]{1,18})([=*])([0-9,-]+)")


@dataclass
class PreviewToken:
    """The contents of a token."""

    keys: set[int] = field(default_factory=set)
    tasks: dict[int, Indices] = field(default_factory=dict)  # by the array's key
    whole: set[int] = field(default_factory=set)  # the keys of the arrays chosen as a whole


def encode(shown: Preview) -> str:
    """Return the token for a preview."""
    keys, arrays = [], []
    for each in shown.affected:
        unnamed = [part.entry.key for part in each.parts if not part.indices]
        if not each.job.is_batch or (each.is_whole and unnamed):
            keys.append(each.job.key)
            continue
        keys += unnamed
        if indices := each.indices:
            arrays.append(f"{each.job.key}{'*' if each.is_whole else '='}{indices}")
    return " ".join([str(Indices.of(keys)), *arrays]).strip()


def decode(text: str) -> PreviewToken:
    """Parse a token, or raise `Conflict` if it is damaged."""
    previewed, words = PreviewToken(), text.split()
    if words and not _ARRAY.fullmatch(words[0]):
        previewed.keys = decode_keys(words.pop(0))
    for word in words:
        if not (match := _ARRAY.fullmatch(word)):
            raise Conflict(DAMAGED)
        previewed.tasks[int(match[1])] = Indices.union(_ranges(match[3]))
        if match[2] == "*":
            previewed.whole.add(int(match[1]))
    return previewed


def decode_keys(text: str) -> set[int]:
    """Parse keys that are written as ranges, such as `4-6,9`."""
    ranges = _ranges(text) if text else ()
    if sum(map(len, ranges)) > MAX_JOBS:
        raise Conflict(DAMAGED)
    return set().union(*ranges)


def confirmed_preview(
    control: Control, previewed: PreviewToken, viewer: Viewer, current: Selection | None = None
) -> Preview:
    """Return a preview of the token's jobs and tasks as they are now, and of no others.

    Jobs that were chosen by their state are meant only while they stay in that state. In that case
    `current` is the same selection made again, and jobs that are no longer in it are skipped.
    """
    found = selection.by_keys({*previewed.keys, *previewed.tasks}, viewer)
    current_keys = {each.entry.key for each in current.parts} if current else None
    chosen = Selection()

    def keep(parts: list[EntryPart], job_key: int) -> list[EntryPart]:
        kept = []
        for each in parts:
            entry = each.entry
            if (
                current_keys is None
                or not entry.is_active
                or current_keys & {entry.key, entry.batch_id}
            ):
                kept.append(each)
            else:
                chosen.skipped += preview.targets_of(each, found[job_key], viewer, HAS_CHANGED)
        return kept

    for key in sorted(previewed.keys):
        if key in found:
            chosen.parts += keep([EntryPart(found[key])], key)
        else:
            chosen.skipped.append(Target("", f"key {key}", why_not=HAS_LEFT))
    arrays = sorted(previewed.tasks.keys() & found.keys())
    tasks_of = selection.tasks_by_array(arrays)
    for key in arrays:
        array, tasks = found[key], tasks_of[key]
        parts, gone = array_tasks.find_tasks(tasks, previewed.tasks[key])
        parts = keep(parts, key)
        if gone:
            chosen.skipped += preview.targets_of(EntryPart(array, gone), array, viewer, HAS_LEFT)
        if key in previewed.whole and preview.covers_whole_array(control, parts, tasks):
            due = [each for each in parts if selection.applies(control, each.entry)]
            parts = [EntryPart(array)] if due else parts
        chosen.parts += parts
    return preview.build(control, chosen, viewer)


def _ranges(text: str) -> tuple[range, ...]:
    try:
        return parse_array(text).ranges
    except ValueError:
        raise Conflict(DAMAGED) from None
