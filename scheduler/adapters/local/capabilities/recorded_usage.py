"""The samples of usage that the built-in queue records."""

from collections.abc import Mapping

from scheduler.adapters.capabilities import RecordedUsage
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.readings import NodeReading, Recording
from scheduler.runner.execution import usage_files


class LocalRecordedUsage(RecordedUsage):
    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        usage = Client(self.adapter).ask(
            "usage", *(f"{name}={at}" for name, at in cursor.items()), key="usage"
        )
        return Recording(
            node=usage["node"],
            step_seconds=usage_files.STEP_SECONDS,
            reading=NodeReading(**usage["reading"]),
            curves=[replies.curve(each, usage["node"]) for each in usage["curves"]],
        )
