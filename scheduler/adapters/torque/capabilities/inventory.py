"""The nodes and queues of Torque."""

import re

from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.capabilities.inventory import PbsInventory
from scheduler.adapters.pbs.queue_nodes import queues_by_node
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_count, read_size
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.torque import replies as torque_replies
from scheduler.adapters.torque.qstat import slots_in
from scheduler.model.records import NodeRecord, NodeState

FULL = {"job-exclusive", "job-sharing", "busy", "reserve"}

_GPU_IN_USE = re.compile(r"gpu_state=(?:Exclusive|Shared)")
_LOAD = re.compile(r"[0-9]{1,9}(?:\.[0-9]+)?")


class TorqueInventory(PbsInventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self.adapter.ask("pbsnodes", "-x", timeout=LISTING_TIMEOUT_SECONDS)
        if replies.NO_NODES in reply.error_text:
            return ()
        replies.ERRORS.checked_text(reply)
        entries = torque_replies.read_entries(reply, "Node")
        nodes = {node["name"]: node for node in entries if node.get("name")}
        queues = queues_by_node(nodes, self._queues())
        return tuple(_read_node(node, queues[name]) for name, node in nodes.items())

    def _queues(self) -> dict[str, Attributes]:
        return replies.read_blocks(self.adapter.ask("qstat", "-Q", "-f"), "Queue")


def _read_node(node: Attributes, queues: tuple[str, ...]) -> NodeRecord:
    status = dict(each.partition("=")[::2] for each in node.get("status", "").split(","))
    cpus = read_count(node.get("np", "")) or 0
    # The attribute has slots and their jobs, such as 0,2-3/4.head,6/9[3].head.
    slots = {each.strip().partition("/")[0] for each in node.get("jobs", "").split(",")}
    allocated = min(sum(map(slots_in, slots)), cpus)
    state = _state(set(node.get("state", "").split(",")), allocated, cpus)
    if state is NodeState.DOWN:  # its last report stays for ever
        status = {"physmem": status.get("physmem", "")}
    # These two count swap as well, which cancels out while none is used.
    total, free = (read_size(status.get(name, "")) for name in ("totmem", "availmem"))
    load = status.get("loadave", "")
    return NodeRecord(
        name=node["name"],
        state=state,
        reason=node.get("note", ""),
        queues=queues,
        features=tuple(filter(None, node.get("properties", "").split(","))),
        cpus=cpus,
        cpus_allocated=allocated,
        memory_bytes=read_size(status.get("physmem", "")),
        gpus=read_count(node.get("gpus", "")) or 0,
        gpus_allocated=len(_GPU_IN_USE.findall(node.get("gpu_status", ""))),
        load=float(load) if _LOAD.fullmatch(load) else None,
        memory_used_bytes=None if total is None or free is None else max(total - free, 0),
    )


def _state(words: set[str], allocated: int, cpus: int) -> NodeState:
    if "down" in words:
        return NodeState.DOWN
    if "offline" in words:
        return NodeState.DRAINED
    if words & FULL:
        return NodeState.ALLOCATED
    if not words & {"free", "time-shared"}:
        return NodeState.UNKNOWN
    return NodeState.in_service(allocated, cpus)  # it is called free for as long as one core is
