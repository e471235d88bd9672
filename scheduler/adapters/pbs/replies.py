"""The text form of PBS's replies, and the ways in which its programs fail."""

import re

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

# The attributes of a job, node, queue or server, under names such as Resource_List.walltime.
Attributes = dict[str, str]

_LOST_IN_TRANSIT = re.compile(
    r"End of File|Premature end|timed out|time-?out|Connection reset|Broken pipe"
    r"|protocol error|Communication fail",
    re.IGNORECASE,
)
ERRORS = ErrorPatterns(
    lost_in_transit=_LOST_IN_TRANSIT,
    # pbs_iff says so too when a login node is short of ports, but is then tried again.
    not_connected=re.compile(r"(?<!pbs_iff: )cannot connect to|Couldn't connect to", re.IGNORECASE),
    failed_query=_LOST_IN_TRANSIT,
    job_gone=re.compile(
        r"nonexistent job id|Unknown Job Id|Job has finished|finished array subjob"
        r"|invalid for state of job (?!MSG)|invalid state for job - (?:COMPLETE|EXITING)"
    ),
    lacks_rights=re.compile(r"Unauthorized Request|not permitted|permissions required"),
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


def unreadable(reply: Reply) -> Unreachable:
    return Unreachable(f"The scheduler's answer could not be read. {reply.complaint[-500:]}")


def unknown_numbers(reply: Reply) -> set[str]:
    """Return the numbers of the jobs that qstat does not know. Raise on any other failure."""
    words = reply.error_text
    numbers = {unknown or finished for unknown, finished in _UNKNOWN.findall(words)}
    failed = reply.exit_code not in ((0, 35, 153) if numbers else (0,))
    if failed or ERRORS.means_no_answer(words):
        raise Unreachable(reply.complaint)
    return numbers


def add_attribute(attributes: Attributes, name: str, value: str) -> None:
    """Set an attribute. A limit such as max_run is printed once for each of its entries."""
    is_further_entry = value.startswith("[") and name in attributes
    attributes[name] = f"{attributes[name]},{value}" if is_further_entry else value


def read_blocks(reply: Reply, heading: str) -> dict[str, Attributes]:
    """Read the text form of queues or servers, by name.

    A tab continues a line, even in the middle of a word.
    """
    blocks: dict[str, Attributes] = {}
    attributes: Attributes = {}
    for line in ERRORS.checked_text(reply).replace("\n\t", "").split("\n"):
        if line.startswith(f"{heading}: "):
            attributes = blocks.setdefault(line.partition(": ")[2].strip(), {})
        elif match := _ATTRIBUTE.fullmatch(line):
            add_attribute(attributes, match[1], match[2].strip())
    if not blocks:
        raise unreadable(reply)
    return blocks


def read_new_id(reply: Reply) -> str:
    ids: list[str] = _NEW_ID.findall(reply.text) or _BARE_NEW_ID.findall(reply.text)
    # The reason for a usage error is one line, which twenty more would bury.
    words = _USAGE.sub("", reply.error_text) or reply.error_text
    return ERRORS.submitted_id(Reply(reply.exit_code, reply.stdout, words.encode()), ids)
