"""The API's routes that submit and stop a job."""

from typing import Any

from ninja import Router, Status

from jobs.composer import selectors
from jobs.composer.api.schemas import JobOut
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import dependencies, prerequisites
from jobs.composer.dags import preparation as dag_preparation
from jobs.composer.runs import reruns, stopping, submission
from jobs.composer.runs.reruns import TaskFilter
from jobs.pages.responses import UserRequest
from scheduler.model.errors import Conflict, Refused

router = Router(tags=["jobs"])


@router.post("jobs/{int:id}/submit", response={202: JobOut})
@job_action("Submit")
def submit_job(
    request: UserRequest,
    id: int,
    chain: bool = False,
    only_failed: bool = False,
    only_unfinished: bool = False,
    rescue: bool | None = None,
) -> Any:
    """Submit the job.

    `chain` submits every job of its chain that is still to run. `only_failed` and `only_unfinished`
    submit only those tasks of an array. `rescue` says whether a DAG continues from its rescue
    file, and must be given if it has one.
    """
    job = selectors.get_job(request.user, id)
    if chain + only_failed + only_unfinished > 1:
        raise Refused("Give only one of chain, only_failed and only_unfinished.")
    if rescue is not None and (chain or only_failed or only_unfinished):
        raise Refused("Give rescue without chain, only_failed and only_unfinished.")
    if rescue is None and not chain and (found := dag_preparation.rescue_to_choose(job)):
        raise Conflict(f"{dag_preparation.described(found)} Give rescue=true or rescue=false.")
    if chain:
        submission.request_submit_chain(dependencies.still_to_run(prerequisites.chain_of(job)))
    elif only_failed or only_unfinished:
        task_filter = TaskFilter.FAILED if only_failed else TaskFilter.UNFINISHED
        reruns.request(job, reruns.numbers_of(job, task_filter))
    else:
        submission.request_submit(job, from_rescue=rescue)
    return Status(202, selectors.get_job(request.user, id))


@router.post("jobs/{int:id}/stop", response={202: JobOut})
@job_action("Stop")
def stop_job(request: UserRequest, id: int) -> Any:
    stopping.request_stop(selectors.get_job(request.user, id))
    return Status(202, selectors.get_job(request.user, id))
