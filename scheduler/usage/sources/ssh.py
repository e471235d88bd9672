"""The source that runs the probe by `ssh NODE` from the login node."""

import re
import time
from collections.abc import Sequence
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.model.commands import SSH_TO_NODE, Command
from scheduler.model.errors import ClusterError
from scheduler.usage import backoff
from scheduler.usage.base import Memory, RunningJob, Scope
from scheduler.usage.job_owners import as_each_owner, deadline_for
from scheduler.usage.probe import node_probe
from scheduler.usage.probe.node_probe import Report
from scheduler.usage.probe.parallel_commands import Output, fan_out
from scheduler.usage.sources.probe_base import Findings, ProbingSource

SCOUTS = 2
WAVE_GROWTH = 8
NO_ANSWER = re.compile(r"timed out|No route to host|Network is unreachable|Host is down")
SILENCE = "no answer in time"


class SshSource(ProbingSource):
    def probe(self, scope: Scope, memory: Memory, findings: Findings) -> None:
        # Nodes with jobs come first: they matter most, and some sites admit users only there.
        allowed = set(scope.nodes)
        busy = [node for job in scope.jobs for node in job.nodes if node in allowed]
        nodes = list(dict.fromkeys([*busy, *scope.nodes]))
        poller = Visitor(scope.adapter, memory.setdefault("poller", {}))
        findings.add(poller.visit(nodes, deadline_for(scope)), scope.jobs)

        owners = {
            user: state
            for user, state in memory.get("owners", {}).items()
            if user in scope.owners or not backoff.is_forgotten(state["pause"])
        }
        memory["owners"] = owners
        worth_trying = allowed - poller.silent_nodes()

        def wanted(job: RunningJob) -> list[str]:
            lacking = [node for node in findings.lacking(job) if node in worth_trying]
            # Without marks no login shows more of a job than its node as a whole.
            is_marked = bool(scope.adapter.compute_nodes.job_marks.shepherd)
            return [node for node in lacking if is_marked or node not in findings.nodes]

        def as_owner(user: str, jobs: list[RunningJob], deadline: float) -> dict[str, Report]:
            visitor = Visitor(scope.owners[user], owners.setdefault(user, {}))
            return visitor.visit(list({n: None for job in jobs for n in wanted(job)}), deadline)

        if poller.account:  # else the login node itself has not answered
            jobs = [job for job in scope.jobs if job.user != poller.account and wanted(job)]
            for reports in as_each_owner(scope, jobs, as_owner):
                findings.add(reports, scope.jobs)

        if missing := [node for node in nodes if node not in findings.nodes]:
            which = missing[0] if len(missing) == 1 else f"{len(missing):,} nodes"
            findings.problem = (
                f"SSH from the login node to {which} did not work "
                f"({poller.why_not(missing).rstrip('.')}), and will be tried again later."
            )
        elif any(not findings.nodes[n].daemons for job in scope.jobs for n in wanted(job)):
            findings.problem = "Some nodes do not show which processes belong to which job."


class Visitor:
    """One account's logins to nodes.

    Nodes that answered last time are all visited. The others are tried in growing waves, which
    stop, for longer each time, when they are refused.
    """

    def __init__(self, adapter: Adapter, state: dict[str, Any]) -> None:
        self._adapter = adapter
        self._state = state
        self._error = ""
        state.setdefault("pause", None)
        self._answered: dict[str, float] = state.setdefault("answered", {})  # when last
        self._failed: dict[str, dict[str, Any]] = state.setdefault("failed", {})

    @property
    def account(self) -> str:
        return str(self._state.get("account", ""))

    def silent_nodes(self) -> set[str]:
        return {node for node, failure in self._failed.items() if failure["why"] == SILENCE}

    def why_not(self, nodes: Sequence[str]) -> str:
        failures = [*(self._failed.get(node) for node in nodes), self._state["pause"]]
        reasons = (str(failure["why"]) for failure in failures if failure)
        return self._error or next(reasons, "the round had no time left")

    def visit(self, nodes: Sequence[str], deadline: float) -> dict[str, Report]:
        for known in (self._answered, self._failed):
            for node in known.keys() - set(nodes):
                del known[node]
        # Those that a round had no time for come first in the next.
        proven = sorted(self._answered, key=self._answered.__getitem__)
        untried = self._untried(nodes)
        reports: dict[str, Report] = {}
        size, silent_waves = SCOUTS, 0
        while (proven or untried) and time.monotonic() < deadline:
            wave, untried = untried[:size], untried[size:]
            first_timers = set(wave) - self._failed.keys()
            try:
                tried = self._try([*wave, *proven], deadline, reports)
            except ClusterError as error:
                self._error = str(error)[:200]
                break
            proven = []
            failed = [node for node in wave if node in tried and node not in reports]
            refused = [node for node in failed if self._failed[node]["why"] != SILENCE]
            answers = sum(node in reports for node in wave)
            if answers and answers >= len(refused):
                self._state["pause"] = None
                size *= WAVE_GROWTH
            elif refused:
                # One broken node among many that work is no reason to shun new ones.
                if not reports or not first_timers.isdisjoint(refused):
                    self._pause(backoff.AFTER_REFUSAL, self._failed[refused[0]]["why"])
                break
            elif failed and not reports and (silent_waves := silent_waves + 1) > 1:
                self._pause(backoff.AFTER_SILENCE, SILENCE)
                break
        return reports

    def _untried(self, nodes: Sequence[str]) -> list[str]:
        if backoff.is_waiting(self._state["pause"]):
            return []
        due = [
            node
            for node in nodes
            if node not in self._answered and not backoff.is_waiting(self._failed.get(node))
        ]
        return sorted(due, key=lambda node: node in self._failed)

    def _try(self, nodes: list[str], deadline: float, reports: dict[str, Report]) -> set[str]:
        """Adds to `reports`, and returns the nodes for which there was time."""
        env = self._adapter.installation.env
        commands = {
            node: Command((*SSH_TO_NODE, node, "sh", "-s", node), env=env) for node in nodes
        }
        script = node_probe.script(self._adapter.compute_nodes.job_marks)
        outputs = fan_out(self._adapter.run, commands, script, deadline - time.monotonic())
        self._state["account"] = outputs.account
        now = time.time()
        for node, output in outputs.by_label.items():
            if report := node_probe.read(output.lines):
                reports[node] = report
                self._answered[node] = now
                self._failed.pop(node, None)
            else:
                self._answered.pop(node, None)
                self._failed[node] = _failure(self._failed.get(node), output)
        return set(outputs.by_label)

    def _pause(self, patience: backoff.Patience, why: str) -> None:
        self._state["pause"] = backoff.after_failure(self._state["pause"], patience, why)


def _failure(before: dict[str, Any] | None, output: Output) -> dict[str, Any]:
    if output.timed_out or any(map(NO_ANSWER.search, output.lines)):
        return backoff.after_failure(before, backoff.AFTER_SILENCE, SILENCE)
    return backoff.after_failure(before, backoff.AFTER_REFUSAL, output.last_words)
