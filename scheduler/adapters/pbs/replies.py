"""The ways in which PBS's programs fail, and the text form of their replies."""

import re

from scheduler.adapters.shared.replies import new_id
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

# A job, node, queue or server, with names as in the text form: Resource_List.walltime.
Attributes = dict[str, str]

NOT_CONNECTED = re.compile(r"cannot connect to|Couldn't connect to", re.IGNORECASE)
LOST_IN_TRANSIT = re.compile(
    r"End of File|Premature end|timed out|time-?out|Connection reset|Broken pipe"
    r"|protocol error|Communication fail",
    re.IGNORECASE,
)
NO_NODES = "Server has no node list"

# Torque's qstat has the form with brackets for when the server's own words did not reach it.
_UNKNOWN = re.compile(
    r"Unknown Job Id(?: Error)?(?:\) getting status of job)? ([0-9]+)"
    r"|^qstat: ([0-9]+)\S* Job has fin",
    re.MULTILINE,
)
_NEW_ID = re.compile(r"^([0-9]+(?:\[\])?\.[A-Za-z][\w.-]*)[ \r]*$", re.MULTILINE | re.ASCII)
_BARE_NEW_ID = re.compile(r"^([0-9]+(?:\[\])?(?:\.[\w.-]+)?)[ \r]*$", re.MULTILINE | re.ASCII)
_ATTRIBUTE = re.compile(r" {4}(\S+) = (.*)")
_USAGE = re.compile(r"\s*^usage: qsub.*", re.MULTILINE | re.DOTALL)


def checked_text(reply: Reply) -> str:
    if reply.exit_code != 0 or LOST_IN_TRANSIT.search(reply.error_text):
        raise Unreachable(reply.complaint)
    return reply.text


def unreadable(reply: Reply) -> Unreachable:
    return Unreachable(f"The scheduler's answer could not be read. {reply.complaint[-500:]}")


def unknown_numbers(reply: Reply) -> set[str]:
    """The jobs that qstat says it does not have. Any other failure raises `Unreachable`."""
    words = reply.error_text
    numbers = {unknown or finished for unknown, finished in _UNKNOWN.findall(words)}
    failed = reply.exit_code not in ((0, 35, 153) if numbers else (0,))
    if failed or NOT_CONNECTED.search(words) or LOST_IN_TRANSIT.search(words):
        raise Unreachable(reply.complaint)
    return numbers


def read_blocks(reply: Reply, heading: str) -> dict[str, Attributes]:
    """The text form of queues or servers, by name. A tab continues a line, even inside a word."""
    blocks: dict[str, Attributes] = {}
    attributes: Attributes = {}
    for line in checked_text(reply).replace("\n\t", "").split("\n"):
        if line.startswith(f"{heading}: "):
            attributes = blocks.setdefault(line.partition(": ")[2].strip(), {})
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes[match[1]] = match[2].strip()
    if not blocks:
        raise unreadable(reply)
    return blocks


def read_new_id(reply: Reply) -> str:
    ids: list[str] = _NEW_ID.findall(reply.text) or _BARE_NEW_ID.findall(reply.text)
    # The reason for a usage error is one line, which twenty more would bury.
    words = _USAGE.sub("", reply.error_text) or reply.error_text
    return new_id(Reply(reply.exit_code, reply.stdout, words.encode()), ids, LOST_IN_TRANSIT)
