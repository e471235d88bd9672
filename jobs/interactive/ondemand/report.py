"""The list of what an import leaves to a person."""

from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Location:
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class Note:
    location: Location
    text: str
    stops_app: bool = False

    def __str__(self) -> str:
        return printable(f"{self.location}: {'Must fix. ' if self.stops_app else ''}{self.text}")


@dataclass
class Report:
    notes: set[Note] = field(default_factory=set)
    # The start script fails with each of these messages, until a person deletes its line.
    refusals: list[str] = field(default_factory=list)

    def add(self, location: Location, text: str) -> None:
        self.notes.add(Note(location, text))

    def must_fix(self, location: Location, text: str) -> None:
        """Note a fault that the start script looks for, so that mending it is enough."""
        self.notes.add(Note(location, text, stops_app=True))

    def refuse_start(self, location: Location, text: str) -> None:
        self.notes.add(Note(location, f"{text} Then delete its `fail` line in start.sh.", True))
        self.refusals.append(text)

    @property
    def stops_app(self) -> bool:
        return any(each.stops_app for each in self.notes)


def excerpt(text: str, length: int = 60) -> str:
    """Return the start of some text as one line in quotes."""
    line = " ".join(text.split())
    return f"“{line[:length]}…”" if len(line) > length else f"“{line}”"


def printable(text: str) -> str:
    """Replace the characters with which an app's text could steer a terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)
