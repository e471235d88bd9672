"""The source for a scheduler that measures its own jobs, as the built-in queue does."""

import time

from scheduler.adapters.capabilities import RecordedUsage
from scheduler.model.errors import ClusterError
from scheduler.model.readings import Recording
from scheduler.model.records import Sample
from scheduler.usage import counters
from scheduler.usage.base import Memory, Round, Scope, Source


class RecordedSource(Source):
    def __init__(self, *, whole_node: bool = True) -> None:
        self._whole_node = whole_node

    def sample(self, scope: Scope, memory: Memory) -> Round:
        cursor = memory.get("cursor", {})
        try:
            recording = scope.adapter.require(RecordedUsage).recorded_usage(cursor)
        except ClusterError as error:
            return Round(problem=f"The queue's measurements could not be fetched: {error}")
        listed = {job.id for job in scope.jobs}
        samples: list[Sample] = []
        memory["cursor"] = {}
        for curve in recording.curves:
            # A job that no poll has seen yet has nowhere to keep its samples. They can wait.
            if curve.job in listed or curve.has_ended or curve.name in cursor:
                samples += curve.samples
                reached = curve.samples[-1].at if curve.samples else cursor.get(curve.name, 0)
                memory["cursor"][curve.name] = reached
        if self._whole_node:
            samples += _node_samples(recording, scope.seconds, memory)
        return Round(samples)


def _node_samples(recording: Recording, seconds: float, memory: Memory) -> list[Sample]:
    at = time.time() // recording.step_seconds * recording.step_seconds
    if at == memory.get("at"):
        return []
    before = memory.get("node", {})
    memory.update(at=at, node=counters.totals(recording.reading))
    with counters.pace(memory, seconds) as longest:
        return [
            counters.node_sample(
                recording.node, before, recording.reading, at=at, seconds=seconds, longest=longest
            )
        ]
