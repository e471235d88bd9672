"""Fills in the placeholders, such as %j, in the names of output and error files.

Every job of the built-in queue waits for this module to be imported, so it imports little.
"""

import re
from collections.abc import Callable, Mapping

NO_TASK = "4294967294"  # what %a gives outside an array
MAX_WIDTH = 10
NUMERIC_LETTERS = frozenset("AaJjnst")
BATCH_STEP = {"n": "0", "t": "0", "s": "batch"}

_PLACEHOLDER = re.compile(r"%([0-9]{0,9})(.?)", re.DOTALL)


def expand(pattern: str, values: Mapping[str, str]) -> str:
    """Fill in an --output or --error pattern from `values`, which are keyed by letter."""
    return substitute(pattern, lambda letter, width: value_for(values, letter, width), str)


def value_for(values: Mapping[str, str], letter: str, width: int) -> str | None:
    job_id = values.get("j")
    implied = {**BATCH_STEP, "a": NO_TASK, "A": job_id, "J": job_id}
    value = values.get(letter, implied.get(letter))
    if value and letter in NUMERIC_LETTERS and value.isdigit():
        return value.zfill(width)
    return value


def substitute(
    pattern: str, value_of: Callable[[str, int], str | None], literal: Callable[[str], str]
) -> str:
    if "\\" in pattern:  # a backslash anywhere turns every placeholder off
        return literal(re.sub(r"\\(.?)", r"\1", pattern))
    parts = []
    end = 0
    for match in _PLACEHOLDER.finditer(pattern):
        digits, letter = match.groups()
        value = value_of(letter, min(int(digits or 0), MAX_WIDTH))
        if value is None:
            # Slurm keeps an unknown %z, but drops the first % of %3z as it does that of %%.
            value = literal(match[0][1:] if digits or letter == "%" else match[0])
        parts += [literal(pattern[end : match.start()]), value]
        end = match.end()
    return "".join(parts) + literal(pattern[end:])
