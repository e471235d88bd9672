"""Finds the other steps of its job that a step waits for."""

import re
from collections.abc import Mapping
from dataclasses import replace

from scheduler.adapters.loadleveler import states
from scheduler.adapters.loadleveler.listing import llq
from scheduler.model.dependencies import After, Dependency
from scheduler.model.records import JobRecord, Listing
from scheduler.model.states import State

_COMPARISON = re.compile(r"([A-Za-z_][\w.]*) *([=!<>]=?) *(-?\w+)")
_MEANINGS = {"==0": After.SUCCESS, "!=0": After.FAILURE, ">0": After.FAILURE, ">=0": After.END}


def with_dependencies(listing: Listing) -> Listing:
    """Add each step's dependencies, which give the other steps by name.

    Steps that have ended stay listed until their whole job has.
    """
    named = {
        (job.submission_id, name): job
        for job in listing.jobs
        if (name := dict(job.facts).get(llq.FACTS["Step Name"]))
    }
    return replace(listing, jobs=tuple(_with_dependencies(job, named) for job in listing.jobs))


def _with_dependencies(job: JobRecord, named: Mapping[tuple[str, str], JobRecord]) -> JobRecord:
    if not (text := dict(job.facts).get(llq.FACTS["Dependency"])):
        return job
    dependencies, reason = [], job.reason
    for name, operator, code in _COMPARISON.findall(text):
        if other := named.get((job.submission_id, name)):
            after = After.OTHER if "||" in text else _MEANINGS.get(operator + code, After.OTHER)
            dependencies.append(Dependency(after, other.id))
            if job.state is State.BLOCKED and not other.state.is_final:
                reason = states.FOR_ANOTHER_STEP
    return replace(job, dependencies=tuple(dict.fromkeys(dependencies)), reason=reason)
