"""Cancels waiting jobs, and asks the supervisors of running ones to end them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from scheduler.errors import Refused
from scheduler.indices import Indices
from scheduler.runner.jobs import Entry, Status
from scheduler.runner.store import Store
from scheduler.runner.workspace import Workspace
from scheduler.states import State

RANGE = r"\d{1,10}(?:-\d{1,10}(?::[1-9]\d{0,9})?)?"
ID = re.compile(rf"(\d{{1,18}})(?:_(\d{{1,10}})|_\[({RANGE}(?:,{RANGE})*)(?:%\d+)?\])?")


def stop(store: Store, ids: Sequence[str]) -> None:
    whole_jobs = set()
    tasks: dict[int, list[range]] = defaultdict(list)
    for text in ids:
        if not (match := ID.fullmatch(text)):
            raise Refused(f"{text!r} is not a job id. Ids look like 12, 12_4 or 12_[5-9].")
        if indices := match[2] or match[3]:
            tasks[int(match[1])] += Indices.parse(indices).ranges
        else:
            whole_jobs.add(int(match[1]))

    with store.transaction():
        for job_id in whole_jobs:
            for entry in store.live_entries_of(job_id):
                _stop_entry(store, entry)
        for job_id, ranges in tasks.items():
            for entry in store.live_entries_of(job_id):
                _stop_tasks(store, entry, ranges)


def _stop_tasks(store: Store, entry: Entry, ranges: list[range]) -> None:
    if entry.tasks:
        chosen = entry.tasks.within(ranges)
        if chosen:
            rest = Indices.of(set(entry.tasks) - set(chosen))
            _stop_entry(store, store.split(entry, chosen, rest))
    elif entry.task is not None and any(entry.task in numbers for numbers in ranges):
        _stop_entry(store, entry)


def _stop_entry(store: Store, entry: Entry) -> None:
    if entry.status.state is State.QUEUED:
        store.finish(entry, Status(State.CANCELLED))
    else:
        # Either it has been asked already, or the workspace is gone and `dispatch` ends the job.
        with suppress(FileNotFoundError):
            Workspace.of(store.directory, entry).request_stop()
