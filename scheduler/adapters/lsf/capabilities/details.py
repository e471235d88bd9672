"""All that LSF knows of one job, and why the job waits."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.lsf import ids, obstacles, replies, states
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import bjobs, dates
from scheduler.adapters.lsf.replies import Entry
from scheduler.model.dependencies import After
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse
from scheduler.model.states import State

FIELDS = (
    *bjobs.LOOK_UP_FIELDS,
    *("job_group", "job_priority", "suspend_reason", "estimated_start_time"),
    *("run_time", "slots", "mem", "avg_mem", "swap", "nthreads", "pids"),
    *("gpu_mode", "gpu_alloc", "effective_resreq", "exec_home", "input_file", "output_file"),
    *("error_file", "job_description", "command"),
)
PLACE_FIELDS = ("jobid", "jobindex", "stat", "pend_reason")

_REASONS = re.compile(r"^ *PENDING REASONS:\n(.*?)(?:\n *\n|\Z)", re.MULTILINE | re.DOTALL)


class LsfDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        client = Client(self.adapter)
        job_id = ids.first_task(job.id)
        entries = replies.entries(client.bjobs(FIELDS, [job_id]))
        if not entries or "ERROR" in entries[0]:
            raise NotFound(f"LSF no longer knows job {job.id}.")
        now = datetime.now(UTC)
        details = read_details(entries[0], "", now)
        if not _is_waiting(entries[0]):
            return details
        with suppress(Unreachable):
            long_form = client.if_allowed("bjobs", "-l", "-p", job_id)
            details = read_details(entries[0], long_form, now)
        with suppress(Unreachable):
            details = replace(details, obstacle=self._finer_obstacle(job, details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                queue = replies.entries(client.bjobs(PLACE_FIELDS, ("-q", job.queue)))
                place, among = _place_in_queue(job, queue)
                details = replace(details, place=place, place_among=among)
        return details

    def _finer_obstacle(self, job: JobRecord, explanation: str) -> Obstacle | None:
        listed = self.adapter.obstacle(job)
        if listed is Obstacle.UNKNOWN:
            found = obstacles.of_reasons(explanation)
            return None if found is listed else found
        # LSF does not see that a job which waits for the failure of another waits in vain.
        to_fail = [each.id for each in job.dependencies if each.after is After.FAILURE]
        if listed is Obstacle.DEPENDENCY and to_fail:
            others = self.adapter.look_up(to_fail).jobs
            may_fail = {each.submission_id for each in others if each.state is not State.COMPLETED}
            if any(each.submission_id not in may_fail for each in others):
                return Obstacle.DEPENDENCY_NEVER
        return None


def _is_waiting(entry: Entry) -> bool:
    return entry.get("STAT") in states.NOT_BEGUN


def read_details(entry: Entry, long_form: str, now: datetime) -> Details:
    """Read a job's details. `long_form` is from `bjobs -l -p`, which has every pending reason."""
    reasons = _REASONS.search(long_form)
    explanation = "\n".join(map(str.strip, reasons[1].splitlines())) if reasons else ""
    estimate = entry.get("ESTIMATED_START_TIME") or entry.get("START_TIME", "")
    return Details(
        attributes=tuple(entry.items()),
        resources=_resources(entry),
        explanation=explanation or entry.get("PEND_REASON") or entry.get("SUSPEND_REASON", ""),
        estimated_start=dates.expected(estimate, now) if _is_waiting(entry) else None,
    )


def _place_in_queue(job: JobRecord, entries: Iterable[Entry]) -> tuple[int | None, str]:
    """Return the job's place. bjobs lists waiting jobs in the order in which LSF considers them."""
    waiting = [
        bjobs.id_text(entry)
        for entry in entries
        if _is_waiting(entry)
        and states.waiting(entry["STAT"], entry.get("PEND_REASON", "")).state is State.QUEUED
    ]
    if (job_id := ids.first_task(job.id)) not in waiting:
        return None, ""
    jobs = "the 1 job that waits" if len(waiting) == 1 else f"the {len(waiting):,} jobs that wait"
    return waiting.index(job_id) + 1, f"{jobs} in {job.queue}, before any fair share is applied"


def _resources(entry: Entry) -> tuple[ResourceUse, ...]:
    limit = entry.get("RUNTIMELIMIT", "")
    rows = (
        ResourceUse(
            name="Run time",
            used=entry.get("RUN_TIME", ""),
            requested=re.sub(r"^([0-9.]+)(/.*)?$", r"\1 min", limit),
        ),
        ResourceUse(name="CPU time", used=entry.get("CPU_USED", "")),
        ResourceUse(
            name="Memory", used=entry.get("MAX_MEM", ""), requested=entry.get("MEMLIMIT", "")
        ),
        ResourceUse(
            name="Slots", requested=entry.get("MIN_REQ_PROC", ""), allocated=entry.get("SLOTS", "")
        ),
    )
    return tuple(row for row in rows if row.used or row.requested or row.allocated)
