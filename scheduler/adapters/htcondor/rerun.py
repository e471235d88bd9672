"""Runs some tasks of a batch again, each with the counters and the item that it had.

HTCondor numbers the new jobs from 0, and $(Process) cannot be set. So the counters in the
description are renamed to variables of a new `queue` statement, which has a row for each task.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from scheduler.adapters.htcondor.submit_file.starter import JOB_VARIABLE
from scheduler.adapters.htcondor.submit_file.syntax import (
    Statement,
    at_each_queue,
    expand,
    queue_variables,
)
from scheduler.model.arrays import array_to_submit
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.requests import ChosenTasks, Submission
from scheduler.notation.scripts import lines_of

MAX_BYTES = 1024**2  # of the rows, which go on a command line
MAX_LIST_BYTES = 32 * 1024**2
RENAMED = {
    **dict.fromkeys(("process", "procid"), "rerun_process"),
    "step": "rerun_step",
    **dict.fromkeys(("row", "itemindex"), "rerun_row"),
}

_COUNTER = re.compile(
    rf"{re.escape(JOB_VARIABLE)}|(?<!\$)(\$\w*\(\s*)({'|'.join(RENAMED)})(?![\w.])", re.IGNORECASE
)
_QUEUE = re.compile(
    r"(?P<count>[0-9]{1,9})?\s*(?:(?:[a-z_][\w.,\s]*?\s+)??(?P<how>in|from)(?![^\s(])\s*(?P<rest>.*))?",
    re.IGNORECASE,
)
_HEADING = "jobdeck-items"
_READ_LIST = f'''[ -f "$1" ] || exit 3; changed=$(stat -L -c %Y -- "$1") &&
    echo "{_HEADING} $changed" && head -c "$2" -- "$1"'''


@dataclass(frozen=True)
class Rerun:
    """The lines that take the place of the submit file."""

    lines: tuple[str, ...]
    own_names: Collection[str]  # the description's macros, which may be called like a counter

    def renamed(self, text: str) -> str:
        return _renamed(text, self.own_names)


def plan(
    run: Run,
    submission: Submission,
    chosen: ChosenTasks,
    written: Sequence[Statement],
    count: int | None,
) -> Rerun:
    """Write the rerun's submit file. `count` is that of a `queue` that replaces the file's own."""
    queues = list(at_each_queue(written))
    if any(re.match(r"include\b", each.text, re.IGNORECASE) for each in written if not each.name):
        raise _cannot("its submit file includes another")
    if count is None and len(queues) != 1:
        raise _cannot("its submit file does not have just one queue statement")
    queue, values = queues[0] if queues else (None, {})
    variables = queue_variables(queue) if queue else []
    own_names = {*variables, *(each.name for each in written)} - {"process", "procid"}
    head = lines_of(submission.script_text)[: queue.line - 1 if queue else None] if written else []
    for text in (*(each.value for each in written), *submission.options.arguments):
        if re.search(r"\bProcId\b", _renamed(text, own_names), re.IGNORECASE):
            raise _cannot("it reads the attribute ProcId, which HTCondor counts from 0 again")

    items = [""]
    if count is None and queue:
        if not (parts := _QUEUE.fullmatch(expand(queue.value, values).strip())):
            raise _cannot("its queue statement is not a number, a list, or a file of items")
        count = int(parts["count"] or 1)
        if parts["how"]:
            items = _items(run, submission, queue, parts, chosen.earlier_at)
    steps = count or 1
    size = steps * len(items)
    rows = []
    for number in _places(chosen, submission.options.array, size):
        row, step = divmod(number, steps)
        item = items[row].strip()
        if variables and (not item or re.search(r"[\x00-\x08\n-\x1f\ufffd]|\\$", item)):
            raise _cannot(f"item {row + 1} of its list is empty, or is not plain text")
        rows.append(f"{number},{step},{row},{item}".removesuffix("" if variables else ","))
    if sum(map(len, rows)) > MAX_BYTES:
        raise _cannot("they are too many for one command")
    names = ",".join([*dict.fromkeys(RENAMED.values()), *variables])
    lines = [_renamed(line, own_names) for line in head]
    lines += ["", f"queue {names} from (", *rows, ")"]
    return Rerun(tuple(lines), own_names)


def _renamed(text: str, own_names: Collection[str]) -> str:
    def rename(match: re.Match[str]) -> str:
        # The variable with the job's id keeps its counter, so that it has the new id.
        if not match[2] or match[2].lower() in own_names:
            return match[0]
        return match[1] + RENAMED[match[2].lower()]

    return _COUNTER.sub(rename, text)


def _places(chosen: ChosenTasks, array: str, size: int) -> list[int]:
    """Return the values that $(Process) has for the chosen tasks in the whole batch."""
    if not array:
        if chosen.earlier_count not in (None, size) or max(chosen.numbers) >= size:
            raise _cannot(f"it now makes another number of jobs ({size:,}) than it did")
        return list(chosen.numbers)
    indices = Indices.of(chain.from_iterable(array_to_submit(array).ranges))
    places = {index: place for place, index in enumerate(indices)}
    if not places.keys() >= set(chosen.numbers):
        raise _cannot(f"its array, {array}, no longer has all of them")
    return [places[index] for index in chosen.numbers]


def _items(
    run: Run,
    submission: Submission,
    queue: Statement,
    parts: re.Match[str],
    submitted: datetime | None,
) -> list[str]:
    rest, is_table = parts["rest"], parts["how"].lower() == "from"
    is_odd = re.match(r"\[|-$|table\b(?![./])", rest, re.IGNORECASE) or rest.endswith("|")
    if is_odd or (not is_table and len(queue_variables(queue)) > 1):
        raise _cannot("its items come from a slice, a table or a command")
    if is_table and not rest.startswith("("):
        return _listed_in(run, posixpath.join(submission.directory, rest), submitted)
    # The items themselves are taken as written: their macros are expanded for each job.
    own_line = re.split(r"(?i)(?<![^\s,])(?:in|from)(?![^\s(])\s*", queue.value, maxsplit=1)[-1]
    if rest.startswith("(") and rest.endswith(")"):
        lines = [own_line[1:-1]]
    else:
        block = lines_of(submission.script_text)[queue.line : queue.last_line - 1]
        lines = [*filter(None, [own_line.removeprefix("(")]), *block]
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    return lines if is_table else re.findall(r"[^\s,]+", " ".join(lines))


def _listed_in(run: Run, path: str, submitted: datetime | None) -> list[str]:
    """Read the items of a file, in which even a blank line or a comment is an item."""
    reply = run(Command(("bash", "-c", _READ_LIST, "jobdeck", path, str(MAX_LIST_BYTES))))
    name = posixpath.basename(path)
    if reply.exit_code in (1, 3):
        raise _cannot(f"its list of items, {name}, cannot be read")
    found = re.search(rf"(?ms)^{_HEADING} ([0-9]+)\n(.*)", reply.text)
    if reply.exit_code != 0 or not found:
        raise Unreachable(reply.complaint)
    if submitted and int(found[1]) > submitted.timestamp():
        raise _cannot(f"its list of items, {name}, has changed since")
    return found[2].removesuffix("\n").split("\n")


def _cannot(why: str) -> Refused:
    return Refused(
        f"Single tasks of this batch cannot be run again, because {why}. "
        "Copy the job, and let the copy queue only the tasks that you want."
    )
