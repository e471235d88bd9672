"""Builds a sweep's downloads: the rows of its CSV file, and the zip of what its tasks wrote."""

import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial

from jobs.composer.arrays.job_tasks import Task
from jobs.composer.output.job_logs import LATE_WRITE_MARGIN
from jobs.composer.sweeps import json_results
from jobs.composer.sweeps.task_columns import OWN_KEYS, TaskTable
from jobs.composer.sweeps.task_outputs import TaskOutput
from jobs.composer.sweeps.task_table import Sweep
from jobs.pages import non_utf8
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace import copy_permissions
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import read_part
from scheduler.workspace.zip_archive import Member, members_of

CHANGED_LATER = "These were changed after their task's run had ended, and may not be its results:"


def headings(table: TaskTable) -> list[str]:
    results = (each.key for each in table.result_columns)
    return ["task", *table.sweep.columns, "state", "exit_code", "last_line", *results]


def rows(table: TaskTable, tasks: Iterable[Task]) -> Iterator[list[object]]:
    number, *others = map(table.column, OWN_KEYS)
    columns = [number, *table.value_columns, *others, *table.result_columns]
    for task in tasks:
        yield [_cell(json_results.as_text(table.cell(task, each))) for each in columns]


def _cell(text: str) -> str | Decimal:
    """Return the value for a CSV cell.

    A negative number is returned as a number, because the export would escape it as a possible
    formula if it were text.
    """
    is_negative = re.fullmatch(r"-([0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?|Infinity)", text)
    return Decimal(text) if is_negative else non_utf8.readable(text)


def zip_members(
    folder: Folder, sweep: Sweep, written: Mapping[int, TaskOutput], table: bytes
) -> list[Member]:
    """Return the zip's contents: the table, and a folder of results and logs for each task.

    A task's folder holds the files of its latest attempt.
    """
    by_folder = defaultdict(list)
    for parent in {posixpath.dirname(each.results) for each in written.values() if each.results}:
        results = Folder(folder.files, folder.locate(parent))
        entries = copy_permissions.limits(results, list(results.walk())).entries
        for member in members_of(folder.files, results.root, entries):
            by_folder[f"{parent}/{member.info.name.partition('/')[0]}"].append(member)

    found = [_generated_file("tasks.csv", table)]
    changed = [
        non_utf8.readable(each.info.name)
        for task in sweep.tasks
        if task.run and (ended_at := task.run.ended_at)
        for each in by_folder[written[task.number].results]
        if each.info.kind is Kind.FILE
        and each.info.modified > (ended_at + LATE_WRITE_MARGIN).timestamp()
    ]
    if changed:
        found.append(
            _generated_file(
                "FILES-CHANGED-LATER.txt", "\n".join([CHANGED_LATER, *changed, ""]).encode()
            )
        )
    for number, output in written.items():
        found += by_folder[output.results]
        taken = {each.info.name for each in by_folder[output.results]}
        for log in filter(None, [output.log, output.errors]):
            info = FileInfo(
                f"{number}/{posixpath.basename(log.path)}",
                Kind.FILE,
                log.length,
                log.modified,
                0o600,
            )
            while info.name in taken:
                info = replace(info, name=f"{info.name}.{log.stream}")
            taken.add(info.name)
            found.append(Member(info, partial(read_part, folder.files, log)))
    return found


def _generated_file(name: str, data: bytes) -> Member:
    return Member(FileInfo(name, Kind.FILE, len(data), time.time(), 0o600), lambda: iter([data]))
