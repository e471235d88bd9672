"""Describes who besides its owner may use a file, by its mode and its POSIX ACL."""

import os
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_

ALL_BITS = 0o7
# An ACL's entries, spelled as by `getfacl -n`: "user:1001", "group:", "mask:" and "other:".
Acl = Mapping[str, int]
_XATTR_TAGS = {0x02: "user:{}", 0x04: "group:", 0x08: "group:{}", 0x10: "mask:", 0x20: "other:"}


@dataclass(frozen=True, slots=True)
class Permissions:
    mode: int  # If the file has an ACL, the group bits are the ACL's mask.
    group: int
    acl: Acl = field(default_factory=dict)
    default_acl: Acl = field(default_factory=dict)

    @property
    def entries(self) -> dict[str, int]:
        """The bits in effect for the file's group, and for each user and group in its ACL."""
        mask, own = self.mode >> 3 & ALL_BITS, f"group:{self.group}"
        named = {who: bits for who, bits in self.acl.items() if not who.endswith(":")}
        named[own] = named.get(own, 0) | self.acl.get("group:", ALL_BITS)
        return {who: bits & mask for who, bits in named.items()}

    @property
    def everyone(self) -> int:
        """The bits that every user has. An entry can give someone less than `other` does."""
        return common_bits([self.mode, *self.entries.values()])

    def with_unknown_acl(self) -> "Permissions":
        """Return the most cautious permissions for a file whose ACL cannot be read.

        Such an ACL may keep anyone out of this file, and may let anyone into new files.
        """
        default_acl = {"user:unknown": ALL_BITS, "group:": 0, "mask:": 0, "other:": 0}
        return replace(self, acl={"group:": 0}, default_acl=default_acl)


PRIVATE = Permissions(0o700, group=-1)


def common_bits(each: Iterable[int]) -> int:
    return reduce(and_, each, ALL_BITS)


def of_local_file(path: str) -> Permissions:
    """Return the permissions of what `path` leads to on this machine."""
    status = os.stat(path)
    acls = (_local_acl(path, f"system.posix_acl_{kind}") for kind in ("access", "default"))
    return Permissions(status.st_mode & 0o7777, status.st_gid, *acls)


def _local_acl(path: str, attribute: str) -> Acl:
    try:
        data = os.getxattr(path, attribute)
    except (OSError, AttributeError):  # There is no ACL, or this is macOS, which has no getxattr.
        return {}
    entries = struct.iter_unpack("<HHI", data[4:])
    return {_XATTR_TAGS[tag].format(who): bits for tag, bits, who in entries if tag in _XATTR_TAGS}
