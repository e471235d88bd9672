"""The nodes and queues of Torque or PBS Pro."""

import re
from abc import abstractmethod

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_count, read_duration, read_size
from scheduler.model.records import QueueRecord

_FOR_EACH_USER = re.compile(r"u:PBS_GENERIC=([0-9]+)")


class PbsInventory(Inventory):
    adapter: PbsAdapter

    def list_queues(self) -> tuple[QueueRecord, ...]:
        server = self.adapter.server()
        return tuple(_read_queue(*each, server) for each in self._queues().items())

    @abstractmethod
    def _queues(self) -> dict[str, Attributes]: ...


def _read_queue(name: str, queue: Attributes, server: Attributes) -> QueueRecord:
    def most(resource: str) -> str:
        """Return the queue's limit on a resource, or the server's if the queue has none."""
        attribute = f"resources_max.{resource}"
        return queue.get(attribute) or server.get(attribute, "")

    per_user = _FOR_EACH_USER.search(queue.get("max_run", ""))
    is_enabled = queue.get("enabled") == queue.get("started") == "True"
    return QueueRecord(
        name=name,
        is_default=name == server.get("default_queue"),
        is_open=is_enabled and queue.get("from_route_only") != "True",
        time_limit_seconds=read_duration(most("walltime")),
        least_time_seconds=read_duration(queue.get("resources_min.walltime", "")),
        least_nodes=read_count(queue.get("resources_min.nodect", "")),
        least_cpus=read_count(
            queue.get("resources_min.procct") or queue.get("resources_min.ncpus", "")
        ),
        most_nodes=read_count(most("nodect")),
        most_cpus=read_count(most("procct") or most("ncpus")),
        most_memory_bytes=read_size(most("mem")),
        most_running_per_user=read_count(
            per_user[1] if per_user else queue.get("max_user_run", "")
        ),
    )
