"""Reads an app's files, within limits on their size, and follows no link that leads out of it."""

import codecs
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from jobs.interactive.ondemand.report import Location
from scheduler.model.errors import Refused, TooLarge
from scheduler.notation.quantities import format_size

MAX_TEXT_BYTES = 256 * 1024
MAX_CONVERTED_BYTES = 1024**2
MAX_TOTAL_BYTES = 50 * 1024**2
MAX_ENTRIES = 1000
FORM_NAMES = ("form.yml", "form.yml.erb")


@dataclass(frozen=True)
class File:
    name: str  # This is relative to the app's directory.
    shown: str  # The report names the file by this path.
    real_path: Path
    size: int
    is_executable: bool
    is_private: bool  # Not everyone may read it, or enter the directories that lead to it.

    def at(self, line: int = 1) -> Location:
        return Location(self.shown, line)

    def data(self) -> bytes:
        with open(os.open(self.real_path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as f:
            return f.read(self.size)

    def text(self) -> str:
        if self.size > MAX_TEXT_BYTES:
            raise TooLarge(f"{self.shown} is over {format_size(MAX_TEXT_BYTES)}.")
        if (text := as_text(self.data())) is None:
            raise Refused(f"{self.shown} is not text.")
        return text


class Unreadable(Refused):
    """A file is there, but is not one that the import may read."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} {reason}.")
        self.location = Location(str(path))
        self.advice = f"This {reason}, so it was left out. Copy in what the app needs of it."


class AppDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._real_path = Path(os.path.realpath(path))

    def find(self, *names: str) -> File | None:
        """Return the first of these files that exists, or raise `Unreadable`."""
        for name in names:
            if os.path.lexists(self.path / name):
                return self._file(name)
        return None

    def names_in(self, directory: str) -> list[str]:
        if not (self.path / directory).is_dir():
            return []
        return [f"{directory}/{name}" for name in entries(self._resolve(directory))]

    def files_below(self, directory: str) -> list[File | Unreadable]:
        """Return all files below a directory. Their sizes are checked before any is read."""
        found = list(islice(self._walk(directory), MAX_ENTRIES + 1))
        if len(found) > MAX_ENTRIES:
            raise TooLarge(f"{self.path / directory} has more than {MAX_ENTRIES:,} entries.")
        files = [each for each in found if isinstance(each, File)]
        if sum(each.size for each in files) > MAX_TOTAL_BYTES:
            raise TooLarge(f"{self.path / directory} is over {format_size(MAX_TOTAL_BYTES)}.")
        if sum(each.size for each in files if each.name.endswith(".erb")) > MAX_CONVERTED_BYTES:
            limit = format_size(MAX_CONVERTED_BYTES)
            raise TooLarge(f"The ERB files in {self.path / directory} are over {limit}.")
        return [each for each in found if each is not None]

    def _walk(self, directory: str) -> Iterator[File | Unreadable | None]:
        """Yield None for each directory, so that directories count towards the limit too."""
        waiting = [directory]
        while waiting:
            for name in self.names_in(waiting.pop()):
                path = self.path / name
                if path.name == ".git":
                    continue
                if path.is_dir() and not path.is_symlink():
                    waiting.append(name)
                    yield None
                    continue
                try:
                    yield self._file(name)
                except Unreadable as problem:
                    yield problem

    def _resolve(self, name: str) -> Path:
        real_path = Path(os.path.realpath(self.path / name))
        if not real_path.is_relative_to(self._real_path):
            raise Unreadable(self.path / name, "leads out of the app")
        return real_path

    def _file(self, name: str) -> File:
        real_path = self._resolve(name)
        if not real_path.is_file():
            raise Unreadable(self.path / name, "is not a regular file")
        info = real_path.stat()
        inside = (each for each in real_path.parents if each.is_relative_to(self._real_path))
        is_reachable = all(each.stat().st_mode & stat.S_IXOTH for each in inside)
        return File(
            name,
            str(self.path / name),
            real_path,
            info.st_size,
            is_executable=bool(info.st_mode & stat.S_IXUSR),
            is_private=not (is_reachable and info.st_mode & stat.S_IROTH),
        )


def entries(directory: Path) -> list[str]:
    with os.scandir(directory) as listing:
        names = [each.name for each in islice(listing, MAX_ENTRIES + 1)]
    if len(names) > MAX_ENTRIES:
        raise TooLarge(f"{directory} has more than {MAX_ENTRIES:,} entries.")
    return sorted(names)


def as_text(data: bytes) -> str | None:
    """Return the text with Unix line ends and no byte-order mark, or None for binary data."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        text = data.decode("utf-8-sig", errors="surrogateescape")
    return None if "\0" in text or "\1" in text else text.replace("\r\n", "\n")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
