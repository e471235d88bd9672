"""What the sources that run the probe have in common, however they reach the nodes."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from scheduler.model.errors import ClusterError
from scheduler.usage import counters
from scheduler.usage.base import Memory, Round, RunningJob, Scope, Source
from scheduler.usage.job_owners import ids_on_nodes
from scheduler.usage.probe import job_usage
from scheduler.usage.probe.job_usage import Share
from scheduler.usage.probe.node_probe import Report
from scheduler.usage.sources.accounting import AccountingSource

# Such a name is neither an option nor anything to a shell.
NODE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}")
FALLBACK = "Jobs without figures from their nodes show the scheduler's own, where it has any."


@dataclass
class Findings:
    ids: Mapping[str, str]  # on the nodes, by listed id
    nodes: dict[str, Report] = field(default_factory=dict)
    jobs: dict[str, dict[str, Share]] = field(default_factory=dict)  # by job, then by node
    problem: str = ""

    def add(self, reports: Mapping[str, Report], jobs: Iterable[RunningJob]) -> None:
        """What was found first stands."""
        self.nodes = {**reports, **self.nodes}
        for job in jobs:
            for node in self.lacking(job):
                if node in reports and job.id in self.ids:
                    own_id, count = self.ids[job.id], len(job.nodes)
                    if share := job_usage.find(reports[node], own_id, node, node_count=count):
                        self.jobs.setdefault(job.id, {})[node] = share

    def lacking(self, job: RunningJob) -> list[str]:
        return [node for node in job.nodes if node not in self.jobs.get(job.id, ())]


class ProbingSource(Source):
    @abstractmethod
    def probe(self, scope: Scope, memory: Memory, findings: Findings) -> None:
        """Adds to `findings`. `memory` is this method's own."""

    def sample(self, scope: Scope, memory: Memory) -> Round:
        at = time.time()
        scope = replace(scope, nodes=list(filter(NODE_NAME.fullmatch, scope.nodes)))
        with counters.pace(memory, scope.seconds) as longest:
            try:
                findings = Findings(ids_on_nodes(scope, scope.jobs, memory))
            except ClusterError:  # the others can be measured all the same
                findings = Findings(memory["ids"])
            self.probe(scope, memory.setdefault("access", {}), findings)
            # A job that is on none of its nodes has ended, or is hidden. It is not idle.
            measured = {
                job: by_node
                for job, by_node in findings.jobs.items()
                if any(share.cpu_seconds for share in by_node.values())
            }
            others = replace(scope, jobs=[job for job in scope.jobs if job.id not in measured])
            fallback = AccountingSource().sample(others, memory.setdefault("accounting", {}))

        timing = {"at": at, "seconds": scope.seconds, "longest": longest}
        samples = list(fallback.samples)
        earlier = memory.get("totals", {})
        totals = memory["totals"] = {}
        for node, report in findings.nodes.items():
            before = earlier.get(node, {})
            samples.append(counters.node_sample(node, before, report.reading, **timing))
            totals[node] = counters.totals(report.reading)
        for job, by_node in measured.items():
            for node, share in by_node.items():
                before = earlier.get(f"{node} {job}", {})
                samples.append(job_usage.job_sample(job, node, before, share, **timing))
                totals[f"{node} {job}"] = job_usage.totals(before, share)
        sentences = [findings.problem, fallback.problem or (findings.problem and FALLBACK)]
        return Round(samples, " ".join(filter(None, sentences)))
