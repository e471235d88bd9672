"""Creates jobs from a template, from an earlier job or from a directory."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from django.contrib.auth.models import User
from django.db import transaction

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.composer import selectors
from jobs.composer.chains import prerequisites
from jobs.composer.copies import file_choice, job_copies
from jobs.composer.copies.contents import Contents
from jobs.composer.copies.file_choice import Choice
from jobs.composer.files import directories, own_folders
from jobs.composer.job_templates import manifests, project_manifests, script_values
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.manifests import Manifest, StartIn
from jobs.composer.job_templates.script_values import FilledTemplate
from jobs.composer.jobs.existing_directories import IN_PLACE_INSTEAD, ExistingDirectory
from jobs.composer.models import APP_SESSION, Job, JobForm, stored_options
from jobs.composer.parameters.declarations import Kind
from jobs.composer.parameters.form_values import FormValues, TypedValues
from jobs.composer.projects import grouping
from jobs.pages import changes, non_utf8
from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge
from scheduler.model.requests import JobOptions
from scheduler.transports.files import FileInfo
from scheduler.workspace.folder import Folder, is_within, renamed


def default_cluster(user: User) -> Cluster:
    """Return the cluster to suggest for a new job, which is normally the one last used.

    A user without jobs gets a cluster that answers. One with a real scheduler is preferred to the
    built-in queue, so that work does not land on a login node.
    """
    clusters = {cluster.id: cluster for cluster in registry.usable_by(user)}
    if not clusters:
        raise Refused("You have no cluster to run jobs on.")
    if len(clusters) == 1:
        return next(iter(clusters.values()))
    if latest := selectors.jobs_of(user).filter(cluster__in=clusters).first():
        return clusters[latest.cluster]
    statuses = polling.statuses(clusters.values())

    def preference(cluster: Cluster) -> tuple[bool, bool]:
        status = statuses[cluster.id]
        # A login node that has just been added is wanted even before its first poll has ended.
        is_up = not status.problem if cluster.host else status.reachable
        return is_up, cluster.scheduler != "local"

    return max(clusters.values(), key=preference)


def connection_for(user: User, template: Template, cluster_id: str) -> Connection:
    """Return a connection to the cluster for a template's jobs, or refuse to make them there."""
    manifest = template.manifest
    if template.problem:
        raise Refused(f"The template “{manifest.name}” is broken. {template.problem}")
    if template.is_app:
        raise Refused(f"“{manifest.name}” is an app. Launch it from Apps.")
    if not cluster_id:
        cluster_id = manifest.host if registry.find(manifest.host) else default_cluster(user).id
    connection = connections.connect(cluster_id, user)
    _refuse_if_lacking(manifest, connection.cluster)
    return connection


def from_template(
    user: User,
    template: Template,
    *,
    name: str = "",
    cluster_id: str = "",
    typed: TypedValues | None = None,
    options: JobOptions | None = None,
) -> Job:
    manifest, connection = template.manifest, connection_for(user, template, cluster_id)
    filled = FilledTemplate(template, connection.cluster, typed or {})
    if filled.form_values.problem:
        raise Refused(filled.form_values.problem)
    job = Job(
        owner=user,
        name=name or manifest.name[:200],
        is_named=name not in ("", manifest.name[:200]),
        script=filled.script,
        starts_beside_script=template.starts_beside_script,
        option_values=stored_options(filled.options(options or manifest.options)),
    )
    return in_copy_of_template(job, connection, template, filled.files, filled.form())


def in_copy_of_template(
    job: Job,
    connection: Connection,
    template: Template,
    written: Mapping[str, str],
    form: JobForm | None = None,
    store_with_it: Callable[[], None] | None = None,
) -> Job:
    """Store the job, in a new directory with the template's files and the `written` ones.

    `store_with_it` is called in the transaction that stores the job.
    """
    return _in_new_directory(
        job,
        connection,
        template.folder,
        files_of_template(template.folder, written),
        written,
        form,
        ignore_parents=template.is_for_everyone,
        store_with_it=store_with_it,
    )


def files_of_template(folder: Folder, written: Mapping[str, str]) -> list[FileInfo]:
    """Return the entries that a new job gets as copies."""
    return [
        entry
        for entry in directories.plan_copy(folder)
        if entry.name not in (*manifests.FILE_NAMES, *written)
        and "__pycache__" not in entry.name.split("/")
    ]


def from_job(
    original: Job,
    *,
    name: str = "",
    cluster_id: str = "",
    in_place: bool = False,
    choice: Choice = None,
    typed: TypedValues | None = None,
) -> Job:
    """Create a job like another, with a copy of its files or in the same directory."""
    if original.is_app_session:
        raise Refused(APP_SESSION)
    connection = connections.connect(cluster_id or original.cluster, original.owner)
    if typed:
        project_manifests.current_form(original)  # The values may be for parameters that are new.
    job = Job(
        owner=original.owner,
        name=name or copy_name(original),
        is_named=original.is_named or name not in ("", copy_name(original)),
        cluster=connection.cluster.id,
        script=original.script,
        starts_beside_script=original.starts_beside_script,
        option_values=original.option_values,
    )
    if form := JobForm.objects.filter(job=original).first():
        form.pk = None
    if in_place:
        folder = connection.folder(original.directory)
        if not folder.exists(job.script_path):
            raise NotFound(
                f"{connection.cluster.title} has no {folder.absolute(job.script_path)}, "
                "so the job cannot run there without a copy of the files."
            )
        if form:
            _set_values(job, form, typed or {})
            _give_own_folder(job, form, connection, folder)
        return _in_existing_directory(job, folder, form, original)

    written = {}
    if form and typed:
        form_values = _set_values(job, form, typed)
        if not form.own_folder:
            shell_script = script_values.shell_script_of(original)
            written[shell_script.path] = shell_script.with_values(form_values, connection.cluster)
    contents = job_copies.of_job(original, connection)
    entries = _chosen_files(job, contents, choice)
    return _in_new_directory(job, connection, contents.folder, entries, written, form, original)


def copy_name(original: Job) -> str:
    return f"{original.name[:190].removesuffix(' (copy)')} (copy)"


def from_directory(
    user: User,
    existing: ExistingDirectory,
    *,
    copy: bool,
    name: str = "",
    choice: Choice = None,
    typed: TypedValues | None = None,
) -> Job:
    """Create a job from a copy of a directory, or in place. A manifest there gives it a form."""
    if copy:
        existing.refuse_to_copy_home()  # This comes before the search for a script there.
    connection, source, manifest = existing.connection, existing.folder, existing.manifest
    usual_name = (manifest and manifest.keys.name) or posixpath.basename(source.root)[:200] or "Job"
    job = Job(
        owner=user,
        name=name or usual_name,
        is_named=bool(name),
        cluster=connection.cluster.id,
        script=non_utf8.portable(existing.script),
        starts_beside_script=bool(manifest and manifest.keys.start_in is StartIn.SCRIPT),
        option_values=stored_options(manifest.keys.options) if manifest else {},
    )
    if manifest:
        _refuse_if_lacking(manifest.keys, connection.cluster)
    form = _form_from(existing, job, typed or {})
    if not copy:
        if form and any(each.kind is Kind.FILE for each in form.parameters):
            own_folders.make(connection, source.root, form.own_folder)
        return _in_existing_directory(job, source, form)
    try:
        entries = _chosen_files(job, existing.contents(), choice)
    except TooLarge as problem:
        raise TooLarge(f"{problem} {IN_PLACE_INSTEAD}") from None
    return _in_new_directory(job, connection, source, entries, form=form)


def _refuse_if_lacking(manifest: Manifest, cluster: Cluster) -> None:
    if lacking := manifest.requires - cluster.adapter_class.features():
        raise Refused(
            f"“{manifest.name or 'manifest.yml'}” requires {' and '.join(sorted(lacking))}, "
            f"which {cluster.title} does not offer. Choose another cluster."
        )


def _form_from(existing: ExistingDirectory, job: Job, typed: TypedValues) -> JobForm | None:
    manifest, cluster = existing.manifest, existing.connection.cluster
    if not (manifest and manifest.keys.parameters):
        if typed:
            raise Refused("Values need a form, and no manifest.yml gives this script parameters.")
        return None
    read = partial(script_values.text_of, existing.folder)
    shell_script = script_values.find_shell_script(existing.script, cluster, read)
    form = project_manifests.new_form(manifest, shell_script, own_folders.new_name(job.name))
    # This refuses a script that cannot take values.
    shell_script.with_values(_set_values(job, form, typed), cluster)
    return form


def _set_values(job: Job, form: JobForm, typed: TypedValues) -> FormValues:
    """Put values into a new job's form, and give the job the array range that they need.

    A value that was not given may still be missing. The job is not submitted until it is there.
    """
    earlier_size = script_values.sweep_size(script_values.form_values_of(job, form))
    form_values = script_values.form_values_of(job, form, {**form.typed, **typed})
    given = [each for each in form_values.all if each.parameter.name in typed]
    if typed and (problem := form_values.problem_among(given)):
        raise Refused(problem)
    form.typed, form.chosen = form_values.typed, sorted({*form.chosen, *typed})
    size = script_values.sweep_size(form_values)
    if size != earlier_size or (size and not job.options.array):
        at_once = form.manifest_options.get("tasks_at_once")
        options = script_values.with_array(job.options, form_values, at_once)
        job.option_values = stored_options(options)
    return form_values


def _give_own_folder(job: Job, form: JobForm, connection: Connection, folder: Folder) -> None:
    """Give a form that was copied a folder in the same directory, with a copy of its uploads."""
    old = own_folders.inputs_in(form.own_folder)
    form.own_folder = own_folders.new_name(job.name)
    new = own_folders.inputs_in(form.own_folder)
    asked = [each for each in form.parameters if each.kind is Kind.FILE]
    if asked:
        own_folders.make(connection, folder.root, form.own_folder)
    paths = {each.name: each.lines(form.typed[each.name]) for each in asked}
    uploaded = [name for name in paths if any(is_within(path, old) for path in paths[name])]
    if not (uploaded and folder.exists(old)):
        return
    source = folder.subfolder(old)
    with directories.new_copy(folder.subfolder(new), source, directories.plan_copy(source)):
        for name in uploaded:
            form.typed[name] = "\n".join(renamed(path, old, new) or path for path in paths[name])
    form.chosen = sorted({*form.chosen, *uploaded})


def _chosen_files(job: Job, contents: Contents, choice: Choice) -> list[FileInfo]:
    entries = file_choice.files_to_save(contents, choice).entries
    job.left_out = job_copies.environments_left_out(contents, entries)
    return entries


def _in_existing_directory(
    job: Job, folder: Folder, form: JobForm | None, original: Job | None = None
) -> Job:
    with transaction.atomic():
        # A job that is being deleted may take this directory with it.
        if original and selectors.lock(original).deletion:
            raise Conflict("The job is being deleted, so its directory cannot be shared.")
        _store(job, folder, form, original)
    changes.announce(changes.JOBS, user=job.owner_id)
    return job


def _in_new_directory(
    job: Job,
    connection: Connection,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
    form: JobForm | None = None,
    original: Job | None = None,
    ignore_parents: bool = False,
    store_with_it: Callable[[], None] | None = None,
) -> Job:
    job.cluster = connection.cluster.id
    with directories.make_job_directory(
        connection, job, source, entries, written, ignore_parents=ignore_parents
    ) as folder:
        _store(job, folder, form, original)
        job.made_directories.create(cluster=job.cluster, path=job.directory)
        if store_with_it:
            store_with_it()
    changes.announce(changes.JOBS, user=job.owner_id)
    return job


def _store(job: Job, folder: Folder, form: JobForm | None, original: Job | None) -> None:
    job.directory = folder.root
    job.save()
    if form:
        form.job = job
        form.save()
    if original:
        prerequisites.copy(original, job)
        grouping.add_new_job(job, original.project)
