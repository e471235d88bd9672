"""LSF's nodes, from bhosts, lshosts and lsload, and its queues, from bqueues."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.lsf import replies, values
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.expressions import resources
from scheduler.adapters.lsf.replies import table
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState, QueueRecord

Row = Mapping[str, str]

# These are statuses in lower case. A host with another, such as closed_Adm, takes no new jobs.
IN_SERVICE = ("ok", "closed_full", "closed_busy")
TAKEN_WHOLE = ("closed_excl", "closed_cu_excl")
OUT_OF_TOUCH = ("unavail", "unreach", "closed_lim", "unlicensed")

_QUEUE = re.compile(r"^QUEUE: *(\S+)", re.MULTILINE)
_DEFAULT = re.compile(r"This\s+is\s+(the|one\s+of\s+the)\s+default\s+queue")
_DEFAULT_LIMITS = re.compile(r"DEFAULT LIMITS:.*?(?=MAXIMUM LIMITS:|SCHEDULING|\Z)", re.DOTALL)
_LIMITS = re.compile(r"^((?: *[A-Z]+LIMIT\w*)+) *\n(.+)", re.MULTILINE)
_VALUE = re.compile(r"[0-9.]+(?: min(?: of \S+)?| [KMGTPE]\b)?")
# Of two or three figures, the first is the least.
_MIN_TASKS = re.compile(r"^ *(?:TASK|PROC)LIMIT *\n *([0-9]+) +[0-9]", re.MULTILINE)
_HOSTS = re.compile(r"^HOSTS: *(.*)", re.MULTILINE)
_EVERY_HOST = ("all", "others")


class LsfInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        client = Client(self.adapter)
        nodes = read_nodes(
            replies.ERRORS.checked_text(client.ask("bhosts", "-w", "-X")),
            lshosts=client.if_allowed("lshosts", "-w"),
            lsload=client.if_allowed("lsload", "-w"),
            gpus=client.if_allowed("bhosts", "-gpu", "-w"),
        )
        members = _hosts_by_queue(
            client.if_allowed("bqueues", "-l"),
            client.if_allowed("bmgroup", "-r", "-w"),
            [node.name for node in nodes],
        )
        return tuple(
            replace(node, queues=tuple(name for name in members if node.name in members[name]))
            for node in nodes
        )

    def list_queues(self) -> tuple[QueueRecord, ...]:
        client = Client(self.adapter)
        short = replies.ERRORS.checked_text(client.ask("bqueues", "-w"))
        return read_queues(short, replies.ERRORS.checked_text(client.ask("bqueues", "-l")))


def read_nodes(bhosts: str, lshosts: str, lsload: str, gpus: str) -> list[NodeRecord]:
    slots, equipment, loads = (
        {row["HOST_NAME"]: row for row in table(text, "HOST_NAME")}
        for text in (bhosts, lshosts, lsload)
    )
    if not slots:
        raise Unreachable(f"bhosts listed no hosts. {bhosts[-400:]}".strip())
    present, busy = _gpus(gpus)
    return [
        _node(row, equipment.get(name, {}), loads.get(name, {}), present[name], busy[name])
        for name, row in slots.items()
    ]


def _node(slots: Row, equipment: Row, load: Row, gpus: int, gpus_allocated: int) -> NodeRecord:
    cpus = values.count(slots.get("MAX", ""))
    if cpus is None:  # the slots are not limited
        cpus = values.count(equipment.get("ncpus", "")) or 0
    allocated = values.count(slots.get("NJOBS", "")) or 0  # slots, in spite of the name
    status = slots.get("STATUS", "")
    memory = values.size(equipment.get("maxmem", ""))
    # A star marks a figure that is past its threshold.
    free = values.size(load.get("mem", "").partition(" ")[0].strip("*"))
    return NodeRecord(
        name=slots["HOST_NAME"],
        state=_state(status.lower(), cpus, allocated),
        reason="" if status in ("ok", "closed_Full") else status,
        features=tuple(resources.NAME.findall(equipment.get("RESOURCES", ""))),
        cpus=cpus,
        cpus_allocated=allocated,
        memory_bytes=memory,
        gpus=gpus,
        gpus_allocated=gpus_allocated,
        load=values.number(load.get("r1m", "").strip("*")),
        memory_used_bytes=None if memory is None or free is None else max(memory - free, 0),
    )


def _state(status: str, cpus: int, allocated: int) -> NodeState:
    if status in OUT_OF_TOUCH:
        return NodeState.DOWN
    if status in TAKEN_WHOLE:
        return NodeState.ALLOCATED
    if status == "ok" or (status in IN_SERVICE and allocated):
        return NodeState.in_service(allocated, cpus)
    return NodeState.DRAINED if status.startswith("closed") else NodeState.UNKNOWN


def _gpus(text: str) -> tuple[Counter[str], Counter[str]]:
    """Count each host's GPUs, and its busy ones. Only a host's first row has its name."""
    present: Counter[str] = Counter()
    busy: Counter[str] = Counter()
    headings: list[str] = []
    host = ""
    for line in text.splitlines():
        words = line.split()
        if words[:1] == ["HOST_NAME"]:
            headings = words
        elif "NJOBS" in headings and len(words) >= len(headings) - 1:
            host = host if line[0].isspace() else words[0]
            present[host] += 1
            busy[host] += bool(values.count(words[headings.index("NJOBS") - len(headings)]))
    return present, busy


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


def _hosts_by_queue(long: str, bmgroup: str, hosts: Sequence[str]) -> dict[str, set[str]]:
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
    """Return a queue's maximum limits. A line of names is followed by a line of values."""
    limits: dict[str, str] = {}
    for heading, line in _LIMITS.findall(_DEFAULT_LIMITS.sub("", description)):
        names, values = heading.split(), _VALUE.findall(line)
        # TASKLIMIT has a minimum and a default before its maximum.
        limits |= dict(zip(reversed(names), reversed(values), strict=False))
    return limits


def _queue(name: str, status: str, description: str, is_default: bool) -> QueueRecord:
    limits = _limits(description)
    least = _MIN_TASKS.search(description)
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
