"""The API's routes that list, create, change and delete jobs."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Prefetch
from ninja import Query, Router, Status

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, selectors
from jobs.composer.api.schemas import JobChanges, JobOut, NewJob, NewJobOut, Prerequisite
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import prerequisites
from jobs.composer.job_templates import catalog
from jobs.composer.job_templates.catalog import Template
from jobs.composer.jobs import (
    chain_creation,
    creation,
    deletion,
    editing,
    existing_directories,
    listing,
)
from jobs.composer.jobs.listing import JobFilter, ProjectKey, Sort
from jobs.composer.models import Job, Project, Run
from jobs.composer.options import unsupported_options
from jobs.composer.output import origins
from jobs.composer.projects import grouping
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused
from scheduler.model.states import State

router = Router(tags=["jobs"])


@router.get("jobs", response=Items[JobOut])
def list_jobs(
    request: UserRequest,
    window: Query[Window],
    q: str = "",
    state: State | None = None,
    project: ProjectKey | None = None,
    archived: bool | None = None,
    sort: Sort = "",
) -> Any:
    runs = Prefetch("runs", Run.objects.defer("script_text"))
    wanted = JobFilter(q=q, state=state or "", project=project, archived=archived)
    found = listing.in_order(listing.matching(request.user, wanted), sort)
    return items(found.prefetch_related(runs, "form", "prerequisites"), window)


@router.post("jobs", response={201: NewJobOut}, exclude_unset=True)
@auditing.action("New job")
def create_job(request: UserRequest, new: NewJob) -> Any:
    user, name = request.user, new.name or ""
    project = grouping.get(user, new.project) if new.project else None
    if new.template is not None:
        template = catalog.get(new.template, user)
        if template.steps:
            return Status(201, _create_chain(user, template, new, project))
        job = creation.from_template(
            user, template, name=name, cluster_id=new.cluster, typed=new.typed
        )
    elif new.copy_of is not None:
        original = selectors.get_job(user, new.copy_of)
        auditing.about(detail=f"Copy of “{original.name}”", action="Copy job")
        job = creation.from_job(
            original,
            name=name,
            cluster_id=new.cluster,
            in_place=new.in_place,
            choice=new.choice,
            typed=new.typed,
        )
        _, dropped = prerequisites.for_copy(original, job.cluster)
        job.starts_after_dropped = dropped  # type: ignore[attr-defined]
    elif new.entry is not None:
        viewer = Viewer(user)
        entry = lookup.own(viewer, new.entry)
        if new.cluster not in ("", entry.cluster):
            raise Refused(
                f"A job made from an entry is on that entry's cluster, {entry.cluster}. "
                "Leave cluster out, and move the job afterwards."
            )
        job = origins.adopt(entry, viewer, name)
    else:
        connection = connections.connect(new.cluster or creation.default_cluster(user).id, user)
        existing = existing_directories.find(
            connection, new.path or "", script=new.script, directory=new.directory
        )
        job = creation.from_directory(
            user, existing, copy=not new.in_place, name=name, choice=new.choice, typed=new.typed
        )
    if "project" in new.model_fields_set:
        grouping.add_new_job(job, project)
    auditing.done(audit_subjects.of_new_job(job))
    return Status(201, job)


def _create_chain(user: User, template: Template, new: NewJob, project: Project | None) -> Job:
    """Create the jobs of a template's steps, and return the last, with the ids of all."""
    jobs = chain_creation.from_template(
        user,
        template,
        name=new.name or "",
        cluster_id=new.cluster,
        typed=chain_creation.values_by_step(template, new.typed),
        project=project,
    )
    auditing.done(*map(audit_subjects.of_job, jobs))
    jobs[-1].chain = [job.pk for job in jobs]  # type: ignore[attr-defined]
    return jobs[-1]


@router.get("jobs/{int:id}", response=JobOut)
def get_job(request: UserRequest, id: int) -> Job:
    return selectors.get_job(request.user, id)


@router.patch("jobs/{int:id}", response=JobOut)
@job_action("Change options")
def change_job(request: UserRequest, id: int, changes: JobChanges) -> Job:
    job = selectors.get_job(request.user, id)
    options = changes.options.model_dump(exclude_unset=True) if changes.options else {}
    if options:
        cluster = registry.get(changes.cluster or job.cluster, request.user)
        unsupported_options.refuse_new(job, options, cluster)
    wanted = None
    if changes.starts_after is not None:
        wanted = [
            (After(each.after), _find_earlier_job(each, request)) for each in changes.starts_after
        ]
    change = editing.Change(
        name=changes.name,
        script=changes.script,
        cluster=changes.cluster,
        options=options,
        starts_after=wanted,
        notifies=changes.notifies,
        is_archived=changes.archived,
        changes_project="project" in changes.model_fields_set,
        project_id=changes.project,
    )
    editing.update(job, change)
    audit_subjects.record_change(job, change.applied_to(job))
    return selectors.get_job(request.user, id)


def _find_earlier_job(named: Prerequisite, request: UserRequest) -> prerequisites.EarlierJob:
    if named.job:
        return selectors.get_job(request.user, named.job)
    entry = lookup.own(Viewer(request.user), named.entry or 0)
    if entry.batch_id:
        raise Refused(
            f"{entry.scheduler_id} is a task, and a job can wait only for a whole array or batch. "
            f"Give its key, {entry.batch_id}."
        )
    return entry


@router.delete("jobs/{int:id}", response={204: None})
@job_action("Delete job")
def delete_job(request: UserRequest, id: int, files: bool = False) -> Any:
    deletion.delete(selectors.get_job(request.user, id), files=files)
    return Status(204, None)
