"""The samples of usage that the built-in queue records."""

from collections.abc import Mapping
from typing import Any

from scheduler.adapters.capabilities import RecordedUsage
from scheduler.adapters.local.client import Client
from scheduler.model.readings import Curve, NodeReading, Recording
from scheduler.model.records import Sample
from scheduler.runner.execution import usage_files


class LocalRecordedUsage(RecordedUsage):
    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        client = Client(self.adapter)
        usage = client.ask("usage", *(f"{name}={at}" for name, at in cursor.items()), key="usage")
        return Recording(
            node=usage["node"],
            step_seconds=usage_files.STEP_SECONDS,
            reading=NodeReading(**usage["reading"]),
            curves=[_curve(each, usage["node"]) for each in usage["curves"]],
        )


def _curve(entry: dict[str, Any], node: str) -> Curve:
    samples = [
        Sample(
            at=at,
            seconds=seconds,
            node=node,
            job=entry["job"],
            cpu_cores=cpu_cores if cpu_cores >= 0 else None,
            memory_bytes=memory_bytes if memory_bytes >= 0 else None,
        )
        for at, seconds, cpu_cores, memory_bytes in entry["points"]
    ]
    return Curve(name=entry["name"], job=entry["job"], has_ended=entry["ended"], samples=samples)
