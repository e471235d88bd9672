"""Holds what the sources that run the probe share, however they reach the nodes."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from scheduler.model.errors import ClusterError
from scheduler.usage import counters
from scheduler.usage.base import Round, RunningJob, Scope, Source, SourceState
from scheduler.usage.job_owners import ids_on_nodes
from scheduler.usage.probe import job_usage
from scheduler.usage.probe.job_usage import JobUsage
from scheduler.usage.probe.node_probe import Report
from scheduler.usage.sources.accounting import AccountingSource

# A name of this form cannot be taken for an option, and has no meaning to a shell.
NODE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}")
FALLBACK = "Jobs without figures from their nodes show the scheduler's own, where it has any."


@dataclass
class ProbeResults:
    """The reports of nodes and the usage of jobs that one round has collected so far."""

    ids: Mapping[str, str]  # Each job's id on its nodes, by the id under which it is listed.
    nodes: dict[str, Report] = field(default_factory=dict)
    # The keys are the job's id, and then the node.
    jobs: dict[str, dict[str, JobUsage]] = field(default_factory=dict)
    problem: str = ""

    def add(self, reports: Mapping[str, Report], jobs: Iterable[RunningJob]) -> None:
        """Add nodes' reports, and what they say of these jobs, without replacing earlier ones."""
        self.nodes = {**reports, **self.nodes}
        for job in jobs:
            for node in self.unmeasured_nodes(job):
                if node in reports and job.id in self.ids:
                    own_id, count = self.ids[job.id], len(job.nodes)
                    if usage := job_usage.find(reports[node], own_id, node, node_count=count):
                        self.jobs.setdefault(job.id, {})[node] = usage

    def unmeasured_nodes(self, job: RunningJob) -> list[str]:
        """Return the nodes of this job for which its usage has not been found yet."""
        return [node for node in job.nodes if node not in self.jobs.get(job.id, ())]


class ProbingSource(Source):
    """A source that runs the probe, and asks the scheduler about jobs that the probe missed."""

    @abstractmethod
    def probe(self, scope: Scope, source_state: SourceState, results: ProbeResults) -> None:
        """Run the probe and add to `results`. No other code uses this `source_state`."""

    def sample(self, scope: Scope, source_state: SourceState) -> Round:
        at = time.time()
        scope = replace(scope, nodes=list(filter(NODE_NAME.fullmatch, scope.nodes)))
        with counters.timed_round(source_state, scope.seconds) as longest:
            try:
                results = ProbeResults(ids_on_nodes(scope, scope.jobs, source_state))
            except ClusterError:  # The jobs whose ids are already known can still be measured.
                results = ProbeResults(source_state["ids"])
            self.probe(scope, source_state.setdefault("access", {}), results)
            # A job that has no process on any of its nodes has ended or is hidden, so it must not
            # be shown as idle.
            measured = {
                job: by_node
                for job, by_node in results.jobs.items()
                if any(usage.cpu_seconds for usage in by_node.values())
            }
            others = replace(scope, jobs=[job for job in scope.jobs if job.id not in measured])
            fallback = AccountingSource().sample(others, source_state.setdefault("accounting", {}))

        timing = {"at": at, "seconds": scope.seconds, "longest": longest}
        samples = list(fallback.samples)
        earlier = source_state.get("totals", {})
        totals = source_state["totals"] = {}
        for node, report in results.nodes.items():
            before = earlier.get(node, {})
            samples.append(counters.node_sample(node, before, report.reading, **timing))
            totals[node] = counters.totals(report.reading)
        for job, by_node in measured.items():
            for node, usage in by_node.items():
                before = earlier.get(f"{node} {job}", {})
                samples.append(job_usage.job_sample(job, node, before, usage, **timing))
                totals[f"{node} {job}"] = job_usage.totals(before, usage)
        sentences = [results.problem, fallback.problem or (results.problem and FALLBACK)]
        return Round(samples, " ".join(filter(None, sentences)))
