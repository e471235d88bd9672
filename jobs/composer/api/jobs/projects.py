"""The API's routes that list, create, rename, measure and delete projects."""

from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from jobs import auditing
from jobs.composer import audit_subjects
from jobs.composer.api.schemas import Name
from jobs.composer.projects import disk_use, grouping, summaries
from jobs.composer.projects.summaries import Summary
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest

router = Router(tags=["projects"])


class ProjectName(Schema):
    model_config = ConfigDict(extra="forbid")

    name: Name


class ProjectOut(Schema):
    id: int = Field(validation_alias="project.pk")
    name: str = Field(validation_alias="project.name")
    created_at: datetime = Field(validation_alias="project.created_at")
    jobs: int = Field(description="How many jobs it has, with those that are archived")
    active_jobs: int
    archived_jobs: int
    core_hours: float = Field(validation_alias="core_time.hours")
    uncounted_runs: int = Field(
        validation_alias="core_time.uncounted_runs",
        description="How many runs used some time that is not known",
    )
    disk_bytes: int | None = Field(validation_alias="project.disk_bytes")
    disk_measured_at: datetime | None = Field(validation_alias="project.disk_measured_at")
    disk_problem: str = Field(
        validation_alias="project.disk_problem", description="Why disk_bytes may be too low"
    )
    measuring: bool = Field(description="Whether a new disk_bytes is on its way")

    @staticmethod
    def resolve_measuring(summary: Summary) -> bool:
        return summary.project.disk_requested_at is not None


@router.get("projects", response=Items[ProjectOut])
def list_projects(request: UserRequest, window: Query[Window]) -> Any:
    found = items(grouping.projects_of(request.user), window)
    return found | {"items": summaries.of_projects(found["items"])}


@router.post("projects", response={201: ProjectOut})
@auditing.action("New project")
def create_project(request: UserRequest, new: ProjectName) -> Any:
    project = grouping.create(request.user, new.name)
    auditing.done(audit_subjects.of_project(project))
    return Status(201, summaries.of_project(project))


@router.get("projects/{int:id}", response=ProjectOut)
def get_project(request: UserRequest, id: int) -> Summary:
    return summaries.of_project(grouping.get(request.user, id))


@router.patch("projects/{int:id}", response=ProjectOut)
@auditing.action("Rename project")
def rename_project(request: UserRequest, id: int, changes: ProjectName) -> Summary:
    project = grouping.get(request.user, id)
    auditing.about(audit_subjects.of_project(project), detail=f"Renamed from “{project.name}”")
    grouping.rename(project, changes.name)
    auditing.done(audit_subjects.of_project(project))
    return summaries.of_project(project)


@router.delete("projects/{int:id}", response={204: None})
@auditing.action("Delete project")
def delete_project(request: UserRequest, id: int) -> Any:
    """Delete the project. Its jobs stay, in no project."""
    project = grouping.get(request.user, id)
    grouping.delete(project)
    auditing.done(audit_subjects.of_project(project))
    return Status(204, None)


@router.post("projects/{int:id}/measure", response={202: ProjectOut})
@auditing.exempt("It only looks.")
def measure_project(request: UserRequest, id: int) -> Any:
    """Have the project's disk use measured again."""
    project = grouping.get(request.user, id)
    disk_use.request(project)
    return Status(202, summaries.of_project(project))
