"""The nodes and queues of the built-in queue."""

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.local.client import Client
from scheduler.model.records import NodeRecord, NodeState, QueueRecord
from scheduler.runner.model.machine import QUEUE_NAME


class LocalInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        node = Client(self.adapter).ask("node", key="node")
        state = NodeState.in_service(node["cpus_allocated"], node["cpus"])
        return (NodeRecord(**node, state=state, queues=(QUEUE_NAME,)),)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        (node,) = self.list_nodes()
        queue = QueueRecord(
            name=QUEUE_NAME,
            is_default=True,
            most_nodes=1,
            most_cpus=node.cpus,
            most_memory_bytes=node.memory_bytes,
        )
        return (queue,)
