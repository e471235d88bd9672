from datetime import datetime
from typing import Annotated, Any, Literal, Self

from django.db.models import Prefetch
from django.http import HttpResponseBase
from django.urls import register_converter
from django.urls.converters import PathConverter
from ninja import Field, Query, Router, Schema, Status
from pydantic import (
    AfterValidator,
    ConfigDict,
    StrictBool,
    StrictFloat,
    StrictInt,
    StringConstraints,
    model_validator,
)

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import file_action, job_action
from jobs.composer.chains import prerequisites
from jobs.composer.files import directories, transfers
from jobs.composer.job_templates import catalog
from jobs.composer.jobs import creation, deletion, editing
from jobs.composer.models import Job, Run
from jobs.composer.options import forms, unsupported_options
from jobs.composer.output import origins
from jobs.composer.parameters.answers import Typed
from jobs.composer.parameters.numbers import MOST_VALUES
from jobs.pages import names
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions
from scheduler.model.states import State

router = Router(tags=["jobs"])

Text = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Word = Annotated[str, StringConstraints(max_length=200, pattern=forms.ONE_WORD)]
Key = Annotated[int, Field(ge=1, lt=2**63)]
Line = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00\r\n]*$")]
Value = StrictBool | StrictInt | StrictFloat | Line
RAW_BYTES = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


class FilePath(PathConverter):
    regex = r"[\s\S]+"  # Django's own stops at a newline, which a file's name may have


register_converter(FilePath, "file_path")


class Options(Schema):
    model_config = ConfigDict(extra="forbid")

    account: Word = ""
    queue: Word = ""
    time_limit_seconds: int | None = Field(None, gt=0, le=forms.LONGEST_SECONDS)
    nodes: int | None = Field(None, gt=0, le=forms.MOST)
    cores: int | None = Field(None, gt=0, le=forms.MOST)
    memory_bytes: int | None = Field(None, gt=0, le=forms.LARGEST_BYTES)
    gpus: int | None = Field(None, ge=0, le=forms.MOST)
    array: Annotated[Text, AfterValidator(forms.clean_array)] = ""
    qos: Word = ""
    priority: int | None = Field(None, ge=-forms.MOST, le=forms.MOST)
    features: Annotated[str, StringConstraints(max_length=200, pattern=forms.FEATURES)] = ""
    parallel_environment: Word = ""
    disk_bytes: int | None = Field(None, gt=0, le=forms.LARGEST_BYTES)
    duration_category: Word = ""
    arguments: tuple[Text, ...] = Field((), max_length=100)
    script_arguments: tuple[Text, ...] = Field((), max_length=100)


class NewJob(Schema):
    model_config = ConfigDict(extra="forbid")

    template: Text | None = None
    copy_of: int | None = None
    path: Annotated[Text, StringConstraints(min_length=1)] | None = None
    entry: Key | None = Field(None, description="The key of a job of yours from a shell")
    in_place: bool = Field(False, description="With path: run it where it is, without a copy")
    name: Name | None = None
    cluster: Text = ""
    values: dict[Word, Value | Annotated[list[Value], Field(max_length=MOST_VALUES)]] = Field(
        {}, description="With template: by parameter. A list, or a range of numbers, makes a sweep"
    )

    @property
    def typed(self) -> Typed:
        lists = {name: x if isinstance(x, list) else [x] for name, x in self.values.items()}
        return {name: "\n".join(map(str, each)) for name, each in lists.items()}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.template, self.copy_of, self.path, self.entry].count(None) != 3:
            raise ValueError("give exactly one of template, copy_of, path and entry")
        if self.values and self.template is None:
            raise ValueError("values go with template")
        if self.in_place and self.path is None:
            raise ValueError("in_place goes with path")
        return self


class Prerequisite(Schema):
    model_config = ConfigDict(extra="forbid")

    after: Literal[After.SUCCESS, After.END, After.FAILURE] = After.SUCCESS
    job: Key | None = None
    entry: Key | None = Field(None, description="The key of a job of yours from a shell")

    @model_validator(mode="after")
    def _names_one_job(self) -> Self:
        if (self.job is None) == (self.entry is None):
            raise ValueError("give exactly one of job and entry")
        return self


class JobChanges(Schema):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = None
    cluster: Annotated[Text, StringConstraints(min_length=1)] | None = None
    script: Text | None = None
    options: Options | None = Field(None, description="Only the options that are named change")
    starts_after: list[Prerequisite] | None = Field(
        None, max_length=prerequisites.MOST_PREREQUISITES
    )
    notifies: bool | None = Field(None, description="Tell me when a run ends")

    @model_validator(mode="after")
    def _has_no_null(self) -> Self:
        for name in sorted(self.model_fields_set):
            if getattr(self, name) is None:
                raise ValueError(f"{name} cannot be null; leave it out to keep it as it is")
        return self


class NamedCondition(Schema):
    after: After
    name: str = Field(description="Of the earlier job")


class RunOut(Schema):
    number: int
    cluster: str
    directory: str
    scheduler_id: str | None
    state: State
    cause: str
    exit_code: int | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_scheduler_id(run: Run) -> str | None:
        return run.scheduler_id or None


class JobOut(Schema):
    id: int
    name: str
    cluster: str
    directory: str
    script: str
    options: JobOptions
    unsupported_options: list[str] = Field(
        description="The options that are set, but that the cluster's scheduler lacks"
    )
    state: State
    scheduler_id: str | None
    cause: str
    exit_code: int | None
    problem: str = Field(description="Why the last submit did not happen")
    runs: list[RunOut]
    starts_after: list[Prerequisite]
    starts_after_gone: list[NamedCondition] = Field(
        description="Conditions on jobs that are gone. Set starts_after before you submit"
    )
    notifies: bool
    created_at: datetime

    @staticmethod
    def resolve_starts_after(job: Job) -> list[dict[str, object]]:
        return [
            {"after": After(each.after), "job": each.earlier_job_id, "entry": each.earlier_entry_id}
            for each in job.prerequisites.all()
            if not each.is_gone
        ]

    @staticmethod
    def resolve_starts_after_gone(job: Job) -> list[Any]:
        return [each for each in job.prerequisites.all() if each.is_gone]

    @staticmethod
    def resolve_unsupported_options(job: Job) -> list[str]:
        return [each.name for each in unsupported_options.of_job(job)]

    @staticmethod
    def resolve_scheduler_id(job: Job) -> str | None:
        return (job.current_run and job.current_run.scheduler_id) or None

    @staticmethod
    def resolve_cause(job: Job) -> str:
        return job.deciding_run.cause if job.deciding_run else ""

    @staticmethod
    def resolve_exit_code(job: Job) -> int | None:
        return job.deciding_run.exit_code if job.deciding_run else None


class NewJobOut(JobOut):
    starts_after_dropped: list[NamedCondition] = Field(
        [], description="Only of a copy: the conditions that it cannot keep on another cluster"
    )


@router.get("jobs", response=Items[JobOut])
def list_jobs(
    request: UserRequest, window: Query[Window], q: str = "", state: State | None = None
) -> Any:
    runs = Prefetch("runs", Run.objects.defer("script_text"))
    found = selectors.search(request.user, q, state or "")
    return items(found.prefetch_related(runs, "prerequisites"), window)


@router.post("jobs", response={201: NewJobOut}, exclude_unset=True)
@auditing.action("New job")
def create_job(request: UserRequest, new: NewJob) -> Any:
    user, name = request.user, new.name or ""
    if new.template is not None:
        template = catalog.get(new.template, user)
        job = creation.from_template(
            user, template, name=name, cluster_id=new.cluster, typed=new.typed
        )
    elif new.copy_of is not None:
        original = selectors.get_job(user, new.copy_of)
        auditing.about(detail=f"Copy of “{original.name}”", action="Copy job")
        job = creation.from_job(original, name=name, cluster_id=new.cluster)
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
        job = creation.from_directory(
            user, new.path or "", copy=not new.in_place, name=name, cluster_id=new.cluster
        )
    auditing.done(audit_subjects.of_new_job(job))
    return Status(201, job)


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
        wanted = [(After(each.after), _earlier(each, request)) for each in changes.starts_after]
    change = editing.Change(
        name=changes.name,
        script=changes.script,
        cluster=changes.cluster,
        options=options,
        starts_after=wanted,
        notifies=changes.notifies,
    )
    editing.update(job, change)
    audit_subjects.changed(job, change.applied_to(job))
    return selectors.get_job(request.user, id)


def _earlier(named: Prerequisite, request: UserRequest) -> prerequisites.Earlier:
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


@router.get(
    "jobs/{int:id}/files/{file_path:path}",
    openapi_extra={"responses": {200: {"description": "The file", **RAW_BYTES}}},
)
def download_file(request: UserRequest, id: int, path: str) -> HttpResponseBase:
    folder = directories.folder_of(selectors.get_job(request.user, id))
    return transfers.download(folder, names.native(path))


@router.put(
    "jobs/{int:id}/files/{file_path:path}",
    response={204: None},
    openapi_extra={"requestBody": RAW_BYTES},
)
@file_action("Write file")
def upload_file(request: UserRequest, id: int, path: str) -> Any:
    folder = directories.folder_of(selectors.get_job(request.user, id))
    transfers.upload(request, folder, names.native(path))
    auditing.done()
    return Status(204, None)


@router.delete("jobs/{int:id}/files/{file_path:path}", response={204: None})
@file_action("Delete file")
def delete_file(request: UserRequest, id: int, path: str) -> Any:
    directories.folder_of(selectors.get_job(request.user, id)).remove(names.native(path))
    auditing.done()
    return Status(204, None)
