"""Creates, changes and deletes the templates that users keep on a cluster, alone or as a group."""

import posixpath
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.contrib.auth.models import User
from django.utils.text import slugify

from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.checks import previews
from jobs.composer.copies import file_choice
from jobs.composer.copies.contents import JobContents
from jobs.composer.copies.file_choice import PostedChoice
from jobs.composer.files import directories
from jobs.composer.job_templates import catalog, manifests, template_sources
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.manifests import StartIn
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.models import Job, JobForm
from jobs.composer.options.fields import OptionFields
from jobs.composer.own_templates import readers
from jobs.composer.parameters import declarations
from jobs.pages import non_utf8
from scheduler.adapters.declarations import Feature
from scheduler.model.errors import NotFound, Refused
from scheduler.workspace.folder import Folder, is_within, renamed


def get(template_id: str, user: User) -> Template:
    """Return a template that the user may edit, or refuse."""
    template = catalog.get(template_id, user)
    if not template.is_editable:
        raise Refused("Only your own templates can be changed. Save a job as a template first.")
    return template


@dataclass(frozen=True)
class SavedTemplate:
    id: str
    secrets_left: list[str]  # These secrets were left out of folders that the user ticked.


def destination_for(job: Job, source_id: str) -> TemplateSource:
    """Return the template source to save the job in, by default its owner's own templates."""
    if (destination := template_sources.find(source_id or job.cluster, job.owner)) is None:
        raise NotFound("That folder is no longer among your shared folders.")
    return destination


def connection_of(job: Job, destination: TemplateSource) -> Connection:
    return connections.connect(destination.cluster_id, job.owner)


def is_on_same_machine(job: Job, destination: TemplateSource) -> bool:
    return directories.folder_of(job).files is destination.folder.files


def save_job(
    job: Job,
    *,
    name: str,
    notes: str,
    category: str = "",
    source_id: str = "",
    choice: PostedChoice | None = None,
    open_to_group: bool = False,
) -> SavedTemplate:
    """Make a template of the job's chosen files, its options and its form."""
    destination = destination_for(job, source_id)
    is_shared = destination.origin is Origin.GROUP
    contents = JobContents(job, is_same_machine=is_on_same_machine(job, destination))
    chosen = file_choice.files_to_save(contents, choice)
    manifest = {"name": name, "notes": notes, "category": category, **manifest_keys_of(job)}
    label = new_label(name)
    target = destination.folder.subfolder(label)
    # Most home directories are private, and choosing a shared folder is a decision to take the job
    # out of one.
    with directories.new_copy(
        target, contents.folder, chosen.entries, job.script_path, ignore_parents=is_shared
    ) as copy:
        write_manifest(copy.draft, manifest, [job.script_path])
    if open_to_group and is_shared:
        readers.open_to_group(connection_of(job, destination), target)
    return SavedTemplate(destination.prefix + label, chosen.secrets_left)


def new_label(name: str) -> str:
    """Return a name for the directory of a new template."""
    return f"{slugify(name)[:40] or 'template'}-{secrets.token_hex(2)}"


def write_manifest(draft: Folder, keys: dict[str, Any], scripts: Iterable[str]) -> None:
    """Write a new manifest. It repeats the scripts' values, so it is no more open than they are."""
    mode = 0o666
    for script in scripts:
        with suppress(Refused):
            mode &= draft.stat(script).mode
    draft.write(manifests.FILE_NAMES[0], [], mode=mode | 0o600)
    manifests.rewrite(draft, keys)


def values_of(job: Job) -> list[tuple[str, str]]:
    """Return the labels and values of the job's form, which a template keeps as its defaults."""
    form = JobForm.objects.filter(job=job).first()
    return [(each.label, form.typed[each.name]) for each in form.parameters] if form else []


def manifest_keys_of(job: Job) -> dict[str, Any]:
    """Return the manifest keys that reproduce the job's script, options and form.

    The job's values become the defaults. A sweep's array range is left out, because a new job
    derives it from those values.
    """
    form = JobForm.objects.filter(job=job).first()
    is_sweep = form and form.is_swept
    options = replace(job.options, array="") if is_sweep else job.options
    declared = (
        [replace(each, default=form.typed[each.name]) for each in form.parameters] if form else []
    )
    start_in = StartIn.SCRIPT if job.starts_beside_script else StartIn.JOB
    return {
        "script": job.script,
        "start_in": start_in.value if "/" in job.script else "",
        "requires": [each.value for each in _features_used_by(job, options.array)],
        "options": OptionFields.as_typed(options),
        "parameters": declarations.as_manifest(declared),
        "tasks_at_once": job.options.array.partition("%")[2] if is_sweep else "",
    }


def _features_used_by(job: Job, array: str) -> Iterator[Feature]:
    asked = previews.preview(job).reading.asked
    if array or asked.array:
        yield Feature.ARRAYS
    if (job.options.nodes or asked.nodes or 1) > 1:
        yield Feature.MULTI_NODE


def follow_rename(template: Template, path: str, new_path: str) -> None:
    if template.steps:
        _follow_rename_in_steps(template, path, new_path)
    elif script := renamed(non_utf8.native(template.manifest.script), path, new_path):
        manifests.rewrite(template.folder, {"script": non_utf8.portable(script)})


def _follow_rename_in_steps(template: Template, path: str, new_path: str) -> None:
    declared: Any = template.manifest.steps
    moved = {}
    for step in template.steps:
        directory = renamed(step.directory, path, new_path) or step.directory
        script = renamed(step.script_path, path, new_path)
        if script and (not directory or is_within(script, directory)):
            places = {"directory": directory, "script": posixpath.relpath(script, directory or ".")}
            given = {key: non_utf8.portable(place) for key, place in places.items() if place}
            moved[step.key] = declared[step.key] | given
    if moved:
        manifests.rewrite(template.folder, {"steps": declared | moved})


def get_to_delete(template_id: str, user: User) -> Template:
    """Return a template that may be deleted, and refuse a shared one without a manifest.

    Any folder can be added as a shared folder, so a directory in it may be someone's work.
    """
    template = get(template_id, user)
    if template.origin is Origin.GROUP and not any(
        map(template.folder.exists, manifests.FILE_NAMES)
    ):
        raise Refused(
            f"{template.folder.root} has no manifest.yml, so it may be more than a template. "
            "Delete it from a shell."
        )
    return template


def delete(template: Template, user: User) -> None:
    directories.refuse_if_in_use(non_utf8.readable(template.folder.root), user)
    template.folder.files.remove(template.folder.root)
