"""LoadLeveler's machines, from llstatus, and its classes, from llclass."""

import re
from collections.abc import Mapping

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.loadleveler import replies, values
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import short_host
from scheduler.adapters.loadleveler.replies import field
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.commands import Reply
from scheduler.model.records import NodeRecord, NodeState, QueueRecord

# A key is how the startd's state begins, since the table abbreviates: Drned, Drning, Suspnd.
STARTD_STATES = {
    "Idle": NodeState.IDLE,
    "Run": NodeState.MIXED,
    "Busy": NodeState.ALLOCATED,
    "Dr": NodeState.DRAINED,
    "Flush": NodeState.DRAINED,
    "Sus": NodeState.DRAINED,
    "None": NodeState.DRAINED,
    "Down": NodeState.DOWN,
}

# Name, Schedd, InQ, Act, Startd, Run, LdAvg. A machine without a schedd may leave those blank.
_ROW = re.compile(
    r"^(\w[\w.-]*) +(?:\S+ +[0-9]+ +[0-9]+ +)?([A-Za-z]+) +([0-9]{1,9}) +([0-9]{1,9}\.[0-9]+)",
    re.MULTILINE,
)
_SETTING = re.compile(r"^ *(\w[\w ]*?) *=(.*)$", re.MULTILINE)
_JOBS_PER_USER = re.compile(r"\bmaxjobs\(([0-9]{1,9})\)")


class LoadLevelerInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        client = Client(self.adapter)
        table = client.ask("llstatus", timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(table)  # so as not to wait twice for a manager that is down
        long_listing = client.ask("llstatus", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return _read_nodes(table, long_listing)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return _read_classes(Client(self.adapter).ask("llclass", "-l"))


def _read_nodes(table: Reply, long_listing: Reply) -> tuple[NodeRecord, ...]:
    """Combine the table, which has each machine's state, with the long listing, which has sizes."""
    rows = _ROW.findall(replies.checked_text(table))
    if not rows:
        raise replies.unreadable("llstatus", table)
    machines = _machines(replies.checked_text(long_listing))
    nodes = {}
    for full_name, startd, tasks, load in rows:
        name = short_host(full_name)
        nodes[name] = _node(name, startd, int(tasks), float(load), machines.get(name, {}))
    return tuple(nodes.values())


def _read_classes(reply: Reply) -> tuple[QueueRecord, ...]:
    """Read the classes. None is marked as the default, because that is set for each user."""
    classes = dict(replies.sections(replies.checked_text(reply), "Class"))
    if not classes:
        raise replies.unreadable("llclass", reply)
    return tuple(_queue(name, section) for name, section in classes.items())


def _machines(text: str) -> dict[str, dict[str, str]]:
    machines: dict[str, dict[str, str]] = {}
    settings: dict[str, str] = {}
    for key, value in _SETTING.findall(text):
        if key == "Name":
            settings = machines.setdefault(short_host(value.strip()), {})
        settings.setdefault(key, value.strip())
    return machines


def _node(
    name: str, startd: str, tasks: int, load: float, settings: Mapping[str, str]
) -> NodeRecord:
    states = (state for start, state in STARTD_STATES.items() if startd.startswith(start))
    state = next(states, NodeState.UNKNOWN)
    # Each is (available,total), where the site has LoadLeveler count it.
    consumables = values.amounts(settings.get("ConsumableResources", ""))
    free_cpus, all_cpus = map(values.count, _pair(consumables.get(values.CPUS, "")))
    free_memory, all_memory = map(values.size_bytes, _pair(consumables.get(values.MEMORY, "")))

    cpus = all_cpus or values.count(settings.get("Cpus", "")) or tasks
    allocated = min(max(_taken(all_cpus, free_cpus) or 0, tasks), cpus)
    if state is NodeState.MIXED and allocated == cpus:
        state = NodeState.ALLOCATED
    memory = values.size_bytes(settings.get("Memory", ""))
    unused_memory = values.size_bytes(settings.get("FreeRealMemory", ""))
    is_up = state is not NodeState.DOWN
    is_working = state in (NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED)
    return NodeRecord(
        name=name,
        state=state,
        reason="" if is_working else f"Startd: {startd}",
        queues=tuple(re.findall(r"([^\s()]+)\(", settings.get("ConfiguredClasses", ""))),
        features=tuple(settings.get("Feature", "").split()),
        cpus=cpus,
        cpus_allocated=allocated,
        memory_bytes=memory or all_memory,
        memory_allocated_bytes=_taken(all_memory, free_memory),
        load=load if is_up else None,
        memory_used_bytes=_taken(memory, unused_memory) if is_up else None,
    )


def _pair(text: str) -> tuple[str, str]:
    return text.partition(",")[::2]


def _taken(total: int | None, free: int | None) -> int | None:
    return None if total is None or free is None else max(total - free, 0)


def _queue(name: str, section: str) -> QueueRecord:
    per_node = values.amounts(field(section, "Max Node Resources"))
    per_user = _JOBS_PER_USER.search(field(section, "User default"))
    return QueueRecord(
        name=name,
        time_limit_seconds=values.limit_seconds(field(section, "Wall_clock_limit")),
        most_nodes=values.count(field(section, "Max_node")),
        most_cpus=values.count(field(section, "Max_processors")),
        most_memory_bytes=values.size_bytes(per_node.get(values.MEMORY, "")),
        most_running_per_user=int(per_user[1]) if per_user else None,
    )
