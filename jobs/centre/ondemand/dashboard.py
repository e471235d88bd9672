"""Reads the settings of OnDemand's dashboard, from ondemand.d and its env file. No ERB is run."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jobs.centre.centre_file import Keys, explain, read_small_file
from jobs.clusters.config import yaml_files
from jobs.clusters.ondemand.descriptions import ERB, files_in, normalise
from scheduler.model.errors import Refused

ENV_FILE = "apps/dashboard/env"
PARTS = ("ondemand.d", "apps/dashboard", "announcements.d", "announcement.md", "announcement.yml")
YAML_SUFFIXES = (".yml", ".yaml", ".yml.erb", ".yaml.erb")
# This replaces each expression of ERB, so that the YAML around it can be parsed.
RUBY = "JOBDECK_RUBY_EXPRESSION"


def is_configuration(directory: Path) -> bool:
    """Tell whether a directory is like /etc/ood/config."""
    return any((directory / part).exists() for part in PARTS)


@dataclass
class Dashboard:
    """The dashboard's settings. Each is removed when it is taken, so the rest are left out."""

    root: Path
    keys: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def take(self, key: str, *older_variables: str) -> Any:
        """Return a setting. As in OnDemand, a variable wins over the key in ondemand.d."""
        names = (f"OOD_{key.upper()}", *older_variables)
        values = [*(self.variables.pop(name, None) for name in names), self.keys.pop(key, None)]
        return next(filter(None, values), None)

    def text(self, name: str, value: object) -> str:
        """Return a value that is plain text, or add a note and return an empty string."""
        if RUBY in str(value):
            self.note(name, "it has ERB, which is not run. Fill in its value.")
        elif isinstance(value, str):
            return yaml_files.text_of(value, name)
        elif value:
            self.note(name, "it is not text, and is left out.")
        return ""

    def accepts(self, name: str, keys: dict[str, Any]) -> bool:
        """Tell whether centre.toml could have these keys, and add a note if it could not."""
        try:
            Keys.model_validate(keys)
        except ValidationError as invalid:
            self.note(name, f"left out. In centre.toml, {explain(invalid.errors()[0])}")
            return False
        return True

    def note(self, name: str, text: str) -> None:
        self.notes.append(f"{name}: {text}")

    def files_in(self, folder: str) -> list[Path]:
        directory = self.root / folder
        return sorted(files_in(directory)) if directory.is_dir() else []

    def name_of(self, file: Path) -> str:
        return str(file.relative_to(self.root))


def read(root: Path) -> Dashboard:
    dashboard = Dashboard(root)
    for file in dashboard.files_in("ondemand.d"):
        try:
            if not file.name.endswith(YAML_SUFFIXES):
                raise Refused("OnDemand reads only YAML files there.")
            _merge(dashboard.keys, load_yaml(file))
        except Refused as problem:
            dashboard.note(dashboard.name_of(file), f"left out. {problem}")
    if (root / ENV_FILE).exists():
        _read_variables(dashboard, read_text(root / ENV_FILE))
    return dashboard


def read_text(file: Path) -> str:
    try:
        return read_small_file(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as problem:
        raise Refused(f"{file} {problem}.") from None


def load_yaml(file: Path) -> dict[str, Any]:
    text = re.sub(r"<%#.*?%>", "", read_text(file), flags=re.DOTALL)
    text = re.sub(r"<%=.*?%>", RUBY, text, flags=re.DOTALL)
    if ERB in text:  # Ruby could decide which of the lines count.
        raise Refused("It has ERB, which is not run. Import the YAML that it makes.")
    keys = normalise(yaml_files.load(text, file.name)) or {}
    if not isinstance(keys, dict):
        raise Refused("It has no keys.")
    return keys


def _merge(keys: dict[str, Any], later: dict[str, Any]) -> None:
    for name, value in later.items():
        if isinstance(value, dict) and isinstance(keys.get(name), dict):
            _merge(keys[name], value)
        else:
            keys[name] = value


def _read_variables(dashboard: Dashboard, text: str) -> None:
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        found = re.fullmatch(r"\s*(?:export\s+)?(\w+)\s*=\s*(.*?)\s*", line)
        value = _unquoted(found[2]) if found else None
        if found and value is not None:
            dashboard.variables[found[1]] = value
        else:
            where = f"{ENV_FILE}, line {number}"
            dashboard.note(where, "it is not a plain NAME=value, and is left out.")


def _unquoted(value: str) -> str | None:
    """Return a variable's value, or None if it is unfinished or refers to something else."""
    if not value.startswith("'") and re.search(r"(?<!\\)\$[({A-Za-z_]", value):
        return None
    if not value.startswith(("'", '"')):
        return re.sub(r"\s+#.*", "", value)
    try:
        return shlex.split(value, comments=True)[0]
    except ValueError:
        return None
