"""Adjusts the relative links in a copy, so that each still reaches the same content."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import accumulate, dropwhile

from scheduler.model.errors import NotFound
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.copying import CopyLimit
from scheduler.workspace.folder import Folder, is_within

MAX_LINKS_IN_A_ROW = 40  # Linux follows no more than this.


def adjust_links(
    source: Folder,
    entries: Sequence[FileInfo],
    *,
    is_same_machine: bool,
    scripts: Iterable[str],
    limit: int,
) -> list[FileInfo]:
    """Return the `entries` of a copy of `source`, with their relative links adjusted.

    A link that stays inside remains a relative link. One that leads out is replaced by its content
    if the copy goes to another machine, or if one of `scripts` is reached through it, since a job
    must be able to change its script. Any other is made absolute.
    """
    if not any(map(_is_relative_link, entries)):
        return list(entries)
    plan = _CopyPlan(source, entries, limit)
    if is_same_machine:
        for script in scripts:
            while link := plan.link_leading_out(script):
                plan.replace_with_content(link)
    else:
        while plan.leading_out:
            plan.replace_with_content(next(iter(plan.leading_out)))
    return list(plan.entries.values())


class _CopyPlan:
    """The entries of a copy. `leading_out` has the links that so far are only made absolute."""

    def __init__(self, source: Folder, entries: Sequence[FileInfo], limit: int) -> None:
        self._source = source
        self._copy_limit = CopyLimit(limit)
        # This maps the real path of each copied tree to its path in the copy.
        self._copied: dict[str, str] = {}
        self.entries: dict[str, FileInfo] = {}
        # A dict keeps their order, so that every copy comes out the same.
        self.leading_out: dict[str, None] = {}
        self._add_tree(source.real_root, "", entries, source.root)

    def link_leading_out(self, path: str) -> str | None:
        """Return the link by which `path` leaves the copy, if there is one."""
        for _ in range(MAX_LINKS_IN_A_ROW):
            steps = map(self.entries.get, accumulate(path.split("/"), posixpath.join))
            link = next((each for each in steps if each and each.kind is Kind.LINK), None)
            if link is None or link.name in self.leading_out:
                return link.name if link else None
            target = posixpath.join(posixpath.dirname(link.name), link.link_target)
            path = posixpath.normpath(target + path.removeprefix(link.name))
        return None

    def replace_with_content(self, link: str) -> None:
        """Replace the link with what it leads to. A broken link stays an absolute link."""
        del self.leading_out[link]
        with suppress(NotFound):
            place, info = self._source.follow(link)
            place = self._source.files.resolve(place)
            info = replace(info, name=link, link_target=place)
            if info.kind is Kind.DIRECTORY:
                self._replace_with_directory(link, place, info)
            elif info.kind is Kind.FILE:
                self.entries[link] = self._copy_limit.count(info, self._subject(link))

    def _replace_with_directory(self, link: str, place: str, info: FileInfo) -> None:
        # The directory is already in the copy. Linking to it also ends a loop of links.
        if target := self._path_in_copy(link, place):
            self.entries[link] = replace(self.entries[link], link_target=target)
            return
        self.entries[link] = info
        with closing(Folder(self._source.files, place).walk()) as walk:
            self._add_tree(place, link, walk, self._subject(link))

    def _add_tree(self, place: str, prefix: str, entries: Iterable[FileInfo], subject: str) -> None:
        # Over SSH a walk holds a channel, so it must have ended before a link is resolved.
        counted = [self._copy_limit.count(entry, subject) for entry in entries]
        self._copied[place] = prefix
        for entry in counted:
            name, target = posixpath.join(prefix, entry.name), entry.link_target
            if _is_relative_link(entry) and not _certainly_stays_inside(entry):
                destination = self._destination(place, entry)
                target = self._path_in_copy(name, destination) or destination
                if target == destination:
                    self.leading_out[name] = None
            self.entries[name] = replace(entry, name=name, link_target=target)

    def _destination(self, place: str, link: FileInfo) -> str:
        """Return the absolute path that a relative link leads to.

        Further links on the way are not followed if that can be avoided, as they may change later.
        """
        path = posixpath.join(place, posixpath.dirname(link.name), link.link_target)
        return (
            posixpath.normpath(path)
            if _resolves_by_text(link)
            else self._source.files.resolve(path)
        )

    def _path_in_copy(self, link: str, destination: str) -> str | None:
        """Return the path from the link to the copy of `destination`, if that is being copied."""
        for place, prefix in self._copied.items():
            if is_within(destination, place):
                path = posixpath.join("/", prefix, posixpath.relpath(destination, place))
                return posixpath.relpath(path, posixpath.join("/", posixpath.dirname(link)))
        return None

    def _subject(self, link: str) -> str:
        return f"With what its link {link} leads to, {self._source.root}"


def _is_relative_link(entry: FileInfo) -> bool:
    return entry.kind is Kind.LINK and not entry.link_target.startswith("/")


def _resolves_by_text(link: FileInfo) -> bool:
    """Tell whether the link's text alone says where it leads.

    It does not if .. follows a name, because that name may be a link itself.
    """
    return ".." not in dropwhile(lambda part: part in ("", ".", ".."), link.link_target.split("/"))


def _certainly_stays_inside(link: FileInfo) -> bool:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(link.name), link.link_target))
    return _resolves_by_text(link) and path.partition("/")[0] != ".."
