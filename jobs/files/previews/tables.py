"""Reads the first rows of a CSV or TSV file."""

import codecs
import csv
import io
from dataclasses import dataclass
from itertools import islice

from scheduler.file_agent import browsing
from scheduler.file_agent.client import FileAgent
from scheduler.model.errors import Refused

READ_BYTES = 1024**2
MAX_CELLS = 20_000
MAX_ROWS = 1000
MAX_COLUMNS = 200


@dataclass(frozen=True)
class Table:
    heading: list[str]
    rows: list[list[str]]
    is_partial: bool


def read(agent: FileAgent, path: str) -> Table:
    window = browsing.read_window(agent, path, READ_BYTES, start=0)
    is_utf16 = window.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = window.data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    first_line = text.partition("\n")[0]
    # Spreadsheets write semicolons where the comma is the decimal mark.
    delimiter = "\t" if ".tsv" in path.lower() else max(",;\t", key=first_line.count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    try:
        rows = list(islice(filter(None, lines), MAX_ROWS + 2))
    except csv.Error as problem:
        raise Refused(f"Line {lines.line_num} cannot be read as a table: {problem}.") from None
    width = max(map(len, rows), default=1)
    columns = min(width, MAX_COLUMNS)
    shown = [
        [*row, *[""] * columns][:columns] for row in rows[: min(MAX_ROWS, MAX_CELLS // columns) + 1]
    ]
    is_partial = window.has_more or len(shown) < len(rows) or columns < width
    return Table(shown[0] if shown else [], shown[1:], is_partial)
