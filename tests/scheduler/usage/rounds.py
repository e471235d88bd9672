"""Calls a source as the portal does."""

import json
import time
from dataclasses import replace

from scheduler.model.states import State
from scheduler.notation import hostlists
from scheduler.usage.base import RunningJob, Scope
from scheduler.usage.sources import make_source
from tests.support.waiting import wait_for


class Rounds:
    """Makes a new source for every round, and passes its state through JSON in between."""

    def __init__(self, name, adapter, *, nodes=(), owners=None, jobs=None, prometheus=None):
        self.name, self.adapter, self.prometheus = name, adapter, prometheus
        self.nodes, self.owners, self.jobs = nodes, owners or {}, jobs
        self.seconds = 2
        self.memory = {}
        self.samples = []
        self.problem = ""

    def next(self):
        scope = Scope(
            adapter=self.adapter,
            nodes=self.nodes,
            jobs=self._running() if self.jobs is None else self.jobs,
            owners=self.owners,
            seconds=self.seconds,
        )
        found = make_source(self.name, type(self.adapter), self.prometheus).sample(
            scope, self.memory
        )
        self.memory = json.loads(json.dumps(self.memory, allow_nan=False))
        self.samples += map(self._as_measured, found.samples)
        self.problem = found.problem
        return list(found.samples)

    def until(self, condition, pause=1):
        def attempt():
            self.next()
            return condition() or time.sleep(pause)

        return wait_for(attempt, timeout=120)

    def of(self, job="", node=None):
        return [each for each in self.samples if each.job == job and node in (None, each.node)]

    def _as_measured(self, sample):
        """A sample has the time at which its round began, and a busy node is reached later."""
        totals = self.memory.get("totals", {}).get(f"{sample.node} {sample.job}")
        if not totals:
            return sample
        booted_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return replace(sample, at=booted_at + totals["clock"])

    def _running(self):
        return [
            RunningJob(job.id, job.user, hostlists.expand(job.nodes))
            for job in self.adapter.list_jobs().jobs
            if job.state is State.RUNNING
        ]
