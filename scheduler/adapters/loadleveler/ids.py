"""LoadLeveler's ids: job head.123, and its steps head.123.0 and head.123.1.

A host is printed with its domain in some places and without it in others. Jobdeck always leaves
the domain out, so that every spelling gives the same id.
"""

import re
from typing import NamedTuple

from scheduler.adapters.shared.ids import IdSyntax

SYNTAX = IdSyntax(
    pattern=re.compile(
        r"(?P<host>[A-Za-z0-9][\w-]*)(?:\.[\w-]+)*?"
        r"\.(?P<job>[0-9]{1,18})(?:\.(?P<task>[0-9]{1,18}))?",
        re.ASCII,
    ),
    invalid="“{}” is not a LoadLeveler job id.",
)


class JobId(NamedTuple):
    host: str
    number: str
    step: str | None  # None for the whole job

    @property
    def submission_id(self) -> str:
        return f"{self.host}.{self.number}"

    def __str__(self) -> str:
        return self.submission_id if self.step is None else f"{self.submission_id}.{self.step}"


def read_id(text: str) -> JobId | None:
    match = SYNTAX.pattern.fullmatch(text)
    return JobId(*match.group("host", "job", "task")) if match else None


def short_host(name: str) -> str:
    return name.partition(".")[0]
