"""Holds the source for a scheduler that measures its own jobs, as the built-in queue does."""

import time

from scheduler.adapters.capabilities import RecordedUsage
from scheduler.model.errors import ClusterError
from scheduler.model.readings import Recording
from scheduler.model.records import Sample
from scheduler.usage import counters
from scheduler.usage.base import Round, Scope, Source, SourceState


class RecordedSource(Source):
    def __init__(self, *, whole_node: bool = True) -> None:
        self._whole_node = whole_node

    def sample(self, scope: Scope, source_state: SourceState) -> Round:
        cursor = source_state.get("cursor", {})
        try:
            recording = scope.adapter.require(RecordedUsage).recorded_usage(cursor)
        except ClusterError as error:
            return Round(problem=f"The queue's measurements could not be fetched: {error}")
        listed = {job.id for job in scope.jobs}
        samples: list[Sample] = []
        source_state["cursor"] = {}
        for curve in recording.curves:
            # A job that no poll has seen yet has nowhere to keep its samples, so they are fetched
            # again in a later round.
            if curve.job in listed or curve.has_ended or curve.name in cursor:
                samples += curve.samples
                reached = curve.samples[-1].at if curve.samples else cursor.get(curve.name, 0)
                source_state["cursor"][curve.name] = reached
        if self._whole_node:
            samples += _node_samples(recording, scope.seconds, source_state)
        return Round(samples)


def _node_samples(recording: Recording, seconds: float, source_state: SourceState) -> list[Sample]:
    at = time.time() // recording.step_seconds * recording.step_seconds
    if at == source_state.get("at"):
        return []
    before = source_state.get("node", {})
    source_state.update(at=at, node=counters.totals(recording.reading))
    with counters.timed_round(source_state, seconds) as longest:
        return [
            counters.node_sample(
                recording.node, before, recording.reading, at=at, seconds=seconds, longest=longest
            )
        ]
