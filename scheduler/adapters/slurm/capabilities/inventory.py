"""Slurm's nodes and partitions, from sinfo."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import scontrol
from scheduler.adapters.slurm.replies import Ask, Table, checked_text
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState, QueueRecord

NODE_COLUMNS = (
    "NodeList",
    "PartitionName",
    "StateLong",
    "CPUsState",
    "Memory",
    "AllocMem",
    "Gres",
    "GresUsed",
    "CPUsLoad",
    "FreeMem",
    "Reason",
    "features_act",
)
PARTITION_COLUMNS = ("Partition", "Available", "Time", "Size")

STATE_FLAGS = "*~#!%$@^-+"
NOT_RESPONDING = "*"
IN_MAINTENANCE = "$"
POWERED_OFF = "~#%"  # or on its way up or down
LOAD = re.compile(r"[0-9]{1,6}(\.[0-9]+)?")
NODE_STATES = {
    "idle": NodeState.IDLE,
    "mixed": NodeState.MIXED,
    "allocated": NodeState.ALLOCATED,
    "drained": NodeState.DRAINED,
    "draining": NodeState.DRAINING,
    "failing": NodeState.DRAINING,
    "inval": NodeState.DRAINED,
    "maint": NodeState.DRAINED,
    "reboot": NodeState.DRAINED,
    "down": NodeState.DOWN,
    "fail": NodeState.DOWN,
    "future": NodeState.DOWN,
}
# The node works, and the word does not say how busy it is.
IN_SERVICE = ("completing", "planned", "reserved", "blocked", "perfctrs")


class SlurmInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = Table(NODE_COLUMNS)
        arguments = ("--all", "--Node", "--noheader", "--noconvert", table.format_argument)
        reply = Client(self.adapter).ask("sinfo", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        return read_nodes(reply, table)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        client = Client(self.adapter)
        table = Table(PARTITION_COLUMNS)
        reply = client.ask("sinfo", "--noheader", table.format_argument)
        queues = read_partitions(reply, table)
        with suppress(Unreachable):  # accounting is down
            settings = scontrol.partitions(client.ask)
            # sinfo shows the hidden partitions to an operator, such as a site's polling account.
            hidden = {name for name, each in settings.items() if each.get("Hidden") == "YES"}
            queues = tuple(each for each in queues if each.name not in hidden)
            return _with_qos_limits(client.ask, queues, settings)
        return queues


def read_nodes(reply: Reply, table: Table) -> tuple[NodeRecord, ...]:
    nodes: dict[str, NodeRecord] = {}
    for row in table.rows(reply):
        if len(row) != len(NODE_COLUMNS):
            continue
        name, partition = row[:2]
        # sinfo repeats a node for each of its partitions, in no fixed order.
        node = nodes.get(name) or _node(row)
        nodes[name] = replace(node, queues=tuple(sorted({*node.queues, partition} - {""})))
    return tuple(nodes.values())


def read_partitions(reply: Reply, table: Table) -> tuple[QueueRecord, ...]:
    rows = (row for row in table.rows(reply) if len(row) == len(PARTITION_COLUMNS))
    partitions = {
        name: QueueRecord(
            name=name.removesuffix("*"),
            is_default=name.endswith("*"),
            is_open=availability == "up",
            time_limit_seconds=values.time_limit(limit),
            least_nodes=least if (least := values.number(size) or 0) > 1 else None,
            most_nodes=values.number(size.rpartition("-")[2]),  # 1-8, or 1-infinite
        )
        for name, availability, limit, size in rows
    }
    return tuple(partitions.values())


def _node(row: list[str]) -> NodeRecord:
    name, _, state, cpu_counts, memory, memory_allocated, gres, gres_used, load, free, *rest = row
    reason, features = rest
    counts = cpu_counts.split("/")  # allocated/idle/other/total
    allocated, cpus = values.number(counts[0]) or 0, values.number(counts[-1]) or 0
    node_state = _state(state, allocated, cpus)
    # Slurm goes on showing the last figures of a node that no longer sends any.
    reports = node_state is not NodeState.DOWN and set(state).isdisjoint(POWERED_OFF)
    return NodeRecord(
        name=name,
        state=node_state,
        reason="" if reason == "none" else values.optional(reason),
        features=tuple(filter(None, values.optional(features).split(","))),
        cpus=cpus,
        cpus_allocated=allocated,
        memory_bytes=values.size_bytes(memory),
        memory_allocated_bytes=values.size_bytes(memory_allocated),
        gpus=values.gpu_count(gres),
        gpus_allocated=values.gpu_count(gres_used),
        load=float(load) if reports and LOAD.fullmatch(load) else None,
        memory_used_bytes=_memory_used(memory, free) if reports else None,
    )


def _memory_used(configured: str, free: str) -> int | None:
    """Return roughly how much memory a node uses.

    FreeMem is the kernel's MemFree, so the page cache counts as used. The total is what slurm.conf
    says, which may be less than the hardware has.
    """
    total_bytes, free_bytes = values.size_bytes(configured), values.size_bytes(free)
    if not total_bytes or not free_bytes or free_bytes >= total_bytes:
        return None
    return total_bytes - free_bytes


def _state(text: str, cpus_allocated: int, cpus: int) -> NodeState:
    word = text.rstrip(STATE_FLAGS)
    if NOT_RESPONDING in text:
        return NodeState.DOWN
    if IN_MAINTENANCE in text and word != "down":
        return NodeState.DRAINED
    if word not in IN_SERVICE:
        return NODE_STATES.get(word, NodeState.UNKNOWN)
    return NodeState.in_service(cpus_allocated, cpus)


def _with_qos_limits(
    ask: Ask, queues: Sequence[QueueRecord], settings: Mapping[str, Mapping[str, str]]
) -> tuple[QueueRecord, ...]:
    """Add the limits of each partition's own QOS, which is where most sites set them."""
    qos = {name: values.optional(each.get("QoS", "")) for name, each in settings.items()}
    if not any(qos.values()):
        return tuple(queues)
    columns = "format=Name,MaxWall,MaxTRES,MinTRES,MaxJobsPU"
    text = checked_text(ask("sacctmgr", "--noheader", "--parsable2", "show", "qos", columns))
    rows = {row[0]: row for line in text.splitlines() if len(row := line.split("|")) == 5}
    return tuple(
        _limited(queue, *own[1:]) if (own := rows.get(qos.get(queue.name, ""))) else queue
        for queue in queues
    )


def _limited(queue: QueueRecord, wall: str, most: str, least: str, running: str) -> QueueRecord:
    def lower(*values: int | None) -> int | None:
        return min(filter(None, values), default=None)

    upper, bottom = values.amounts(most), values.amounts(least)
    return replace(
        queue,
        time_limit_seconds=lower(queue.time_limit_seconds, values.time_limit(wall)),
        most_nodes=lower(queue.most_nodes, values.number(upper.get("node", ""))),
        least_nodes=max(queue.least_nodes or 0, values.number(bottom.get("node", "")) or 0) or None,
        most_cpus=values.number(upper.get("cpu", "")),
        least_cpus=values.number(bottom.get("cpu", "")),
        most_memory_bytes=values.size_bytes(upper.get("mem", "")),
        most_running_per_user=values.number(running),
    )
