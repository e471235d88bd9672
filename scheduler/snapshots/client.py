"""Runs the programs of `remote/` on the login node, each with one command."""

import json
import os
import posixpath
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.notation.quantities import format_size
from scheduler.remote_programs import PYTHONS, for_any_locale, pack
from scheduler.snapshots.model import Change, Contents, Snapshot
from scheduler.transports.base import Transport
from scheduler.workspace.secret_files import SECRET_NAME, SECRET_TEXT

PACKAGE = "scheduler.snapshots.remote"
NEEDS_PYTHON = "This needs Python 3.6 or later on the login node."
READ_SECONDS = 10
RESTORE_SECONDS = 240
GRACE_SECONDS = 15  # A program has this much longer to start, and to send its answer.
MAX_ARGUMENT_LENGTH = 100_000  # Linux allows 128 KiB.
# The arguments are the Pythons to try, then --, and then the pieces of the program.
_START = f"""
while [[ $1 != -- ]]; do [[ $found ]] || found=$(type -P -- "$1"); shift; done
[[ $found ]] || {{ echo '{NEEDS_PYTHON}' >&2; exit 1; }}
LC_ALL=C exec "$found" -I -S -X utf8=0 -c 'import sys; exec("".join(sys.argv[2:]))' "$@"
"""


@dataclass(frozen=True, kw_only=True)
class KnownFiles:
    """What tells a job's untracked code from its output."""

    # This file and this folder in the job's directory are recorded even if git ignores them.
    script: str = ""
    uploads: str = ""
    results: str = ""  # This folder in the job's directory holds only output.
    logs: Sequence[str] = ()  # These are patterns of absolute paths.
    # A file that was written between such a start and end, in that directory, is output …
    busy_times: Sequence[tuple[str, float, float]] = ()
    inputs: Sequence[str] = ()  # … unless an earlier snapshot had its path.


@dataclass(frozen=True)
class Taken:
    snapshot: Snapshot
    contents: Contents
    left_out: list[str]  # These are some of the paths that the snapshot does not cover.


@dataclass(frozen=True)
class CommitChanges:
    files: dict[str, Change]
    contents: Contents
    unlisted_count: int


@dataclass(frozen=True)
class Restored:
    missing: dict[str, str]  # The files that are not as they were, each with a key of REASONS.
    naming_original: list[str]  # The links and source files that lead to the original directory.


def take(
    transport: Transport, directory: str, known: KnownFiles, *, lists_left_out: bool = False
) -> Taken:
    """Take a snapshot of the code in a directory. `lists_left_out` asks for ignored files too."""
    request = asdict(known) | {"directory": directory, "lists_left_out": lists_left_out}
    said = _run(transport, "record", request, READ_SECONDS)
    return Taken(Snapshot.from_json(said["snapshot"]), _decoded(said), said["left_out"])


def compare_commits(transport: Transport, before: Snapshot, after: Snapshot) -> CommitChanges:
    """Return what differs between the snapshots' commits. Either's repository may have both."""
    request = {
        "before": before.commits,
        "after": after.commits,
        "roots": [before.root, after.root],
        "needed": [*before.files, *after.files],
    }
    said = _run(transport, "commits", request, READ_SECONDS)
    files = {path: Change.from_json(each) for path, each in said["files"].items()}
    return CommitChanges(files, _decoded(said), said["unlisted_count"])


def restore(
    transport: Transport,
    snapshot: Snapshot,
    contents: Contents,
    target: str,
    *,
    folders: Collection[str],
    original: re.Pattern[str],
    limit_bytes: int,
) -> Restored:
    """Fill the empty directory `target` with the snapshot's files, and make `folders` in it.

    `original` finds the original directory's path in a text.
    """
    plan = {
        "root": snapshot.root,
        "commits": snapshot.commits,
        "files": {path: x.after and asdict(x.after) for path, x in snapshot.files.items()},
        "contents": {digest: b64encode(data).decode() for digest, data in contents.items()},
        "folders": sorted(folders),
        "naming_original": original.pattern,
        "limit": limit_bytes,
        "limit_in_words": f"{format_size(limit_bytes)}, the most that is copied",
    }
    place = f"{target}/plan.json"
    transport.files.write(place, [json.dumps(_converted(plan, for_any_locale)).encode()])
    return Restored(**_run(transport, "restore", {"plan": place}, RESTORE_SECONDS))


def pattern_for(directories: Iterable[str], home: str) -> re.Pattern[str]:
    """Return the pattern that finds the directories in a script, also where they begin with ~."""
    forms = []
    for directory in directories:
        forms.append(re.escape(directory))
        if directory.startswith(f"{home}/"):
            below = re.escape(posixpath.relpath(directory, home))
            forms.append(rf"""(~|\$HOME|\$\{{HOME\}})["']?/{below}""")
    return re.compile(rf"({'|'.join(forms)})(?![\w.-])")


def _run(transport: Transport, module: str, request: dict[str, Any], seconds: int) -> Any:
    request |= {"seconds": seconds, "secret_name": SECRET_NAME, "secret_text": SECRET_TEXT}
    program = pack(PACKAGE, module, _converted(request, for_any_locale), NEEDS_PYTHON)
    starts = range(0, len(program), MAX_ARGUMENT_LENGTH)
    pieces = (program[at : at + MAX_ARGUMENT_LENGTH] for at in starts)
    pythons = filter(None, [transport.python, *PYTHONS])
    argv = ("bash", "-c", _START, "jobdeck", *pythons, "--", *pieces)
    reply = transport.run(Command(argv, timeout_seconds=seconds + GRACE_SECONDS))
    try:
        said = _converted(json.loads(reply.stdout), _from_c_locale)
    except ValueError:
        raise Refused(reply.complaint.splitlines()[-1]) from None
    if "failure" in said:
        raise Refused(said["failure"])
    return said


def _converted(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {convert(key): _converted(each, convert) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_converted(each, convert) for each in value]
    return convert(value) if isinstance(value, str) else value


def _from_c_locale(text: str) -> str:
    return os.fsdecode(text.encode(errors="surrogateescape"))


def _decoded(said: dict[str, Any]) -> Contents:
    return {digest: b64decode(text) for digest, text in said["contents"].items()}
