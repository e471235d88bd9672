"""The API's route that lists templates with their parameters."""

from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.clusters.config import registry
from jobs.composer.job_templates import catalog
from jobs.composer.job_templates.template_sources import Origin
from jobs.composer.parameters.declarations import Kind
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest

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


class TemplateOut(Schema):
    id: str
    origin: Origin
    name: str = Field(validation_alias="manifest.name")
    notes: str = Field(validation_alias="manifest.notes")
    script: str = Field(validation_alias="manifest.script")
    categories: list[str] = Field(validation_alias="manifest.categories")
    parameters: list[ParameterOut] = Field(validation_alias="manifest.parameters")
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
