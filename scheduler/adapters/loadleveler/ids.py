"""Ids: the job head.123 and its steps head.123.0, head.123.1.

A host is printed with its domain in some places and without it in others. Jobdeck always leaves
the domain out, so that every spelling gives the same id.
"""

import re
from typing import NamedTuple

_HOST = r"([A-Za-z0-9][\w-]*)(?:\.[\w-]+)*?"
_ID = re.compile(rf"{_HOST}\.([0-9]{{1,18}})(?:\.([0-9]{{1,18}}))?", re.ASCII)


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
    match = _ID.fullmatch(text)
    return JobId(match[1], match[2], match[3]) if match else None


def short_host(name: str) -> str:
    return name.partition(".")[0]
