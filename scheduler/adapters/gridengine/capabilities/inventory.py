"""Grid Engine's hosts, queues and parallel environments, from qhost and qconf."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.gridengine import replies, values
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qstat
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.commands import Reply
from scheduler.model.records import NodeRecord, NodeState, QueueRecord

# The states of a queue instance that takes no jobs, but for a load alarm, which busy hosts have.
CLOSED = {
    "u": "unreachable",
    "E": "error",
    "d": "disabled",
    "D": "disabled by calendar",
    "s": "suspended",
    "C": "suspended by calendar",
    "c": "configuration ambiguous",
    "o": "orphaned",
}
_FLAG = re.compile(r"^(\w\S*) +\S+ +BOOL +\S+ +(?:YES|FORCED)\b", re.MULTILINE)
_FOR_SOME_HOSTS = re.compile(r"\[[^=\]]*=([^\]]*)\]")


class GridEngineInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        client = Client(self.adapter)
        hosts = client.ask("qhost", "-xml", "-q", "-F", timeout=LISTING_TIMEOUT_SECONDS)
        gpus: Counter[str] = Counter()
        if any(f"name='{name}'" in hosts.text for name in values.GPU_RESOURCES):
            # qhost tells only how many are free.
            for entry in client.entries("*", "-xml", "-s", "rs", "-r"):
                gpus[qstat.host_of(entry.master)] += values.gpus(entry.requests) or 0
        flags = _read_flags(client.ask("qconf", "-sc"))
        return tuple(read_nodes(hosts, flags, gpus))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        client = Client(self.adapter)
        if not (names := replies.names(client.ask("qconf", "-sql"))):
            return ()
        configurations = client.ask("qconf", "-sq", ",".join(names))
        summary = client.ask("qstat", "-xml", "-g", "c")
        scheduler = client.ask("qconf", "-ssconf")
        return tuple(read_queues(configurations, summary, scheduler))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"parallel_environment": replies.names(Client(self.adapter).ask("qconf", "-spl"))}


def _read_flags(reply: Reply) -> set[str]:
    """Return the yes-or-no resources that a job may ask for, from `qconf -sc`."""
    return set(_FLAG.findall(replies.ERRORS.checked_text(reply)))


def read_nodes(reply: Reply, flags: Set[str], gpus_in_use: Mapping[str, int]) -> list[NodeRecord]:
    nodes = {}
    for attributes, content in replies.elements(replies.document(reply, "qhost"), "host"):
        name = values.host(replies.name_in(attributes))
        if name and name != "global":
            nodes[name] = _node(name, content, flags, gpus_in_use.get(name, 0))
    return list(nodes.values())


def read_queues(configurations: Reply, summary: Reply, scheduler: Reply) -> Iterator[QueueRecord]:
    text = replies.document(summary, "job_info")
    closed = set()
    slots = {}
    policies = replies.settings(scheduler.text, "maxujobs")
    most_running = values.number(policies[0]["maxujobs"]) if policies else None
    for _, content in replies.elements(text, "cluster_queue_summary"):
        fields = {tag: value for tag, _, value in replies.leaves(content)}
        total = slots[fields.get("name")] = values.number(fields.get("total", "")) or 0
        if (values.number(fields.get("manual_intervention", "")) or 0) >= total:
            closed.add(fields.get("name"))
    for queue in replies.settings(replies.ERRORS.checked_text(configurations), "qname"):
        limits = [_greatest(queue.get(name, ""), values.duration) for name in ("h_rt", "s_rt")]
        most_cpus = 1 if queue.get("pe_list") == "NONE" else slots.get(queue["qname"]) or None
        per_slot = _greatest(queue.get("h_vmem", ""), values.size)
        yield QueueRecord(
            name=queue["qname"],
            is_open=queue["qname"] not in closed,
            time_limit_seconds=limits[0] or limits[1],
            most_cpus=most_cpus,
            most_memory_bytes=per_slot * most_cpus if per_slot and most_cpus else None,
            most_running_per_user=most_running or None,
        )


def _node(name: str, content: str, flags: Set[str], gpus_in_use: int) -> NodeRecord:
    figures = {key: value for tag, key, value in replies.leaves(content) if tag == "hostvalue"}
    # Of a consumable, qhost gives what is left. Those of the whole cluster are not this host's.
    left = {
        replies.name_in(attributes): value
        for attributes, value in replies.elements(content, "resourcevalue")
        if not re.search("dominance=.g", attributes)
    }
    queues = {
        replies.name_in(attributes): {key: value for _, key, value in replies.leaves(inner)}
        for attributes, inner in replies.elements(content, "queue")
    }
    used = sum(values.number(each.get("slots_used", "")) or 0 for each in queues.values())
    offered = [values.number(each.get("slots", "")) or 0 for each in queues.values()]
    # Queues overlap, so their slots cannot simply be added.
    processors = values.number(figures.get("num_proc", "")) or 0
    cpus = max(*offered, min(sum(offered), processors), used) if offered else processors
    if (free := values.number(left.get("slots", ""))) is not None:
        cpus = used + free
    state, reason = _state([each.get("state_string", "") for each in queues.values()], used, cpus)
    load = figures.get("load_avg", "")
    return NodeRecord(
        name=name,
        state=state,
        reason=reason,
        queues=tuple(queues),
        features=tuple(sorted(each for each in flags if _is_true(left.get(each, "")))),
        cpus=cpus,
        cpus_allocated=used,
        memory_bytes=values.size(figures.get("mem_total", "")),
        gpus=(values.gpus(left) or 0) + gpus_in_use,
        gpus_allocated=gpus_in_use,
        load=float(load) if values.number(load) is not None else None,
        memory_used_bytes=values.size(figures.get("mem_used", "")),
    )


def _state(queue_states: Sequence[str], used: int, cpus: int) -> tuple[NodeState, str]:
    if not queue_states:
        return NodeState.DRAINED, "in no queue"
    if all(CLOSED.keys() & set(letters) for letters in queue_states):
        letters = "".join(queue_states)
        reason = ", ".join(words for letter, words in CLOSED.items() if letter in letters)
        return NodeState.DOWN if {"u", "E"} & set(letters) else NodeState.DRAINED, reason
    return NodeState.in_service(used, cpus), ""


def _is_true(text: str) -> bool:
    return text.lower() == "true" or bool(values.number(text))


def _greatest(setting: str, read: Callable[[str], int | None]) -> int | None:
    """Return the greatest value of a limit that can differ by host: `1:00:00,[@long=48:00:00]`."""
    texts = [setting.partition(",")[0], *_FOR_SOME_HOSTS.findall(setting)]
    limits = [read(each.strip()) for each in texts]
    return None if None in limits else max(filter(None, limits), default=None)
