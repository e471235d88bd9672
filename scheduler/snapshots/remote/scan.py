"""Finds the files that may differ from a commit, or all the files of a directory without git."""

import os
import re
from collections import deque
from typing import Dict, List, NamedTuple, Optional, Set

from scheduler.snapshots.remote.answer import Failure
from scheduler.snapshots.remote.git import SUBMODULE_MODE, Git

MAX_ENTRIES = 20_000
_NO_FILE = "000000"
_NEVER_CODE = re.compile(
    r"\.jobdeck.*|jobdeck-files|earlier-logs|.*\.run\d+-\d+|__pycache__|\.ipynb_checkpoints"
    r"|.*\.dag\.(condor\.sub|rescue\d+.*|metrics|lock)"
)
_INSTALLED = ("node_modules", "site-packages")


class Tracked(NamedTuple):
    """A file that git tracks, with the mode and the blob that it has in the commit, if any."""

    git: Git
    base_mode: str
    base_blob: str
    mode: str  # git says this, because it knows whether the file system keeps modes.


class Scan:
    """Its paths begin at `root`, which is the top of the repository or the job's directory."""

    def __init__(self, root: str, job_folder: str) -> None:
        self.root = root
        # Of all that is untracked in a home, only what the job's directory shows can be its code.
        self._untracked = ["--", f":(literal){job_folder or '.'}"] if _is_home(root) else []
        self.commits: Dict[str, str] = {}  # The repository itself has the empty path.
        self.tracked: Dict[str, Tracked] = {}
        self.indexed: Set[str] = set()
        self.untracked: List[str] = []
        self.skipped: List[str] = []
        self.gaps: List[str] = []  # Each says where code may have been missed.
        self._is_environment: Dict[str, bool] = {}

    def repository(self, git: Git, prefix: str = "") -> None:
        """Add a repository and those inside it. `prefix` is empty or ends in a slash."""
        commit = git.line("rev-parse", "-q", "--verify", "HEAD^{commit}", may_fail=True)
        self.commits[prefix.rstrip("/")] = commit
        inner = []
        for line in git.fields("ls-files", "-zsv"):
            details, _, path = line.partition("\t")
            tag, mode, blob, _ = details.split()
            self.indexed.add(prefix + path)
            if mode == SUBMODULE_MODE:
                inner.append(f"{path}/")
            elif not commit:
                self.tracked[prefix + path] = Tracked(git, "", "", "")
            # git has been told not to look at this file.
            elif (tag.islower() or tag == "S") and os.path.lexists(f"{git.directory}/{path}"):
                self.tracked[prefix + path] = Tracked(git, mode, blob, "")
        if commit:
            self._add_changed(git, commit, prefix)
        only = [] if prefix else self._untracked
        for path in git.fields("ls-files", "-zo", "--exclude-standard", *only):
            if only and "/." in f"/{path}":
                continue
            if prefix + path in self.tracked or self._is_left_out(prefix + path):
                continue
            if path.endswith("/"):
                inner.append(path)
            else:
                self.untracked.append(prefix + path)
        for path in inner:
            if os.path.lexists(f"{git.directory}/{path}.git"):
                try:
                    self.repository(Git(f"{git.directory}/{path}"), prefix + path)
                except Failure as problem:
                    self.gaps.append(f"The repository in {prefix}{path} is left out. {problem}")

    def _add_changed(self, git: Git, commit: str, prefix: str) -> None:
        options = ("-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules")
        fields = git.fields("diff-index", *options, commit, "--")
        for details, path in zip(fields[::2], fields[1::2]):
            base_mode, mode, base_blob = details[1:].split()[:3]
            if base_mode in (_NO_FILE, SUBMODULE_MODE):
                base_mode = base_blob = ""
            mode = "" if mode == _NO_FILE else mode
            self.tracked[prefix + path] = Tracked(git, base_mode, base_blob, mode)

    def directory(self) -> None:
        """Add the files that are not hidden, starting with those nearest to the top."""
        waiting, count = deque([""]), 0
        while waiting:
            folder = waiting.popleft()
            try:
                entries = os.scandir(f"{self.root}/{folder}")
            except (PermissionError, FileNotFoundError):
                self.skipped.append(folder)
                continue
            for entry in entries:
                count += 1
                if count > MAX_ENTRIES:
                    self.gaps.append(f"Only the first {MAX_ENTRIES:,} files were looked at.")
                    return
                is_folder = entry.is_dir(follow_symlinks=False)
                path = folder + entry.name + ("/" if is_folder else "")
                if self._is_left_out(path):
                    continue
                if entry.name.startswith("."):
                    self.skipped.append(path)
                else:
                    (waiting if is_folder else self.untracked).append(path)

    def _is_left_out(self, path: str) -> bool:
        """Tell whether the path is Jobdeck's own, a cache, or in an installed environment."""
        names = path.split("/")
        folders = ("/".join(names[:end]) for end in range(1, len(names)))
        return is_never_code(path) or any(map(self._holds_packages, folders))

    def _holds_packages(self, folder: str) -> bool:
        if folder not in self._is_environment:
            marks = (f"{self.root}/{folder}/{name}" for name in ("pyvenv.cfg", "conda-meta"))
            is_one = os.path.basename(folder) in _INSTALLED or any(map(os.path.exists, marks))
            self._is_environment[folder] = is_one
            self.skipped += [f"{folder}/"] if is_one else []
        return self._is_environment[folder]


def _is_home(directory: str) -> bool:
    return directory == os.path.realpath(os.path.expanduser("~"))


def is_never_code(path: str) -> bool:
    return any(map(_NEVER_CODE.fullmatch, path.split("/")))


def repository_of(directory: str) -> Optional[Git]:
    """Return the repository that the directory's code belongs to, if there is one."""
    above = directory
    while not os.path.lexists(os.path.join(above, ".git")):
        if above == "/":
            return None
        above = os.path.dirname(above)
    here = Git(directory)
    top = os.path.realpath(here.line("rev-parse", "--show-toplevel"))
    if top == directory:
        return here
    # A home is often a repository of settings, which says nothing about the jobs in it.
    is_apart = _is_home(top) or here.run("check-ignore", ".", may_fail=True)
    return None if is_apart and not here.run("ls-files") else Git(top)
