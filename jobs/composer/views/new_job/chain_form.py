"""The part of New Job that shows the steps of a chain's template, each with its form."""

from dataclasses import replace
from typing import Any

from django.http import QueryDict

from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.files import own_folders
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.script_values import FilledTemplate
from jobs.composer.job_templates.steps import Step
from jobs.composer.options import unsupported_options
from jobs.composer.options.fields import OptionFields
from jobs.composer.parameters import form_values
from jobs.composer.parameters.form_values import TypedValues
from jobs.pages.graphs.graph import CONDITIONS


def posted(template: Template, data: QueryDict) -> dict[str, TypedValues]:
    """Return the typed values of each step, by its key."""
    return {
        step.key: form_values.posted(step.manifest.parameters, data, _prefix(step))
        for step in template.steps
    }


def step_context(
    template: Template, step: Step, filled: FilledTemplate, cluster: Cluster
) -> dict[str, Any]:
    names = {each.key: each.manifest.name for each in template.steps}
    options = OptionFields(OptionFields.as_typed(step.manifest.options))
    return {
        "key": step.key,
        "name": step.manifest.name,
        "conditions": [f"“{names[key]}” {CONDITIONS[after]}" for key, after in step.after.items()],
        "options": [(options[name].label, value) for name, value in options.data.items()],
        "unsupported": unsupported_options.for_cluster(step.manifest.options, cluster),
        "form_values": filled.form_values,
        "fields": [replace(each, prefix=_prefix(step)) for each in filled.form_values.all],
        # Steps may share a directory, and their uploads may have the same names.
        "inputs_folder": f"{own_folders.INPUTS}/{step.key}",
    }


def _prefix(step: Step) -> str:
    return f"{step.key}-"
