"""Works out the modes that keep a copy from being more open than its source.

A copy belongs to whoever makes it, and takes its group and ACL from where it is put. Its group bits
therefore apply to other people than the source's did, so it keeps only the bits that all those
people had on the source.
"""

import posixpath
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scheduler.transports.files import FileInfo, Kind, parents_within
from scheduler.transports.permissions import ALL_BITS, PRIVATE, Permissions, common_bits
from scheduler.workspace.folder import Folder, is_within

SEARCH = 0o1

# The users and groups to whom a file's group bits apply, each with the most bits that it can get.
Audience = Mapping[str, int]
# This is the audience on another machine, where the same ids may be other people.
UNKNOWN_AUDIENCE: Audience = {"": ALL_BITS}


@dataclass(frozen=True)
class Limits:
    """The most open modes that a copy may have. Each entry carries its own as its mode."""

    top: int  # The mode that the copy's own directory must not exceed.
    entries: list[FileInfo]


def of_new_directory(parent: Permissions, group: int, umask: int) -> Permissions:
    """Return what mkdir gives in `parent`, to a user with that primary group and umask."""
    group = parent.group if parent.mode & stat.S_ISGID else group
    if not (acl := parent.default_acl):
        return Permissions(0o777 & ~umask, group)
    return Permissions(0o700 | acl.get("mask:", acl["group:"]) << 3 | acl["other:"], group, acl)


def audience_of(new_directory: Permissions) -> Audience:
    """Return the users and groups to whom the group bits apply in this new directory."""
    return replace(new_directory, mode=0o777).entries


def limits(
    source: Folder,
    entries: Sequence[FileInfo],
    audience: Audience = UNKNOWN_AUDIENCE,
    *,
    target: str = "/",
    ignore_parents: bool = False,
) -> Limits:
    """Return the most open mode that each part of a copy of `source` may have.

    The directories above `source` limit the copy too, except those that are also above `target`, a
    real path on the same machine. So do the directories above content that replaces a link.
    """
    root = source.real_root
    above = {"": [] if ignore_parents else _parents(root, apart_from=[target])}
    for entry in entries:
        if entry.kind is not Kind.LINK and entry.link_target:
            above[entry.name] = _parents(entry.link_target, apart_from=[target, root])
    names = ["", *(entry.name for entry in entries if entry.kind is not Kind.LINK)]
    places = {name: posixpath.join(root, name) for name in names}
    found = source.files.permissions([*places.values(), *set().union(*above.values())])

    def limit(name: str) -> int:
        mode = _open_bits(found.get(places[name], PRIVATE), audience)
        for parent in above.get(name, ()):
            passing = _open_bits(found.get(parent, PRIVATE), audience)
            mode &= (0o070 if passing & SEARCH << 3 else 0) | (0o007 if passing & SEARCH else 0)
        return 0o700 | mode

    return Limits(
        top=limit(""),
        entries=[
            replace(entry, mode=entry.mode & limit(entry.name)) if entry.name in places else entry
            for entry in entries
        ],
    )


def _parents(path: str, apart_from: Sequence[str]) -> list[str]:
    parents = parents_within("/", path)
    return [each for each in parents if not any(is_within(other, each) for other in apart_from)]


def _open_bits(source: Permissions, audience: Audience) -> int:
    """Return the group's and the others' bits that give nobody more than `source` does."""
    granted, everyone = source.entries, source.everyone
    # An entry may keep a user out of what their group has, and the copy may lack that entry.
    kept_out = common_bits(
        bits for who, bits in granted.items() if who.startswith("user:") and who not in audience
    )
    group = common_bits(
        granted.get(who, everyone) & kept_out | ~most for who, most in audience.items()
    )
    return (group & source.mode >> 3) << 3 | everyone
