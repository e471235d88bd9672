"""What a queue lets one session have, and what is free there now."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.status import free_resources
from jobs.clusters.status.free_resources import Room
from jobs.clusters.users import visibility
from scheduler.model.requests import JobOptions
from scheduler.notation.quantities import format_duration, format_size


@dataclass(frozen=True)
class Limits:
    """A limit is None if the cluster has none, or does not tell it."""

    queue: str  # This is empty if the scheduler chooses one.
    time_limit_seconds: int | None
    cores: int | None
    memory_bytes: int | None
    gpus: int | None
    free: list[Room] | None  # This is None if the user may not see the nodes.

    def fitted(self, options: JobOptions) -> JobOptions:
        """Return the options with each that is past its limit lowered to it."""
        lowered: dict[str, Any] = {name: getattr(self, name) for name in self._exceeded(options)}
        return replace(options, **lowered)

    def mistakes(self, options: JobOptions) -> dict[str, str]:
        """Return a message for each option that is past its limit, by its field's name."""
        # These can lift a queue's limits, or lead to other nodes.
        if options.qos or options.arguments:
            return {}
        shown = self.as_text
        place = f"The queue {self.queue}" if self.queue else "This cluster"
        fields = {"time_limit_seconds": "time_limit", "memory_bytes": "memory"}
        return {
            fields.get(name, name): f"{place} allows at most {shown[fields.get(name, name)]}."
            for name in self._exceeded(options)
        }

    @property
    def as_text(self) -> dict[str, str]:
        """The known limits, by the names of their fields."""
        texts = {
            "time_limit": self.time_limit_seconds and format_duration(self.time_limit_seconds),
            "cores": self.cores and f"{self.cores:,} core{'s' * (self.cores != 1)}",
            "memory": self.memory_bytes and format_size(self.memory_bytes),
            "gpus": self.gpus and f"{self.gpus:,} GPU{'s' * (self.gpus != 1)}",
        }
        return {name: text for name, text in texts.items() if text}

    @property
    def free_cores(self) -> int:
        return sum(each.cpus for each in self.free or ())

    @property
    def free_gpus(self) -> int:
        return sum(each.gpus for each in self.free or ())

    def has_room_for(self, options: JobOptions) -> bool:
        return any(
            (options.cores or 1) <= each.most_cpus
            and (options.memory_bytes or 0) <= (each.most_memory_bytes or 2**62)
            and (options.gpus or 0) <= each.gpus
            and (options.time_limit_seconds or 0) <= (each.seconds or 2**62)
            for each in self.free or ()
        )

    def _exceeded(self, options: JobOptions) -> list[str]:
        names = ("time_limit_seconds", "cores", "memory_bytes", "gpus")
        return [n for n in names if 0 < (getattr(self, n) or 0) < (getattr(options, n) or 0)]


def of_queue(user: User, cluster: Cluster, name: str) -> Limits:
    """Return the limits of a queue, or without a name those of the default queue."""
    shown = visibility.for_user(cluster, user)
    chosen = (q for q in shown.queues if (q["name"] == name if name else q["is_default"]))
    queue = next(chosen, {})
    name = name or queue.get("name", "")
    nodes = [node for node in shown.nodes if not name or name in node.queues]
    # Without a queue to go by, each node is counted once and not for each of its queues.
    free = free_resources.free_now(nodes, [queue] if queue else [], shown.outlook.claims)
    return Limits(
        queue=name,
        time_limit_seconds=queue.get("time_limit_seconds"),
        cores=_lowest(queue.get("most_cpus"), (node.cpus for node in nodes)),
        memory_bytes=_lowest(queue.get("most_memory_bytes"), (node.memory_bytes for node in nodes)),
        gpus=_lowest(None, (node.gpus for node in nodes)),
        free=free if nodes else None,
    )


def _lowest(of_queue: int | None, of_nodes: Iterable[int | None]) -> int | None:
    largest_node = max(filter(None, of_nodes), default=None)
    return min(filter(None, (of_queue, largest_node)), default=None)
