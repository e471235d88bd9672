"""All that Slurm knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.slurm import (
    attributes,
    replies,
    sacct,
    squeue,
    variables,
    waiting,
)
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import Table
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details


class SlurmDetails(JobDetails):
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        # The record of a range is found by any of its tasks.
        tasks = job_ids.tasks_of(job.id)
        shown = f"{job.submission_id}_{tasks[-1][-1]}" if tasks else job.id.partition("_")[0]
        reply = Client(self.adapter).ask(
            "scontrol", "show", "job", shown, env=variables.FOR_READING
        )
        if not squeue.knows_no_such_job(reply):
            details = Details(attributes=attributes.of_controller(replies.checked_text(reply)))
            return (
                waiting.analysed(Client(self.adapter).ask, job, details)
                if job.state in WAITING
                else details
            )
        table = Table(attributes.ACCOUNTING_COLUMNS)
        reply = Client(self.adapter).sacct(
            *sacct.arguments(table, [job.submission_id]), env=variables.FOR_READING
        )
        text = "" if replies.has_no_accounting(reply) else replies.checked_text(reply)
        if found := attributes.of_accounting(text, table, job.id):
            return Details(attributes=found)
        raise NotFound("Slurm no longer has a record of this job.")
