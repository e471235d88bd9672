"""Reads what Torque prints as XML.

It passes control characters and any bytes through, and puts one document after another, so no XML
parser takes it. Each entry is read by itself, and so can spoil no other.
"""

import re

from scheduler.adapters.pbs.jobs import ENVIRONMENT
from scheduler.adapters.pbs.replies import Attributes, unreadable
from scheduler.model.commands import Reply

ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}

_ELEMENT = re.compile(r"<([\w.-]+)>([^<]*|.*?)</\1>", re.DOTALL)
_ENTITY = re.compile(r"&(lt|gt|amp|quot|apos);")
_ENVIRONMENT = re.compile(rf"<{ENVIRONMENT}>(.*?)</{ENVIRONMENT}>", re.DOTALL)
_DIRECTORY = re.compile(r"(?:^|,)(PBS_O_(?:INIT|WORK)DIR)=((?:\\.|[^,<\\])*)")


def read_entries(reply: Reply, tag: str) -> list[Attributes]:
    """Return the entries with this tag, or raise `Unreachable` if a document is not whole."""
    text = _ENVIRONMENT.sub(_only_directories, reply.text).replace("<Data/>", "<Data></Data>")
    _, opened, body = text.partition("<Data>")
    body, closed, after = body.rpartition("</Data>")
    if not (opened and closed) or "<Data>" in after:
        raise unreadable(reply)
    before, *entries = body.split(f"<{tag}>")
    if not entries and re.sub(r"</?Data>|<\?xml[^>]*>", "", before).strip():
        raise unreadable(reply)
    return [_attributes(entry) for entry in entries]


def _only_directories(environment: re.Match[str]) -> str:
    found = "".join(
        f"<{name}>{value}</{name}>".replace("\\,", ",")
        for name, value in _DIRECTORY.findall(environment[1])
    )
    return f"<{ENVIRONMENT}>{found}</{ENVIRONMENT}>"


def _attributes(text: str, prefix: str = "") -> Attributes:
    attributes: Attributes = {}
    for name, value in _ELEMENT.findall(text):
        if "</" in value and not prefix:
            attributes |= _attributes(value, f"{name}.")
        elif "&" in value:
            attributes[prefix + name] = _ENTITY.sub(lambda match: ENTITIES[match[1]], value)
        else:
            attributes[prefix + name] = value
    return attributes
