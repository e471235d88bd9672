"""Reads a DAG's nodes and links from its file, and from the files that it includes or splices."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from scheduler.adapters.htcondor.dags.files import read_files
from scheduler.adapters.htcondor.dags.syntax import DESCRIPTION, NODE_KEYWORDS, DagCommand, commands
from scheduler.model.commands import Run
from scheduler.model.dags import DagProblem, Link
from scheduler.model.errors import TooLarge
from scheduler.notation.quantities import format_size

MAX_FILE_BYTES = 12 * 1024**2
MAX_COMMANDS = 500_000  # A command counts again for each splice of it, or each of ALL_NODES.
MAX_NESTING = 20
MAX_PROBLEMS = 100
ALL_NODES = "ALL_NODES"
RESERVED = ("PARENT", "CHILD", ALL_NODES)
# The first word after these names a node.
ABOUT_A_NODE = (
    *("RETRY", "VARS", "PRIORITY", "CATEGORY", "PRE-SKIP", "DONE", "ABORT-DAG-ON"),
    *("SAVE-POINT-FILE", "TOLERANCE", "PIN-IN", "PIN-OUT"),
)
KEYWORDS = (
    *(*NODE_KEYWORDS, *ABOUT_A_NODE, DESCRIPTION, "SUBDAG", "SPLICE", "INCLUDE", "PARENT", "WEAK"),
    *("SCRIPT", "MAXJOBS", "CONFIG", "DOT", "NODE-STATUS-FILE", "JOBSTATE-LOG", "SET-JOB-ATTR"),
    *("ENV", "REJECT", "CONNECT"),
)


@dataclass(frozen=True, slots=True)
class Place:
    """Where a command stands."""

    line: int  # In the DAG's own file: of the command, or of the one that brings in its file.
    within: str = ""  # Such as “part.dag, line 3”, for a command in another file.

    def problem(self, message: str) -> DagProblem:
        where = f"In {self.within}: " if self.within else ""
        return DagProblem(message=where + message, line=self.line)


@dataclass(frozen=True, slots=True)
class Script:
    when: str  # PRE, POST or HOLD
    program: str
    place: Place


@dataclass(kw_only=True)
class Node:
    name: str  # With the names of its splices before it, as DAGMan writes it.
    keyword: str
    place: Place
    directory: str  # An absolute path.
    file: str  # The submit file, or the DAG file of a SUBDAG, as it is written.
    inline: str | None = None  # The submit description, if the DAG itself has it.
    is_noop: bool = False
    is_done: bool = False
    retries: int = 0
    no_retry_after: str = ""  # The exit code of UNLESS-EXIT.
    variables: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, Script] = field(default_factory=dict)

    @property
    def is_ordinary(self) -> bool:
        """Whether it can have parents and children, and be done in a rescue file."""
        return self.keyword in ("JOB", "SUBDAG")

    def path_of(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, name))


@dataclass
class Description:
    nodes: dict[str, Node] = field(default_factory=dict)
    links: dict[Link, Place] = field(default_factory=dict)
    problems: list[DagProblem] = field(default_factory=list)

    def complain(self, place: Place, message: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(place.problem(message))


def describe(run: Run, directory: str, text: str) -> Description:
    """Read the DAG that has this text. Its relative paths begin in `directory`."""
    own, files = commands(text), dict[str, list[DagCommand] | None]()
    while True:
        reader = _Reader(files)
        reader.read(own, _Scope(directory))
        if not reader.wanted:
            return reader.description
        found = read_files(run, reader.wanted, MAX_FILE_BYTES)
        if large := [path for path, each in found.items() if each.is_cut]:
            raise TooLarge(f"{large[0]} is over {format_size(MAX_FILE_BYTES)}, and is not read.")
        files |= {x: commands(found[x].text) if x in found else None for x in reader.wanted}


@dataclass(frozen=True)
class _Scope:
    """The DAG or one of its splices. Each has names of its own."""

    directory: str
    prefix: str = ""
    paths: tuple[str, ...] = ()  # The files that are being read, outermost first.
    origin: Place | None = None
    nodes: dict[str, Node] = field(default_factory=dict)
    splices: dict[str, Link] = field(default_factory=dict)  # Their last and their first nodes.
    descriptions: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # Included files, which may define any node.

    def place_of(self, command: DagCommand) -> Place:
        if self.origin is None:
            return Place(command.line)
        return Place(self.origin.line, f"{posixpath.basename(self.paths[-1])}, line {command.line}")


class _Reader:
    def __init__(self, files: Mapping[str, list[DagCommand] | None]) -> None:
        self.files = files
        self.wanted: list[str] = []  # The files that must be fetched before the next reading.
        self.description = Description()
        self.complain = self.description.complain
        self.count = 0

    def read(self, found: Sequence[DagCommand], scope: _Scope) -> None:
        """Read one file. Like DAGMan, take its nodes first, so that their order does not matter."""
        self._count(len(found) + 1)
        for command in found:
            if command.keyword == DESCRIPTION and command.body is not None:
                scope.descriptions[command.words[0]] = command.body
        for command in found:
            self._define(command, scope, scope.place_of(command))
        for command in found:
            self._apply(command, scope, scope.place_of(command))

    def _count(self, more: int) -> None:
        self.count += more
        if self.count > MAX_COMMANDS:
            raise TooLarge(f"The DAG has over {MAX_COMMANDS:,} commands, the most that are read.")

    def _define(self, command: DagCommand, scope: _Scope, place: Place) -> None:
        keyword, words = command.keyword, command.words
        if not command.is_closed:
            self.complain(place, "This submit description is never closed.")
        if keyword in NODE_KEYWORDS:
            self._add_node(command, scope, place)
        elif keyword == "SUBDAG" and words and words[0].upper() == "EXTERNAL":
            self._add_node(replace(command, words=words[1:]), scope, place)
        elif keyword == "SUBDAG":
            self.complain(place, "Write SUBDAG EXTERNAL, a name and a DAG file.")
        elif keyword == "SPLICE" and len(words) > 1:
            self._splice(command, scope, place)
        elif keyword == "INCLUDE" and words:
            if not self._read_file(words[0], scope, place):
                scope.unread.append(words[0])
        elif keyword in ("SPLICE", "INCLUDE"):
            self.complain(place, f"{keyword} lacks the name of its file.")
        elif keyword.startswith("\ufeff"):
            self.complain(place, "The file begins with a byte-order mark, as Windows saves it.")
        elif keyword not in KEYWORDS and len(self.description.problems) < MAX_PROBLEMS:
            # Any other word may be a command of a newer HTCondor.
            for meant in get_close_matches(keyword[:40], KEYWORDS, n=1, cutoff=0.8):
                self.complain(place, f"DAGMan has no command {keyword}. Did you mean {meant}?")

    def _add_node(self, command: DagCommand, scope: _Scope, place: Place) -> None:
        name, file = (*command.words, "", "")[:2]
        if not file:
            self.complain(place, f"{command.keyword} needs a name and a file.")
        if not (name and self._is_free(name, scope, place)):
            return
        directory = command.after("DIR", start=2)
        flags = {each.upper() for each in command.words[2:] if each != directory}
        scope.nodes[name] = self.description.nodes[scope.prefix + name] = Node(
            name=scope.prefix + name,
            keyword=command.keyword,
            place=place,
            directory=posixpath.join(scope.directory, directory),
            file=file,
            inline=scope.descriptions.get(file, command.body),
            is_noop="NOOP" in flags,
            is_done="DONE" in flags,
        )

    def _is_free(self, name: str, scope: _Scope, place: Place) -> bool:
        if name in scope.nodes or name in scope.splices:
            first = scope.nodes[name].place if name in scope.nodes else None
            where = f", at {first.within or f'line {first.line}'}" if first else ""
            self.complain(place, f"The name {name} is already taken{where}.")
            return False
        if name.upper() in RESERVED or "+" in name:
            self.complain(place, f"DAGMan does not allow {name} as the name of a node.")
        return True

    def _splice(self, command: DagCommand, scope: _Scope, place: Place) -> None:
        name, file = command.words[:2]
        if not self._is_free(name, scope, place):
            return
        directory = posixpath.join(scope.directory, command.after("DIR", start=2))
        whole, self.description.links = self.description.links, {}
        inner = _Scope(directory, f"{scope.prefix}{name}+", scope.paths, scope.origin)
        self._read_file(file, inner, place)
        links, self.description.links = self.description.links, whole
        whole |= links
        parents = {each for link in links for each in link.parents}
        children = {each for link in links for each in link.children}
        own = [node.name for node in inner.nodes.values()]
        last = [*own, *(each for ends in inner.splices.values() for each in ends.parents)]
        first = [*own, *(each for ends in inner.splices.values() for each in ends.children)]
        scope.splices[name] = Link(
            tuple(each for each in last if each not in parents),
            tuple(each for each in first if each not in children),
        )

    def _read_file(self, name: str, scope: _Scope, place: Place) -> bool:
        path = posixpath.normpath(posixpath.join(scope.directory, name))
        if path in scope.paths or len(scope.paths) >= MAX_NESTING:
            self.complain(place, f"{name} brings itself in again, without end.")
        elif path not in self.files:
            self.wanted.append(path)
        elif (found := self.files[path]) is None:
            self.complain(place, f"The DAG file {name} does not exist.")
        else:
            self.read(found, replace(scope, paths=(*scope.paths, path), origin=place))
            return True
        return False

    def _apply(self, command: DagCommand, scope: _Scope, place: Place) -> None:
        keyword, words = command.keyword, command.words
        if keyword in ("PARENT", "WEAK"):
            self._link(words[keyword == "WEAK" :], scope, place)
        elif keyword == "SCRIPT":
            self._add_script(words, scope, place)
        elif keyword in ABOUT_A_NODE and words:
            variables = command.variables if keyword == "VARS" else {}
            for node in self._named(words[0], scope, place):
                node.variables |= variables
                node.is_done |= keyword == "DONE"
                if keyword == "RETRY" and words[1:] and words[1].isdecimal():
                    node.retries = int(words[1][:9])
                    node.no_retry_after = command.after("UNLESS-EXIT")

    def _add_script(self, words: Sequence[str], scope: _Scope, place: Place) -> None:
        while words and words[0].upper() in ("DEFER", "DEBUG"):
            words = words[3:]
        if len(words) < 3 or words[0].upper() not in ("PRE", "POST", "HOLD"):
            self.complain(place, "Write SCRIPT, then PRE, POST or HOLD, a node and a program.")
            return
        script = Script(words[0].upper(), words[2], place)
        for node in self._named(words[1], scope, place):
            node.scripts[script.when] = script

    def _named(self, name: str, scope: _Scope, place: Place) -> list[Node]:
        if name.upper() == ALL_NODES:
            self._count(len(scope.nodes))
            return [each for each in scope.nodes.values() if each.is_ordinary]
        if name in scope.nodes:
            return [scope.nodes[name]]
        if node := self.description.nodes.get(scope.prefix + name):
            return [node]
        if not (scope.unread or name in scope.splices):
            self.complain(place, f"There is no node {name}.")
        return []

    def _link(self, words: Sequence[str], scope: _Scope, place: Place) -> None:
        middle = next((at for at, each in enumerate(words) if each.upper() == "CHILD"), 0)
        if not 0 < middle < len(words) - 1:
            self.complain(place, "Write PARENT and its nodes, then CHILD and its nodes.")
            return

        def nodes(names: Sequence[str], are_parents: bool) -> Iterator[str]:
            for name in dict.fromkeys(names):
                if ends := scope.splices.get(name):
                    yield from ends.parents if are_parents else ends.children
                    continue
                for node in self._named(name, scope, place):
                    if node.is_ordinary:
                        yield node.name
                    else:
                        self.complain(place, f"A {node.keyword} node has no parents or children.")

        link = Link(tuple(nodes(words[:middle], True)), tuple(nodes(words[middle + 1 :], False)))
        if link.parents and link.children:
            self.description.links.setdefault(link, place)
