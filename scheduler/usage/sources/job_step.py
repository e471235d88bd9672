"""Holds the source that runs the probe inside each job, as one more step of the job."""

import time
from collections import defaultdict
from collections.abc import Sequence

from scheduler.adapters.capabilities import CommandInJob
from scheduler.model.errors import ClusterError
from scheduler.usage import backoff
from scheduler.usage.base import RunningJob, Scope, SourceState
from scheduler.usage.job_owners import as_each_owner
from scheduler.usage.probe import node_probe
from scheduler.usage.probe.node_probe import Report
from scheduler.usage.probe.parallel_commands import EACH_SECONDS, run_in_parallel
from scheduler.usage.sources.probe_base import ProbeResults, ProbingSource

# A job may have only so many steps (40,000 in Slurm by default), and most must be left for its own
# use.
MAX_STEPS = 2000

# The worst exit code of a job's steps is kept with the job, so this step always exits with 0, even
# when the probe fails or hangs, or the job's end sends SIGTERM. $1 is the name of the variable that
# holds the node's name.
WRAPPER = f"""
trap '' TERM
exec 2>/dev/null
PATH=$PATH:/usr/bin:/bin
node=$(printenv "$1")
timeout -s KILL {EACH_SECONDS - 3} sh -s "$node" | sed "s/^/$node /"
exit 0
"""


class StepSource(ProbingSource):
    def probe(self, scope: Scope, source_state: SourceState, results: ProbeResults) -> None:
        allowed = set(scope.nodes)
        jobs = [
            job
            for job in scope.jobs
            if job.user in scope.owners and job.id in results.ids and allowed & set(job.nodes)
        ]
        states = {
            job.id: source_state.get("jobs", {}).get(job.id, {"steps": 0, "failure": None})
            for job in jobs
        }
        source_state["jobs"] = states
        problems = []

        def as_owner(
            user: str, own: list[RunningJob], deadline: float
        ) -> list[tuple[RunningJob, dict[str, Report]]]:
            adapter = scope.owners[user]
            argv = ("/bin/sh", "-c", WRAPPER, "sh", adapter.compute_nodes.job_marks.node_variable)
            try:
                commands = {
                    job.id: adapter.require(CommandInJob).command_beside(
                        job.id, results.ids[job.id], [n for n in job.nodes if n in allowed], argv
                    )
                    for job in own
                }
                script = node_probe.script(adapter.compute_nodes.job_marks)
                outputs = run_in_parallel(
                    adapter.run, commands, script, deadline - time.monotonic()
                )
            except ClusterError as error:
                problems.append(str(error)[:200])
                return []
            found = []
            for job in own:
                if not (output := outputs.by_label.get(job.id)):
                    continue
                reports = _reports(output.lines, job.nodes)
                found.append((job, reports))
                state = states[job.id]
                state["steps"] += 1
                if reports and output.exit_code == 0:
                    state["failure"] = None
                else:
                    why = "no answer in time" if output.timed_out else output.failure_message
                    failure = backoff.after_failure(state["failure"], backoff.AFTER_REFUSAL, why)
                    state["failure"] = failure
            return found

        due = [
            job
            for job in sorted(jobs, key=lambda job: states[job.id]["steps"])
            if states[job.id]["steps"] < MAX_STEPS
            and not backoff.is_waiting(states[job.id]["failure"])
        ]
        for found in as_each_owner(scope, due, as_owner):
            for job, reports in found:
                results.add(reports, [job])

        problems += [state["failure"]["why"] for state in states.values() if state["failure"]]
        if any(state["steps"] >= MAX_STEPS for state in states.values()):
            problems.append(f"a job is given at most {MAX_STEPS:,} measuring steps")
        if problems:
            results.problem = (
                f"Some jobs could not be measured from inside ({problems[0].rstrip('.')})."
            )


def _reports(lines: Sequence[str], nodes: Sequence[str]) -> dict[str, Report]:
    """Return each node's report, from lines that begin with the name of their node."""
    by_node = defaultdict(list)
    for line in lines:
        node, _, text = line.partition(" ")
        by_node[node].append(text)
    return {node: report for node in nodes if (report := node_probe.read(by_node[node]))}
