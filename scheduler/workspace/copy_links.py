"""What becomes of relative links in a copy, so that each still reaches the same content."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import accumulate, dropwhile

from scheduler.model.errors import NotFound
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.copying import Allowance
from scheduler.workspace.folder import Folder, is_within

MOST_LINKS_IN_A_ROW = 40  # as Linux follows


def adjust_links(
    source: Folder,
    entries: Sequence[FileInfo],
    *,
    is_same_machine: bool,
    scripts: Iterable[str],
    limit: int,
) -> list[FileInfo]:
    """Return the `entries` of a copy of `source`, with its relative links made fit for the copy.

    A link that stays inside remains a relative link. One that leads out is replaced by its content
    if the copy goes to another machine, or if one of `scripts` is reached through it, since a job
    must be able to change its script. Any other is made absolute.
    """
    if not any(map(_is_relative_link, entries)):
        return list(entries)
    plan = _Plan(source, entries, limit)
    if is_same_machine:
        for script in scripts:
            while link := plan.way_out(script):
                plan.take_content(link)
    else:
        while plan.leading_out:
            plan.take_content(next(iter(plan.leading_out)))
    return list(plan.entries.values())


class _Plan:
    """The entries of a copy. A link is in `leading_out` while it has only been made absolute."""

    def __init__(self, source: Folder, entries: Sequence[FileInfo], limit: int) -> None:
        self._source = source
        self._allowance = Allowance(limit)
        self._copied: dict[str, str] = {}  # the real place of each tree, to its path in the copy
        self.entries: dict[str, FileInfo] = {}
        self.leading_out: dict[str, None] = {}  # in order, so that every copy comes out the same
        self._add_tree(source.real_root, "", entries, source.root)

    def way_out(self, path: str) -> str | None:
        """Return the link by which `path` leaves the copy, if there is one."""
        for _ in range(MOST_LINKS_IN_A_ROW):
            steps = map(self.entries.get, accumulate(path.split("/"), posixpath.join))
            link = next((each for each in steps if each and each.kind is Kind.LINK), None)
            if link is None or link.name in self.leading_out:
                return link.name if link else None
            target = posixpath.join(posixpath.dirname(link.name), link.link_target)
            path = posixpath.normpath(target + path.removeprefix(link.name))
        return None

    def take_content(self, link: str) -> None:
        """Put what the link leads to in its place. One that leads to nothing stays absolute."""
        del self.leading_out[link]
        with suppress(NotFound):
            place, info = self._source.follow(link)
            place = self._source.files.resolve(place)
            info = replace(info, name=link, link_target=place)
            if info.kind is Kind.DIRECTORY:
                self._take_directory(link, place, info)
            elif info.kind is Kind.FILE:
                self.entries[link] = self._allowance.take(info, self._holder(link))

    def _take_directory(self, link: str, place: str, info: FileInfo) -> None:
        if target := self._path_in_copy(link, place):  # which also ends a loop of links
            self.entries[link] = replace(self.entries[link], link_target=target)
            return
        self.entries[link] = info
        with closing(Folder(self._source.files, place).walk()) as walk:
            self._add_tree(place, link, walk, self._holder(link))

    def _add_tree(self, place: str, prefix: str, entries: Iterable[FileInfo], holder: str) -> None:
        # Over SSH a walk holds a channel, so it must have ended before a link is resolved.
        counted = [self._allowance.take(entry, holder) for entry in entries]
        self._copied[place] = prefix
        for entry in counted:
            name, target = posixpath.join(prefix, entry.name), entry.link_target
            if _is_relative_link(entry) and not _plainly_stays_inside(entry):
                destination = self._destination(place, entry)
                target = self._path_in_copy(name, destination) or destination
                if target == destination:
                    self.leading_out[name] = None
            self.entries[name] = replace(entry, name=name, link_target=target)

    def _destination(self, place: str, link: FileInfo) -> str:
        """Further links on the way are kept if possible, as they may be changed later."""
        path = posixpath.join(place, posixpath.dirname(link.name), link.link_target)
        return posixpath.normpath(path) if _is_plain(link) else self._source.files.resolve(path)

    def _path_in_copy(self, link: str, destination: str) -> str | None:
        """Return the way from the link to the copy of `destination`, if that is being copied."""
        for place, prefix in self._copied.items():
            if is_within(destination, place):
                path = posixpath.join("/", prefix, posixpath.relpath(destination, place))
                return posixpath.relpath(path, posixpath.join("/", posixpath.dirname(link)))
        return None

    def _holder(self, link: str) -> str:
        return f"With what its link {link} leads to, {self._source.root}"


def _is_relative_link(entry: FileInfo) -> bool:
    return entry.kind is Kind.LINK and not entry.link_target.startswith("/")


def _is_plain(link: FileInfo) -> bool:
    """After a name, which may be a link itself, the text does not tell where .. leads."""
    return ".." not in dropwhile(lambda part: part in ("", ".", ".."), link.link_target.split("/"))


def _plainly_stays_inside(link: FileInfo) -> bool:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(link.name), link.link_target))
    return _is_plain(link) and path.partition("/")[0] != ".."
