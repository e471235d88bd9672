"""The nodes and queues of Torque or PBS Pro."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.queue_nodes import destinations
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_count, read_duration, read_size
from scheduler.model.records import QueueRecord

_FOR_EACH_USER = re.compile(r"u:PBS_GENERIC=([0-9]+)")


class PbsInventory(Inventory):
    adapter: PbsAdapter

    def list_queues(self) -> tuple[QueueRecord, ...]:
        server = self.adapter.server()
        queues = self._queues()
        records = {name: _read_queue(name, queue, server) for name, queue in queues.items()}
        return tuple(
            _with_time_limit(record, [records[each] for each in destinations(name, queues)])
            for name, record in records.items()
        )

    @abstractmethod
    def _queues(self) -> dict[str, Attributes]: ...


def _with_time_limit(queue: QueueRecord, leads_to: Sequence[QueueRecord]) -> QueueRecord:
    """Give a routing queue that has no time limit the longest of the queues that it leads to."""
    limits = [each.time_limit_seconds or 0 for each in leads_to]
    if queue.time_limit_seconds or not limits or not all(limits):
        return queue
    return replace(queue, time_limit_seconds=max(limits))


def _read_queue(name: str, queue: Attributes, server: Attributes) -> QueueRecord:
    def most(resource: str) -> str:
        """Return the queue's limit on a resource, or the server's if the queue has none."""
        attribute = f"resources_max.{resource}"
        return queue.get(attribute) or server.get(attribute, "")

    per_user = [limit for each in (queue, server) if (limit := _most_running(each)) is not None]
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
        most_running_per_user=min(per_user, default=None),
    )


def _most_running(settings: Attributes) -> int | None:
    """Return how many jobs a queue or the server lets each user run at once."""
    match = _FOR_EACH_USER.search(settings.get("max_run", ""))
    return read_count(match[1] if match else settings.get("max_user_run", ""))
