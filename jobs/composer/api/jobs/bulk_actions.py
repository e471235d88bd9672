"""The API's route that submits, moves, archives or deletes many jobs together."""

from typing import Any, Literal, Self

from django.contrib.auth.models import User
from ninja import Field, Router, Schema
from pydantic import ConfigDict, model_validator

from jobs import auditing
from jobs.composer import audit_subjects
from jobs.composer.api.schemas import Key, Text
from jobs.composer.bulk import deleting, organising, plans, submitting
from jobs.composer.bulk.plans import Plan
from jobs.composer.jobs import listing
from jobs.composer.jobs.listing import JobFilter, ProjectKey
from jobs.composer.projects import grouping
from jobs.pages.responses import UserRequest
from scheduler.model.states import State

router = Router(tags=["jobs"])
AUDITED_AS = {
    "submit": "Submit",
    "move": "Move to project",
    "archive": "Archive job",
    "unarchive": "Unarchive job",
    "delete": "Delete job",
}


class ChosenByFilter(Schema):
    model_config = ConfigDict(extra="forbid")

    q: Text = ""
    state: State | None = None
    project: ProjectKey | None = None
    archived: bool | None = None


class JobAction(Schema):
    model_config = ConfigDict(extra="forbid")

    action: Literal["submit", "move", "archive", "unarchive", "delete"]
    jobs: list[Key] | None = Field(None, max_length=plans.MAX_JOBS)
    filter: ChosenByFilter | None = Field(None, description="As in GET jobs; {} is all your jobs")
    project: Key | None = Field(None, description="With move: the project, or null for none")
    files: bool = Field(False, description="With delete: remove the jobs' directories too")
    dry_run: bool = Field(False, description="Say what would be done, and do nothing")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.jobs is None) == (self.filter is None):
            raise ValueError("give exactly one of jobs and filter")
        if (self.action == "move") != ("project" in self.model_fields_set):
            raise ValueError("move needs project, and no other action takes it")
        if self.files and self.action != "delete":
            raise ValueError("files goes with delete")
        return self


class ChosenJob(Schema):
    id: int
    name: str


class JobWithReason(ChosenJob):
    reason: str


class DeletedFiles(Schema):
    directories: list[str]
    disk_bytes: int | None = Field(description="Measured only in a dry run")
    disk_problem: str = Field(description="Why disk_bytes may be too low")
    kept: list[JobWithReason] = Field(description="The jobs whose files stay")


class JobActionOut(Schema):
    jobs: list[ChosenJob] = Field(description="The jobs that are acted on, in order")
    skipped: list[JobWithReason]
    files: DeletedFiles | None = Field(description="Only of a delete with files")


@router.post("job-actions", response=JobActionOut)
@auditing.action("Act on jobs")
def act_on_jobs(request: UserRequest, order: JobAction) -> Any:
    """Act on many jobs. Workers finish the submits and the deletions after the answer."""
    auditing.about(action=AUDITED_AS[order.action])
    user, files = request.user, None
    project = grouping.get(user, order.project) if order.project else None
    plan = _plan(user, order)
    if order.files:
        files = _describe_files(user, plan, measure=order.dry_run)
    if order.dry_run:
        auditing.skip()
    elif order.action == "submit":
        plan = submitting.perform(plan)
    elif order.action == "delete":
        plan = deleting.perform(user, plan, {job.pk for job in plan.jobs if order.files})
    elif order.action == "move":
        plan = organising.move(user, plan, project)
        audit_subjects.record_move(plan.jobs, project)
    else:
        plan = organising.archive(user, plan, archived=order.action == "archive")
        auditing.done(*map(audit_subjects.of_job, plan.jobs))
    if not plan.jobs:
        auditing.refused("It applied to none of the jobs.")
    return {"jobs": plan.jobs, "skipped": plan.skipped, "files": files}


def _plan(user: User, order: JobAction) -> Plan:
    if order.filter:
        wanted = JobFilter(**order.filter.model_dump(exclude_none=True))
        chosen = plans.of_matching(listing.matching(user, wanted))
    else:
        chosen = plans.of_keys(user, order.jobs or [])
    match order.action:
        case "submit":
            return submitting.plan(chosen)
        case "delete":
            return deleting.plan(chosen)
        case "move":
            return chosen
    return organising.plan_archive(chosen, archived=order.action == "archive")


def _describe_files(user: User, plan: Plan, *, measure: bool) -> dict[str, Any]:
    files = deleting.files_of(user, plan.jobs)
    use = deleting.measure(user, files) if measure else None
    return {
        "directories": sorted(path for _, path in files.places),
        "disk_bytes": use and use.size,
        "disk_problem": use.problem if use else "",
        "kept": [{"id": job.pk, "name": job.name, "reason": why} for job, why in files.kept],
    }
