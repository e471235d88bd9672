"""Puts items below a directory, for uploads, copies, moves and extraction alike.

It never writes through a link, and a file gets its name only once it is whole.
"""

import errno
import os
from contextlib import suppress
from typing import Dict, Iterable, List, Optional, Tuple

from scheduler.file_agent.remote import clashes, drafts, items, wire
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import DONE, SKIPPED, Progress
from scheduler.file_agent.remote.wire import Problem

ZEROS = bytes(wire.CHUNK_BYTES)


class Writer:
    """With `is_move`, each file is on the disk before it counts, since its original will go.

    A file that an upload replaces keeps its hard links, as after a save. Any other leaves them.
    """

    def __init__(
        self, directory: str, bounds: Bounds, clash: str, progress: Progress, is_move: bool = False
    ) -> None:
        self._bounds, self._clash, self._progress, self._is_move = bounds, clash, progress, is_move
        self._directories = {"": directory}
        self._made: Dict[str, Optional[Item]] = {}
        self._files: Dict[str, str] = {}
        if not os.path.isdir(directory):
            raise Problem(f"{directory} is not a directory.", errno.ENOENT)

    def put(self, item: Item, content: Iterable[bytes] = ()) -> bool:
        """Return whether the item has arrived. Only a full disk is raised, and not just noted."""
        progress = self._progress
        progress.current, bytes_after = item.name, progress.bytes + item.size
        progress.advance()
        try:
            parts = self._split(item.name)
            if item.kind == items.DIRECTORY:
                place = self.directory(parts, item)
                if items.stamp_of(os.lstat(place)) == item.stamp:
                    raise Problem("That is the same file.")
                if place in self._made:
                    self._made[place] = item
                return True
            outcome, detail = self._put_file(item, parts, content)
        except OSError as error:
            progress.note_error(item.name, error)
            if error.errno in wire.FULL:
                raise
            return False
        finally:
            progress.bytes = bytes_after
        progress.note(item.name, outcome, detail)
        return outcome == DONE

    def finish(self) -> None:
        """Give the new directories their modes and times, now that nothing more goes in."""
        for place in self._directories.values() if self._is_move else ():
            with suppress(OSError):  # Not every file system can do this.
                descriptor = os.open(place, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        for place in sorted(self._made, reverse=True):
            item = self._made[place]
            with suppress(OSError):
                if item and item.modified is not None:
                    os.utime(place, (item.modified, item.modified))
                if item and self._is_move and item.path:
                    drafts.copy_attributes(item.path, place)
                elif item and os.stat(place).st_mode & 0o777 & ~item.mode:
                    os.chmod(place, os.stat(place).st_mode & (item.mode | 0o7000))

    def directory(self, parts: List[str], item: Optional[Item] = None) -> str:
        """Return the path of a directory below the top, and make it if it is missing."""
        place = self._directories[""]
        for depth, part in enumerate(parts, 1):
            name, place = "/".join(parts[:depth]), os.path.join(place, part)
            if name in self._directories:
                continue
            try:
                os.mkdir(
                    place, item.mode & 0o777 | 0o700 if item and depth == len(parts) else 0o777
                )
                self._made[place] = None
            except FileExistsError:
                if os.path.islink(place) or not os.path.isdir(place):
                    raise Problem(f"{name} exists, and is not a directory.", errno.EEXIST) from None
            self._directories[name] = place
        return place

    def _split(self, name: str) -> List[str]:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or ".." in parts or "\0" in name:
            raise Problem("Its name leads out of the directory.")
        for part in parts:
            self._bounds.check_name(part)
        return parts

    def _put_file(self, item: Item, parts: List[str], content: Iterable[bytes]) -> Tuple[str, str]:
        if item.kind == items.OTHER or not parts:
            return SKIPPED, items.NOT_COPIED
        directory = self.directory(parts[:-1])
        place = os.path.join(directory, parts[-1])
        is_taken = os.path.lexists(place)
        if is_taken and self._clash == clashes.SKIP:
            return SKIPPED, "It was there already."
        if is_taken and items.stamp_of(os.lstat(place)) == item.stamp:
            raise Problem("That is the same file.")
        is_link = item.kind == items.LINK
        if is_link and self._clash == clashes.REPLACE and is_taken and not os.path.islink(place):
            raise Problem("A link does not replace a file, which may be the one that it leads to.")
        if self._is_move and item.path and (not is_taken or self._clash == clashes.REPLACE):
            with suppress(OSError):  # It is on another file system.
                os.rename(item.path, place)
                return DONE, ""
        replaces = is_taken and self._clash == clashes.REPLACE and drafts.check_replaceable(place)
        draft = drafts.new_path(directory)
        try:
            self._write(draft, item, content, replaces)
            is_content = item.kind == items.FILE and not self._is_move
            is_upload = item.modified is None
            final = give_name(draft, place, self._clash, is_content, keeps_links=is_upload)
        finally:
            drafts.discard(draft)
        self._files["/".join(parts)] = final
        return DONE, "" if final == place else f"It is now {os.path.basename(final)}."

    def _write(self, draft: str, item: Item, content: Iterable[bytes], replaces: bool) -> None:
        if item.kind == items.LINK:
            os.symlink(item.link_target, draft)
            return
        if item.kind == items.HARD_LINK:
            original = self._files.get("/".join(self._split(item.link_target)))
            if not original or os.path.islink(original):
                raise Problem("It is another name for a file that was not extracted.")
            os.link(original, draft)
            return
        is_moved_here = self._is_move and item.path
        is_private = is_moved_here or (replaces and not self._is_move)
        with open(drafts.create(draft, 0o600 if is_private else item.mode & 0o777), "wb") as file:
            for chunk in content:
                if chunk == ZEROS:
                    file.seek(len(chunk), os.SEEK_CUR)  # A sparse file stays so.
                    file.truncate()
                else:
                    file.write(chunk)
                self._progress.advance(len(chunk))
            if replaces or self._is_move:
                file.flush()
                os.fsync(file.fileno())
        if item.modified is not None:
            with suppress(OverflowError, PermissionError):
                os.utime(draft, (item.modified, item.modified))
        if is_moved_here:
            drafts.copy_attributes(item.path, draft)


def give_name(
    draft: str, place: str, clash: str, keeps_attributes: bool, keeps_links: bool = False
) -> str:
    """Put a whole draft in its place, or beside what is there. Return its path."""
    if os.path.lexists(place) and clash != clashes.REPLACE:
        if clash == clashes.FAIL:
            raise Problem(clashes.TAKEN, errno.EEXIST)
        directory, name = os.path.split(place)
        # The answer to an upload may have been lost, and the same file is then sent again.
        if _have_same_content(draft, place):
            os.unlink(draft)
            return place
        place = os.path.join(directory, clashes.free_name(directory, name))
    if drafts.check_replaceable(place) and keeps_attributes:
        drafts.replace_content(draft, place, keeps_links)
    else:
        wire.require_portal()
        os.rename(draft, place)
    return place


def _have_same_content(draft: str, place: str) -> bool:
    if os.path.islink(draft):
        return os.path.islink(place) and os.readlink(place) == os.readlink(draft)
    with suppress(OSError), items.open_regular(draft) as new, items.open_regular(place) as old:
        is_as_long = os.path.getsize(draft) == os.path.getsize(place)
        return is_as_long and all(old.read(len(x)) == x for x in items.chunks_of(new.read))
    return False
