"""The API's schemas for jobs, options and runs, and the field types that routes share."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from ninja import Field, Schema
from pydantic import (
    AfterValidator,
    ConfigDict,
    StrictBool,
    StrictFloat,
    StrictInt,
    StringConstraints,
    model_validator,
)

from jobs.composer.chains import prerequisites
from jobs.composer.copies.file_choice import NamedChoice
from jobs.composer.models import Job, Run
from jobs.composer.options import fields, unsupported_options
from jobs.composer.parameters.form_values import TypedValues
from jobs.composer.parameters.numbers import MAX_VALUES
from jobs.pages import non_utf8
from scheduler.model.dependencies import After
from scheduler.model.requests import JobOptions
from scheduler.model.states import State

Text = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Word = Annotated[str, StringConstraints(max_length=200, pattern=fields.ONE_WORD)]
Key = Annotated[int, Field(ge=1, lt=2**63)]
Line = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00\r\n]*$")]
Value = StrictBool | StrictInt | StrictFloat | Line
Values = dict[Word, Value | Annotated[list[Value], Field(max_length=MAX_VALUES)]]
Paths = Annotated[list[Text], Field(max_length=1000)]


def as_typed(values: Values) -> TypedValues:
    lists = {name: x if isinstance(x, list) else [x] for name, x in values.items()}
    return {name: "\n".join(map(str, each)) for name, each in lists.items()}


class Options(Schema):
    model_config = ConfigDict(extra="forbid")

    account: Word = ""
    queue: Word = ""
    time_limit_seconds: int | None = Field(None, gt=0, le=fields.MAX_SECONDS)
    nodes: int | None = Field(None, gt=0, le=fields.MAX_COUNT)
    cores: int | None = Field(None, gt=0, le=fields.MAX_COUNT)
    memory_bytes: int | None = Field(None, gt=0, le=fields.MAX_BYTES)
    gpus: int | None = Field(None, ge=0, le=fields.MAX_COUNT)
    array: Annotated[Text, AfterValidator(fields.clean_array)] = ""
    qos: Word = ""
    priority: int | None = Field(None, ge=-fields.MAX_COUNT, le=fields.MAX_COUNT)
    features: Annotated[str, StringConstraints(max_length=200, pattern=fields.FEATURES)] = ""
    parallel_environment: Word = ""
    disk_bytes: int | None = Field(None, gt=0, le=fields.MAX_BYTES)
    duration_category: Word = ""
    continue_times: int | None = Field(None, gt=0, le=fields.MAX_CONTINUE_TIMES)
    warning_seconds: int | None = Field(None, gt=0, le=fields.MAX_SECONDS)
    arguments: tuple[Text, ...] = Field((), max_length=100)
    script_arguments: tuple[Text, ...] = Field((), max_length=100)


class NewJob(Schema):
    model_config = ConfigDict(extra="forbid")

    template: Text | None = None
    copy_of: int | None = None
    path: Annotated[Text, StringConstraints(min_length=1)] | None = None
    entry: Key | None = Field(None, description="The key of a job of yours from a shell")
    in_place: bool = Field(False, description="With path or copy_of: run there, without a copy")
    name: Name | None = None
    cluster: Text = ""
    project: Key | None = Field(None, description="Left out, a copy is in its original's project")
    values: Values = Field(
        {}, description="By parameter of the form. A list, or a range of numbers, makes a sweep"
    )
    script: Text = Field("", description="With the path of a directory: the script within it")
    directory: Text = Field("", description="With the path of a script: where it is to run")
    leave_out: Paths = Field([], description="Files and folders that a copy does without")
    include: Paths = Field([], description="What a copy takes although it would be left out")

    @property
    def typed(self) -> TypedValues:
        return as_typed(self.values)

    @property
    def choice(self) -> NamedChoice:
        return NamedChoice(*([*map(non_utf8.native, x)] for x in (self.include, self.leave_out)))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.template, self.copy_of, self.path, self.entry].count(None) != 3:
            raise ValueError("give exactly one of template, copy_of, path and entry")
        has_directory = self.path is not None or self.copy_of is not None
        if self.values and self.entry is not None:
            raise ValueError("values go with template, path or copy_of")
        if self.in_place and not has_directory:
            raise ValueError("in_place goes with path or copy_of")
        if (self.script or self.directory) and self.path is None:
            raise ValueError("script and directory go with path")
        if (self.leave_out or self.include) and (self.in_place or not has_directory):
            raise ValueError("leave_out and include go with a copy of path or copy_of")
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
        None, max_length=prerequisites.MAX_PREREQUISITES
    )
    notifies: bool | None = Field(None, description="Tell me when a run ends")
    project: Key | None = Field(None, description="null takes the job out of its project")
    archived: bool | None = None

    @model_validator(mode="after")
    def _has_no_null(self) -> Self:
        for name in sorted(self.model_fields_set - {"project"}):
            if getattr(self, name) is None:
                raise ValueError(f"{name} cannot be null; leave it out to keep it as it is")
        return self


class NamedCondition(Schema):
    after: After
    name: str = Field(description="Of the earlier job")


class RunFields(Schema):
    number: int
    cluster: str
    directory: str
    scheduler_id: str | None
    state: State
    cause: str
    exit_code: int | None
    from_rescue: bool | None = Field(description="Of a DAG: whether it skipped the nodes done")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    options: JobOptions
    note: str


class RunOut(RunFields):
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
    values: dict[str, str] | None = Field(description="As typed into its form, if it has one")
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
    project: int | None = Field(validation_alias="project_id")
    archived: bool = Field(validation_alias="is_archived")
    created_at: datetime

    @staticmethod
    def resolve_values(job: Job) -> dict[str, str] | None:
        return job.form.typed if hasattr(job, "form") else None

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
    chain: list[int] = Field([], description="Only of a template with steps: each step's job")
    left_out: list[str] = Field(
        [], description="Only if files were copied: the environments not taken"
    )
    starts_after_dropped: list[NamedCondition] = Field(
        [], description="Only of a copy: the conditions that it cannot keep on another cluster"
    )
