"""Lists, measures and reads files through the agent."""

import posixpath
import stat
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from scheduler.file_agent.client import FileAgent
from scheduler.file_agent.remote.items import Item

ORDERS = ("name", "size", "modified", "owner")
_LATEST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Entry:
    name: str  # In a search below a directory, this is the path from there.
    kind: str
    size: int
    modified: float
    mode: int
    owner: str
    group: str
    link_target: str
    is_directory: bool  # This is true of a link to a directory too.

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(min(max(self.modified, 0), _LATEST_TIME), UTC)

    @property
    def mode_letters(self) -> str:
        return stat.filemode(self.mode)[1:]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Which of a directory's entries are listed, and in what order."""

    query: str = ""  # This is a part of a name, or a pattern with * and ?.
    below: bool = False  # Whether the query is also looked for in the directories below.
    hidden: bool = True
    only_directories: bool = False
    suffixes: tuple[str, ...] = ()
    sort: str = "name"
    descending: bool = False
    offset: int | None = 0  # With None, the page is the one that has the named file.
    limit: int = 100


@dataclass(frozen=True, kw_only=True)
class Listing:
    entries: list[Entry]
    count: int
    offset: int
    hidden: int = 0  # the number of hidden files that were left out
    is_partial: bool = False  # The search has stopped at one of its limits.
    problem: str = ""
    file: Entry | None = None
    file_problem: str = ""


def browse(agent: FileAgent, path: str, choice: Choice, *, may_be_file: bool = False) -> Listing:
    """List a directory. With `may_be_file`, problems are returned, and a file's own is listed."""
    found = agent.ask("listing.browse", path=path, may_be_file=may_be_file, **asdict(choice))
    found["entries"] = [Entry(**each) for each in found["entries"]]
    if "file" in found:
        found["file"] = Entry(**found["file"] | {"name": posixpath.basename(path)})
    return Listing(**found)


def describe(agent: FileAgent, paths: Sequence[str]) -> tuple[list[Entry], list[str]]:
    """Return the paths' own details, and the user's groups."""
    found = agent.ask("listing.describe", paths=list(paths))
    return [Entry(**each) for each in found["entries"]], found["groups"]


def taken_names(agent: FileAgent, directory: str, names: Sequence[str]) -> dict[str, str]:
    """Map those of the names that exist to names that are free."""
    return dict(agent.ask("listing.taken_names", path=directory, names=list(names))["taken"])


@dataclass(frozen=True, kw_only=True)
class Extent:
    name: str = ""
    bytes: int  # the space that is taken on the disk
    size: int  # the sum of the files' lengths
    files: int
    is_directory: bool = False


@dataclass(frozen=True)
class Measure:
    total: Extent
    largest: list[Extent]
    is_partial: bool
    unreadable: int


def measure(agent: FileAgent, what: str | Sequence[str], seconds: float) -> Measure:
    """Measure the content of one directory, or each of a list of paths."""
    request = {"path": what} if isinstance(what, str) else {"paths": list(what)}
    with agent.exchange(
        "listing.measure", {**request, "seconds": seconds}, transfer=True
    ) as answer:
        found = answer.message()
    total = Extent(bytes=found["bytes"], size=found["size"], files=found["files"])
    rows = [Extent(**each) for each in found["rows"]]
    return Measure(total, rows, found["is_partial"], found["unreadable"])


@dataclass(frozen=True, kw_only=True)
class Window:
    data: bytes
    start: int
    has_more: bool
    size: int | None  # That of a gzipped file is known only once its end has been read.
    match: int | None = None
    searched_to: int | None = None  # The search has stopped here for lack of time.

    @property
    def end(self) -> int:
        return self.start + len(self.data)


def read_window(
    agent: FileAgent,
    path: str,
    length: int,
    *,
    start: int | None = None,
    end: int | None = None,
    find: str = "",
) -> Window:
    """See `remote.text.window`."""
    request = {"path": path, "length": length, "start": start, "end": end, "find": find}
    with agent.exchange(
        "text.window", request, transfer=bool(find or path.endswith(".gz"))
    ) as answer:
        found = answer.message()
        return Window(**found, data=next(answer.data(), b""))


@dataclass(frozen=True, kw_only=True)
class ArchiveListing:
    members: list[Item]
    count: int
    size: int
    tops: list[str]  # the names that extracting it makes
    is_partial: bool


def list_archive(agent: FileAgent, path: str) -> ArchiveListing:
    found = agent.ask("archives.list_members", path=path)
    found["members"] = [Item(**each) for each in found["members"]]
    return ArchiveListing(**found)
