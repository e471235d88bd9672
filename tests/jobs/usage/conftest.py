"""A scripted cluster with helpers that store samples and read a job's usage."""

import time
from datetime import UTC, datetime

import pytest

from jobs.active.models import QueueEntry
from jobs.usage.models import SeriesKind
from jobs.usage.samples import retention, storage
from scheduler.model.records import NodeRecord, NodeState, Sample
from scheduler.notation import hostlists
from tests.jobs.active import scripted

GIB = 2**30


class Oakley:
    """A scripted cluster of 16-core nodes, whose samples the test writes. Times are minutes ago."""

    def __init__(self, jobdeck, scheduler):
        self.jobdeck, self.scheduler, self.now = jobdeck, scheduler, round(time.time())
        scheduler.nodes = [self.node(f"node{number:02}") for number in range(1, 5)]

    def node(self, name, state="allocated", **facts):
        usual = {"cpus": 16, "cpus_allocated": 16, "memory_bytes": 64 * GIB, "queues": ("batch",)}
        return NodeRecord(name=name, state=NodeState(state), **usual | facts)

    def moment(self, minutes):
        return None if minutes is None else datetime.fromtimestamp(self.now - 60 * minutes, UTC)

    def record(self, job_id, nodes="node01", start=60, end=None, state=None, **facts):
        count = len(hostlists.expand(nodes))
        usual = {"cpus": 16 * count, "memory_bytes": 8 * GIB * count, "time_limit_seconds": 86400}
        times = {"submitted_at": self.moment(start + 10), "started_at": self.moment(start)}
        state = state or ("running" if end is None else "completed")
        details = usual | times | {"ended_at": self.moment(end), "nodes": nodes} | facts
        self.scheduler.queue.append(scripted.job(job_id, state, **details))

    def job(self, job_id, *arguments, **facts):
        self.record(job_id, *arguments, **facts)
        self.jobdeck.poll()
        return QueueEntry.objects.get(scheduler_id=job_id, is_listed=True)

    def measure(self, start, end, figures, job="", every=1, kind=SeriesKind.NODE):
        """Store samples for each node in `figures`.

        A node's value is a sample's fields, or a function that returns them for a given minute.
        """
        samples = [
            Sample(
                at=self.now - 60 * minute,
                seconds=60 * every,
                node=node,
                job=str(job),
                **(each(minute) if callable(each) else each),
            )
            for minute in range(start - every, end - 1, -every)
            for node, each in figures.items()
        ]
        storage.store_samples("oakley", samples, kind)

    def age(self, days=0):
        """Compact, downsample and expire the samples as if that many days had passed."""
        then = self.now + 3600 + days * 86400
        while retention.compact("oakley", then):
            pass
        retention.downsample("oakley", then)
        retention.expire(then)

    def usage(self, job_id):
        """Return a job's usage from the API, by node."""
        found = self.jobdeck.call("GET", f"queue/oakley/{job_id}/usage")
        return {node["name"]: node for node in found["nodes"]}

    def usage_text(self, entry, query=""):
        return self.jobdeck.read(f"/usage/{entry.key}/{query}")


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    return Oakley(jobdeck, scripted.install(jobdeck, monkeypatch)["oakley"])
