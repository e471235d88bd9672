"""Reads what PBS Pro prints as JSON.

A job's environment can put `5.`, `nan`, stray backslashes and any bytes into it, so no JSON parser
takes it. But every version writes one value a line, indented by its depth, and that is read.
"""

import json
import re
from functools import lru_cache

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.jobs import ENVIRONMENT
from scheduler.adapters.pbs.replies import Attributes, add_attribute, unreadable
from scheduler.model.commands import Reply

DIRECTORY = f"{ENVIRONMENT}.PBS_O_WORKDIR"
ONLY_TASKS = f"{ENVIRONMENT}.{jobs.ONLY_TASKS}"
SECTION, ENTRY, ATTRIBUTE, PART = 1, 2, 3, 4
DEPTHS = {unit * depth: depth for unit in ("\t", "    ") for depth in range(1, 5)}

_LINE = re.compile(r'^([ \t]+)"([^"\n]*)":[ \t]*(.*)', re.MULTILINE)
_BRACE = re.compile(r"^([{}])\r?$", re.MULTILINE)
# An empty variable swallows the one after it.
_SWALLOWED_DIRECTORY = ",PBS_O_WORKDIR="


def read_entries(reply: Reply, section: str) -> dict[str, Attributes]:
    """Return a section's entries by name, or raise `Unreachable` if a document is not whole."""
    text = reply.text
    start = re.search(r"^\{", text, re.MULTILINE)
    if not start or '"pbs_version"' not in text or _BRACE.findall(text)[-1:] != ["}"]:
        raise unreadable(reply)
    lines = _LINE.findall(text, start.start())
    entries: dict[str, Attributes] = {}
    entry: Attributes = {}
    is_wanted, group = False, ""
    for indent, name, value in lines:
        depth = DEPTHS.get(indent)
        if depth == PART and group == ENVIRONMENT:
            if name == "PBS_O_WORKDIR" or value.startswith(_SWALLOWED_DIRECTORY, 1):
                entry.setdefault(DIRECTORY, _text(value).removeprefix(_SWALLOWED_DIRECTORY))
            elif name == jobs.ONLY_TASKS:
                entry[ONLY_TASKS] = _text(value)
        elif depth == PART:
            entry[f"{group}.{name}"] = _text(value)
        elif depth == ATTRIBUTE and value.startswith(("{", "[")):
            group = name
        elif depth == ATTRIBUTE and name in entry:
            add_attribute(entry, name, _text(value))
        elif depth == ATTRIBUTE:
            entry[name] = _text(value)
        elif depth == ENTRY:
            entry = entries.setdefault(name, {}) if is_wanted else {}
        elif depth == SECTION:
            is_wanted = name == section
    if not entries and _may_have_entries(text[start.start() :], section, len(lines)):
        raise unreadable(reply)
    return entries


def _may_have_entries(text: str, section: str, lines_read: int) -> bool:
    """Tell whether entries may have been missed. An answer without any has only a few lines."""
    has_section = re.search(rf'"{section}":(?!\s*\{{\s*\}})', text) is not None
    return has_section or not lines_read or re.search(r'"(?:job_)?state":', text) is not None


@lru_cache(maxsize=4096)
def _text(value: str) -> str:
    value = value.rstrip().removesuffix(",")
    if not value.startswith('"'):
        return value
    if "\\" in value:
        try:
            # An unpaired surrogate could not be stored.
            return str(json.loads(value, strict=False)).encode(errors="replace").decode()
        except ValueError:
            pass
    return value[1:].removesuffix('"')
