"""Finds and reads a DAG's rescue files, which list the nodes that are done."""

import re
from collections.abc import Iterable

from scheduler.adapters.htcondor.dags.files import output_of
from scheduler.model.commands import Run

_LIST = r"""
for path in "$1".rescue[0-9][0-9][0-9]; do [ -f "$path" ] && printf '%s\0' "${path: -3}"; done
"""
_DONE = re.compile(r"^DONE[ \t]+(\S+)", re.MULTILINE | re.IGNORECASE)


def newest_number(run: Run, dag_path: str) -> int:
    """Return the number of the rescue file that DAGMan would use, or 0 if there is none."""
    return max((int(each) for each in output_of(run, _LIST, dag_path) if each.isdigit()), default=0)


def path_of(dag_path: str, number: int) -> str:
    return f"{dag_path}.rescue{number:03}"


def done_in(text: str) -> set[str]:
    return set(_DONE.findall(text))


def text_for(done: Iterable[str]) -> str:
    heading = "# Rescue DAG file, written by Jobdeck for a run that ended without writing one.\n"
    return heading + "".join(f"DONE {name}\n" for name in sorted(done))
