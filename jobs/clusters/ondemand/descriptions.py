"""Reads the files of OnDemand's clusters.d directory, in either the v1 or the v2 layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from jobs.clusters.config import yaml_files
from jobs.clusters.config.cluster_config import CLUSTER_ID
from jobs.clusters.config.yaml_files import EMPTY_VALUES
from scheduler.model.errors import Refused
from scheduler.transports.local_files import LocalFiles
from scheduler.workspace.folder import Folder
from scheduler.workspace.text_files import read_bytes

SUFFIXES = (".yml", ".yaml")
LIMIT_BYTES = 1024**2
ERB = "<%"
NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
SECTIONS = {"metadata", "login", "job", "acls", "custom", "batch_connect", "cluster", "title"}
SERVERS = "cluster.data.servers"
# This maps each key of the v2 layout to its place in the v1 layout.
IN_V1 = {
    "metadata.title": "title",
    "login": f"{SERVERS}.login.data",
    "job": f"{SERVERS}.resource_mgr.data",
    "custom.moab.homedir": f"{SERVERS}.scheduler.data.moabhomedir",
    "custom.moab": f"{SERVERS}.scheduler.data",
    "custom.ganglia": f"{SERVERS}.ganglia.data",
    "acls": "validators.cluster",
}


@dataclass
class Description:
    """One cluster as an OnDemand file describes it.

    Callers name keys as in the v2 layout, with dots between the levels. The description remembers
    which keys have been used, so that the others can be reported as left out.
    """

    name: str
    file_name: str
    version: str
    keys: dict[str, Any]
    file: Path
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    _taken: set[str] = field(default_factory=set)

    def peek(self, key: str) -> Any:
        """Return the key's value, or None if it has none, without marking the key as used."""
        value: Any = self.keys
        for part in self._as_written(key).split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return None if value in EMPTY_VALUES else value

    def take(self, key: str) -> Any:
        """Return the key's value, and mark the key as used."""
        self._taken.add(self._as_written(key))
        return self.peek(key)

    def text(self, key: str) -> str:
        """Take the key's value as one line of text, or add a note and return an empty string."""
        value = self.take(key) or ""
        if ERB in str(value):
            self.note(key, "it is ERB, which is not run. Fill in its value.")
        elif not isinstance(value, str) or NOT_TEXT.search(value):
            self.note(key, "it is not plain text, and is left out.")
        else:
            return " ".join(value.split())
        self.unreadable.append(key)
        return ""

    def note(self, key: str, text: str) -> None:
        self._taken.add(self._as_written(key))
        self.notes.append(f"{self.file_name}: {self.version}.{self._as_written(key)}: {text}")

    def unused_keys(self) -> list[str]:
        return list(self._unused_keys(self.keys, ""))

    def _unused_keys(self, keys: dict[str, Any], prefix: str) -> Iterator[str]:
        for name, value in keys.items():
            key = prefix + name
            is_class = self.version == "v1" and name == "type"
            if key in self._taken or value in EMPTY_VALUES or is_class:
                continue
            if isinstance(value, dict) and any(each.startswith(f"{key}.") for each in self._taken):
                yield from self._unused_keys(value, f"{key}.")
            else:
                yield key

    def _as_written(self, key: str) -> str:
        if self.version == "v1":
            for new, old in IN_V1.items():
                if f"{key}.".startswith(f"{new}."):
                    return old + key.removeprefix(new)
        return key


def id_for(name: str) -> str:
    """Return Jobdeck's id for the cluster that OnDemand calls `name`."""
    if re.fullmatch(CLUSTER_ID, name):
        return name
    return slugify(name)[:50] or "cluster"


def files_in(directory: Path) -> list[Path]:
    """Return the directory's files in OnDemand's order, in which the first file of a name wins."""
    try:
        found = [each for each in directory.iterdir() if not each.name.startswith(".")]
    except OSError as problem:
        raise Refused(f"{directory} cannot be read: {problem.strerror}.") from None
    return sorted(found, key=lambda each: (each.stem, each.suffix != SUFFIXES[0]))


def read(file: Path) -> list[Description]:
    keys = normalise(_load(file))
    for version in ("v2", "v1"):
        if isinstance(keys, dict) and isinstance(described := keys.get(version), dict):
            break
    else:
        raise Refused(f"{file.name} has neither v2: nor v1: with keys below it.")
    # OnDemand also accepts a single file that has each cluster under its name.
    has_several = SECTIONS.isdisjoint(described) and all(
        isinstance(each, dict) for each in described.values()
    )
    if described and has_several:
        return [
            Description(name, f"{file.name} ({name})", version, each, file)
            for name, each in described.items()
        ]
    return [Description(file.stem, file.name, version, described, file)]


def _load(file: Path) -> object:
    data = read_bytes(Folder(LocalFiles(), str(file.absolute().parent)), file.name, LIMIT_BYTES)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    has_erb = Refused(f"{file.name} has ERB, which is not run. Import the YAML that it makes.")
    if re.search(rf"^[ \t]*{ERB}", text, re.MULTILINE):  # A line of ERB could add an access rule.
        raise has_erb
    try:
        return yaml_files.load(text, file.name)
    except Refused:
        if ERB in text:
            raise has_erb from None
        raise


def normalise(value: object) -> Any:
    """Return the value with Ruby's :symbols as text, and `<<: *anchor` merged in Ruby's order."""
    if isinstance(value, str):
        return value.removeprefix(":")
    if isinstance(value, list):
        return [normalise(each) for each in value]
    assert isinstance(value, dict | None)
    keys: dict[str, Any] = {}
    for key, each in (value or {}).items():
        inner = normalise(each)
        merged = inner if isinstance(inner, list) else [inner]
        if key == "<<" and all(isinstance(part, dict) for part in merged):
            for part in reversed(merged):
                keys |= part
        else:
            keys[normalise(key)] = inner
    return keys
