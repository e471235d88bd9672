"""Writes the imported settings into a directory, without replacing any file that differs."""

from dataclasses import dataclass
from pathlib import Path

from jobs.centre.ondemand import conversion, dashboard
from jobs.pages import non_utf8

USUAL_CONFIGURATION = ("etc", "ood", "config")
USUAL_PUBLIC = "var/www/ood/public"


@dataclass(frozen=True)
class Report:
    files: list[str]  # a sentence for each file
    notes: list[str]  # what was left out


def import_settings(source: Path, target: Path, public: Path | None) -> Report:
    found = dashboard.read(source)
    files = conversion.convert(found, public or _public_beside(source.resolve()))
    if files:
        target.mkdir(parents=True, exist_ok=True)
    # centre.toml comes last, so that a running portal finds the files that it names.
    written = [_write(target / name, content) for name, content in files.items()]
    notes = [note.replace(dashboard.RUBY, "<%= … %>") for note in found.notes]
    return Report(list(map(non_utf8.readable, written)), list(map(non_utf8.readable, notes)))


def _public_beside(source: Path) -> Path:
    """Return OnDemand's public folder, also within a copy of its machine's files."""
    is_usual = source.parts[-3:] == USUAL_CONFIGURATION
    return (source.parents[2] if is_usual else Path("/")) / USUAL_PUBLIC


def _write(file: Path, content: bytes) -> str:
    if not file.exists():
        file.write_bytes(content)
        return f"{file} was written."
    if file.read_bytes() == content:
        return f"{file} is up to date."
    beside = file.with_name(f"{file.name}.imported")
    beside.write_bytes(content)
    return f"{file} differs from the import, and was kept. The import is now in {beside}."
