"""Queues from `bqueues -w`, and their limits and hosts from `bqueues -l`."""

import re
from collections.abc import Sequence

from scheduler.adapters.lsf import values
from scheduler.adapters.lsf.replies import table
from scheduler.model.errors import Unreachable
from scheduler.model.records import QueueRecord

_QUEUE = re.compile(r"^QUEUE: *(\S+)", re.MULTILINE)
_DEFAULT = re.compile(r"This\s+is\s+(the|one\s+of\s+the)\s+default\s+queue")
_DEFAULT_LIMITS = re.compile(r"DEFAULT LIMITS:.*?(?=MAXIMUM LIMITS:|SCHEDULING|\Z)", re.DOTALL)
_LIMITS = re.compile(r"^((?: *[A-Z]+LIMIT\w*)+) *\n(.+)", re.MULTILINE)
_VALUE = re.compile(r"[0-9.]+(?: min(?: of \S+)?| [KMGTPE]\b)?")
# Of two or three figures, the first is the least.
_LEAST_TASKS = re.compile(r"^ *(?:TASK|PROC)LIMIT *\n *([0-9]+) +[0-9]", re.MULTILINE)
_HOSTS = re.compile(r"^HOSTS: *(.*)", re.MULTILINE)
_EVERY_HOST = ("all", "others")


def read_queues(short: str, long: str) -> tuple[QueueRecord, ...]:
    rows = {row["QUEUE_NAME"]: row for row in table(short, "QUEUE_NAME") if "STATUS" in row}
    if not rows:
        raise Unreachable(f"bqueues listed no queues. {short[-400:]}".strip())
    descriptions = _descriptions(long)
    default = next((name for name, text in descriptions.items() if _DEFAULT.search(text)), None)
    return tuple(
        _queue(name, row["STATUS"], descriptions.get(name, ""), name == default)
        for name, row in rows.items()
    )


def hosts_by_queue(long: str, bmgroup: str, hosts: Sequence[str]) -> dict[str, set[str]]:
    rows = table(bmgroup, "GROUP_NAME")
    # The hosts come last, after columns that differ between versions.
    groups = {row["GROUP_NAME"]: " ".join(list(row.values())[1:]).split() for row in rows}

    def members(word: str) -> set[str]:
        name = word.lstrip("~").partition("+")[0].rstrip("/!")  # +2 is a preference
        names = groups.get(name, [name])
        return set(hosts) if any(each in _EVERY_HOST for each in names) else set(names)

    found = {}
    for queue, text in _descriptions(long).items():
        words = match[1].split() if (match := _HOSTS.search(text)) else []
        included = {host for word in words if not word.startswith("~") for host in members(word)}
        excluded = {host for word in words if word.startswith("~") for host in members(word)}
        found[queue] = included - excluded
    return found


def _descriptions(long: str) -> dict[str, str]:
    parts = _QUEUE.split(long)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _limits(description: str) -> dict[str, str]:
    """A line of names is followed by a line of values."""
    limits: dict[str, str] = {}
    for heading, line in _LIMITS.findall(_DEFAULT_LIMITS.sub("", description)):
        names, values = heading.split(), _VALUE.findall(line)
        # TASKLIMIT has a minimum and a default before its maximum.
        limits |= dict(zip(reversed(names), reversed(values), strict=False))
    return limits


def _queue(name: str, status: str, description: str, is_default: bool) -> QueueRecord:
    limits = _limits(description)
    least = _LEAST_TASKS.search(description)
    return QueueRecord(
        name=name,
        is_default=is_default,
        is_open=not status.startswith("Closed"),  # an inactive queue still takes jobs
        time_limit_seconds=values.limit_seconds(limits.get("RUNLIMIT", "")),
        most_nodes=values.count(limits.get("HOSTLIMIT_PER_JOB", "")),
        least_cpus=values.count(least[1]) if least else None,
        most_cpus=values.count(limits.get("TASKLIMIT") or limits.get("PROCLIMIT", "")),
        most_memory_bytes=values.size(limits.get("MEMLIMIT", "")),
    )
