"""Reads the plain part of a YAML file that may hold Ruby, and keeps the line of each value."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

import yaml

from jobs.interactive.ondemand.report import Location, Report, excerpt
from jobs.interactive.ondemand.source import erb
from jobs.interactive.ondemand.source.app_directory import File, as_bytes
from scheduler.model.errors import Refused, TooLarge

MAX_VALUES = 30_000  # What an alias stands for counts each time.
MAX_LEVELS = 20
# In a value, this stands for a tag whose Ruby has been encoded as hexadecimal digits.
RUBY = re.compile(r"__ruby_([0-9a-f]*)__")


@dataclass(frozen=True)
class Node:
    """A value of a YAML file. A key that is missing gives an empty node at its parent's line."""

    location: Location
    scalar: str | None = None
    items: tuple["Node", ...] = ()
    keys: dict[str, "Node"] = field(default_factory=dict)

    def __getitem__(self, key: str) -> "Node":
        return self.keys.get(key) or Node(self.location)

    @property
    def has_ruby(self) -> bool:
        return bool(RUBY.search(self.scalar or ""))

    @property
    def is_empty(self) -> bool:
        return not (self.scalar or self.items or self.keys)

    @property
    def text(self) -> str:
        """The scalar, or an empty string if the node is anything but plain text."""
        return "" if self.has_ruby else self.scalar or ""

    @property
    def is_true(self) -> bool:
        return self.text.lower() in ("true", "yes", "on", "1")

    def report_ruby(self, report: Report) -> None:
        """Report each key and value that Ruby computes, at every depth."""
        for text, node in [(self.scalar or "", self), *self.keys.items()]:
            if RUBY.search(text):
                report.add(
                    node.location,
                    f"Ruby computes {excerpt(with_tags(text))}, so it was left out. "
                    "Write what it gives in manifest.yml.",
                )
        for each in (*self.items, *self.keys.values()):
            each.report_ruby(report)

    def report_other_keys(self, known: Container[str], report: Report) -> None:
        for key, node in self.keys.items():
            if key not in known and not node.is_empty:
                report.add(
                    node.location,
                    f"Jobdeck has no {excerpt(with_tags(key))}, so it was left out. "
                    "If it matters, say it in `notes` or do it in the script.",
                )


def ruby_of(placeholder: re.Match[str]) -> str:
    digits = placeholder[1]
    return bytes.fromhex(digits[: len(digits) // 2 * 2]).decode(errors="replace")


def with_tags(text: str) -> str:
    return RUBY.sub(lambda found: f"<%= {ruby_of(found)} %>", text)


def read(file: File, report: Report) -> Node:
    """Return the file's values, without those that are inside a block of Ruby."""
    text, lines = _without_ruby(file, report)
    try:
        document = _Builder(file, lines, yaml.parse(text, yaml.BaseLoader)).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = file.at(lines[min(mark.line, len(lines) - 1)] if mark else 1)
        if "<%" not in file.text():
            raise Refused(f"{location} is not valid YAML.") from None
        report.refuse_start(
            location,
            f"{file.name} is not valid YAML without its Ruby. Write its content in manifest.yml.",
        )
        return Node(file.at())
    if not (document.keys or document.is_empty):
        raise Refused(f"{document.location} must have lines such as “key: value”.")
    return document


def _without_ruby(file: File, report: Report) -> tuple[str, list[int]]:
    """Return the YAML, and for each of its lines the number of that line in the file."""
    pieces: list[str] = []
    lines, depth = [1], 0
    for part in erb.split(file):
        if isinstance(part, erb.Text):
            if depth:
                continue
            if not pieces or pieces[-1].endswith("\n"):
                lines[-1] = part.line
            if part.text:
                pieces.append(part.text)
                lines += range(part.line + 1, part.line + 1 + part.text.count("\n"))
            continue
        if not depth and part.kind is erb.Kind.OUTPUT and not part.depth_change:
            pieces.append(f"__ruby_{as_bytes(part.code[:200]).hex()}__")
            if part.raw.endswith("\n"):
                pieces.append("\n")
                lines.append(part.line + 1)
        elif not depth and part.kind is not erb.Kind.COMMENT:
            left_out = ", and the lines in its block were left out" if part.depth_change else ""
            report.add(
                file.at(part.line),
                f"The Ruby {excerpt(part.code)} was not run{left_out}. "
                "Add to manifest.yml what you still need of it.",
            )
        depth = max(0, depth + part.depth_change)
    rows = as_bytes("".join(pieces)).decode(errors="replace").replace("\xa0", " ").split("\n")
    for number, row in enumerate(rows):
        if RUBY.fullmatch(row.strip()):
            rows[number] = ""
            Node(file.at(lines[number]), row.strip()).report_ruby(report)
    return "\n".join(rows), lines


class _Builder:
    """Builds nodes from the parser's events, and stops as soon as they pass a limit."""

    def __init__(self, file: File, lines: list[int], events: Iterator[yaml.Event]) -> None:
        self._file, self._lines, self._events = file, lines, events
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._count = 0

    def document(self) -> Node:
        first = next((each for each in self._events if isinstance(each, yaml.NodeEvent)), None)
        document = self._node(first, 0) if first else Node(self._file.at())
        # The parser finds a mistake after the last value only if it is asked for more.
        next(self._events, None)
        next(self._events, None)
        return document

    def _node(self, event: yaml.NodeEvent, level: int) -> Node:
        count_before = self._count
        self._count += 1
        if self._count > MAX_VALUES or level > MAX_LEVELS:
            raise TooLarge(f"{self._file.shown} has too many values, or nests them too deeply.")
        line = event.start_mark.line if event.start_mark else 0
        location = self._file.at(self._lines[min(line, len(self._lines) - 1)])
        if isinstance(event, yaml.AliasEvent):
            # An anchor may have been inside a block of Ruby.
            node, count = self._anchors.get(event.anchor or "", (Node(location), 0))
            self._count += count
            return node
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            text = re.sub("[\0\1\ud800-\udfff]", "\ufffd", event.value)
            node = Node(location, None if is_null else text)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(location, items=tuple(self._children(level)))
        else:
            node = Node(location, keys=_keys(list(self._children(level))))
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - count_before
        return node

    def _children(self, level: int) -> Iterator[Node]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._node(event, level + 1)


def _keys(children: list[Node]) -> dict[str, Node]:
    inherited: dict[str, Node] = {}
    own = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.scalar == "<<":
            for each in value.items or [value]:
                inherited = each.keys | inherited
        else:
            # Ruby writes its keys as `:name`.
            own[(key.scalar or "").lstrip(":")] = replace(value, location=key.location)
    return inherited | own
