"""Runs a source's commands as the owner of each job, and finds the ids that jobs have on nodes."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from scheduler.adapters.capabilities import CommandInJob
from scheduler.usage.base import RunningJob, Scope, SourceState

AT_ONCE = 4
MIN_BUDGET_SECONDS = 15
MAX_BUDGET_SECONDS = 40

Result = TypeVar("Result")


def deadline_for(scope: Scope) -> float:
    """Return the monotonic time after which one stage of a round begins no new commands."""
    budget = min(max(scope.seconds * 2 / 3, MIN_BUDGET_SECONDS), MAX_BUDGET_SECONDS)
    return time.monotonic() + budget


def as_each_owner(
    scope: Scope,
    jobs: Iterable[RunningJob],
    work: Callable[[str, list[RunningJob], float], Result],
) -> list[Result]:
    """Call `work` with each user, their jobs and a deadline, for as long as there is time."""
    by_user = defaultdict(list)
    for job in jobs:
        if job.user in scope.owners:
            by_user[job.user].append(job)
    deadline = deadline_for(scope)

    def in_time(user: str) -> list[Result]:
        return [work(user, by_user[user], deadline)] if time.monotonic() < deadline else []

    # The order is random, so that nobody is always last.
    users = random.sample(list(by_user), len(by_user))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [result for results in pool.map(in_time, users) for result in results]


def ids_on_nodes(
    scope: Scope, jobs: Iterable[RunningJob], source_state: SourceState
) -> dict[str, str]:
    """Return the id that each job has on its nodes, by the id under which it is listed.

    The scheduler is asked only once for each job. This may raise `ClusterError`.
    """
    running = {job.id for job in scope.jobs}
    known = {
        listed: own for listed, own in source_state.get("ids", {}).items() if listed in running
    }
    source_state["ids"] = known
    if missing := [job.id for job in jobs if job.id not in known]:
        in_job = scope.adapter.get(CommandInJob)
        known.update(in_job.ids_on_nodes(missing) if in_job else {each: each for each in missing})
    return known
