"""Writes and reads the block of lines that gives a job's script the values from its form.

Values are never substituted into the template's own text. Each is a quoted assignment that stays
within one line and never starts a line, so neither the shell nor a scheduler can take it for a
command or a directive.
"""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product

from jobs.composer.parameters.declarations import RESERVED
from scheduler.model.errors import Refused, TooLarge
from scheduler.notation.scripts import header_length

BEGIN = "# ---- Values from the job's form, which rewrites these lines ----"
END = "# ---- End of the values ----"
TASK_HEADER = "Task ([0-9]{1,9}) of [0-9]+: "  # Each task of a sweep prints this first.
SHELLS = ("bash", "sh", "dash", "ksh")
MAX_BLOCK_LENGTH = 500_000

_DIRECTIVE = re.compile(r"#(!|\$|\s*@|[A-Z]{2,})")
_TASK = re.compile(r"\s*([0-9]{1,9})\) export (.*);;\s*")

Values = dict[str, str]


def build_block(
    values: Mapping[str, Sequence[str]], task_id: str, results: str = "results"
) -> list[str]:
    """Return the block's lines, with one task for each combination of the swept values.

    `task_id` is the shell expression by which the scheduler gives a task its number. `results` is
    the folder for the results, and must need no quotes.
    """
    swept = {name: each for name, each in values.items() if len(each) > 1}
    lines = [
        f"export {name}={shlex.quote(each[0] if each else '')}"
        for name, each in values.items()
        if name not in swept
    ]
    lines += (
        _sweep_lines(swept, task_id, results) if swept else [f"export task=1 results={results}"]
    )
    if sum(map(len, lines)) > MAX_BLOCK_LENGTH:
        raise TooLarge(
            f"The values of all tasks together have over {MAX_BLOCK_LENGTH:,} characters."
        )
    return [BEGIN, *lines, END]


def _sweep_lines(swept: Mapping[str, Sequence[str]], task_id: str, results: str) -> list[str]:
    tasks = [
        " ".join(f"{name}={shlex.quote(value)}" for name, value in zip(swept, each, strict=True))
        for each in product(*swept.values())
    ]
    shown = ", ".join(f"{name}=${name}" for name in swept)
    return [
        f'export task="{task_id}"',
        f'export results="{results}/$task"',
        'case "$task" in',
        *(f"    {number}) export {each} ;;" for number, each in enumerate(tasks, start=1)),
        f'    *) echo "Submit this as an array of tasks 1-{len(tasks)}." >&2; exit 1 ;;',
        "esac",
        f"printf '%s\\n' \"Task $task of {len(tasks)}: {shown}\"",
    ]


def insert_block(script: str, name: str, block: Sequence[str]) -> str:
    """Return the script with the block in place of an earlier one, or else below the directives."""
    lines = script.split("\n")
    words = map(posixpath.basename, lines[0][2:].split() if script.startswith("#!") else [])
    if not any(word in SHELLS for word in words):
        raise Refused(f"{name} takes values from a form, so its first line must be #!/bin/bash.")
    if span := _block_span(lines):
        lines[span] = block
    elif BEGIN in lines or END in lines:
        raise Refused(f"{name} must have both of the lines “{BEGIN}” and “{END}”, or neither.")
    else:
        header = lines[: header_length(lines)]
        below = max(at for at, line in enumerate(header) if _DIRECTIVE.match(line.lstrip())) + 1
        lines[below:below] = ["", *block]
    return "\n".join(lines)


def block_in(script: str) -> list[str]:
    """Return the lines of the script's block, or an empty list if it has none."""
    lines = script.split("\n")
    return lines[_block_span(lines) or slice(0)]


def _block_span(lines: list[str]) -> slice | None:
    with suppress(ValueError):
        first = lines.index(BEGIN)
        return slice(first, lines.index(END, first) + 1)
    return None


def tasks_in(script: str) -> dict[int, Values]:
    """Return the values that differ between a sweep's tasks, by task number.

    They are read from the script and not from the form, because the user can edit the script.
    """
    matches = filter(None, map(_TASK.fullmatch, block_in(script)))
    return {int(each[1]): _assignments(each[2]) for each in matches}


def constants_in(script: str) -> Values:
    """Return the variables that the block sets outside the list of tasks."""
    lines = (line for line in block_in(script) if line.startswith("export "))
    return {name: value for line in lines for name, value in _assignments(line).items()}


def shared_in(script: str) -> Values:
    """Return the form's values that are the same for all tasks."""
    return {name: each for name, each in constants_in(script).items() if name not in RESERVED}


def _assignments(text: str) -> Values:
    with suppress(ValueError):
        return dict(word.split("=", 1) for word in shlex.split(text) if "=" in word)
    return {}
