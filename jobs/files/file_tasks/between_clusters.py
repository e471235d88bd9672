"""Copies and moves files from one cluster to another, through the worker's memory.

An attempt that is cut off is made again, and then leaves out the files that have arrived.
"""

import time
from collections.abc import Iterator

from jobs.clusters.connecting import connections
from jobs.files import places
from jobs.files.file_tasks import outcomes
from jobs.files.models import Action, Clash, FileTask, TaskState
from scheduler.file_agent import item_streams
from scheduler.file_agent.client import Bounds, FileAgent
from scheduler.file_agent.item_streams import Source, StreamedItem
from scheduler.file_agent.remote import items
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import DONE, FAILED, MAX_LINES, SKIPPED
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import Refused

NOTE_EVERY_SECONDS = 0.5


def run(task: FileTask) -> None:
    there = connections.connect(task.to_cluster, task.owner)
    target = FileAgent(there.transport, Bounds(**task.details["to_bounds"]))
    here = connections.connect(task.cluster, task.owner)
    origin = FileAgent(here.transport, Bounds(**task.details["bounds"]))
    is_move, clash = task.action == Action.MOVE, task.details["clash"]
    arrived, is_first_attempt = {}, task.plan is None
    if task.plan is None:
        task.plan = target.ask("transfers.prepare", path=task.to, paths=task.paths, clash=clash)
        FileTask.objects.filter(pk=task.pk).update(plan=task.plan)
    else:
        earlier = {"names": list(task.plan["names"].values()), "started": task.plan["started"]}
        arrived = target.ask("transfers.list_arrived", path=task.to, **earlier)["arrived"]
    quota_left = places.quota_left(there, task.to)

    with item_streams.read(
        origin,
        task.plan["names"],
        is_move=is_move,
        arrived=arrived,
        may_have_gone="is_removing" in task.plan,
    ) as source:
        counter = _Counter(task, source)
        written = item_streams.write(
            target,
            task.to,
            counter,
            # Its names were free when it began. What has come since is not replaced unasked.
            Clash.KEEP_BOTH.value if clash == Clash.FAIL else clash,
            is_move=is_move,
            size=source.totals["total_bytes"]
            if is_first_attempt and task.plan["is_all_new"]
            else 0,
            quota_left=quota_left,
        )
    results = [task.plan, source.result, written, counter.result()]
    if is_move and not counter.is_cancelled:
        missed = {counter.sent[number].name for number in written["missed"]}
        whole = [item for item in counter.seen if item.name not in missed]
        FileTask.objects.filter(pk=task.pk).update(plan=task.plan | {"is_removing": True})
        results.append(item_streams.remove_originals(origin, whole))
    state = TaskState.CANCELLED if counter.is_cancelled else TaskState.DONE
    outcomes.end(task, state, "", _merged(results, counter.progress))


class _Counter:
    """Passes the source's items on, notes the progress, and stops once the task is cancelled."""

    def __init__(self, task: FileTask, source: Source) -> None:
        self._task, self._source = task, source
        self._noted_at = -NOTE_EVERY_SECONDS
        self._earlier: list[str] = []
        self.progress = dict(source.totals)
        self.seen: list[Item] = []
        self.sent: list[Item] = []
        self.is_cancelled = False

    def __iter__(self) -> Iterator[StreamedItem]:
        for each in self._source:
            self.progress["current"] = each.item.name
            if not self._advance(each.item.size if each.has_arrived else 0):
                return
            self.seen.append(each.item)
            if each.has_arrived:
                self._earlier.append(each.item.name)
            else:
                self.sent.append(each.item)
                yield StreamedItem(each.item, self._counted(each.content))
            if self.is_cancelled:
                return
            self.progress[DONE] += each.item.kind != items.DIRECTORY

    def result(self) -> Message:
        report = [[name, DONE, ""] for name in self._earlier[:MAX_LINES]]
        return {"progress": {DONE: len(self._earlier), SKIPPED: 0, FAILED: 0}, "report": report}

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if not self._advance(len(chunk)):
                raise Refused("It was cancelled.")
            yield chunk

    def _advance(self, size: int) -> bool:
        self.progress["bytes"] += size
        if time.monotonic() - self._noted_at > NOTE_EVERY_SECONDS:
            self.is_cancelled = not outcomes.note_progress(self._task, self.progress)
            self._noted_at = time.monotonic()
        return not self.is_cancelled


def _merged(results: list[Message], progress: Message) -> Message:
    counts = {}
    report = []
    for outcome in (FAILED, SKIPPED, DONE):
        counts[outcome] = sum(each["progress"][outcome] for each in results)
        lines = [line for each in results for line in each["report"] if line[1] == outcome]
        report += lines[:MAX_LINES]
    return {"progress": progress | counts, "report": report}
