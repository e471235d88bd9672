"""Lists the files that differ between two commits, with their contents."""

from typing import Dict, Tuple

from scheduler.snapshots.remote import contents
from scheduler.snapshots.remote.answer import Message, answer
from scheduler.snapshots.remote.contents import Contents, is_source
from scheduler.snapshots.remote.git import Git, TreeEntry, with_commit

MAX_FILES = 1000


def main(request: Message) -> None:
    answer(_compare, request)


def _compare(request: Message) -> Message:
    trees = {side: _files_of(request[side], request) for side in ("before", "after")}
    entries = [{path: x[1] for path, x in tree.items()} for tree in trees.values()]
    differing = {path for path, _ in entries[0].items() ^ entries[1].items()}
    needed = differing.intersection(request["needed"])
    others = sorted(differing - needed, key=lambda path: (not is_source(path), path))
    files: Dict[str, Message] = {}
    # Each is the versions to read from one repository, on one side.
    batches: Dict[Tuple[Git, str], Dict[str, Message]] = {}
    for path in [*sorted(needed), *others[:MAX_FILES]]:
        files[path] = {"before": None, "after": None, "is_tracked": True}
        for side, tree in trees.items():
            if path in tree:
                git, entry = tree[path]
                version = {"digest": entry.blob, "mode": entry.mode, "omitted": contents.UNREADABLE}
                files[path][side] = batches.setdefault((git, side), {})[path] = version
    kept: Dict[str, str] = {}
    for (git, _), committed in batches.items():
        collected = Contents(request)
        collected.add_committed(git, committed)
        kept.update(collected.encoded)
    return {"files": files, "contents": kept, "unlisted_count": len(others[MAX_FILES:])}


def _files_of(commits: Dict[str, str], request: Message) -> Dict[str, Tuple[Git, TreeEntry]]:
    """Return the files of a commit and of its submodules' commits, which are given by path."""
    files = {}
    for folder, commit in commits.items():
        git = with_commit([f"{root}/{folder}" for root in request["roots"]], commit)
        for path, entry in git.tree(commit).items():
            files[f"{folder}/{path}" if folder else path] = (git, entry)
    return files
