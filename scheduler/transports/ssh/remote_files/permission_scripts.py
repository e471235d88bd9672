"""Holds the scripts that read the modes and ACLs of a list of paths on another machine.

ls says which files have an ACL. getfacl, which some clusters lack, says what that ACL is.
"""

import re
from collections.abc import Iterator

from scheduler.transports.permissions import Acl, Permissions

LIST = "xargs -0r ls -ldLUnQ --time-style=+ -- 2>/dev/null"
READ_ACLS = "xargs -0r getfacl -npE -- 2>/dev/null"

_LISTED = re.compile(rb'^.([-rwxsStT]{9})(\S?) +\d+ +\d+ +(\d+) [^"\n]*"(.*)"$', re.MULTILINE)
_ACL_ENTRY = re.compile(rb"(default:)?(user:\d+|group:\d*|mask:|other:):([-rwx]{3})")


def parse_modes(output: bytes) -> Iterator[tuple[str, Permissions, bool]]:
    """Yield each path, its permissions without any ACL, and whether it has an ACL."""
    for letters, mark, group, path in _LISTED.findall(output):
        setgid = 0o2000 if letters[5] in b"sS" else 0
        yield unescape(path), Permissions(_bits(letters) | setgid, int(group)), mark == b"+"


def parse_acls(output: bytes) -> Iterator[tuple[str, Acl, Acl]]:
    """Yield each path with its ACL and its default ACL, unless it has an ACL of another kind."""
    for block in filter(None, output.split(b"\n\n")):
        heading, *lines = block.split(b"\n")
        access: dict[str, int] = {}
        default: dict[str, int] = {}
        for entry in filter(None, map(_ACL_ENTRY.fullmatch, lines)):
            (default if entry[1] else access)[entry[2].decode()] = _bits(entry[3])
        if default or "mask:" in access:
            yield unescape(heading.removeprefix(b"# file: ")), access, default


def unescape(name: bytes) -> str:
    """Read a name that is escaped as in C."""
    return name.decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")


def _bits(letters: bytes) -> int:
    return int("".join("0" if letter in b"-ST" else "1" for letter in letters), 2)
