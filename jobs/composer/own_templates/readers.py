"""Works out who will be able to read a job's files once they are saved as a template."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jobs.clusters.connecting.connections import Connection
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo, Kind, parents_within
from scheduler.transports.permissions import PRIVATE, Permissions
from scheduler.workspace import copy_permissions
from scheduler.workspace.folder import Folder

READ = 0o4
EVERYONE = "other"


@dataclass(frozen=True)
class Readers:
    """The users and groups besides the owner that can read, with names like “the group chem”."""

    # These can read the template's folder and script with the modes that the job has.
    now: list[str]
    is_everyone: bool
    if_opened: list[str]  # These can read it if the user chooses `open_to_group`.


def of_template(
    connection: Connection, destination: TemplateSource, source: Folder, script: str
) -> Readers:
    files, place = connection.files, destination.folder.real_root
    way = [*parents_within("/", place), place]
    found = files.permissions(way)
    # The user's own folder of templates is made when the first one is saved.
    present = [found[each] for each in way if each in found] or [PRIVATE]
    primary_group = int(_output(connection, "id", "-g"))
    usual = copy_permissions.of_new_directory(present[-1], primary_group, files.umask())
    audience = copy_permissions.audience_of(usual)
    is_same_machine, is_shared = source.files is files, destination.origin is Origin.GROUP
    limits = copy_permissions.limits(
        source,
        [FileInfo(script, Kind.FILE, 0, 0, 0o777)] if script else [],
        audience if is_same_machine else copy_permissions.UNKNOWN_AUDIENCE,
        target=place if is_same_machine else "/",
        ignore_parents=is_shared,
    )
    mode = usual.mode & limits.top & (limits.entries[0].mode if script else 0o777)
    template = replace(usual, mode=mode)

    # A parent directory may restrict a template that anyone could read to that directory's group.
    closed = [each for each in present if not each.mode & copy_permissions.SEARCH]
    narrowest = closed[-1] if closed and mode & READ else template
    reading = {
        who
        for who in (*narrowest.entries, EVERYONE)
        if _has(template, who, READ) and all(_may_pass(each, who) for each in present)
    }
    group = [who for who, bits in audience.items() if bits & READ] if is_shared else []
    is_everyone = EVERYONE in reading
    return Readers(
        now=[] if is_everyone else [_name(connection, who) for who in sorted(reading)],
        is_everyone=is_everyone,
        if_opened=[_name(connection, who) for who in sorted(group)],
    )


def of_all(parts: Sequence[Readers]) -> Readers:
    """Return the readers of a template that is as closed as the most closed of its parts."""
    closed = [each for each in parts if not each.is_everyone]
    if not closed:
        return parts[0]
    return replace(
        closed[0], now=[who for who in closed[0].now if all(who in each.now for each in closed)]
    )


def open_to_group(connection: Connection, template: Folder) -> None:
    """Let the template's group read all its files, as the user has asked."""
    try:
        _output(connection, "chmod", "-R", "g+rX", "--", template.root)
    except Refused as problem:
        name = posixpath.basename(template.root)
        raise Refused(f"The template was saved as {name}, but not shared. {problem}") from None


def _has(permissions: Permissions, who: str, bit: int) -> bool:
    return bool(permissions.entries.get(who, permissions.mode) & bit)


def _may_pass(directory: Permissions, who: str) -> bool:
    """Return whether some of `who` may be able to enter the directory.

    Groups overlap, so members of one group may enter a directory that admits another group.
    """
    if who == EVERYONE or who in directory.entries:
        return _has(directory, who, copy_permissions.SEARCH)
    return any(
        bits & copy_permissions.SEARCH for bits in (directory.mode, *directory.entries.values())
    )


def _name(connection: Connection, who: str) -> str:
    kind, _, number = who.partition(":")
    database = "group" if kind == "group" else "passwd"
    reply = connection.transport.run(Command(("getent", database, number)))
    name = reply.text.partition(":")[0] or number
    return f"the group {name}" if kind == "group" else name


def _output(connection: Connection, *argv: str) -> str:
    reply = connection.transport.run(Command(argv))
    if reply.exit_code:
        raise Refused(reply.complaint)
    return reply.text
