"""The operations of an upload that can be resumed. Its draft's size is how far it has come."""

import errno
import itertools
import os
from contextlib import suppress
from typing import Optional

from scheduler.file_agent.remote import clashes, drafts, wire, writer
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.progress import Progress
from scheduler.file_agent.remote.wire import Message, Problem

FLUSH_EVERY_BYTES = 32 * 1024 * 1024


def main(request: Message) -> None:
    wire.serve(request, begin, append, discard)


def begin(request: Message) -> Message:
    """Make the draft for the file `name` below `directory`, and the directories between them."""
    bounds, clash = Bounds(request["bounds"]), request["clash"]
    top = bounds.real(request["directory"])
    clashes.refuse_if_too_large(top, request["length"], 1, request["quota_left"])
    *parents, name = request["name"].split("/")
    for part in (*parents, name):
        bounds.check_name(part)
    directory = writer.Writer(top, bounds, clash, Progress()).directory(parents)
    place = os.path.join(directory, name)
    if os.path.lexists(place) and clash in (clashes.SKIP, clashes.FAIL):
        raise Problem(f"{place} already exists.", errno.EEXIST)
    replaces = clash == clashes.REPLACE and drafts.check_replaceable(place)
    draft = os.path.join(directory, request["draft_name"])
    os.close(drafts.create(draft, 0o600 if replaces else 0o666))
    return {"path": place, "draft": draft, "inode": str(os.stat(draft).st_ino)}


def append(request: Message) -> Message:
    """Add the portal's data at `offset`, if that is given, and put a whole file in its place.

    A writer whose connection was lost may still be at work. That does no harm, since it writes the
    same bytes at the same offsets.
    """
    draft, place, length = request["draft"], request["path"], request["length"]
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        # The answer that it was whole may have been lost.
        whole = _find_whole(place, request["inode"], length)
        if whole:
            return {"offset": length, "path": whole}
        raise Problem("What had been uploaded has been deleted or moved.", errno.ENOENT) from None
    with open(descriptor, "wb") as file:
        # The user may have given another answer when they resumed it.
        if request["clash"] == clashes.SKIP and os.path.lexists(place):
            os.unlink(draft)
            raise Problem(f"The upload was dropped, because {place} exists.", errno.ENOENT)
        if request["clash"] == clashes.REPLACE and drafts.check_replaceable(place):
            os.fchmod(descriptor, 0o600)
        offset = flushed = file.seek(0, os.SEEK_END)
        if request["offset"] not in (None, offset):
            raise Problem(f"The upload is at byte {offset}.", errno.EEXIST)
        for chunk in wire.receive_data() if request["offset"] is not None else ():
            offset += file.write(chunk)
            if offset - flushed > FLUSH_EVERY_BYTES and hasattr(os, "posix_fadvise"):
                # This starts the writing to the disk, which the last step would have to wait for.
                os.posix_fadvise(descriptor, flushed, offset - flushed, os.POSIX_FADV_DONTNEED)
                flushed = offset
        if offset < length:
            return {"offset": offset, "path": place}
        file.flush()
        os.fsync(descriptor)
    return {
        "offset": offset,
        "path": writer.give_name(
            draft, place, request["clash"], keeps_attributes=True, keeps_links=True
        ),
    }


def _find_whole(place: str, inode: str, length: int) -> Optional[str]:
    """Return the path that the draft was given: its place, or one beside it if that was taken."""
    directory, name = os.path.split(place)
    with suppress(OSError):
        for each in itertools.chain([name], clashes.numbered_names(name)):
            status = os.lstat(os.path.join(directory, each))
            if (str(status.st_ino), status.st_size) == (inode, length):
                return os.path.join(directory, each)
    return None


def discard(request: Message) -> Message:
    drafts.discard(request["draft"])
    return {}
