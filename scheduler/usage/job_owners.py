"""Work that is done as each job's owner."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from scheduler.adapters.capabilities import CommandInJob
from scheduler.usage.base import Memory, RunningJob, Scope

AT_ONCE = 4
SHORTEST_BUDGET_SECONDS = 15
LONGEST_BUDGET_SECONDS = 40

Result = TypeVar("Result")


def deadline_for(scope: Scope) -> float:
    """On the steady clock: when one stage of a round stops beginning new commands."""
    budget = min(max(scope.seconds * 2 / 3, SHORTEST_BUDGET_SECONDS), LONGEST_BUDGET_SECONDS)
    return time.monotonic() + budget


def as_each_owner(
    scope: Scope,
    jobs: Iterable[RunningJob],
    work: Callable[[str, list[RunningJob], float], Result],
) -> list[Result]:
    """Calls `work` with a user, their jobs and a deadline, for as many as there is time for."""
    by_user = defaultdict(list)
    for job in jobs:
        if job.user in scope.owners:
            by_user[job.user].append(job)
    deadline = deadline_for(scope)

    def in_time(user: str) -> list[Result]:
        return [work(user, by_user[user], deadline)] if time.monotonic() < deadline else []

    users = random.sample(list(by_user), len(by_user))  # so that nobody is always last
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [result for results in pool.map(in_time, users) for result in results]


def ids_on_nodes(scope: Scope, jobs: Iterable[RunningJob], memory: Memory) -> dict[str, str]:
    """The scheduler is asked once for each job. May raise `ClusterError`."""
    running = {job.id for job in scope.jobs}
    known = {listed: own for listed, own in memory.get("ids", {}).items() if listed in running}
    memory["ids"] = known
    if missing := [job.id for job in jobs if job.id not in known]:
        in_job = scope.adapter.get(CommandInJob)
        known.update(in_job.ids_on_nodes(missing) if in_job else {each: each for each in missing})
    return known
