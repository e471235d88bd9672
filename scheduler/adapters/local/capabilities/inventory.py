"""The nodes and queues of the built-in queue."""

from functools import cached_property

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.local.client import Client
from scheduler.model.records import NodeRecord, NodeState, QueueRecord
from scheduler.runner.model.machine import QUEUE_NAME


class LocalInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        return (self._node,)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        queue = QueueRecord(
            name=QUEUE_NAME,
            is_default=True,
            most_nodes=1,
            most_cpus=self._node.cpus,
            most_memory_bytes=self._node.memory_bytes,
        )
        return (queue,)

    @cached_property
    def _node(self) -> NodeRecord:
        """Ask once for both lists. Each `Adapter.get` makes a new instance, which asks again."""
        node = Client(self.adapter).ask("node", key="node")
        state = NodeState.in_service(node["cpus_allocated"], node["cpus"])
        return NodeRecord(**node, state=state, queues=(QUEUE_NAME,))
