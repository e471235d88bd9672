"""What Grid Engine tells of one job, which several capabilities start from."""

from scheduler.adapters.gridengine import (
    details,
    qacct,
    replies,
)
from scheduler.adapters.gridengine import ids as job_ids
from scheduler.adapters.gridengine.client import Client
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord


def attributes(client: Client, job: JobRecord, *, even_if_final: bool = False) -> dict[str, str]:
    """Empty if the master no longer has the job."""
    if not job_ids.is_job(job.submission_id) or (job.state.is_final and not even_if_final):
        return {}
    reply = client.ask("qstat", "-j", job.submission_id)
    if details.UNKNOWN in reply.complaint:
        return {}
    return details.read_attributes(replies.checked_text(reply), job)


def last_attempt(client: Client, job: JobRecord) -> qacct.Attempt:
    numbers = set(filter(job_ids.is_job, [job.submission_id]))
    if own := qacct.by_id(client.attempts(numbers, job.submitted_at), {}).get(job.id):
        return own[-1]
    raise NotFound(f"Grid Engine no longer knows job {job.id}.")


def master_host(job: JobRecord) -> str:
    """With its domain, which the login node may need."""
    return dict(job.facts).get("Queue instance", "").partition("@")[2]
