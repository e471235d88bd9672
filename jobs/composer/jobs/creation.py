"""Creates jobs from a template, from an earlier job or from a directory."""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.composer import selectors
from jobs.composer.chains import prerequisites
from jobs.composer.dags import dag_files
from jobs.composer.files import directories, script_names
from jobs.composer.job_templates import manifests
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.script_values import FilledTemplate
from jobs.composer.job_templates.template_sources import Origin
from jobs.composer.models import APP_SESSION, Job, JobForm, stored_options
from jobs.composer.parameters.form_values import TypedValues
from jobs.composer.projects import grouping
from jobs.pages import changes, non_utf8
from scheduler.model.errors import Refused, TooLarge
from scheduler.model.requests import JobOptions
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder, expand_home, is_within
from scheduler.workspace.text_files import read_job_script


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


def from_template(
    user: User,
    template: Template,
    *,
    name: str = "",
    cluster_id: str = "",
    typed: TypedValues | None = None,
    options: JobOptions | None = None,
) -> Job:
    manifest = template.manifest
    if template.problem:
        raise Refused(f"The template “{manifest.name}” is broken. {template.problem}")
    if template.is_app:
        raise Refused(f"“{manifest.name}” is an app. Launch it from Apps.")
    if not cluster_id:
        cluster_id = manifest.host if registry.find(manifest.host) else default_cluster(user).id
    connection = connections.connect(cluster_id, user)
    if lacking := manifest.requires - connection.cluster.adapter_class.features():
        raise Refused(
            f"“{manifest.name}” requires {' and '.join(sorted(lacking))}, "
            f"which {connection.cluster.title} does not offer. Choose another cluster."
        )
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
) -> Job:
    """Store the job, in a new directory with the template's files and the `written` ones."""
    entries = [
        entry
        for entry in directories.plan_copy(template.folder)
        if entry.name not in (*manifests.FILE_NAMES, *written)
        and "__pycache__" not in entry.name.split("/")
    ]
    return _in_new_directory(
        job,
        connection,
        template.folder,
        entries,
        written,
        form,
        # The portal offers these templates to every user, even from a private directory.
        ignore_parents=template.origin is Origin.BUILT_IN
        or (template.origin is Origin.SITE and bool(settings.SITE)),
    )


def from_job(original: Job, *, name: str = "", cluster_id: str = "") -> Job:
    if original.is_app_session:
        raise Refused(APP_SESSION)
    connection = connections.connect(cluster_id or original.cluster, original.owner)
    job = Job(
        owner=original.owner,
        name=name or copy_name(original),
        is_named=original.is_named or name not in ("", copy_name(original)),
        script=original.script,
        starts_beside_script=original.starts_beside_script,
        option_values=original.option_values,
    )
    if form := JobForm.objects.filter(job=original).first():
        form.pk = None
    source, entries = directories.plan_copy_without_logs(original)
    return _in_new_directory(job, connection, source, entries, form=form, original=original)


def copy_name(original: Job) -> str:
    return f"{original.name[:190].removesuffix(' (copy)')} (copy)"


def from_directory(
    user: User, path: str, *, copy: bool, name: str = "", cluster_id: str = ""
) -> Job:
    """Create a job from a copy of a directory, or in place. `path` may also name the script."""
    connection = connections.connect(cluster_id or default_cluster(user).id, user)
    place = expand_home(connection.files, path)
    kind = connection.files.stat(place).kind
    if kind is Kind.DIRECTORY:
        source = connection.folder(place)
        script = _likely_script(connection, source)
    elif kind is Kind.FILE:
        # A script that is a link runs beside the link, as it would from a shell.
        parent, script = posixpath.split(path.rstrip("/"))
        source = connection.folder(expand_home(connection.files, parent))
    else:
        raise Refused(f"{path} is neither a directory nor a script.")
    if source.root != non_utf8.readable(source.root):
        raise Refused(f"The name of {source.root} is not UTF-8. Rename it first.")
    job = Job(
        owner=user,
        name=name or posixpath.basename(source.root)[:200] or "Job",
        is_named=bool(name),
        script=non_utf8.portable(script),
    )
    if not copy:
        job.cluster, job.directory = connection.cluster.id, source.root
        job.save()
        changes.announce(changes.JOBS, user=job.owner_id)
        return job

    advice = "You can run it where it is instead."
    if is_within(expand_home(connection.files, "~"), source.root):
        raise TooLarge(
            f"{source.root} holds your whole home directory, which is not copied. {advice}"
        )
    try:
        entries = directories.plan_copy(source)
    except TooLarge as problem:
        raise TooLarge(f"{problem} {advice}") from None
    return _in_new_directory(job, connection, source, entries)


def _likely_script(connection: Connection, folder: Folder) -> str:
    """Return the name of the first script that has directives, or else of the first script."""
    files = [entry.name for entry in folder.list() if entry.kind is not Kind.DIRECTORY]
    if dag := dag_files.outermost(connection, folder, files):
        return dag
    candidates = script_names.in_directory(files)
    for name in candidates[:10]:
        with suppress(Refused):
            text = read_job_script(folder, name, settings.EDITOR_LIMIT_BYTES).text
            if connection.adapter.read_script(text).directives:
                return name
    return candidates[0] if candidates else ""


def _in_new_directory(
    job: Job,
    connection: Connection,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
    form: JobForm | None = None,
    original: Job | None = None,
    ignore_parents: bool = False,
) -> Job:
    job.cluster = connection.cluster.id
    with directories.make_job_directory(
        connection, job, source, entries, written, ignore_parents=ignore_parents
    ) as folder:
        job.directory = folder.root
        job.save()
        job.made_directories.create(cluster=job.cluster, path=job.directory)
        if form:
            form.job = job
            form.save()
        if original:
            prerequisites.copy(original, job)
            grouping.add_new_job(job, original.project)
    changes.announce(changes.JOBS, user=job.owner_id)
    return job
