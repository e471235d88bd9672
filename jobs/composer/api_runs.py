"""The API's routes that submit and stop a job."""

from typing import Any

from ninja import Router, Status

from jobs.clusters import registry
from jobs.composer import chains, following, prerequisites, queries, retrying, submission
from jobs.composer.api import JobOut
from jobs.pages.responses import UserRequest
from scheduler.errors import Refused

router = Router(tags=["jobs"])


@router.post("jobs/{int:id}/submit", response={202: JobOut})
def submit_job(
    request: UserRequest, id: int, chain: bool = False, only_failed: bool = False
) -> Any:
    """`chain` submits all that is left to run of its chain; `only_failed`, its failed tasks."""
    job = queries.get_job(request.user, id)
    if chain and only_failed:
        raise Refused("Give chain or only_failed, not both.")
    if chain:
        submission.request_submit_chain(chains.still_to_run(prerequisites.chain_of(job)))
    elif only_failed:
        last = job.runs.filter(cluster=job.cluster).last()
        cluster = registry.get(job.cluster, request.user)
        tasks = retrying.failed_tasks(following.entry_of(last) if last else None, last, cluster)
        submission.request_submit(job, tasks)
    else:
        submission.request_submit(job)
    return Status(202, queries.get_job(request.user, id))


@router.post("jobs/{int:id}/stop", response={202: JobOut})
def stop_job(request: UserRequest, id: int) -> Any:
    submission.request_stop(queries.get_job(request.user, id))
    return Status(202, queries.get_job(request.user, id))
