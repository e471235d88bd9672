"""PBS Pro's queues, and its hosts, each the sum of the vnodes into which it may be split."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.capabilities.inventory import PbsInventory
from scheduler.adapters.pbs.queue_nodes import Nodes, Queues, queues_by_node
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_count, read_size
from scheduler.adapters.pbspro import replies as pbspro_replies
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.records import NodeRecord, NodeState

DOWN = {"down", "stale", "unresolvable"}
DRAINED = {"offline", "maintenance", "sleep"}
FULL = {"job-busy", "job-exclusive", "resv-exclusive", "busy", "provisioning", "wait-provisioning"}


class PbsProInventory(PbsInventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self.adapter.ask(
            "pbsnodes", "-a", "-v", "-F", "json", timeout=LISTING_TIMEOUT_SECONDS
        )
        if replies.NO_NODES in reply.error_text:
            return ()
        replies.ERRORS.checked_text(reply)
        return _read_hosts(pbspro_replies.read_entries(reply, "nodes"), self._queues())

    def _queues(self) -> dict[str, Attributes]:
        reply = self.adapter.ask("qstat", "-Q", "-f", "-F", "json")
        replies.ERRORS.checked_text(reply)
        return pbspro_replies.read_entries(reply, "Queue")


def _read_hosts(vnodes: Nodes, queues: Queues) -> tuple[NodeRecord, ...]:
    served = queues_by_node(vnodes, queues)
    hosts: dict[str, dict[str, Attributes]] = defaultdict(dict)
    for name, vnode in vnodes.items():
        hosts[vnode.get("resources_available.host") or name.partition("[")[0]][name] = vnode
    return tuple(_host(name, parts, served) for name, parts in hosts.items())


def _host(name: str, parts: Nodes, served: Mapping[str, Sequence[str]]) -> NodeRecord:
    vnodes = parts.values()

    def total(attribute: str, read: Callable[[str], int | None] = read_count) -> int:
        # A resource that is shared with another vnode reads @NAME, and is counted there.
        return sum(read(vnode.get(attribute, "")) or 0 for vnode in vnodes)

    memory = total("resources_available.mem", read_size)
    # The vnode that is named after a split host has no cores, and is free whatever happens.
    with_cores = [e for e in parts if read_count(parts[e].get("resources_available.ncpus", ""))]
    working = with_cores or list(parts)
    return NodeRecord(
        name=name,
        state=_state_of_host({_state(parts[each]) for each in working}),
        reason="; ".join(dict.fromkeys(each["comment"] for each in vnodes if each.get("comment"))),
        queues=tuple(dict.fromkeys(queue for each in working for queue in served[each])),
        cpus=total("resources_available.ncpus"),
        cpus_allocated=total("resources_assigned.ncpus"),
        memory_bytes=memory or None,
        memory_allocated_bytes=total("resources_assigned.mem", read_size) if memory else None,
        gpus=total("resources_available.ngpus"),
        gpus_allocated=total("resources_assigned.ngpus"),
    )


def _state(vnode: Attributes) -> NodeState:
    words = {word.strip().lower() for word in vnode.get("state", "").split(",")}
    if words & DOWN:
        return NodeState.DOWN
    if words & DRAINED:
        return NodeState.DRAINED
    if words & FULL:
        return NodeState.ALLOCATED
    if "free" not in words:
        return NodeState.UNKNOWN
    is_used = read_count(vnode.get("resources_assigned.ncpus", ""))
    return NodeState.MIXED if is_used else NodeState.IDLE


def _state_of_host(states: set[NodeState]) -> NodeState:
    if len(states) == 1:
        return states.pop()
    if NodeState.IDLE in states or NodeState.MIXED in states:  # it still takes jobs
        is_used = states & {NodeState.MIXED, NodeState.ALLOCATED}
        return NodeState.MIXED if is_used else NodeState.IDLE
    return next(
        each for each in (NodeState.ALLOCATED, NodeState.DRAINED, NodeState.DOWN) if each in states
    )
