"""Copies the templates that a user made in Job Composer into their own templates in Jobdeck."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from django.contrib.auth.models import User

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import directories, script_names
from jobs.composer.job_templates import catalog, manifests, template_sources
from jobs.composer.job_templates.catalog import IMPORTED_SUFFIX, Template
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.ondemand.report import Report
from jobs.composer.ondemand.template_records import TemplateRecords, digest_of
from jobs.pages import non_utf8
from scheduler.model.errors import Conflict, Refused, TooLarge
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder

MAX_TEMPLATES = 500


def names_in(data: Folder) -> list[str]:
    return TemplateSource(Origin.OWN, data.subfolder("templates")).names()


def import_templates(
    user: User, connection: Connection, data: Folder, report: Report
) -> Iterator[None]:
    """Copy each template once, and yield whenever the report has changed."""
    if not (found := names_in(data)):
        return
    if len(found) > MAX_TEMPLATES:
        raise TooLarge(f"There are more than {MAX_TEMPLATES} templates, the most that are copied.")
    destination, folder = template_sources.on_cluster(connection), data.subfolder("templates")
    records = TemplateRecords(user, connection, folder)
    for name in found:
        source = connection.folder(f"{folder.root}/{name}")
        try:
            is_new = _copy_once(source, destination.folder, name, records)
        except Refused as problem:
            report.leave_out("template", name, str(problem))
        else:
            if is_new:
                template_id = destination.prefix + non_utf8.portable(name) + IMPORTED_SUFFIX
                _keep_defaults(catalog.get(template_id, user), source, name)
                template = catalog.get(template_id, user)
                remark = template.problem or " ".join(template.remarks)
                report.add("template", name if template.problem else template.manifest.name, remark)
            else:
                report.templates.already_there += 1
        yield


def _copy_once(source: Folder, destination: Folder, name: str, records: TemplateRecords) -> bool:
    """Copy a template, or return False if it was imported before, even if that copy is gone."""
    copy_name = name + IMPORTED_SUFFIX
    try:
        entries = directories.plan_copy(source)
    except Refused:
        if records.has(name, digest="") or destination.exists(copy_name):
            return False
        raise
    digest = digest_of(entries)
    is_known = records.has(name, digest)
    is_new = not is_known and _copy(source, entries, destination, copy_name)
    if not (is_known or is_new) and records.has_namesake(name, digest):
        raise Conflict(
            f"Another template was imported as {destination.root}/{copy_name}. "
            "Rename that directory, and import again."
        )
    records.add(name, digest)
    return is_new


def _copy(source: Folder, entries: Sequence[FileInfo], destination: Folder, name: str) -> bool:
    """Copy a template, which gets its name only when complete.

    Return False if the name is taken.
    """
    if destination.exists(name):
        return False
    try:
        with directories.new_copy(destination.subfolder(name), source, entries):
            pass
    except Conflict:
        if not destination.exists(name):
            raise
        return False
    return True


def _keep_defaults(copy: Template, source: Folder, name: str) -> None:
    """Write into the manifest the name and script that OnDemand took from the directory."""
    changes = {}
    if copy.manifest.name == non_utf8.readable(name) + IMPORTED_SUFFIX:
        changes["name"] = non_utf8.readable(name)
    with suppress(Refused):  # If the manifest is broken, the report says so.
        if copy.other_scripts:
            # OnDemand takes the first script that the file system lists, and a copy is listed in
            # another order.
            listed = source.files.list(source.root)
            files = (each.name for each in listed if each.kind is not Kind.DIRECTORY)
            changes["script"] = non_utf8.portable(next(iter(script_names.in_template(files)), ""))
        if changes:
            manifests.rewrite(copy.folder, changes)
