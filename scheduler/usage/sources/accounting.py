"""Holds the source that asks the scheduler what its running steps use, with no login to a node."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from scheduler.adapters.capabilities import StepUsage
from scheduler.model.errors import ClusterError
from scheduler.model.readings import StepReading
from scheduler.model.records import Sample
from scheduler.usage import counters
from scheduler.usage.base import Round, RunningJob, Scope, Source, SourceState
from scheduler.usage.job_owners import as_each_owner, ids_on_nodes
from scheduler.usage.probe.node_probe import total

# CPU time comes in whole seconds, so a shorter interval would be mostly rounding.
MIN_SECONDS = 10
SETTINGS_KEPT_SECONDS = 3600
JOBS_PER_COMMAND = 100
IDLE_PLACEHOLDER_BYTES = 32 * 2**20  # This is for each node.


class AccountingSource(Source):
    """Samples the jobs of users who use the portal, by asking the scheduler as each of them."""

    def sample(self, scope: Scope, source_state: SourceState) -> Round:
        jobs = [job for job in scope.jobs if job.user in scope.owners]
        states = {job.id: source_state.get("jobs", {}).get(job.id, {}) for job in jobs}
        source_state["jobs"] = states
        if not jobs:
            return Round()
        try:
            renewed = _measuring_interval(scope, source_state)
            ids = ids_on_nodes(scope, jobs, source_state)
        except ClusterError as error:
            return Round(problem=_problem(error))
        if renewed is None:
            return Round(problem=f"{scope.adapter.title} is not set up to measure running jobs.")

        at = time.time()
        seconds = max(renewed, MIN_SECONDS, scope.seconds)
        # Where rounds are far enough apart, one that comes a little early still counts.
        least = max(renewed, MIN_SECONDS, scope.seconds / 2)
        asked = {
            user: when
            for user, when in source_state.get("asked", {}).items()
            if 0 <= at - when < least
        }
        problems = {
            user: why for user, why in source_state.get("problems", {}).items() if user in asked
        }
        source_state.update(asked=asked, problems=problems)

        def ask(user: str, own: list[RunningJob], deadline: float) -> list[Sample]:
            asked[user] = at
            samples = []
            for start in range(0, len(own), JOBS_PER_COMMAND):
                batch = own[start : start + JOBS_PER_COMMAND]
                try:
                    usage = scope.owners[user].require(StepUsage)
                    readings = usage.step_usage([ids[job.id] for job in batch])
                except ClusterError as error:
                    problems[user] = _problem(error)
                    break
                for job in batch:
                    if steps := [step for step in readings if step.job in (ids[job.id], job.id)]:
                        samples += _samples(job, steps, states[job.id], at, seconds, longest)
                if time.monotonic() > deadline:
                    break
            return samples

        due = [job for job in jobs if job.user not in asked and job.id in ids]
        due.sort(key=lambda job: states[job.id].get("read", 0))
        with counters.timed_round(source_state, seconds) as longest:
            samples = [sample for found in as_each_owner(scope, due, ask) for sample in found]
        return Round(samples, next(iter(problems.values()), ""))


def _problem(error: ClusterError) -> str:
    words = str(error).strip().rpartition("\n")[2][:200].rstrip(".")
    return f"The scheduler did not say what some running jobs use ({words})."


def _measuring_interval(scope: Scope, source_state: SourceState) -> float | None:
    """Return how often the scheduler measures running steps, or None if it does not."""
    if abs(time.time() - source_state.get("settings_read", 0)) > SETTINGS_KEPT_SECONDS:
        usage = scope.adapter.get(StepUsage)
        seconds = usage.step_usage_seconds() if usage else None
        source_state.update(renewed=seconds, settings_read=time.time())
    renewed: float | None = source_state["renewed"]
    return renewed


def _samples(
    job: RunningJob,
    steps: Sequence[StepReading],
    state: dict[str, Any],
    at: float,
    seconds: float,
    longest: float,
) -> list[Sample]:
    """Return one job's samples from its steps' readings, and update the job's `state`."""
    now = time.time()
    # A scheduler may renew its figures only every few minutes, and then says when.
    clock = steps[0].clock if steps[0].clock is not None else now
    elapsed = clock - state.get("clock", -math.inf)
    state.update(read=now, clock=clock)
    if elapsed == 0:
        return []
    before: dict[str, float | None] = state.get("cpu", {})
    after = {step.name: step.cpu_seconds for step in steps}
    last = state.get("last_step", -1)
    new = {name for name in after if name.isdecimal() and int(name) > last}
    newest = max(map(int, new), default=last)
    state.update(cpu=counters.next_baseline(before, after), last_step=newest)

    # A step that has ended, or that came and went unseen, took its CPU time with it.
    is_whole = set(before) <= set(after) and newest - last == len(new)
    is_recent = counters.MIN_SECONDS <= elapsed <= longest
    samples = []
    for node, group in _by_node(job, steps, before).items():
        used = counters.cpu_of_parts(
            {step.name: before[step.name] for step in group if step.name in before},
            {step.name: step.cpu_seconds for step in group},
            new,
        )
        samples.append(
            Sample(
                at=at,
                seconds=elapsed if is_recent else seconds,
                node=node,
                job=job.id,
                cpu_cores=counters.rate(0, used, elapsed) if is_whole and is_recent else None,
                memory_bytes=total(step.memory_bytes for step in group) or None,
            )
        )
    return samples


def _by_node(
    job: RunningJob, steps: Sequence[StepReading], before: dict[str, float | None]
) -> dict[str, list[StepReading]]:
    """Group the steps by node. If any step spans several nodes, all are put under ""."""
    working = [step for step in steps if not _is_idle_placeholder(step, before)]
    if any(len(step.nodes) != 1 for step in working):
        return {job.nodes[0] if len(job.nodes) == 1 else "": working}
    groups = defaultdict(list)
    for step in working:
        groups[step.nodes[0]].append(step)
    return groups


def _is_idle_placeholder(step: StepReading, before: dict[str, float | None]) -> bool:
    """Tell whether a step only spans the job's nodes, and uses next to nothing."""
    return (
        step.is_placeholder
        and (step.memory_bytes or 0) <= IDLE_PLACEHOLDER_BYTES * len(step.nodes)
        and (counters.rate(before.get(step.name), step.cpu_seconds, 1) or 0) <= 1
    )
