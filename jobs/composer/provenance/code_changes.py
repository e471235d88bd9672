"""Works out which files differ between two snapshots, or between a snapshot and its commit."""

import posixpath
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from jobs.composer.provenance import line_diffs
from jobs.pages import non_utf8
from scheduler.snapshots import client
from scheduler.snapshots.client import CommitChanges
from scheduler.snapshots.model import REASONS, Change, Contents, Snapshot, Version
from scheduler.snapshots.remote.contents import is_source
from scheduler.transports.base import Transport

MAX_SHOWN_LINES = 10_000
MAX_SECONDS = 5
_MODES = {"100644": "a plain file", "100755": "executable", "120000": "a link"}


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: str  # This is added, removed or changed.
    lines: list[str] = field(default_factory=list)
    remark: str = ""


def needs_repository(before: Snapshot, after: Snapshot) -> bool:
    return before.commits != after.commits


def between(before: Snapshot, after: Snapshot, transport: Transport | None) -> CommitChanges:
    """Return the files that differ. `transport` is used only if `needs_repository` says so.

    The result has only the contents that came from the repository.
    """
    committed = CommitChanges({}, {}, 0)
    folder = next((each.prefix for each in (before, after) if each.is_git), "")
    is_mixed = before.is_git != after.is_git
    if is_mixed:
        before, after = (_as_part_of_repository(each, folder) for each in (before, after))
    if transport and needs_repository(before, after):
        committed = client.compare_commits(transport, before, after)
    files = {}
    for path in sorted({*committed.files, *before.files, *after.files}):
        own_before, own_after = before.files.get(path), after.files.get(path)
        in_commits = committed.files.get(path)
        if in_commits is None:  # Both commits have the same version, which a snapshot has kept.
            base = next(each.before for each in (own_before, own_after) if each)
            in_commits = Change(base, base, False)
        change = Change(
            own_before.after if own_before else in_commits.before,
            own_after.after if own_after else in_commits.after,
            any(each and each.is_tracked for each in (own_before, own_after, in_commits)),
        )
        is_unknown = any(
            snapshot.unlisted_count and path not in snapshot.files and version is None
            for snapshot, version in ((before, change.before), (after, change.after))
        )
        if change.before == change.after or (is_unknown and not is_code(path, change)):
            continue
        if not is_mixed or _is_seen_without_git(path, folder):
            files[path] = change
    return replace(committed, files=files)


def _as_part_of_repository(snapshot: Snapshot, folder: str) -> Snapshot:
    if snapshot.is_git:
        return snapshot
    return replace(
        snapshot, files={posixpath.join(folder, x): y for x, y in snapshot.files.items()}
    )


def _is_seen_without_git(path: str, folder: str) -> bool:
    start = posixpath.join(folder, "")
    return path.startswith(start) and "/." not in f"/{path.removeprefix(start)}"


def is_code(path: str, change: Change) -> bool:
    is_program = any(each and each.mode == "100755" for each in (change.before, change.after))
    return change.is_tracked or is_program or is_source(path)


def changed_since(then: Snapshot, now: Snapshot, transport: Transport) -> list[str]:
    """Return the files that keep a directory from having the code that it had.

    A new file that is neither tracked nor source code is taken for data or a result.
    """
    files = between(then, now, transport).files
    return [path for path, change in files.items() if change.before or is_code(path, change)]


def as_diffs(files: Mapping[str, Change], contents: Contents) -> list[FileDiff]:
    """Return the changes with their lines, code first, for as long as the limits allow."""
    diffs, room, deadline = [], MAX_SHOWN_LINES, time.monotonic() + MAX_SECONDS
    for path in sorted(files, key=lambda path: (not is_code(path, files[path]), path)):
        before, after = files[path].before, files[path].after
        diff = FileDiff(path, "changed" if before and after else "added" if after else "removed")
        if reason := _why_not_shown([before, after], contents):
            diff = replace(diff, remark=f"Its content is not shown, because {reason}.")
        elif room <= 0 or time.monotonic() > deadline:
            diff = replace(diff, remark="Its lines are not shown, because there are too many.")
        else:
            lines = line_diffs.between(_text_of(before, contents), _text_of(after, contents))
            diff = replace(diff, lines=lines, remark=_mode_remark(before, after))
            room -= len(lines)
        diffs.append(diff)
    return diffs


def _why_not_shown(versions: Iterable[Version | None], contents: Contents) -> str:
    absent = (each for each in versions if each and each.digest not in contents)
    return next((REASONS[each.omitted] for each in absent), "")


def _text_of(version: Version | None, contents: Contents) -> str:
    data = contents[version.digest] if version else b""
    return non_utf8.readable(data.decode(errors="replace"))


def _mode_remark(before: Version | None, after: Version | None) -> str:
    if not (before and after) or before.mode == after.mode:
        return ""
    old, new = (_MODES.get(each.mode, each.mode) for each in (before, after))
    return f"It was {old}, and became {new}."
