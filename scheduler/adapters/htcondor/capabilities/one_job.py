"""The whole ad of one job, which several capabilities start from."""

from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord


def whole_ad(client: Client, job: JobRecord) -> Ad:
    """Return all of a job's ad. For a range, it is that of one task, or of their factory."""
    one = ("-constraint", job_ids.constraint(job.id), "-limit", "1")
    found = client.queue(*one, attributes=()).readable
    if not found and job.is_range:
        found = client.queue("-factory", *one, attributes=()).readable
    if not found:
        which = (job.id, "-limit", "1") if job_ids.JOB.fullmatch(job.id) else one
        found = client.history(which, job.ended_at or job.submitted_at, attributes=()).readable
    if not found:
        raise NotFound(f"HTCondor no longer knows job {job.id}.")
    return found[0]
