"""Reads the manifest.yml that lies in a project, and keeps a job's form in step with it.

Whatever the user has not set in Jobdeck follows the manifest, which is read again for each submit.
"""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer import selectors
from jobs.composer.files import directories
from jobs.composer.job_templates import manifests, script_values
from jobs.composer.job_templates.manifests import Manifest
from jobs.composer.job_templates.script_values import ShellScript
from jobs.composer.models import Job, JobForm, Run, loaded_options, stored_options
from jobs.composer.parameters import declarations, script_block
from jobs.composer.parameters.form_values import FormValues
from jobs.composer.parameters.script_block import Values
from jobs.pages import non_utf8
from scheduler.model.errors import NotFound, Refused
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text_files import read_bytes

_DECLARES_A_FORM = re.compile(r"(?m)^parameters:")


@dataclass(frozen=True)
class ProjectManifest:
    """A manifest in a job's directory. All paths here begin at that directory."""

    path: str
    keys: Manifest

    @property
    def script(self) -> str:
        """The script that the manifest is for, or an empty string if it is for any."""
        named = non_utf8.native(self.keys.script)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), named))
        return normalize(beside) if named else ""

    @property
    def options(self) -> dict[str, Any]:
        """The manifest's options as they are stored, with `tasks_at_once` among them."""
        options = stored_options(self.keys.options)
        if self.keys.tasks_at_once:
            options["tasks_at_once"] = self.keys.tasks_at_once
        return {name: list(x) if isinstance(x, tuple) else x for name, x in options.items()}


def in_folder(folder: Folder, within: str = "", script: str = "") -> ProjectManifest | None:
    """Return the manifest in a folder of the project, if there is one that is meant for Jobdeck.

    Other tools use the same file name, so a file is refused only if it seems to declare a form, or
    if `script` reads the variables that it fails to give.
    """
    for name in manifests.FILE_NAMES:
        path = posixpath.join(within, name)
        try:
            found = ProjectManifest(path, manifests.read(folder, path))
        except NotFound:
            continue
        except Refused:
            if _DECLARES_A_FORM.search(_text_of(folder, path)):
                raise
            continue
        has_variables = any(each.variables for each in found.keys.unused)
        _refuse_mistakes(found, _text_of(folder, script) if has_variables else "")
        if _has_its_script(folder, found) or (found.keys.parameters and not found.keys.script):
            return found
        if found.keys.parameters:
            raise Refused(f"{path} is for {found.keys.script}, which is not in {folder.root}.")
    return None


def _refuse_mistakes(manifest: ProjectManifest, script_text: str) -> None:
    for each in manifest.keys.unused:
        if each.looks_like_a_mistake or each.is_needed_by(script_text):
            raise Refused(each.problem)


def _has_its_script(folder: Folder, manifest: ProjectManifest) -> bool:
    with suppress(Refused):  # Its path may lead out of the directory.
        return bool(manifest.script) and folder.exists(manifest.script)
    return False


def _text_of(folder: Folder, path: str) -> str:
    with suppress(Refused):
        return read_bytes(folder, path, settings.EDITOR_LIMIT_BYTES).decode(errors="replace")
    return ""


def for_script(folder: Folder, script: str) -> ProjectManifest | None:
    """Return the manifest beside the script or else at the top, unless it is for another script."""
    for within in dict.fromkeys([posixpath.dirname(script), ""]):
        if (found := in_folder(folder, within, script)) and found.script in ("", script):
            return found
    return None


def new_form(manifest: ProjectManifest, shell_script: ShellScript, own_folder: str) -> JobForm:
    """Return an unsaved form that has the manifest's defaults."""
    parameters = manifest.keys.parameters
    return JobForm(
        declared=[[*each] for each in declarations.as_manifest(parameters).items()],
        typed={each.name: each.default for each in parameters},
        is_array=bool(manifest.keys.options.array or shell_script.asks_for_array),
        own_folder=own_folder,
        manifest=non_utf8.portable(manifest.path),
        manifest_options=manifest.options,
    )


def current_form(job: Job, preparing: Run | None = None) -> JobForm:
    """Return the job's form, after bringing it and the job's options up to date with its manifest.

    While the job is in the queue, only the run that is being prepared does that. The run's options
    then change as the job's do.
    """
    form = script_values.form_of(job)
    if not form.manifest or (job.is_active and not preparing):
        return form
    path = non_utf8.native(form.manifest)
    try:
        manifest = ProjectManifest(path, manifests.read(directories.folder_of(job), path))
    except NotFound:
        directories.existing_folder_of(job)
        raise NotFound(
            f"The job's form comes from {path}, which is gone. Put it back, or make a new job."
        ) from None
    shell_script = script_values.shell_script_of(job)
    _refuse_mistakes(manifest, shell_script.text)
    if not manifest.keys.parameters:
        raise Refused(f"{path} no longer has parameters. Put them back, or make a new job.")
    wanted = new_form(manifest, shell_script, form.own_folder)
    if _as_declared(wanted) == _as_declared(form):
        return form

    cluster = registry.get(job.cluster, job.owner)
    with transaction.atomic():
        locked, before = selectors.lock(job), script_values.form_of(job)
        if locked.is_active and not preparing:
            return before
        form = _updated(before, wanted)
        if (form.typed, form.declared) != (before.typed, before.declared):
            form.saved_at = preparing.created_at if preparing else timezone.now()
        form.save()
        job.option_values = _followed_options(locked.option_values, before, form, cluster)
        Job.objects.filter(pk=job.pk).update(option_values=job.option_values)
    if preparing:
        preparing.option_values = _followed_options(preparing.option_values, before, form, cluster)
    return form


def _as_declared(form: JobForm) -> tuple[object, ...]:
    return form.declared, form.is_array, form.manifest_options


def _updated(before: JobForm, wanted: JobForm) -> JobForm:
    form = copy(before)
    form.declared, form.is_array = wanted.declared, wanted.is_array
    form.manifest_options = wanted.manifest_options
    form.chosen = [name for name in before.chosen if name in wanted.typed]
    form.typed = wanted.typed | {name: before.typed[name] for name in form.chosen}
    return form


def _followed_options(
    stored: Mapping[str, Any], before: JobForm, form: JobForm, cluster: Cluster
) -> dict[str, Any]:
    """Return the options with the manifest's changes, except to those that the user has changed."""
    old, new = dict(before.manifest_options), dict(form.manifest_options)
    old_limit, new_limit = (str(each.pop("tasks_at_once", "")) for each in (old, new))
    followed = {name for name in old | new if stored.get(name) == old.get(name)}
    options = loaded_options(
        {name: value for name, value in stored.items() if name not in followed}
        | {name: value for name, value in new.items() if name in followed}
    )
    old_size, size = (_sweep_size(each, cluster) for each in (before, form))
    if old_size or size:
        numbers, _, limit = options.array.partition("%")
        numbers = numbers if numbers and size == old_size else f"1-{size}"
        limit = new_limit if limit == old_limit or not old_size else limit
        array = f"{numbers}%{limit}".rstrip("%") if size else new.get("array", "")
        options = replace(options, array=array)
    return stored_options(options)


def _sweep_size(form: JobForm, cluster: Cluster) -> int:
    why_not = script_values.why_no_sweep(cluster, form.is_array)
    return script_values.sweep_size(FormValues(form.parameters, form.typed, why_not))


def with_values(job: Job, form: JobForm, shell_script: ShellScript) -> str:
    """Return the script with the form's values, for a job whose own script is never changed."""
    form_values = script_values.form_values_of(job, form)
    if form_values.problem:
        raise Refused(f"{form_values.problem} Correct it in Values.")
    cluster = registry.get(job.cluster, job.owner)
    return shell_script.with_values(form_values, cluster, form.own_folder)


def planned_tasks(job: Job) -> dict[int, Values]:
    """Return the swept values of each task that the job would have if it were submitted now."""
    shell_script = script_values.shell_script_of(job)
    if not JobForm.objects.filter(job=job).exclude(own_folder="").exists():
        return script_block.tasks_in(shell_script.text)
    return script_block.tasks_in(with_values(job, current_form(job), shell_script))
