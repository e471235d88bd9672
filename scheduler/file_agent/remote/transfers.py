"""The operations that send items to the portal and take items from it.

Each item is a message, which for a file is followed by its data and a message that ends it. An
empty message comes last.
"""

import os
from contextlib import suppress
from typing import Dict, Iterator

from scheduler.file_agent.remote import clashes, drafts, items, removal, wire
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import Progress
from scheduler.file_agent.remote.wire import Message
from scheduler.file_agent.remote.writer import Writer


def main(request: Message) -> None:
    wire.serve(request, send, prepare, list_arrived, receive, remove_originals)


def send(request: Message) -> Message:
    """Send the totals, and then what is at the keys of `names`, under their values.

    A file that `arrived` describes is announced without its data.
    """
    bounds, progress = Bounds(request["bounds"]), Progress()
    found = []
    for path, name in request["names"].items():
        try:
            place = bounds.removable(path) if request["is_move"] else bounds.entry(path)
            if request["may_have_gone"] and not os.path.lexists(place):
                progress.note(name)
                continue
            found += items.collect(place, name, bounds, progress)
        except OSError as error:
            progress.note_error(name, error)
    wire.send_message(progress.summary())
    for item in items.as_they_are_now(found):
        inode, *version = request["arrived"].get(item.name, [None])
        is_same = version == [item.size, int(item.modified or 0)]
        has_arrived = bool(is_same and item.stamp and inode != item.stamp[0])
        wire.send_message(dict(item._asdict(), has_arrived=has_arrived))
        if item.kind == items.FILE and not has_arrived:
            try:
                for chunk in items.content_of(item):
                    wire.send_data(chunk)
                wire.send_message({})
            except OSError as error:
                wire.send_message({"problem": wire.explain(error)})
    wire.send_message({})
    return progress.result()


def prepare(request: Message) -> Message:
    """Choose the names that `paths` from another cluster get, and read this file system's clock."""
    directory, progress = Bounds(request["bounds"]).real(request["path"]), Progress()
    probe = drafts.new_path(directory)
    os.close(drafts.create(probe, 0o600))
    started = os.stat(probe).st_ctime_ns
    os.unlink(probe)
    wanted = {path: os.path.basename(path) for path in request["paths"]}
    names = clashes.plan_names(directory, wanted, request["clash"], progress)
    is_all_new = not any(os.path.lexists(os.path.join(directory, x)) for x in names.values())
    return dict(progress.result(), names=names, started=started, is_all_new=is_all_new)


def list_arrived(request: Message) -> Message:
    """Describe the files that an attempt which was cut off has left whole."""
    bounds = Bounds(request["bounds"])
    directory = bounds.real(request["path"])
    arrived: Dict[str, object] = {}
    for name in request["names"]:
        for item in items.collect(os.path.join(directory, name), name, bounds, Progress()):
            with suppress(OSError):
                status = os.lstat(item.path)
                if item.kind == items.FILE and status.st_ctime_ns >= request["started"]:
                    arrived[item.name] = [status.st_ino, item.size, int(status.st_mtime)]
    return {"arrived": arrived}


def receive(request: Message) -> Message:
    """Put the portal's items in `path`. `missed` has the numbers of those that did not arrive."""
    bounds, progress = Bounds(request["bounds"]), Progress(lambda _: None)
    directory = bounds.real(request["path"])
    writer = Writer(directory, bounds, request["clash"], progress, request["is_move"])
    clashes.refuse_if_too_large(directory, request["size"], 0, request["quota_left"])
    missed = []
    for number, item in enumerate(_received_items()):
        content = wire.receive_data() if item.kind == items.FILE else iter(())
        if not writer.put(item._replace(path=""), content):
            missed.append(number)
        with suppress(OSError):
            for _ in content:
                pass
    writer.finish()
    return dict(progress.result(), missed=missed)


def remove_originals(request: Message) -> Message:
    """Remove the items that the portal names, which have arrived on another cluster."""
    progress = Progress()
    removal.remove_originals(list(_received_items()), progress)
    return progress.result()


def _received_items() -> Iterator[Item]:
    return (Item(**message) for message in iter(wire.receive_message, {}))
