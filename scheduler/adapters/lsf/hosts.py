"""Nodes: slots from bhosts, what they have from lshosts, and their load from lsload."""

from collections import Counter
from collections.abc import Mapping

from scheduler.adapters.lsf import resources, values
from scheduler.adapters.lsf.replies import table
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState

Row = Mapping[str, str]

# By status in small letters. The others, such as closed_Adm, take no new jobs.
IN_SERVICE = ("ok", "closed_full", "closed_busy")
TAKEN_WHOLE = ("closed_excl", "closed_cu_excl")
OUT_OF_TOUCH = ("unavail", "unreach", "closed_lim", "unlicensed")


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
    """`bhosts -gpu` has a row for each GPU, and names the host only in the first."""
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
