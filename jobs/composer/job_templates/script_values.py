"""Writes a form's values into the script of a new job, or of a job whose values are changed."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.files import directories, own_folders
from jobs.composer.job_templates.catalog import Template
from jobs.composer.models import Job, JobForm, stored_options
from jobs.composer.parameters import declarations, script_block
from jobs.composer.parameters.declarations import Kind
from jobs.composer.parameters.form_values import FormValues, TypedValues
from jobs.pages import non_utf8
from scheduler.adapters.declarations import Feature
from scheduler.model.errors import Conflict, NotFound, Refused
from scheduler.model.requests import JobOptions
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text_files import read_job_script

IS_AN_ARRAY = "This template is an array already, so it cannot make a sweep."


@dataclass(frozen=True)
class ShellScript:
    """The shell script that gets the values.

    It is the job's script, or the one that the job's submit file runs.
    """

    path: str
    text: str  # Bytes that are not UTF-8 are kept as surrogates.
    asks_for_array: bool

    def with_values(self, form_values: FormValues, cluster: Cluster, own_folder: str = "") -> str:
        lines = script_block.build_block(
            form_values.values,
            cluster.adapter_class.dialect.task_id,
            own_folders.results_in(own_folder),
        )
        return script_block.insert_block(self.text, self.path, lines)


def find_shell_script(script: str, cluster: Cluster, read: Callable[[str], str]) -> ShellScript:
    if not script:
        raise Refused("There is no script to take the values.")
    text = read(script)
    reading = cluster.adapter_class.read_script(non_utf8.readable(text))
    if reading.program:
        script = normalize(reading.program)
        text = read(script)
    return ShellScript(script, text, bool(reading.asked.array))


def text_of(folder: Folder, path: str) -> str:
    script = read_job_script(folder, path, settings.EDITOR_LIMIT_BYTES)
    return script.data.decode(errors="surrogateescape")


def why_no_sweep(cluster: Cluster, is_array: bool) -> str:
    if Feature.ARRAYS not in cluster.adapter_class.features():
        return f"{cluster.title} has no arrays, which a sweep needs."
    return IS_AN_ARRAY if is_array else ""


class FilledTemplate:
    """A template prepared for one cluster, with the values that were typed into its form."""

    def __init__(self, template: Template, cluster: Cluster, typed: TypedValues) -> None:
        self.template, self.cluster = template, cluster
        self._starter = template.starter(cluster)
        self.script = self._starter.script
        declared = template.manifest.parameters
        self._shell_script = (
            find_shell_script(non_utf8.native(self.script), cluster, self.read)
            if declared
            else None
        )
        self._is_array = bool(
            template.manifest.options.array
            or (self._shell_script and self._shell_script.asks_for_array)
        )
        self.form_values = FormValues(declared, typed, why_no_sweep(cluster, self._is_array))

    def read(self, path: str) -> str:
        return self._starter.files.get(path) or text_of(self.template.folder, path)

    @cached_property
    def files(self) -> Mapping[str, str]:
        """The texts of the files that are generated instead of copied, by name."""
        if self._shell_script is None:
            return self._starter.files
        filled = self._shell_script.with_values(self.form_values, self.cluster)
        return {**self._starter.files, self._shell_script.path: filled}

    def options(self, chosen: JobOptions) -> JobOptions:
        """Return the chosen options, with the array range that a sweep needs."""
        if not self.form_values.swept:
            return chosen
        limit = self.template.manifest.tasks_at_once
        return replace(
            chosen, array=f"1-{self.form_values.task_count}{f'%{limit}' if limit else ''}"
        )

    def form(self) -> JobForm | None:
        """Return an unsaved copy of the form for the new job to keep, if the template has one."""
        declared = list(declarations.as_manifest(self.template.manifest.parameters).items())
        if not declared:
            return None
        return JobForm(declared=declared, typed=self.form_values.typed, is_array=self._is_array)


def with_array(
    options: JobOptions, form_values: FormValues, tasks_at_once: int | None
) -> JobOptions:
    """Return the options with the range that the values need, keeping a limit such as %10."""
    limit = options.array.partition("%")[2] if options.array else str(tasks_at_once or "")
    array = f"1-{form_values.task_count}%{limit}".rstrip("%")
    return replace(options, array=array if form_values.swept else "")


def sweep_size(form_values: FormValues) -> int:
    """Return the number of the sweep's tasks, or 0 if the values make no sweep."""
    return form_values.task_count if form_values.swept else 0


def form_of(job: Job) -> JobForm:
    if form := JobForm.objects.filter(job=job).first():
        return form
    raise NotFound("This job has no form. A template or a manifest.yml gives one.")


def form_values_of(job: Job, form: JobForm, typed: TypedValues | None = None) -> FormValues:
    why_not = why_no_sweep(registry.get(job.cluster, job.owner), form.is_array)
    return FormValues(form.parameters, typed or form.typed, why_not)


def shell_script_of(job: Job) -> ShellScript:
    folder = directories.existing_folder_of(job)
    cluster = registry.get(job.cluster, job.owner)
    return find_shell_script(job.script_path, cluster, lambda path: text_of(folder, path))


def why_not_change(job: Job) -> str:
    # On some schedulers a task reads the script only when it starts.
    return "Values cannot be changed while the job is in the queue." if job.is_active else ""


def save_values(job: Job, form: JobForm, form_values: FormValues, given: Collection[str]) -> None:
    """Save values that were worked out from `form`, unless the form has been saved again since.

    `given` names the parameters whose values the user has just given.
    """
    if reason := why_not_change(job):
        raise Conflict(reason)
    if form_values.problem:
        raise Refused(form_values.problem)
    if form.own_folder:
        earlier_count = sweep_size(form_values_of(job, form))
        connection = connections.connect(job.cluster, job.owner)
        own_folders.make(connection, job.directory, form.own_folder)
    else:
        earlier_count = len(script_block.tasks_in(_write_values(job, form_values).text))
    with transaction.atomic():
        options, now = selectors.lock(job).options, timezone.now()
        # A range that was narrowed in Job Options is kept as long as the number of tasks is the
        # same.
        count = sweep_size(form_values)
        if earlier_count != count or (count and not options.array):
            options = with_array(options, form_values, form.manifest_options.get("tasks_at_once"))
        unchanged = JobForm.objects.filter(job=job, saved_at=form.saved_at)
        chosen = sorted({*form.chosen, *given})
        if unchanged.update(typed=form_values.typed, chosen=chosen, saved_at=now):
            Job.objects.filter(pk=job.pk).update(
                option_values=stored_options(options), updated_at=now
            )
            return
    if not form.own_folder:  # Another save came first, so its values are put back into the script.
        _write_values(job, form_values_of(job, form_of(job)))
    raise Conflict("The values were just saved elsewhere too. Save again to see how.")


def _write_values(job: Job, form_values: FormValues) -> ShellScript:
    """Put the values into the job's script, and return the script as it was before."""
    shell_script = shell_script_of(job)
    text = shell_script.with_values(form_values, registry.get(job.cluster, job.owner))
    directories.folder_of(job).write(shell_script.path, [text.encode(errors="surrogateescape")])
    return shell_script


def file_parameters(job: Job) -> list[str]:
    form = JobForm.objects.filter(job=job).first()
    return [each.name for each in (form.parameters if form else ()) if each.kind is Kind.FILE]


def common_files(job: Job) -> list[str]:
    """Return the paths of the uploaded files that all tasks share, such as the user's program."""
    chosen = (declarations.lines_in(job.form.typed.get(name, "")) for name in file_parameters(job))
    return [paths[0] for paths in chosen if len(paths) == 1]


def missing_files(job: Job, folder: Folder, script: str) -> Sequence[str]:
    """Return the input files that the script's values name but that do not exist.

    This happens when an upload was cut off.
    """
    asked = file_parameters(job)
    paths = {
        values[name]
        for values in (script_block.constants_in(script), *script_block.tasks_in(script).values())
        for name in asked
        if values.get(name)
    }
    missing = set()
    for parent in {posixpath.dirname(path) for path in paths}:
        wanted = {path for path in paths if posixpath.dirname(path) == parent}
        try:
            missing |= wanted - {posixpath.join(parent, each.name) for each in folder.list(parent)}
        except NotFound:
            missing |= wanted
        # The file lies outside the job, because the user has edited the script or made a link.
        except Refused:
            continue
    return sorted(missing)
