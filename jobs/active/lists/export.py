"""Writes lists as CSV files, escaped so that a spreadsheet runs no formula in them."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from itertools import islice
from tempfile import SpooledTemporaryFile

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from jobs.active.lists.matching import Matching

FIELDS = """
    cluster scheduler_id name user group account queue state reason cause exit_code signal
    task_count nodes node_count cpus memory_bytes gpus time_limit_seconds site submitted_at
    started_at ended_at wait_seconds run_seconds cpu_seconds peak_memory_bytes efficiency
""".split()  # noqa: SIM905
ROWS_PER_CHUNK = 2000
MAX_BYTES_IN_MEMORY = 4 * 1024**2
# A long list takes a database connection for as long as it is written, so they take turns.
_long_lists = threading.Semaphore(2)
# Matches the start of a formula. In locales whose list separator is a semicolon, a spreadsheet
# starts a new cell after one, so formulas are looked for there too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")


def of_tasks(name: str, matching: Matching) -> StreamingHttpResponse:
    """Return a CSV download with a line for each matching plain job, task and waiting range."""
    tasks = matching.filters.sorted(matching.tasks(), matching.active).defer("search_text", "facts")
    found = map(matching.as_listed, tasks.iterator(ROWS_PER_CHUNK))
    rows = ([getattr(entry, field) for field in FIELDS] for entry in found)
    lines = _chunks([field.removeprefix("scheduler_") for field in FIELDS], rows)
    is_long = matching.tasks()[ROWS_PER_CHUNK:].exists()
    return _download(name, _through_file(lines, _long_lists if is_long else nullcontext()))


def as_file(
    name: str, headings: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    """Return a streamed CSV download of any rows. `name` is the file's name without `.csv`."""
    return _download(name, _chunks(headings, iter(rows)))


def _through_file(chunks: Iterator[str], turn: AbstractContextManager[object]) -> Iterator[bytes]:
    """Write all the chunks before any is sent, so that a slow client holds no database cursor."""
    with SpooledTemporaryFile(MAX_BYTES_IN_MEMORY) as file:
        with turn:
            for chunk in chunks:
                file.write(chunk.encode())
                yield b""  # The server stops here if the client has gone.
        file.seek(0)
        yield from iter(lambda: file.read(2**16), b"")


def _download(name: str, chunks: Iterator[str] | Iterator[bytes]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        chunks,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""},
    )


def _chunks(headings: Sequence[str], rows: Iterator[Sequence[object]]) -> Iterator[str]:
    yield "\ufeff"  # Excel recognises UTF-8 only by this byte order mark.
    chunk: list[Sequence[object]] = [headings]
    while chunk:
        text = io.StringIO()
        csv.writer(text).writerows(map(_escaped_cell, row) for row in chunk)
        yield text.getvalue()
        chunk = list(islice(rows, ROWS_PER_CHUNK))


def _escaped_cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, float):
        return round(value, 3)
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
