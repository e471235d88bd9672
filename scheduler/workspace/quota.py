"""Reads a user's disk quotas on the file systems that hold some directories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable

TOOL_SECONDS = 10
_MAX_TOOLS = 6  # The script runs at most this many programs for one directory.
_MARK = "jobdeck-quota:"

# Exit codes are not looked at: `quota` fails when the user is over a limit.
_SCRIPT = rf"""
export LC_ALL=C PATH=$PATH:/usr/sbin:/usr/lpp/mmfs/bin
limited=()
! command -v timeout >/dev/null || limited=(timeout -k 1 "$1")
shift
ask() {{ "${{limited[@]}}" "$@" 2>/dev/null </dev/null; }}
tell() {{ printf '\n{_MARK}%s\n' "$1"; shift; ask "$@"; }}
nearest='until [ -d "$1" ]; do set -- "$(dirname -- "$1")"; done; cd -- "$1" && pwd -P'
seen=
for directory; do
    directory=$(ask bash -c "$nearest" nearest "$directory") || continue
    space=$(ask df -Pk "$directory") || continue
    mount=/${{space#*% /}}
    [[ $seen != *"<$mount>"* ]] || continue
    printf '\n{_MARK}space\n%s\n' "$space"
    tell inodes df -Pi "$directory"
    case $(ask stat -f -c %T "$directory") in
    lustre) tell table lfs quota -q -u "$UID" "$mount" ;;
    gpfs)
        device=${{space#*$'\n'}}
        tell fileset mmlsattr -L "$directory"
        tell gpfs mmlsquota -Y -u "$UID" "${{device%% *}}"
        continue ;;  # The next directory may be in another fileset.
    *) tell table quota -w -p -v -f "$mount" ;;
    esac
    seen+="<$mount>"
done
printf '\n{_MARK}end\n'
"""

_DF = re.compile(r" (\d+) +(\d+) +(-?\d+) +(?:\d+%|-) +(/.*)$", re.MULTILINE)
# The columns are the use, the soft limit, the hard limit and the grace period. A star marks a
# figure over its limit, and Lustre puts one in brackets when a server did not answer.
_FIGURES = r"\s+\[?(\d+)\]?\*?\s+(\d+|-)\s+(\d+|-)\s+\S+"
_TABLE = re.compile(_FIGURES * 2)
_FILESET = re.compile(r"^fileset name: +(.+)$", re.MULTILINE)
_GPFS_COLUMNS = (
    "blockUsage",
    "blockQuota",
    "blockLimit",
    "filesUsage",
    "filesQuota",
    "filesLimit",
)


@dataclass(frozen=True)
class Quota:
    place: str  # The mount point, with the fileset if the quota is for one.
    used_bytes: int
    limit_bytes: int | None
    files: int | None
    file_limit: int | None
    # Whether this is the user's own quota. If not, the figures are those of the whole file system.
    is_own: bool
    # A file system may keep some of its space for root, so this can be less than what is not used.
    free_bytes: int = field(default=0, compare=False)


def read_quotas(run: Run, directories: Sequence[str]) -> tuple[Quota, ...]:
    """Return a quota for each file system that answers.

    A directory that does not exist is treated as its nearest parent that does.
    """
    if not directories:
        return ()
    argv = ("bash", "-c", _SCRIPT, "quota", str(TOOL_SECONDS), *directories)
    longest = (TOOL_SECONDS + 1) * _MAX_TOOLS * len(directories)
    reply = run(Command(argv, timeout_seconds=longest + 30))
    if not reply.text.endswith(f"{_MARK}end\n"):
        raise Unreachable(f"The disk quota could not be read. {reply.error_text}".strip())
    quotas = (_quota(_sections(each)) for each in reply.text.split(f"\n{_MARK}space")[1:])
    return tuple({quota.place: quota for quota in quotas if quota}.values())


def _sections(text: str) -> dict[str, str]:
    parts = (part.partition("\n") for part in f"space{text}".split(f"\n{_MARK}"))
    return {name: body for name, _, body in parts}


def _quota(sections: Mapping[str, str]) -> Quota | None:
    if not (space := _DF.search(sections["space"])):
        return None
    size, used, available, mount = space.groups()
    free = max(int(available), 0) * 1024
    table = _TABLE.search(sections.get("table", ""))
    if own := _user_quota(mount, table.groups()) if table else _gpfs_quota(mount, sections):
        left = own.limit_bytes - own.used_bytes if own.limit_bytes else free
        return replace(own, free_bytes=max(min(left, free), 0))
    inodes = _DF.search(sections["inodes"])
    # A file system that makes inodes as it needs them reports a total of zero.
    files, most = (int(inodes[2]), int(inodes[1])) if inodes and int(inodes[1]) else (None, None)
    return Quota(mount, int(used) * 1024, int(size) * 1024 or None, files, most, False, free)


def _gpfs_quota(mount: str, sections: Mapping[str, str]) -> Quota | None:
    """Return the user's quota on GPFS, from the row for the directory's fileset if there is one.

    Where quotas are kept by fileset, mmlsquota prints a row for each in which the user has one.
    """
    lines = sections.get("gpfs", "").splitlines()
    header, *rows = [line.split(":") for line in lines if line.startswith("mmlsquota:")] or [[]]
    fileset = _FILESET.search(sections.get("fileset", ""))
    for row in rows:
        values = dict(zip(header, row, strict=False))
        name = unquote(values.get("filesetname", ""))
        if not name or (fileset and name == fileset[1].strip()):
            place = f"{mount} ({name})" if name else mount
            return _user_quota(place, [values.get(column, "") for column in _GPFS_COLUMNS])
    return None


def _user_quota(place: str, figures: Sequence[str]) -> Quota | None:
    """Return the user's quota from a tool's six figures, or None if no limit is set.

    The soft limit is preferred, because writing fails once its grace period is over.
    """
    used, soft, hard, files, soft_files, hard_files = (
        int(each) if each.isdecimal() else 0 for each in figures
    )
    limit_bytes, file_limit = (soft or hard) * 1024 or None, soft_files or hard_files or None
    if not (limit_bytes or file_limit):
        return None
    return Quota(place, used * 1024, limit_bytes, files, file_limit, is_own=True)
