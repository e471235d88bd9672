"""Reads jobs as `showq --xml` prints them.

Each is read by itself, since a name is not always escaped and would spoil the whole document.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from xml.sax.saxutils import unescape

from scheduler.adapters.moab.replies import no_answer
from scheduler.adapters.pbs.ids import is_id, read_id, short_id
from scheduler.model.commands import Reply

ACTIVE, ELIGIBLE, BLOCKED, COMPLETED = "active", "eligible", "blocked", "completed"

_ELEMENT = re.compile(r"<(queue|job)(?=\s)")
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*+|.*?)"(?=\s|/?>)')
_QUOTES = {"&quot;": '"', "&apos;": "'"}


@dataclass(frozen=True, slots=True)
class Entry:
    section: str
    attributes: Mapping[str, str]

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    @property
    def id(self) -> str:
        """Return Torque's id if Moab gives it. A job from msub may have another id in each."""
        return self.get("DRMJID") if is_id(self.get("DRMJID")) else self.get("JobID")


def read_entries(reply: Reply) -> dict[str, Entry]:
    """Return the jobs by short id, without those that lack an id of Torque's kind, like Moab.12."""
    return {short_id(entry.id): entry for entry in read_all(reply) if is_id(entry.id)}


def read_all(reply: Reply) -> list[Entry]:
    """Return every listed job, whatever its id."""
    body, closed, _ = reply.text.partition("<Data>")[2].rpartition("</Data>")
    parts = _ELEMENT.split(body)
    if reply.exit_code != 0 or not closed or "queue" not in parts[1::2]:
        raise no_answer(reply)
    entries = []
    section = ""
    for tag, text in zip(parts[1::2], parts[2::2], strict=True):
        attributes = {
            name: unescape(value, _QUOTES) if "&" in value else value
            for name, value in reversed(_ATTRIBUTE.findall(text))
        }
        if tag == "queue":
            section = attributes.get("option", "")
        else:
            entries.append(Entry(section, attributes))
    return entries


def number_of(job_id: str) -> str:
    """Return the job number, which an array and its tasks have in common."""
    return read_id(job_id).number


def server_in(ids: Iterable[str]) -> str:
    """Return the server's name that ends these ids, with its dot."""
    return next(filter(None, (read_id(each).server for each in ids)), "")


def place_of(job_id: str, queue: Mapping[str, Entry]) -> tuple[int | None, str]:
    """Return a job's place among the eligible ones, which Moab lists in the order of their turn."""
    eligible = [key for key, entry in queue.items() if entry.section == ELIGIBLE]
    if job_id not in eligible:
        return None, ""
    among = f"the {len(eligible):,} jobs that are" if len(eligible) > 1 else "the one job that is"
    return eligible.index(job_id) + 1, f"{among} eligible to start"
