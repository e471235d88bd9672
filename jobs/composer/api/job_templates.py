"""The API's routes that list templates with their parameters, and save a job or chain as one."""

from typing import Annotated, Any

from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict, StringConstraints

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.api.schemas import Key, Name, Text
from jobs.composer.job_templates import catalog, template_sources
from jobs.composer.job_templates.steps import Step
from jobs.composer.job_templates.template_sources import Origin
from jobs.composer.models import Job
from jobs.composer.own_templates import chain_saving, saving
from jobs.composer.parameters.declarations import Kind
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.dependencies import After
from scheduler.model.errors import NotFound

router = Router(tags=["jobs"])


class ParameterOut(Schema):
    name: str
    type: Kind = Field(validation_alias="kind")
    label: str
    help: str
    default: str
    min: float | None = Field(validation_alias="minimum")
    max: float | None = Field(validation_alias="maximum")
    choices: list[str]
    optional: bool = Field(validation_alias="is_optional")
    sweep: bool = Field(validation_alias="can_sweep")


class StepOut(Schema):
    key: str
    name: str = Field(validation_alias="manifest.name")
    directory: str
    script: str = Field(validation_alias="manifest.script")
    after: dict[str, After] = Field(description="Its conditions, by the key of the earlier step")
    parameters: list[ParameterOut] = Field(validation_alias="manifest.parameters")

    @staticmethod
    def resolve_directory(step: Step) -> str:
        return non_utf8.portable(step.directory)


class NewTemplate(Schema):
    model_config = ConfigDict(extra="forbid")

    job: Key
    chain: bool = Field(False, description="Save every job of its chain, each as a step")
    name: Name
    notes: Text = ""
    category: Annotated[Text, StringConstraints(max_length=200)] = ""
    folder: Text = Field("", description="The path of a shared folder that you have added")


class TemplateOut(Schema):
    id: str
    origin: Origin
    name: str = Field(validation_alias="manifest.name")
    notes: str = Field(validation_alias="manifest.notes")
    script: str = Field(validation_alias="manifest.script")
    categories: list[str] = Field(validation_alias="manifest.categories")
    parameters: list[ParameterOut] = Field(validation_alias="manifest.parameters")
    steps: list[StepOut] = Field(description="In order, if the template makes a chain")
    problem: str
    remarks: list[str] = Field(description="What Jobdeck has ignored or assumed in it")


@router.get("templates", response=Items[TemplateOut])
def list_templates(
    request: UserRequest, window: Query[Window], cluster: str = "", q: str = "", category: str = ""
) -> Any:
    templates = catalog.available_to(request.user).templates
    if cluster:
        chosen = registry.get(cluster, request.user)
        templates = [template for template in templates if template.suits(chosen)]
    return items([template for template in templates if template.matches(q, category)], window)


@router.post("templates", response={201: TemplateOut})
@auditing.action("Save template")
def save_template(request: UserRequest, new: NewTemplate) -> Any:
    """Save a job or its chain as a template, with the files that the dialog starts with."""
    job = selectors.get_job(request.user, new.job)
    auditing.about(audit_subjects.of_job(job))
    details: dict[str, Any] = new.model_dump(include={"name", "notes", "category"})
    source_id = _source_id(job, new.folder) if new.folder else ""
    if new.chain:
        saved = chain_saving.save(chain_saving.Chain(job), **details, source_id=source_id)
    else:
        saved = saving.save_job(job, **details, source_id=source_id)
    auditing.done(detail=f"As template {saved.id}")
    return Status(201, catalog.get(saved.id, request.user))


def _source_id(job: Job, path: str) -> str:
    """Return the id of the shared folder with this path, on the job's cluster if it is there."""
    folders = template_sources.shared_folders(job.owner)
    if not (found := [each for each in folders if each.path == path.rstrip("/")]):
        raise NotFound(f"{path} is not among your shared folders. Add it in the gallery first.")
    return max(found, key=lambda each: each.cluster == job.cluster).source_id
