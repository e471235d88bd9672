"""The nodes and queues of Torque or PBS Pro."""

from abc import abstractmethod

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbs import queues
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.replies import Attributes
from scheduler.model.records import QueueRecord


class PbsInventory(Inventory):
    adapter: PbsAdapter

    def list_queues(self) -> tuple[QueueRecord, ...]:
        server = self.adapter.server()
        return tuple(queues.read_queue(*each, server) for each in self._queues().items())

    @abstractmethod
    def _queues(self) -> dict[str, Attributes]: ...
