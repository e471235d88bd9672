"""The nodes and queues of Slurm."""

from contextlib import suppress

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
)
from scheduler.adapters.slurm import (
    limits,
    sinfo,
)
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import Table
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, QueueRecord


class SlurmInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = Table(sinfo.NODE_COLUMNS)
        arguments = ("--all", "--Node", "--noheader", "--noconvert", table.format_argument)
        reply = Client(self.adapter).ask("sinfo", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        return sinfo.read_nodes(reply, table)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        table = Table(sinfo.PARTITION_COLUMNS)
        reply = Client(self.adapter).ask("sinfo", "--noheader", table.format_argument)
        queues = sinfo.read_partitions(reply, table)
        with suppress(Unreachable):  # accounting is down
            return limits.of_queues(Client(self.adapter).ask, queues)
        return queues
