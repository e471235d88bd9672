"""Makes a snapshot's files again in an empty directory. The original is only read.

A commit becomes a repository of its own that has no earlier history. So it stays whole whatever
happens to the original, and a job can still ask git for its commit.
"""

import binascii
import json
import os
import re
import shutil
from contextlib import suppress
from typing import Dict, List, Optional

from scheduler.snapshots.remote import contents, versions
from scheduler.snapshots.remote.answer import Failure, Message, answer
from scheduler.snapshots.remote.git import Git, with_commit

# These are more reasons, beside those of `contents`, for which a file is not as it was.
FILTERED = "filtered"
BROKEN_LINK = "broken_link"


def main(request: Message) -> None:
    answer(lambda request: Restorer(request).restore(), request)


class Restorer:
    def __init__(self, request: Message) -> None:
        with open(request["plan"]) as file:
            self.plan = json.load(file)
        os.remove(request["plan"])
        self.target = os.path.realpath(os.path.dirname(request["plan"]))
        self.root = self.plan["root"]
        self.room = self.plan["limit"]
        self.missing: Dict[str, str] = {}

    def restore(self) -> Message:
        for folder, commit in sorted(self.plan["commits"].items()):
            self._check_out(folder, commit)
        files = self.plan["files"]
        for path in files:
            self.missing.pop(path, "")
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                os.remove(self._place(path))
        for path, version in files.items():
            if version:
                self._write(path, version)
        for folder in self.plan["folders"]:
            with suppress(OSError, Failure):
                os.makedirs(self._place(f"{folder}/."), exist_ok=True)
        return {"naming_original": self._find_ties(), "missing": self.missing}

    def _place(self, path: str) -> str:
        place = os.path.join(self.target, path)
        if not f"{os.path.realpath(os.path.dirname(place))}/".startswith(f"{self.target}/"):
            raise Failure(f"{path} leads out of the new directory through a link.")
        return place

    def _check_out(self, folder: str, commit: str) -> None:
        source = with_commit([f"{self.root}/{folder}"], commit)
        tree = source.tree(commit)
        self.room -= sum(entry.size for entry in tree.values())
        if self.room < 0:
            raise Failure(f"Commit {commit[:10]} holds more than {self.plan['limit_in_words']}.")
        place = self._place(os.path.join(folder, "."))
        os.makedirs(place, exist_ok=True)
        new = Git(place)
        new.run("init", "-q", "--template=", *(["--object-format=sha256"] * (len(commit) == 64)))
        with open(f"{place}/.git/shallow", "w") as file:
            file.write(f"{commit}\n")
        with open(f"{place}/.git/restored.pack", "w+b") as pack:
            objects = source.run("rev-list", "--objects", "-1", commit, "--")
            source.run("pack-objects", "--stdout", "-q", given=objects, output=pack)
            pack.seek(0)
            new.run("index-pack", "--stdin", given=pack)
            os.remove(pack.name)
        new.run("update-ref", "--no-deref", "HEAD", commit)
        new.run("read-tree", "-u", "--reset", commit)
        if source.converting_filters:
            paths = os.fsencode("".join(f"{path}\0" for path in tree))
            said = new.fields("check-attr", "-z", "--stdin", "filter", given=paths)
            for path, name in zip(said[::3], said[2::3]):
                if name in source.converting_filters:
                    self.missing[os.path.join(folder, path)] = FILTERED

    def _write(self, path: str, version: Message) -> None:
        place = self._place(path)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        # A folder of the commit's may have been replaced by a file. Its own files are gone by now.
        if os.path.isdir(place):
            shutil.rmtree(place)
        if version["omitted"]:
            if not self._copy_if_unchanged(path, version["digest"], place):
                self.missing[path] = version["omitted"]
            return
        data = binascii.a2b_base64(self.plan["contents"][version["digest"]])
        if version["mode"] == contents.LINK_MODE:
            os.symlink(data, os.fsencode(place))
            return
        mode = 0o777 if version["mode"] == "100755" else 0o666
        with open(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)

    def _copy_if_unchanged(self, path: str, digest: str, place: str) -> bool:
        """Copy a file whose content was not recorded, if the original still has that content."""
        original = f"{self.root}/{path}"
        try:
            info = os.lstat(original)
            is_same = digest == versions.stamp_of(info) or (
                info.st_size <= contents.MAX_FILE_BYTES
                and digest == versions.blob_of(versions.read(original, info), digest)
            )
        except OSError:
            return False
        if not is_same or info.st_size > self.room or not os.access(original, os.R_OK):
            return False
        self.room -= info.st_size
        shutil.copy2(original, place, follow_symlinks=False)
        return True

    def _find_ties(self) -> List[str]:
        """Return the links and source files that lead back to the original, and note dead links."""
        naming = re.compile(os.fsencode(self.plan["naming_original"]))
        found = []
        for folder, folders, names in os.walk(self.target):
            folders[:] = [each for each in folders if each != ".git"]
            for place in (os.path.join(folder, name) for name in [*folders, *names]):
                path = place[len(self.target) + 1 :]
                if os.path.islink(place):
                    if f"{os.path.realpath(place)}/".startswith(f"{self.root}/"):
                        found.append(path)
                    elif os.path.exists(f"{self.root}/{path}") and not os.path.exists(place):
                        self.missing[path] = BROKEN_LINK
                elif naming.search(_source_text(place) or b""):
                    found.append(path)
        return sorted(found)


def _source_text(place: str) -> Optional[bytes]:
    is_program = contents.is_source(place) and not place.endswith(".ipynb")
    if not (is_program and os.path.isfile(place)):
        return None
    with open(place, "rb") as file:
        return file.read(contents.MAX_FILE_BYTES)
