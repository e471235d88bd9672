"""The nodes and queues of LoadLeveler."""

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.loadleveler import (
    inventory,
    replies,
)
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
)
from scheduler.model.records import NodeRecord, QueueRecord


class LoadLevelerInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = Client(self.adapter).ask("llstatus", timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(table)  # so as not to wait twice for a manager that is down
        long_listing = Client(self.adapter).ask("llstatus", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return inventory.read_nodes(table, long_listing)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return inventory.read_classes(Client(self.adapter).ask("llclass", "-l"))
