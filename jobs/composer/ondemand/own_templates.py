"""Copies the templates that a user made in Job Composer to their own."""

from collections.abc import Iterator
from contextlib import suppress

from django.contrib.auth.models import User

from jobs.clusters.connections import Connection
from jobs.composer import catalog, directories, manifests, shelves
from jobs.composer.catalog import Template
from jobs.composer.ondemand.report import Report
from jobs.composer.shelves import Origin, Shelf
from jobs.pages import names
from scheduler.errors import Conflict, Refused, TooLarge
from scheduler.workspace.folder import Folder

MOST_TEMPLATES = 500
SUFFIX = "-ondemand"  # so that none is taken for a template that was made in Jobdeck


def names_in(data: Folder) -> list[str]:
    return Shelf(Origin.OWN, Folder(data.files, f"{data.root}/templates")).names()


def bring(user: User, connection: Connection, data: Folder, report: Report) -> Iterator[None]:
    """Yields whenever the report has grown."""
    found = names_in(data)
    if len(found) > MOST_TEMPLATES:
        raise TooLarge(f"There are more than {MOST_TEMPLATES} templates, the most that are copied.")
    shelf = shelves.on_cluster(connection)
    for name in found:
        source = connection.folder(f"{data.root}/templates/{name}")
        try:
            is_new = _copy(source, shelf.folder, name + SUFFIX)
        except Refused as problem:
            report.leave_out("template", name, str(problem))
        else:
            if is_new:
                template = catalog.get(shelf.prefix + names.portable(name) + SUFFIX, user)
                report.add("template", _keep_name(template, name), template.problem)
            else:
                report.templates.already_there += 1
        yield


def _copy(source: Folder, shelf: Folder, name: str) -> bool:
    """It gets its name only when it is whole. False if that is taken."""
    if shelf.exists(name):
        return False
    entries = directories.plan_copy(source)
    try:
        with directories.new_copy(shelf.subfolder(name), source, entries):
            pass
    except Conflict:
        if not shelf.exists(name):
            raise
        return False
    return True


def _keep_name(template: Template, directory_name: str) -> str:
    """One that its manifest does not name is called as its directory was. Returns the name."""
    name = names.readable(directory_name)
    if template.manifest.name != name + SUFFIX:
        return template.manifest.name
    with suppress(Refused):  # the manifest is broken, which the report says
        manifests.rewrite(template.folder, {"name": name})
    return name
