"""Runs git so that it writes nothing, and runs no program that a configuration names.

Only plumbing commands may read a user's repository. `git diff` refreshes the index even without
optional locks, and so does `git status` before version 2.15.
"""

import os
import subprocess
from typing import IO, Dict, Iterable, List, NamedTuple, Optional, Set, Union

from scheduler.snapshots.remote.answer import Failure

SUBMODULE_MODE = "160000"
_SETTINGS = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_PLAIN_FILTER = ("clean=", "smudge=", "process=", "required=false")


class TreeEntry(NamedTuple):
    mode: str
    blob: str
    size: int


class Git:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        # These filters, such as LFS, make a file differ from what a commit holds.
        self.converting_filters: Set[str] = set()
        self._options = ["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]
        for setting in self.fields("config", "-z", "--get-regexp", r"^filter\..*\.", may_fail=True):
            key, _, program = setting.partition("\n")
            name, _, purpose = key[len("filter.") :].rpartition(".")
            if "=" in name:
                raise Failure(f"The git filter {name} cannot be switched off.")
            if purpose in ("smudge", "process") and program != "cat":
                self.converting_filters.add(name)
            for each in _PLAIN_FILTER:
                self._options += ["-c", f"filter.{name}.{each}"]

    def run(
        self,
        *arguments: str,
        given: Union[bytes, IO[bytes]] = b"",
        output: Optional[IO[bytes]] = None,
        may_fail: bool = False,
    ) -> bytes:
        """Return what git prints. With `may_fail`, exit code 1 is an answer like any other."""
        environment = {name: x for name, x in os.environ.items() if not name.startswith("GIT_")}
        try:
            ended = subprocess.run(
                ["git", "--no-pager", *self._options, *arguments],
                cwd=self.directory,
                env={**environment, **_SETTINGS},
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE,
                **{"input" if isinstance(given, bytes) else "stdin": given},  # type: ignore[call-overload]
            )
        except FileNotFoundError:
            if os.path.isdir(self.directory):
                raise Failure("git is not installed on the login node.") from None
            raise Failure(f"{self.directory} no longer exists.") from None
        if ended.returncode not in ((0, 1) if may_fail else (0,)):
            words = os.fsdecode(ended.stderr).strip().partition("\n")[0][:500]
            raise Failure(f"git says: {words or f'exit code {ended.returncode}'}")
        return ended.stdout or b""

    def line(self, *arguments: str, may_fail: bool = False) -> str:
        return os.fsdecode(self.run(*arguments, may_fail=may_fail))[:-1]

    def fields(self, *arguments: str, given: bytes = b"", may_fail: bool = False) -> List[str]:
        return os.fsdecode(self.run(*arguments, given=given, may_fail=may_fail)).split("\0")[:-1]

    def tree(self, commit: str) -> Dict[str, TreeEntry]:
        """Return the files of a commit, without those of its submodules."""
        entries = {}
        for line in self.fields("ls-tree", "-rlz", "--full-tree", commit):
            details, _, path = line.partition("\t")
            mode, _, blob, size = details.split()
            if mode != SUBMODULE_MODE:
                entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else 0)
        return entries

    def sizes(self, blobs: Iterable[str]) -> Dict[str, int]:
        """Return the sizes of the blobs that the repository has. A partial clone may lack some."""
        lines = self.run("cat-file", "--batch-check", given=_lines(blobs)).decode().splitlines()
        return {each[0]: int(each[2]) for each in map(str.split, lines) if len(each) == 3}

    def contents(self, blobs: Iterable[str]) -> Dict[str, bytes]:
        printed, at, found = self.run("cat-file", "--batch", given=_lines(blobs)), 0, {}
        while at < len(printed):
            start = printed.index(b"\n", at) + 1
            heading, at = printed[at:start].decode().split(), start
            if len(heading) == 3:
                found[heading[0]] = printed[start : start + int(heading[2])]
                at += int(heading[2]) + 1
        return found


def with_commit(directories: Iterable[str], commit: str) -> Git:
    """Return the first of the repositories that has the commit."""
    for directory in directories:
        if os.path.lexists(os.path.join(directory, ".git")):
            git = Git(directory)
            if git.sizes([commit]):
                return git
    raise Failure(f"Commit {commit[:10]} is no longer in the repository, or that is gone.")


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{each}\n" for each in words).encode()
