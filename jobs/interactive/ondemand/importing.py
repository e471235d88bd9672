"""Finds the Batch Connect apps in a directory, and writes a template for each."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from pathlib import Path

from jobs.interactive.ondemand.conversion import Conversion, NewFile
from jobs.interactive.ondemand.report import Location, Report, printable
from jobs.interactive.ondemand.source.app_directory import FORM_NAMES, AppDirectory, entries
from scheduler.model.errors import ClusterError, Refused


@dataclass(frozen=True)
class Outcome:
    """What became of one app."""

    source: Path
    template: Path
    report: Report = field(default_factory=Report)
    problem: str = ""  # This says why no template was written.
    existed: bool = False

    def lines(self) -> list[str]:
        if self.problem:
            return [printable(f"{self.source} was not imported. {self.problem}")]
        if self.existed:
            return [printable(f"{self.template} exists, and was left as it is.")]
        state = "will not start until you fix it" if self.report.stops_app else "is ready to try"
        heading = printable(f"{self.template} was imported from {self.source}, and {state}.")
        return [heading, *map(str, sorted(self.report.notes))]


def is_app(path: Path) -> bool:
    return any(os.path.lexists(path / name) for name in FORM_NAMES)


def import_apps(source: Path, templates: Path) -> Iterator[Outcome]:
    """Import the app at `source`, or each app in it. One app's problem does not stop the others."""
    paths = [source] if is_app(source) else [source / name for name in entries(source)]
    for path in paths:
        if path != source and path.name.startswith("."):
            continue
        if not is_app(path):
            if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
                yield Outcome(path, templates, problem="You may not read it.")
            continue
        yield _import(path, templates)


def _import(source: Path, templates: Path) -> Outcome:
    name = Path(os.path.abspath(source)).name
    target = templates / (re.sub(r"[^\w.-]+", "-", name).lstrip(".-")[:100] or "app")
    if os.path.lexists(target):
        return Outcome(source, target, existed=True)
    report = Report()
    form = next(filter(os.path.lexists, (source / each for each in FORM_NAMES)))
    whole_app = Location(str(form))
    try:
        files = Conversion(AppDirectory(source), report).files(printable(name))
        # Sites give an app to one group by the mode of its directory.
        is_private = not source.stat().st_mode & stat.S_IXOTH
        if is_private or any(each.is_private for each in files.values()):
            report.add(
                whole_app,
                "Not everyone may read all of this app, so the same parts of the template are "
                "yours alone. To share it, use chmod, in a folder of the right group.",
            )
        if (package_files("jobs.interactive.catalog") / "builtin" / target.name).is_dir():
            report.add(
                whole_app,
                f"As a site's template, this hides the built-in app {target.name}. "
                "Rename its directory to have both.",
            )
        _write(target, files, is_private)
    except (ClusterError, OSError) as problem:
        return Outcome(source, target, problem=str(problem))
    return Outcome(source, target, report)


def _write(target: Path, files: dict[str, NewFile], is_private: bool) -> None:
    """Write the whole template or nothing, and never over something that has its name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".import-", dir=target.parent))
    try:
        draft = scratch / "draft"
        draft.mkdir(0o700 if is_private else 0o777)
        for name, file in files.items():
            mode = (0o777 if file.is_executable else 0o666) & (0o700 if file.is_private else 0o777)
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).touch(mode, exist_ok=False)
            (draft / name).write_bytes(file.data)
        try:
            target.mkdir()
        except FileExistsError:
            raise Refused(f"{target} was made by someone else meanwhile.") from None
        draft.rename(target)  # This replaces only an empty directory.
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
