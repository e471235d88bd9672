"""What each kind of file task does, and the operation that starts one."""

import errno
import os
import subprocess
from typing import Callable, Dict, Iterator, List, Tuple

from scheduler.file_agent.remote import archives, clashes, drafts, items, removal, task_state, wire
from scheduler.file_agent.remote.bounds import Bounds, is_within
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import DONE, FAILED, SKIPPED, Progress
from scheduler.file_agent.remote.wire import Message, Problem
from scheduler.file_agent.remote.writer import Writer, give_name

FILES_PER_COMMAND = 200


def main(request: Message) -> None:
    wire.serve(request, start)


def start(request: Message) -> Message:
    """Start the task unless it has been started, and then answer as `task_state.check` does."""
    task = request["task"]
    task_state.start_once(request, lambda progress: ACTIONS[task["action"]](task, progress))
    return task_state.check(request)


def copy(task: Message, progress: Progress) -> None:
    is_move, bounds = task["action"] == "move", Bounds(task["bounds"])
    sources = list(_located(task, bounds.removable if is_move else bounds.entry, progress))
    to_bounds = Bounds(task["to_bounds"])
    directory, wanted = to_bounds.real(task["to"]), {x: os.path.basename(x) for x in sources}
    if len(task["paths"]) == 1 and not (task["to"].endswith("/") or os.path.exists(directory)):
        directory, name = os.path.split(directory)  # As for cp, it is the new name.
        wanted = dict.fromkeys(sources, name)
    writer = Writer(directory, to_bounds, task["clash"], progress, is_move)
    found: List[Item] = []
    for source, name in clashes.plan_names(directory, wanted, task["clash"], progress).items():
        target = os.path.join(directory, name)
        if source in (target, is_move and os.path.join(directory, wanted[source])):
            progress.note(wanted[source], SKIPPED, "It is there already.")
        elif is_within(target, source) or is_within(source, target):
            progress.note(name, FAILED, "A directory cannot go into itself.")
        elif not is_move or os.path.lexists(target) or _needs_copy(source, target, progress):
            found += items.collect(source, name, bounds, progress)
    device = os.stat(directory).st_dev
    is_renamed = is_move and all(os.stat(os.path.dirname(x)).st_dev == device for x in sources)
    new = [x for x in found if not (is_renamed or os.path.lexists(f"{directory}/{x.name}"))]
    clashes.refuse_if_too_large(
        directory, sum(map(_bytes_on_disk, new)), len(new), task["quota_left"]
    )
    try:
        arrived = [
            item
            for item in items.as_they_are_now(found)
            if writer.put(item, items.content_of(item))
        ]
    finally:
        writer.finish()
    if is_move:
        removal.remove_originals(arrived, progress)


def delete(task: Message, progress: Progress) -> None:
    bounds = Bounds(task["bounds"])
    for number, path in enumerate(_located(task, bounds.removable, progress)):
        name = os.path.basename(path)
        if task["now"]:
            removal.remove(path, name, progress)
            continue
        try:
            kept = removal.move_to_trash(path, f"{task['key']}-{number}")
        except OSError as error:
            progress.note_error(name, error)
            continue
        record: Message = {"path": path, "kept": kept, "size": None, "files": None}
        record["is_directory"] = items.describe(kept, name).kind == items.DIRECTORY
        progress.trashed.append(record)
        progress.note(name)
    for record in progress.trashed:
        counted = Progress(lambda _: progress.advance())
        record["size"] = sum(
            map(_bytes_on_disk, items.collect(record["kept"], "", bounds, counted))
        )
        record["files"] = counted.total_files


def restore(task: Message, progress: Progress) -> None:
    for path, kept in zip(task["paths"], task["kept"]):
        holder = os.path.dirname(os.path.dirname(kept))
        if not os.path.isdir(holder):
            detail = (
                f"Its trash was in {holder}, which has been moved or deleted. Put that back first."
            )
            progress.note(os.path.basename(path), FAILED, detail)
            continue
        try:
            removal.restore(kept, path, progress)
        except OSError as error:
            progress.note_error(os.path.basename(path), error)
        _note_if_gone(kept, progress)


def purge(task: Message, progress: Progress) -> None:
    for path, kept in zip(task["paths"], task["kept"]):
        if os.path.lexists(kept):
            removal.remove(kept, os.path.basename(path), progress)
        _note_if_gone(kept, progress)


def archive(task: Message, progress: Progress) -> None:
    bounds, place = Bounds(task["bounds"]), Bounds(task["to_bounds"]).entry(task["to"])
    if os.path.lexists(place) and task["clash"] in (clashes.FAIL, clashes.SKIP):
        raise Problem(f"{place} already exists.", errno.EEXIST)
    sources = list(_located(task, bounds.entry, progress))
    top = os.path.commonpath([os.path.dirname(each) for each in sources] or ["/"])
    found = [
        item
        for source in sources
        for item in items.collect(source, os.path.relpath(source, top), bounds, progress)
        if item.path != place
    ]
    if not found:
        return
    # The archive is private unless everyone may read all that is in it.
    above = {each for source in sources for each in _parents_apart_from(source, place)}
    is_public = all(x.mode & 0o004 for x in found) and all(
        os.stat(x).st_mode & 0o001 for x in above
    )
    is_public &= all(x.mode & 0o001 for x in found if x.kind == items.DIRECTORY)
    mode = 0o666 if is_public else 0o600
    draft = drafts.new_path(os.path.dirname(place))
    try:
        with open(drafts.create(draft, mode), "wb") as file:
            archives.write(file, place, found, progress)
            file.flush()
            os.fsync(file.fileno())
        if os.path.isfile(place):
            os.chmod(draft, os.stat(draft).st_mode & os.stat(place).st_mode | 0o600)
        give_name(draft, place, task["clash"], keeps_attributes=False)
    finally:
        drafts.discard(draft)


def extract(task: Message, progress: Progress) -> None:
    to_bounds = Bounds(task["to_bounds"])
    directory = to_bounds.real(task["to"])
    existing = directory if os.path.exists(directory) else os.path.dirname(directory)
    paths = list(_located(task, Bounds(task["bounds"]).readable, progress))
    tops: Dict[str, Dict[str, str]] = {path: {} for path in paths}
    for path in paths:
        for item, _ in archives.members(path):
            tops[path][archives.top_of(item)] = archives.top_of(item)
            if item.kind != items.DIRECTORY:
                progress.expect(item.size)
            size, count = progress.total_bytes, progress.total_files
            if count % 1000 == 1 or item.size > wire.CHUNK_BYTES:
                clashes.refuse_if_too_large(existing, size, count, task["quota_left"])
    size, count = progress.total_bytes, progress.total_files
    clashes.refuse_if_too_large(existing, size, count, task["quota_left"])
    if paths and existing != directory:
        os.mkdir(directory)
    for path in paths:
        wanted = {top: top for top in tops[path] if top not in ("", "..")}
        names = clashes.plan_names(directory, wanted, task["clash"], progress)
        # A name that is new here can only be taken by an earlier member, which tar replaces too.
        clash = clashes.SKIP if task["clash"] == clashes.SKIP else clashes.REPLACE
        writer = Writer(directory, to_bounds, clash, progress)
        try:
            for item, content in archives.members(path):
                if archives.top_of(item) in names or archives.top_of(item) not in wanted:
                    is_hard = item.kind == items.HARD_LINK
                    target = _renamed(item.link_target, names) if is_hard else item.link_target
                    writer.put(
                        item._replace(name=_renamed(item.name, names), link_target=target), content
                    )
        finally:
            writer.finish()


def permissions(task: Message, progress: Progress) -> None:
    bounds = Bounds(task["bounds"])
    commands = [
        [x, "--", task[key]] for x, key in (("chgrp", "group"), ("chmod", "mode")) if task[key]
    ]
    found: List[Tuple[str, str]] = []
    for path in _located(task, bounds.real, progress):
        name = os.path.basename(path)
        if task["recursive"]:
            below = items.collect(path, name, bounds, progress)
            found += [(x.path, x.name) for x in reversed(below) if x.kind != items.LINK]
        else:
            found.append((path, name))
    progress.total_files, progress.total_bytes = len(found), 0
    for first in range(0, len(found), FILES_PER_COMMAND):
        batch = found[first : first + FILES_PER_COMMAND]
        progress.advance()
        has_failed = _complaint(commands, [path for path, _ in batch])
        for path, name in batch:
            complaint = has_failed and _complaint(commands, [path])
            progress.note(name, FAILED if complaint else DONE, complaint)


ACTIONS: Dict[str, Callable[[Message, Progress], None]] = {
    "copy": copy,
    "move": copy,
    **{each.__name__: each for each in (delete, restore, purge, archive, extract, permissions)},
}


def _located(task: Message, locate: Callable[[str], str], progress: Progress) -> Iterator[str]:
    for path in task["paths"]:
        progress.advance()
        try:
            place = locate(path)
            os.lstat(place)
        except OSError as error:
            progress.note_error(os.path.basename(path) or path, error)
        else:
            yield place


def _needs_copy(source: str, target: str, progress: Progress) -> bool:
    """Try to move by renaming, which works only within one file system."""
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
        progress.note_error(os.path.basename(source), error)
    else:
        progress.expect(0)
        progress.note(os.path.basename(target))
        progress.trashed.append({"moved": [source, target]})  # A trash may be inside it.
    return False


def _parents_apart_from(path: str, other: str) -> Iterator[str]:
    while not is_within(other, os.path.dirname(path)):
        path = os.path.dirname(path)
        yield path


def _bytes_on_disk(item: Item) -> int:
    """Return a file's size, or less if it has holes."""
    try:
        return (
            min(item.size, os.lstat(item.path).st_blocks * 512) if item.size > 4096 else item.size
        )
    except OSError:
        return 0


def _note_if_gone(kept: str, progress: Progress) -> None:
    try:
        os.lstat(kept)
    except FileNotFoundError:
        progress.trashed.append({"kept": kept, "has_gone": True})
        if os.path.isdir(os.path.dirname(kept)) and not os.listdir(os.path.dirname(kept)):
            os.rmdir(os.path.dirname(kept))


def _renamed(name: str, tops: Dict[str, str]) -> str:
    top, slash, rest = name.partition("/")
    return tops.get(top, top) + slash + rest


def _complaint(commands: List[List[str]], paths: List[str]) -> str:
    """Run the commands on the paths, and return why the first one that failed did so."""
    for command in commands:
        process = subprocess.Popen([*command, *paths], stderr=subprocess.PIPE)
        said = process.communicate()[1].decode(errors="replace").strip()
        if process.returncode:
            return f"{command[0]}: {said.rpartition(': ')[2]}."
    return ""
