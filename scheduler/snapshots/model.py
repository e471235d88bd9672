"""A snapshot of a job's code: a commit, if there is one, and the files that differ from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from scheduler.notation.quantities import format_size
from scheduler.snapshots.remote import contents, restore

# Each completes the sentence "Its content is not recorded, because …".
REASONS = {
    contents.SECRET: "it may hold a password or key",
    contents.LARGE: f"it is over {format_size(contents.MAX_FILE_BYTES)}",
    contents.BINARY: "it is not text",
    contents.NO_ROOM: f"the files together are over {format_size(contents.MAX_TOTAL_BYTES)}",
    contents.UNREADABLE: "it could not be read",
    restore.FILTERED: "git stores it through a filter, such as LFS",
    restore.BROKEN_LINK: "it is a link to something that was not restored",
}

Contents = dict[str, bytes]  # The contents of files, by their digests.


@dataclass(frozen=True)
class Version:
    """What a file held at one time. Two versions are equal if their contents and modes are."""

    # This is git's name for the content, or else the file's size and time.
    digest: str
    mode: str  # It is written as git does, such as 100644.
    omitted: str = field(default="", compare=False)  # This is a key of REASONS, or empty.


@dataclass(frozen=True)
class Change:
    """Two versions of a file. None means that the file did not exist."""

    before: Version | None
    after: Version | None
    is_tracked: bool

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        before, after = (Version(**x) if x else None for x in (data["before"], data["after"]))
        return cls(before, after, data["is_tracked"])


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    # This is the top of the repository, or else the job's directory. All paths begin here.
    root: str
    prefix: str = ""  # This is the path of the job's directory.
    is_git: bool = False
    commit: str = ""  # It is empty before the first commit.
    branch: str = ""  # It is empty if HEAD is detached.
    subject: str = ""
    submodules: Mapping[str, str] = field(default_factory=dict)  # These are commits, by path.
    files: Mapping[str, Change] = field(default_factory=dict)
    output_count: int = 0  # So many files were taken for logs and results.
    unlisted_count: int = 0  # So many files were past the limit.
    is_complete: bool = True  # If this is false, even tracked or source files may be missing.
    problems: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        files = {path: Change.from_json(each) for path, each in sorted(data["files"].items())}
        return cls(**{**data, "files": files})

    @property
    def commits(self) -> dict[str, str]:
        """The commits of the repository and its submodules, by path."""
        return ({"": self.commit} if self.commit else {}) | dict(self.submodules)

    @property
    def digests(self) -> set[str]:
        """The digests of the contents that were recorded."""
        versions = (each for x in self.files.values() for each in (x.before, x.after))
        return {each.digest for each in versions if each and not each.omitted}
