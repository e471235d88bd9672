"""Finds the files that git ignores, by asking git if possible and else by reading `.gitignore`."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pathspec import GitIgnoreSpec

from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder
from scheduler.workspace.text_files import read_bytes

MAX_GITIGNORE_BYTES = 64 * 1024
# With more wildcards, a pattern's regular expression can take minutes to fail.
MAX_WILDCARDS = 4
NOTHING_IGNORED = 1

# The repository may be someone else's work. Reading its index would run core.fsmonitor, and a
# partial clone would fetch what it lacks with a program that its configuration names.
READ_ONLY_GIT = """
unset "${!GIT_@}"
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none
read_only_git() { git --no-pager -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"; }
"""
_CHECK_IGNORE = rf"""{READ_ONLY_GIT}
printf '%s\0' "$@" | read_only_git check-ignore -z --stdin
"""


class GitIgnore:
    """Says which of a folder's entries are ignored. Give it one depth at a time, from the top."""

    def __init__(self, folder: Folder, run: Run) -> None:
        self._folder = folder
        self._run = run
        self._repositories: set[str] = set()
        self._without_git: set[str] = set()
        self._patterns: dict[str, GitIgnoreSpec] = {}
        self._with_gitignore: set[str] = set()

    def ignored(self, entries: Sequence[FileInfo]) -> set[str]:
        """Return the names of the `entries` that are ignored."""
        for entry in entries:
            parent, name = posixpath.split(entry.name)
            if name == ".git":
                self._repositories.add(parent)
            elif name == ".gitignore":
                self._with_gitignore.add(parent)
        by_repository = defaultdict(list)
        for entry in entries:
            inner = (each for each in parents_of(entry.name) if each in self._repositories)
            by_repository[next(inner, "")].append(entry)
        found: set[str] = set()
        for repository, members in by_repository.items():
            for some in in_chunks(members, 1000):
                by_git = self._ask_git(repository, some)
                found |= by_git if by_git is not None else set(self._match(some))
        return found

    def _ask_git(self, repository: str, entries: Sequence[FileInfo]) -> set[str] | None:
        """Return the names that git ignores, or None if git cannot answer for this repository."""
        if repository in self._without_git:
            return None
        # The ./ keeps a name that begins with a colon from being read as a pathspec's magic.
        start = len(repository) + 1 if repository else 0
        asked = {f"./{entry.name[start:]}": entry.name for entry in entries}
        itself = [] if repository in self._repositories else ["."]
        reply = self._run(
            Command(
                ("bash", "-c", _CHECK_IGNORE, "jobdeck", *itself, *asked),
                directory=posixpath.join(self._folder.root, repository),
            )
        )
        answered = os.fsdecode(reply.stdout).split("\0")
        # A repository further up that ignores the whole folder says nothing about its files.
        if reply.exit_code not in (0, NOTHING_IGNORED) or "." in answered:
            self._without_git.add(repository)
            return None
        return {asked[each] for each in answered if each in asked}

    def _match(self, entries: Sequence[FileInfo]) -> Iterator[str]:
        """Yield the ignored names. The nearest `.gitignore` that mentions a file decides."""
        for entry in entries:
            slash = "/" if entry.kind is Kind.DIRECTORY else ""
            for parent in filter(self._with_gitignore.__contains__, parents_of(entry.name)):
                path = entry.name.removeprefix(parent).lstrip("/") + slash
                if (verdict := self._patterns_in(parent).check_file(path).include) is not None:
                    if verdict:
                        yield entry.name
                    break

    def _patterns_in(self, parent: str) -> GitIgnoreSpec:
        if parent not in self._patterns:
            data = b""
            with suppress(Refused):
                path = posixpath.join(parent, ".gitignore")
                data = read_bytes(self._folder, path, MAX_GITIGNORE_BYTES)
            lines = data.decode("utf-8-sig", "surrogateescape").splitlines()
            self._patterns[parent] = GitIgnoreSpec.from_lines(filter(_is_usable, lines))
        return self._patterns[parent]


def parents_of(name: str) -> Iterator[str]:
    """Yield the folders that hold `name`, from the nearest to the top, which is the empty name."""
    while name:
        name = name.rpartition("/")[0]
        yield name


def _is_usable(pattern: str) -> bool:
    """Tell whether a pattern is cheap to match and well formed. git skips malformed ones."""
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return False
    return len(re.findall(r"\*+", pattern)) <= MAX_WILDCARDS
