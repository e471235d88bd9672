"""The nodes and queues of Grid Engine."""

from collections import Counter
from collections.abc import Mapping, Sequence

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.gridengine import (
    inventory,
    qstat,
    replies,
    values,
)
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.records import NodeRecord, QueueRecord


class GridEngineInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        hosts = Client(self.adapter).ask(
            "qhost", "-xml", "-q", "-F", timeout=LISTING_TIMEOUT_SECONDS
        )
        gpus: Counter[str] = Counter()
        if any(f"name='{name}'" in hosts.text for name in values.GPU_RESOURCES):
            # qhost tells only how many are free.
            for entry in Client(self.adapter).entries("*", "-xml", "-s", "rs", "-r"):
                gpus[qstat.host_of(entry.master)] += values.gpus(entry.requests) or 0
        flags = inventory.read_flags(Client(self.adapter).ask("qconf", "-sc"))
        return tuple(inventory.read_nodes(hosts, flags, gpus))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        if not (names := replies.names(Client(self.adapter).ask("qconf", "-sql"))):
            return ()
        configurations = Client(self.adapter).ask("qconf", "-sq", ",".join(names))
        summary = Client(self.adapter).ask("qstat", "-xml", "-g", "c")
        scheduler = Client(self.adapter).ask("qconf", "-ssconf")
        return tuple(inventory.read_queues(configurations, summary, scheduler))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"parallel_environment": replies.names(Client(self.adapter).ask("qconf", "-spl"))}
