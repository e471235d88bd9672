"""Reads the JSON object that a task printed as its last line, as the cells of a table's row."""

import json
import math
import re
from collections.abc import Iterator

MAX_LINE_BYTES = 4000
MAX_DEPTH = 4  # An object that lies deeper is kept whole, as text.
MAX_NAME_LENGTH = 100
SHOWN_DIGITS = 6

Cell = str | int | float | bool | None
Result = dict[str, Cell]


def read(line: str) -> Result:
    """Return the line's values by name, or nothing if it is not a JSON object.

    A value within another object is named as in “test.loss”. NaN and Infinity are taken as Python
    prints them.
    """
    if not line.startswith("{") or is_too_long(line):
        return {}
    try:
        return dict(_cells(json.loads(line), "", 1))
    except (ValueError, RecursionError):
        return {}


def is_too_long(line: str) -> bool:
    """Return whether the line, or what was read of its end, may be an object that is too long."""
    return line.endswith("}") and len(line.encode()) > MAX_LINE_BYTES


def _cells(values: dict[str, object], prefix: str, depth: int) -> Iterator[tuple[str, Cell]]:
    for key, value in values.items():
        name = _printable(prefix + key)[:MAX_NAME_LENGTH]
        if isinstance(value, dict) and value and depth < MAX_DEPTH:
            yield from _cells(value, f"{name}.", depth + 1)
        elif value is None or isinstance(value, int | float):
            yield name, value
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield name, _printable(text)


def _printable(text: str) -> str:
    """Replace what JSON can escape but UTF-8 or a database cannot hold."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def as_number(cell: Cell) -> float | None:
    """Return the cell's number, which may be infinite, or None for NaN and all that is no number.

    A form's values are texts, and some programs print their numbers in quotes.
    """
    if cell is None or isinstance(cell, bool) or (isinstance(cell, str) and "_" in cell):
        return None
    try:
        number = float(str(cell))
    except ValueError:
        return None
    return None if math.isnan(number) else number


def as_text(cell: Cell) -> str:
    """Return the cell in full, as JSON writes it but without quotes."""
    return "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)


def as_short_text(cell: Cell) -> str:
    is_long = isinstance(cell, float) and math.isfinite(cell)
    return f"{cell:.{SHOWN_DIGITS}g}" if is_long else as_text(cell)


def as_strict_json(cell: Cell) -> Cell:
    """Return the cell with NaN and Infinity as texts, because most readers of JSON refuse them."""
    return as_text(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
