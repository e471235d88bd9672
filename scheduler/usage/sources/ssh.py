"""Holds the source that runs the probe with `ssh NODE` from the login node."""

import re
import time
from collections.abc import Sequence
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.model.commands import SSH_TO_NODE, Command
from scheduler.model.errors import ClusterError
from scheduler.usage import backoff
from scheduler.usage.base import RunningJob, Scope, SourceState
from scheduler.usage.job_owners import as_each_owner, deadline_for
from scheduler.usage.probe import node_probe
from scheduler.usage.probe.node_probe import Report
from scheduler.usage.probe.parallel_commands import Output, run_in_parallel
from scheduler.usage.sources.probe_base import ProbeResults, ProbingSource

FIRST_WAVE_NODES = 2
WAVE_GROWTH = 8
NO_ANSWER = re.compile(r"timed out|No route to host|Network is unreachable|Host is down")
TIMED_OUT = "no answer in time"


class SshSource(ProbingSource):
    """Logs in to nodes as the polling account, and as a job's owner where that shows more."""

    def probe(self, scope: Scope, source_state: SourceState, results: ProbeResults) -> None:
        # Nodes with jobs come first: they matter most, and some sites admit users only there.
        allowed = set(scope.nodes)
        busy = [node for job in scope.jobs for node in job.nodes if node in allowed]
        nodes = list(dict.fromkeys([*busy, *scope.nodes]))
        poller = NodeProber(scope.adapter, source_state.setdefault("poller", {}))
        results.add(poller.probe_nodes(nodes, deadline_for(scope)), scope.jobs)

        owners = {
            user: state
            for user, state in source_state.get("owners", {}).items()
            if user in scope.owners or not backoff.has_expired(state["pause"])
        }
        source_state["owners"] = owners
        worth_trying = allowed - poller.timed_out_nodes()

        def wanted(job: RunningJob) -> list[str]:
            lacking = [node for node in results.unmeasured_nodes(job) if node in worth_trying]
            # Unless the adapter says how to recognise a job's processes, no login shows more than
            # the node as a whole.
            is_marked = bool(scope.adapter.compute_nodes.job_marks.shepherd)
            return [node for node in lacking if is_marked or node not in results.nodes]

        def as_owner(user: str, jobs: list[RunningJob], deadline: float) -> dict[str, Report]:
            prober = NodeProber(scope.owners[user], owners.setdefault(user, {}))
            return prober.probe_nodes(
                list({n: None for job in jobs for n in wanted(job)}), deadline
            )

        if poller.account:  # Without an account's name, the login node itself has not answered.
            jobs = [job for job in scope.jobs if job.user != poller.account and wanted(job)]
            for reports in as_each_owner(scope, jobs, as_owner):
                results.add(reports, scope.jobs)

        if missing := [node for node in nodes if node not in results.nodes]:
            which = missing[0] if len(missing) == 1 else f"{len(missing):,} nodes"
            results.problem = (
                f"SSH from the login node to {which} did not work "
                f"({poller.failure_reason(missing).rstrip('.')}), and will be tried again later."
            )
        elif any(not results.nodes[n].daemons for job in scope.jobs for n in wanted(job)):
            results.problem = "Some nodes do not show which processes belong to which job."


class NodeProber:
    """Runs the probe on nodes as one account, and remembers which nodes let it in.

    All the nodes that answered last time are probed. The others are tried in waves of growing size.
    When logins are refused the waves pause, for longer each time.
    """

    def __init__(self, adapter: Adapter, state: dict[str, Any]) -> None:
        self._adapter = adapter
        self._state = state
        self._error = ""
        state.setdefault("pause", None)
        # The time of each node's last answer.
        self._answered: dict[str, float] = state.setdefault("answered", {})
        self._failed: dict[str, dict[str, Any]] = state.setdefault("failed", {})

    @property
    def account(self) -> str:
        return str(self._state.get("account", ""))

    def timed_out_nodes(self) -> set[str]:
        return {node for node, failure in self._failed.items() if failure["why"] == TIMED_OUT}

    def failure_reason(self, nodes: Sequence[str]) -> str:
        """Return the reason why these nodes gave no report, for a message to the user."""
        failures = [*(self._failed.get(node) for node in nodes), self._state["pause"]]
        reasons = (str(failure["why"]) for failure in failures if failure)
        return self._error or next(reasons, "the round had no time left")

    def probe_nodes(self, nodes: Sequence[str], deadline: float) -> dict[str, Report]:
        """Return the reports of those nodes that answer before the deadline."""
        for known in (self._answered, self._failed):
            for node in known.keys() - set(nodes):
                del known[node]
        # The nodes that one round had no time for come first in the next.
        working = sorted(self._answered, key=self._answered.__getitem__)
        untried = self._untried(nodes)
        reports: dict[str, Report] = {}
        size, timed_out_waves = FIRST_WAVE_NODES, 0
        while (working or untried) and time.monotonic() < deadline:
            wave, untried = untried[:size], untried[size:]
            never_tried = set(wave) - self._failed.keys()
            try:
                tried = self._run_probe([*wave, *working], deadline, reports)
            except ClusterError as error:
                self._error = str(error)[:200]
                break
            working = []
            failed = [node for node in wave if node in tried and node not in reports]
            refused = [node for node in failed if self._failed[node]["why"] != TIMED_OUT]
            answers = sum(node in reports for node in wave)
            if answers and answers >= len(refused):
                self._state["pause"] = None
                size *= WAVE_GROWTH
            elif refused:
                # One broken node among many that work is no reason to stop trying new ones.
                if not reports or not never_tried.isdisjoint(refused):
                    self._pause(backoff.AFTER_REFUSAL, self._failed[refused[0]]["why"])
                break
            elif failed and not reports and (timed_out_waves := timed_out_waves + 1) > 1:
                self._pause(backoff.AFTER_TIMEOUT, TIMED_OUT)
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

    def _run_probe(self, nodes: list[str], deadline: float, reports: dict[str, Report]) -> set[str]:
        """Probe the nodes, add to `reports`, and return the nodes for which there was time."""
        env = self._adapter.installation.env
        commands = {
            node: Command((*SSH_TO_NODE, node, "sh", "-s", node), env=env) for node in nodes
        }
        script = node_probe.script(self._adapter.compute_nodes.job_marks)
        outputs = run_in_parallel(self._adapter.run, commands, script, deadline - time.monotonic())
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

    def _pause(self, limits: backoff.WaitLimits, why: str) -> None:
        self._state["pause"] = backoff.after_failure(self._state["pause"], limits, why)


def _failure(before: dict[str, Any] | None, output: Output) -> dict[str, Any]:
    if output.timed_out or any(map(NO_ANSWER.search, output.lines)):
        return backoff.after_failure(before, backoff.AFTER_TIMEOUT, TIMED_OUT)
    return backoff.after_failure(before, backoff.AFTER_REFUSAL, output.failure_message)
