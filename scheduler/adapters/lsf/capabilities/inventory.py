"""The nodes and queues of LSF."""

from dataclasses import replace

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.lsf import (
    hosts,
    queues,
    replies,
)
from scheduler.adapters.lsf.client import Client
from scheduler.model.records import NodeRecord, QueueRecord


class LsfInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        nodes = hosts.read_nodes(
            replies.checked_text(Client(self.adapter).ask("bhosts", "-w", "-X")),
            lshosts=Client(self.adapter).if_allowed("lshosts", "-w"),
            lsload=Client(self.adapter).if_allowed("lsload", "-w"),
            gpus=Client(self.adapter).if_allowed("bhosts", "-gpu", "-w"),
        )
        members = queues.hosts_by_queue(
            Client(self.adapter).if_allowed("bqueues", "-l"),
            Client(self.adapter).if_allowed("bmgroup", "-r", "-w"),
            [node.name for node in nodes],
        )
        return tuple(
            replace(node, queues=tuple(name for name in members if node.name in members[name]))
            for node in nodes
        )

    def list_queues(self) -> tuple[QueueRecord, ...]:
        short = replies.checked_text(Client(self.adapter).ask("bqueues", "-w"))
        return queues.read_queues(
            short, replies.checked_text(Client(self.adapter).ask("bqueues", "-l"))
        )
