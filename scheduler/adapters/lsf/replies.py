"""The JSON and the tables that LSF's programs print, and the ways in which the programs fail."""

import json
import re
from collections.abc import Mapping

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

# A job's fields by their names in capitals. A field without a value is left out.
Entry = Mapping[str, str]

CUT_OFF = "LSF's answer was cut off before its end."
ERRORS = ErrorPatterns(
    lost_in_transit=re.compile(
        r"LSF is down|LIM is down|not responding|cannot connect|please wait|timed? ?out"
        r"|failed in an LSF library call|internal library call|communication|connection re",
        re.IGNORECASE,
    ),
    job_gone=re.compile(r"already finished|job found|not found"),
    lacks_rights=re.compile(r"permission denied|not authori[sz]ed|administrator", re.IGNORECASE),
)
NOT_FOUND = re.compile(r"^Job <([0-9]+)(?:\[[0-9]+\])?> is not found", re.MULTILINE)

_NO_JOBS = re.compile(r"^No (?:unfinished |matching )?job found\s*$", re.MULTILINE)
_DOCUMENT = re.compile(r'\{\s*"(?:COMMAND|JOBS|RECORDS)"')
_DOCUMENT_END = re.compile(r"\]\s*\}\s*\Z")
_RECORD = re.compile(r"^ {4}\{\n(.*?)^ {4}\},?$", re.MULTILINE | re.DOTALL)
_MEMBER = re.compile(r'^ {6}"(\w+)": ?"(.*)",?$', re.MULTILINE)
_JOB_COUNT = re.compile(r'"JOBS": ?([0-9]{1,9})')


def entries(reply: Reply) -> list[Entry]:
    """Return the records of `bjobs -json`, whose exit code is not 0 if any job is unknown."""
    text = reply.text
    start = _DOCUMENT.search(text)
    if not start:
        words = reply.all_text
        if (_NO_JOBS.search(words) or NOT_FOUND.search(words)) and not ERRORS.means_no_answer(
            words
        ):
            return []
        raise Unreachable(reply.complaint)
    try:
        document, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
        records = document.get("RECORDS", [] if document.get("JOBS") == 0 else None)
    except (ValueError, RecursionError):
        records = _line_by_line(text[start.start() :])
    if not isinstance(records, list):
        raise Unreachable(CUT_OFF)
    is_failure = reply.exit_code != 0 and not _NO_JOBS.search(reply.error_text)
    if not records and (is_failure or ERRORS.means_no_answer(reply.error_text)):
        raise Unreachable(reply.complaint)
    return [_entry(record) for record in records]


def table(text: str, first_heading: str) -> list[dict[str, str]]:
    """Read a table as rows by heading.

    Columns need not line up with their headings. The last column takes the rest of the line.
    """
    lines = text.splitlines()
    for at, line in enumerate(lines):
        headings = line.split()
        if headings[:1] == [first_heading]:
            rows = (each.strip().split(maxsplit=len(headings) - 1) for each in lines[at + 1 :])
            return [dict(zip(headings, row, strict=False)) for row in rows if row]
    return []


def _line_by_line(text: str) -> list[dict[str, str]] | None:
    """Read the records from JSON that is not valid, or return None if some are missing.

    One quote or backslash left unescaped in a job's name must not hide the whole queue.
    """
    # The first of two equal keys counts: users' own text is in the last fields.
    records = [dict(reversed(_MEMBER.findall(each))) for each in _RECORD.findall(text)]
    announced = _JOB_COUNT.search(text)
    if not (announced and int(announced[1]) == len(records) and _DOCUMENT_END.search(text)):
        return None
    return [{key: value.replace("\\/", "/") for key, value in each.items()} for each in records]


def _entry(record: object) -> Entry:
    members = record.items() if isinstance(record, dict) else [("TEXT", record)]
    return {key: str(value).strip() for key, value in members if value not in (None, "", "-")}
