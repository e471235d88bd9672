"""Reads resource requirements, such as `select[avx2] rusage[mem=4GB] span[ptile=8]`."""

import re
from dataclasses import dataclass

from scheduler.adapters.lsf import values

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_SECTION = re.compile(r"(\w+) *\[([^\[\]]*)\]")
_MEMORY = re.compile(r"(?<![\w.])mem *= *([0-9.]+[A-Za-z]*)(?:/(job|host|task))?")
# The options after a reservation, such as its duration, go with it.
_RESERVATION = re.compile(rf"{_MEMORY.pattern}(?::(?:duration|decay)=\w+)*")
_PER_HOST = re.compile(r"\bptile *= *([0-9]{1,9})")
_ONE_HOST = re.compile(r"\bhosts *= *1\b")


@dataclass(frozen=True)
class Section:
    name: str
    text: str

    def __str__(self) -> str:
        return f"{self.name}[{self.text}]"

    @property
    def features(self) -> list[str]:
        """Return the terms of a selection that only ask for a boolean resource."""
        if self.name != "select" or re.search(r"[|()]", self.text):
            return []
        return [term for term in self._terms if NAME.fullmatch(term)]

    @property
    def has_memory(self) -> bool:
        return self.name == "rusage" and bool(_MEMORY.search(self.text))

    def without_features(self) -> "Section":
        if not (features := self.features):
            return self
        return Section(self.name, " && ".join(term for term in self._terms if term not in features))

    def without_memory(self) -> "Section":
        if not self.has_memory:
            return self
        rest = _RESERVATION.sub("", self.text)
        return Section(self.name, re.sub(r"([:,])[:, ]+", r"\1", rest).strip(":, "))

    @property
    def _terms(self) -> list[str]:
        return [term.strip() for term in self.text.split("&&")]


def is_simple(requirement: str) -> bool:
    """Tell whether the requirement has no compound parts or alternatives, which use braces."""
    return "{" not in requirement


def sections(requirement: str) -> list[Section]:
    """Split a requirement into its sections. Text outside any section is a selection."""
    found = [Section(name, text.strip()) for name, text in _SECTION.findall(requirement)]
    bare = _SECTION.sub("", requirement).strip()
    return [Section("select", bare), *found] if bare else found


def host_count(requirement: str, slots: int) -> int | None:
    if (match := _PER_HOST.search(requirement)) and int(match[1]):
        return -(-slots // int(match[1]))
    return 1 if slots == 1 or _ONE_HOST.search(requirement) else None


def reserves_bare_size(requirement: str) -> bool:
    """Tell whether the requirement gives an amount of memory without a unit."""
    return any(values.number(match[1]) for match in _MEMORY.finditer(requirement))


def reserved_bytes(requirement: str, slots: int, hosts: int, unit: str) -> int | None:
    """Return the memory reserved on all hosts. By default, it is reserved once on each."""
    for name, text in _SECTION.findall(requirement):
        if name == "rusage" and (match := _MEMORY.search(text)):
            times = {"job": 1, "task": slots}.get(match[2], hosts)
            return (values.size(match[1], unit) or 0) * times or None
    return None
