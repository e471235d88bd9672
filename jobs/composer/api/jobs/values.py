"""The API's routes that read and change the values of a job's form."""

from typing import Any

from ninja import Field, Router, Schema
from pydantic import ConfigDict

from jobs import auditing
from jobs.composer import selectors
from jobs.composer.api.job_templates import ParameterOut
from jobs.composer.api.schemas import Values, as_typed
from jobs.composer.audit_subjects import job_action
from jobs.composer.files import own_folders
from jobs.composer.job_templates import project_manifests, script_values
from jobs.composer.models import Job, JobForm
from jobs.pages.responses import UserRequest

router = Router(tags=["jobs"])


class FormOut(Schema):
    parameters: list[ParameterOut]
    values: dict[str, str] = Field(description="As typed, with several on lines of their own")
    expanded: dict[str, list[str]] = Field(description="Each value that those stand for")
    task_count: int = Field(description="0 if the values make no sweep")
    problem: str = Field(description="Why the job cannot be submitted with these values")
    manifest: str = Field(description="The file in the job's directory that the form follows")
    inputs_folder: str = Field(description="Where uploads belong, within the job's directory")
    results_folder: str


class ValueChanges(Schema):
    model_config = ConfigDict(extra="forbid")

    values: Values = Field(description="Only the parameters that are named change")


@router.get("jobs/{int:id}/values", response=FormOut)
def get_values(request: UserRequest, id: int) -> Any:
    job = selectors.get_job(request.user, id)
    return _describe(job, project_manifests.current_form(job))


@router.patch("jobs/{int:id}/values", response=FormOut)
@job_action("Change values")
def change_values(request: UserRequest, id: int, changes: ValueChanges) -> Any:
    job, typed = selectors.get_job(request.user, id), as_typed(changes.values)
    form = project_manifests.current_form(job)
    form_values = script_values.form_values_of(job, form, {**form.typed, **typed})
    script_values.save_values(job, form, form_values, typed)
    auditing.done()
    return _describe(job, script_values.form_of(job))


def _describe(job: Job, form: JobForm) -> dict[str, Any]:
    form_values = script_values.form_values_of(job, form)
    return {
        "parameters": form.parameters,
        "values": form_values.typed,
        "expanded": {each.parameter.name: each.values for each in form_values.all},
        "task_count": script_values.sweep_size(form_values),
        "problem": form_values.problem,
        "manifest": form.manifest,
        "inputs_folder": own_folders.inputs_in(form.own_folder),
        "results_folder": own_folders.results_in(form.own_folder),
    }
