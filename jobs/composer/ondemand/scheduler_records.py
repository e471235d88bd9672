"""Asks the scheduler what became of the jobs that Job Composer submitted."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from jobs.active.mirror.poll_request import CLOCK_MARGIN
from jobs.active.models import QueueEntry
from jobs.composer.ondemand.database import OnDemandSubmission
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Inventory
from scheduler.model.errors import ClusterError, Refused
from scheduler.model.records import JobRecord
from scheduler.model.states import FINAL_STATES

SCHEDULER_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.\[\]-]{0,199}")


@dataclass
class SchedulerRecords:
    """The records that one scheduler has under some ids, which may by now be other jobs' ids."""

    account_name: str
    # Whether this may be a different cluster from the one that OnDemand submitted to.
    may_be_another_cluster: bool = False
    tasks: dict[str, list[JobRecord]] = field(default_factory=lambda: defaultdict(list))
    # This says, by id, why the scheduler gave no answer.
    problems: dict[str, str] = field(default_factory=dict)

    def of(self, submitted: OnDemandSubmission, directory: str) -> list[JobRecord]:
        """Return the records of the submission's job or tasks.

        Raises `Refused` if the job may still be in the queue but the scheduler did not say.
        """
        tasks = self.tasks.get(submitted.scheduler_id, [])
        if any(self.is_same_job(each, submitted, directory) for each in tasks):
            return [each for each in tasks if each.user == self.account_name]
        if not submitted.has_left_the_queue and submitted.scheduler_id in self.problems:
            raise Refused(
                f"Job {submitted.scheduler_id} may still be in the queue, and the scheduler did "
                f"not say. {self.problems[submitted.scheduler_id]}"
            )
        return []

    def is_same_job(
        self, job: JobRecord | QueueEntry, submitted: OnDemandSubmission, directory: str
    ) -> bool:
        """Return whether a job with the submission's id is that submission, and not a later job."""
        if job.user != self.account_name:
            return False
        if job.submitted_at and abs(job.submitted_at - submitted.at) <= CLOCK_MARGIN:
            return True
        if job.submitted_at and (job.submitted_at < submitted.at or not job.restarts):
            return False
        # A requeue has set the submit time anew, or the scheduler does not tell it.
        if job.directory:
            return posixpath.normpath(job.directory) == directory
        is_active = not submitted.has_left_the_queue and job.state not in FINAL_STATES
        return is_active and not self.may_be_another_cluster


def look_up(
    adapter: Adapter, account_name: str, submissions: Sequence[OnDemandSubmission]
) -> SchedulerRecords:
    """Ask the scheduler for its records of the submissions.

    Raises `Unreachable` if the scheduler is down, because importing without its records would lose
    them for good.
    """
    records = SchedulerRecords(account_name)
    valid = [each for each in submissions if SCHEDULER_ID.fullmatch(each.scheduler_id)]
    # Old and current jobs are looked up separately, because accounting may be too slow for old jobs
    # while the queue still answers.
    for has_left in (False, True):
        if not (asked := [each for each in valid if each.has_left_the_queue == has_left]):
            continue
        ids = sorted({each.scheduler_id for each in asked} - records.tasks.keys())
        try:
            listing = adapter.look_up(ids, since=min(each.at for each in asked) - CLOCK_MARGIN)
        except ClusterError as problem:
            # This fails too if the scheduler is down.
            if inventory := adapter.get(Inventory):
                inventory.list_queues()
            else:
                adapter.list_jobs()
            records.problems |= dict.fromkeys(ids, str(problem))
            continue
        for job in listing.jobs:
            records.tasks[job.submission_id].append(job)
        for each in ids:
            if any(each.partition(".")[0] in text for text in listing.unreadable):
                records.problems[each] = "The scheduler's answer could not be read."
    return records
