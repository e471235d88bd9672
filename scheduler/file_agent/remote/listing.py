"""The operations that list a directory, search below it, and measure what takes its space."""

import fnmatch
import grp
import os
import pwd
import re
import stat
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any, Callable, Dict, Iterator, List, Set, Tuple

from scheduler.file_agent.remote import clashes, items, wire
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.wire import Message

MAX_FOUND = 1000
SEARCH_SECONDS = 10
BLOCK_BYTES = 512
_NUMBER = re.compile("[0-9]+")

Entry = Tuple[str, "os.DirEntry[str]"]  # with its path below the listed directory


def main(request: Message) -> None:
    wire.serve(request, browse, describe, taken_names, measure)


def browse(request: Message) -> Message:
    """List the directory `path`. With `may_be_file`, describe a file and list what it is in."""
    bounds, path = Bounds(request["bounds"]), request["path"]
    result: Message = {"entries": [], "count": 0, "offset": 0}
    opened = ""
    if request["may_be_file"] and not os.path.isdir(path):
        try:
            result["file"] = _described(opened, bounds.readable(path))
        except OSError as error:
            result["file_problem"] = wire.explain(error, path)
        path, opened = os.path.split(path)
    try:
        result.update(_page(request, bounds.real(path), bounds, opened))
    except OSError as error:
        if not request["may_be_file"]:
            raise
        result["problem"] = wire.explain(error, path)
    return result


def describe(request: Message) -> Message:
    """Describe the `paths` themselves, and name the groups that the user can give them."""
    bounds = Bounds(request["bounds"])
    entries = [_described(os.path.basename(x), bounds.entry(x)) for x in request["paths"]]
    return {"entries": entries, "groups": sorted(map(_group_name, {os.getgid(), *os.getgroups()}))}


def taken_names(request: Message) -> Message:
    """Map those of the `names` that exist in the directory to names that are free."""
    directory, names = Bounds(request["bounds"]).real(request["path"]), set(request["names"])
    os.stat(f"{directory}/.")
    taken = (name for name in request["names"] if os.path.lexists(os.path.join(directory, name)))
    return {"taken": {name: clashes.free_name(directory, name, names) for name in taken}}


def measure(request: Message) -> Message:
    """Count the files and bytes of each of the `paths`, or of all in the directory `path`."""
    bounds = Bounds(request["bounds"])
    if "path" in request:
        directory = bounds.real(request["path"])
        places = [os.path.join(directory, name) for name in os.listdir(directory)]
    else:
        places = [bounds.entry(each) for each in request["paths"]]
    deadline = time.monotonic() + request["seconds"]
    seen: Set[Tuple[int, int]] = set()
    rows: List[Message] = [
        {"name": os.path.basename(x), "bytes": 0, "size": 0, "files": 0} for x in places
    ]
    waiting: List[Tuple[Message, str]] = list(zip(rows, places))
    unreadable = 0
    # Going level by level gives each row a share of the time, if that runs out.
    while waiting and time.monotonic() < deadline:
        level, waiting = waiting, []
        while level and time.monotonic() < deadline:
            row, place = level.pop()
            wire.keep_alive()
            try:
                status = os.lstat(place)
                is_directory = stat.S_ISDIR(status.st_mode)
                row.setdefault("is_directory", is_directory)
                if not is_directory:
                    row["files"] += 1
                    row["size"] += status.st_size
                if not is_directory and status.st_nlink > 1:
                    if (status.st_dev, status.st_ino) in seen:
                        continue
                    seen.add((status.st_dev, status.st_ino))
                row["bytes"] += status.st_blocks * BLOCK_BYTES
                if is_directory:
                    waiting += [(row, f"{place}/{name}") for name in os.listdir(place)]
            except OSError:
                unreadable += 1
        waiting += level
    rows.sort(key=lambda row: -row["bytes"])
    totals = {key: sum(row[key] for row in rows) for key in ("bytes", "size", "files")}
    return dict(totals, rows=rows[:50], is_partial=bool(waiting), unreadable=unreadable)


def _page(request: Message, directory: str, bounds: Bounds, opened: str) -> Message:
    shows_hidden = request["hidden"] or request["query"].startswith(".") or opened.startswith(".")
    result: Message = {"hidden": 0, "is_partial": False}

    def shows(name: str) -> bool:
        if not name.startswith("."):
            return True
        is_listed = bounds.shows(name) if request["below"] else bounds.lists(name)
        result["hidden"] += is_listed and not shows_hidden
        return bool(shows_hidden and is_listed)

    matches, suffixes = _matcher(request["query"]), tuple(request["suffixes"])
    if request["below"] and request["query"]:
        found = []
        deadline = time.monotonic() + SEARCH_SECONDS
        for name, entry in _walk(directory, shows):
            if matches(entry.name):
                found.append((name, entry))
            if len(found) >= MAX_FOUND or time.monotonic() > deadline:
                result["is_partial"] = True
                break
    else:
        found = [(x.name, x) for x in os.scandir(directory) if shows(x.name) and matches(x.name)]
    if request["only_directories"]:
        found = [each for each in found if _is_directory(each[1])]
    if suffixes:
        found = [each for each in found if each[0].lower().endswith(suffixes)]
    found.sort(key=_by_name, reverse=request["descending"] and request["sort"] == "name")
    if request["sort"] != "name":
        found.sort(key=_ORDERS[request["sort"]], reverse=request["descending"])
    found.sort(key=lambda each: not _is_directory(each[1]))

    offset, limit = request["offset"], request["limit"]
    if offset is None:
        position = next((at for at, each in enumerate(found) if each[0] == opened), 0)
        offset = position - position % limit
    elif offset >= len(found) and request["may_be_file"]:
        offset = max(len(found) - 1, 0) // limit * limit
    entries = []
    for name, entry in found[offset : offset + limit]:
        with suppress(FileNotFoundError):
            entries.append(_described(name, entry.path))
    return dict(result, entries=entries, count=len(found), offset=offset)


def _matcher(query: str) -> Callable[[str], object]:
    if "*" in query or "?" in query:
        return re.compile(fnmatch.translate(query.replace("[", "[[]")), re.IGNORECASE).match
    wanted = query.lower()
    return lambda name: wanted in name.lower()


def _walk(directory: str, shows: Callable[[str], bool]) -> Iterator[Entry]:
    """Yield what is below the directory, the nearest first."""
    folders = [""]
    for folder in folders:
        wire.keep_alive()
        try:
            inside = [each for each in os.scandir(f"{directory}/{folder}") if shows(each.name)]
        except OSError:
            if folder:
                continue
            raise
        for entry in inside:
            yield folder + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{folder}{entry.name}/")


def _is_directory(entry: "os.DirEntry[str]") -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _by_name(each: Entry) -> Tuple[str, str]:
    """Sort frame2 before frame10."""
    return _NUMBER.sub(lambda number: number.group().zfill(20), each[0].lower()), each[0]


def _by_status(value_of: Callable[[os.stat_result], Any], missing: Any) -> Callable[[Entry], Any]:
    def key(each: Entry) -> Any:
        wire.keep_alive()
        try:
            return value_of(each[1].stat(follow_symlinks=False))
        except OSError:
            return missing

    return key


def _described(name: str, path: str) -> Message:
    status = os.lstat(path)
    kind = items.kind_of(status)
    return {
        "name": name,
        "kind": kind,
        "size": status.st_size,
        "modified": status.st_mtime,
        "mode": stat.S_IMODE(status.st_mode),
        "owner": _user_name(status.st_uid),
        "group": _group_name(status.st_gid),
        "link_target": os.readlink(path) if kind == items.LINK else "",
        "is_directory": kind == items.DIRECTORY or (kind == items.LINK and os.path.isdir(path)),
    }


@lru_cache(None)
def _user_name(uid: int) -> str:
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return str(uid)


@lru_cache(None)
def _group_name(gid: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(gid).gr_name
    return str(gid)


_ORDERS: Dict[str, Callable[[Entry], Any]] = {
    "size": _by_status(lambda x: x.st_size if stat.S_ISREG(x.st_mode) else 0, 0),
    "modified": _by_status(lambda x: x.st_mtime, 0),
    "owner": _by_status(lambda x: _user_name(x.st_uid), ""),
}
