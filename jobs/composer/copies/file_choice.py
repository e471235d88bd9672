"""Builds the checkboxes for the files of a copy or a template, and finds what the ticks mean.

The dialog carries a short key for every file that it showed, including the files in a folder that
it summed up in one row. A file with another key has appeared since, and is not saved.
"""

import base64
import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.conf import settings

from jobs.composer.copies.contents import Contents, ExclusionReason, Item
from jobs.pages import non_utf8
from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.copying import MAX_FILES, CopyLimit, DirectorySize
from scheduler.workspace.folder import normalize
from scheduler.workspace.git_ignore import parents_of

KEY_LENGTH = 8
# Each kept row is a field of the form, and Django accepts at most 1,000 fields.
MAX_ROWS = 200
MAX_ROWS_IN_FOLDER = 50
MAX_MEASURED_FOLDERS = 20


@dataclass
class Row:
    key: str  # This is empty if the row cannot be ticked.
    name: str
    extent: DirectorySize | None  # This is None if the size is not known.
    item: Item | None = None  # This is None in the row that sums up the rest of a folder.
    rows: list["Row"] = field(default_factory=list)

    @property
    def is_folder(self) -> bool:
        return self.item is None or self.item.entry.kind is Kind.DIRECTORY


@dataclass(frozen=True)
class FileListing:
    """The rows that the dialog shows, and the keys that it posts back."""

    kept: list[Row]
    left_out: list[Row]
    more_left_out: int
    extent: DirectorySize
    shown: str  # These are the keys of all the files that are kept by default.
    boxes: str  # These are the keys of the rows that start ticked.


@dataclass(frozen=True)
class PostedChoice:
    """The keys that the dialog posted: its files, its checkboxes, and those that were ticked."""

    shown: Collection[str]
    boxes: Collection[str]
    ticked: Collection[str]

    @classmethod
    def read(cls, shown: str, boxes: str, ticked: Iterable[str]) -> "PostedChoice":
        return cls(_split(shown), _split(boxes), set(ticked))


@dataclass(frozen=True)
class NamedChoice:
    """The paths that a request to the API adds to the usual files, and takes away from them."""

    include: Collection[str] = ()
    leave_out: Collection[str] = ()


Choice = PostedChoice | NamedChoice | None


@dataclass(frozen=True)
class ChosenFiles:
    entries: list[FileInfo]
    secrets_left: list[str]  # These secrets were left out of excluded folders that the user ticked.


def list_files(contents: Contents, max_rows: int = MAX_ROWS) -> FileListing:
    kept = [item for item in contents.items if item.is_kept]
    rows, boxes = _kept_rows(kept, max_rows)
    left_out = [item for item in contents.items if not item.is_kept]
    left_out.sort(
        key=lambda item: list(ExclusionReason).index(item.reason or ExclusionReason.IGNORED)
    )
    return FileListing(
        kept=rows,
        left_out=_left_out_rows(contents, left_out[:max_rows]),
        more_left_out=len(left_out[max_rows:]),
        extent=_extent(item.entry for item in kept),
        shown="".join(_key(item.entry) for item in kept),
        boxes="".join(boxes),
    )


def sizes_in(contents: Contents, folder: str) -> list[Row]:
    """Return rows for what is kept directly in a folder, and for all that is left out below it."""
    within: dict[str, list[FileInfo]] = defaultdict(list)
    for item in filter(lambda item: item.is_kept, contents.items):
        for name in (item.entry.name, *parents_of(item.entry.name)):
            within[name].append(item.entry)
    if folder and folder not in within:
        raise NotFound(f"The copy has no folder “{non_utf8.readable(folder)}”.")
    members = [each for each in contents.items if posixpath.dirname(each.entry.name) == folder]
    kept = (Row("", x.entry.name, _extent(within[x.entry.name]), x) for x in members if x.is_kept)
    left_out = [x for x in contents.items if not x.is_kept and folder in parents_of(x.entry.name)]
    return [*kept, *_left_out_rows(contents, left_out)]


def files_to_save(contents: Contents, choice: Choice) -> ChosenFiles:
    """Return the files to save.

    Without a choice, they are all that have no reason to be left out.
    """
    if isinstance(choice, PostedChoice):
        result = _apply_choice(contents, choice)
    else:
        result = _apply_names(contents, choice or NamedChoice())
    copy_limit = CopyLimit(settings.COPY_LIMIT_BYTES)
    try:
        for entry in result.entries:
            copy_limit.count(entry, contents.subject)
    except TooLarge as problem:
        advice = "Untick some files." if isinstance(choice, PostedChoice) else "Leave some out."
        raise TooLarge(f"{problem} {advice}") from None
    return result


def _apply_names(contents: Contents, choice: NamedChoice) -> ChosenFiles:
    items = {item.entry.name: item for item in contents.items}
    include, leave_out = ({*map(normalize, x)} for x in (choice.include, choice.leave_out))
    for name in sorted(include | leave_out):
        if name not in items:
            raise Refused(f"“{non_utf8.readable(name)}” is not among the files to choose from.")
        if name in leave_out and (items[name].is_required or name in include):
            reason = "it is to be included too" if name in include else "the job needs it"
            raise Refused(f"“{non_utf8.readable(name)}” cannot be left out, because {reason}.")
    taken: dict[str, FileInfo] = {}
    for name, item in items.items():
        is_wanted = item.is_kept and leave_out.isdisjoint([name, *parents_of(name)])
        if is_wanted or name in include:
            taken[name] = item.entry
        if name in include and not is_wanted:
            if (below := _below(contents, item)) is None:
                raise TooLarge(f"{name} cannot be read, or has more than {MAX_FILES:,} files.")
            taken |= {each.name: each for each in below}
    return ChosenFiles(_with_parents(taken, contents), [])


def _with_parents(taken: Mapping[str, FileInfo], contents: Contents) -> list[FileInfo]:
    listed = {item.entry.name: item.entry for item in contents.items}
    parents = {each for name in taken for each in parents_of(name)} & listed.keys()
    whole = {**taken, **{name: listed[name] for name in parents}}
    return [whole[name] for name in sorted(whole)]


def _apply_choice(contents: Contents, choice: PostedChoice) -> ChosenFiles:
    taken: dict[str, FileInfo] = {}
    unticked: set[str] = set()
    secrets: set[str] = set()
    added = {key[:KEY_LENGTH]: key for key in choice.ticked if key not in choice.boxes}
    for item in contents.items:
        entry, key = item.entry, _key(item.entry)
        parent = posixpath.dirname(entry.name)
        box = key if key in choice.boxes else _key_of_rest(parent)
        is_unticked = parent in unticked or (box in choice.boxes and box not in choice.ticked)
        if is_unticked and not item.is_required:
            unticked.add(entry.name)
        is_wanted = key in choice.shown and entry.name not in unticked
        if item.is_required or (is_wanted and item.is_kept):
            taken[entry.name] = entry
        elif is_wanted:
            raise _changed_error(entry.name)
        elif ticked := added.pop(key, None):
            below = _below(contents, item) or []
            if ticked != _key_of_left_out(item, below):
                raise _changed_error(entry.name)
            secrets |= contents.secrets_among(item, below)
            taken[entry.name] = entry
            taken |= {e.name: e for e in below if secrets.isdisjoint([e.name, *parents_of(e.name)])}
    if added:
        raise _changed_error("A file that you ticked")
    return ChosenFiles(_with_parents(taken, contents), sorted(secrets))


def _changed_error(name: str) -> Conflict:
    return Conflict(
        f"{non_utf8.readable(name)} has changed since this dialog was opened, "
        "so nothing was saved. Close the dialog and open it again."
    )


def _kept_rows(kept: Sequence[Item], max_rows: int) -> tuple[list[Row], list[str]]:
    """Return the top-level rows, and the keys of all rows.

    The number of rows is limited, and the folders nearest to the top get theirs first.
    """
    members: dict[str, list[Item]] = defaultdict(list)
    within: dict[str, list[FileInfo]] = defaultdict(list)
    for item in kept:
        members[posixpath.dirname(item.entry.name)].append(item)
        for name in (item.entry.name, *parents_of(item.entry.name)):
            within[name].append(item.entry)

    top: list[Row] = []
    keys: list[str] = []
    waiting = [("", top)]
    for folder, rows in waiting:
        if len(keys) >= max_rows:
            break
        items = sorted(members[folder], key=_order)
        most = min(MAX_ROWS_IN_FOLDER, max_rows) if folder else max_rows
        for item in items[:most]:
            name = item.entry.name
            key = "" if item.is_required else _key(item.entry)
            rows.append(Row(key, posixpath.basename(name), _extent(within[name]), item))
            if name in members:
                waiting.append((name, rows[-1].rows))
        if rest := items[most:]:
            extent = _extent(entry for item in rest for entry in within[item.entry.name])
            rows.append(Row(_key_of_rest(folder), f"{len(rest):,} more", extent))
        keys += [row.key for row in rows if row.key]
    return top, keys


def _order(item: Item) -> tuple[bool, bool, str]:
    return not item.is_required, item.entry.kind is not Kind.DIRECTORY, item.entry.name.lower()


def _left_out_rows(contents: Contents, items: Sequence[Item]) -> list[Row]:
    """Return the rows for excluded items, measuring folders only up to a budget.

    A folder that was not measured cannot be ticked, because its contents have not been seen.
    """
    rows, files_left, folders_left = [], MAX_FILES, MAX_MEASURED_FOLDERS
    for item in items:
        below: list[FileInfo] | None = []
        if item.entry.kind is Kind.DIRECTORY:
            # One huge folder must not use up the budget of the small ones after it.
            below = _below(contents, item, max(files_left, 1000)) if folders_left > 0 else None
            files_left -= files_left if below is None else len(below)
            folders_left -= 1
        if below is None:
            rows.append(Row("", item.entry.name, None, item))
        else:
            extent = _extent([item.entry, *below])
            rows.append(Row(_key_of_left_out(item, below), item.entry.name, extent, item))
    return rows


def _below(contents: Contents, item: Item, most: int = MAX_FILES) -> list[FileInfo] | None:
    try:
        return contents.below(item, most) if item.entry.kind is Kind.DIRECTORY else []
    except Refused:  # Part of the folder cannot be read.
        return None


def _extent(entries: Iterable[FileInfo]) -> DirectorySize:
    files = [entry for entry in entries if entry.kind is not Kind.DIRECTORY]
    return DirectorySize(len(files), sum(file.size for file in files), is_partial=False)


def _key(entry: FileInfo) -> str:
    return _digest([entry.kind, entry.name, entry.link_target])


def _key_of_rest(folder: str) -> str:
    return _digest(["rest", folder])


def _key_of_left_out(item: Item, below: Sequence[FileInfo]) -> str:
    """Return one key for an excluded item and its contents, which may be a whole environment."""
    return _key(item.entry) + _digest([item.reason or "", *sorted(each.name for each in below)])


def _digest(parts: Iterable[str]) -> str:
    digest = hashlib.sha256(os.fsencode("\0".join(parts))).digest()
    return base64.b64encode(digest, altchars=b"-_").decode()[:KEY_LENGTH]


def _split(keys: str) -> set[str]:
    return {keys[start : start + KEY_LENGTH] for start in range(0, len(keys), KEY_LENGTH)}
