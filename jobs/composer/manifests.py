"""A template's manifest.yml: Open OnDemand's four keys, and Jobdeck's own."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import yaml

from jobs.clusters import yaml_files
from jobs.clusters.yaml_files import NOTHING, text_of
from jobs.composer.forms import OptionFields
from jobs.composer.values import parameters
from jobs.composer.values.parameters import Parameter
from scheduler.adapters.declarations import Feature
from scheduler.errors import Refused, TooLarge
from scheduler.quantities import format_size
from scheduler.requests import JobOptions
from scheduler.workspace.folder import Folder
from scheduler.workspace.text import read_text

FILE_NAMES = ("manifest.yml", "manifest.yaml")
LIMIT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Manifest:
    name: str = ""
    host: str = ""
    notes: str = ""
    script: str = ""
    requires: frozenset[Feature] = frozenset()
    options: JobOptions = field(default_factory=JobOptions)
    categories: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()


def read(folder: Folder, file_name: str) -> Manifest:
    keys = _load(folder, file_name)
    _refuse_if_misspelt(keys, file_name)
    texts = {
        key: text_of(keys.get(key), f"{file_name}: {key}")
        for key in ("name", "host", "notes", "script")
    }
    texts["name"] = " ".join(texts["name"].split())[:200]
    return Manifest(
        **texts,
        requires=_features(keys.get("requires", []), f"{file_name}: requires"),
        options=_options(keys.get("options", {}), f"{file_name}: options"),
        categories=_categories(keys.get("category", []), f"{file_name}: category"),
        parameters=parameters.read(keys.get("parameters", {}), f"{file_name}: parameters"),
    )


def directives(folder: Folder) -> JobOptions:
    """Of a built-in template."""
    return _options(_load(folder, FILE_NAMES[0]).get("directives", {}), "directives")


def description(folder: Folder) -> dict[str, str]:
    """What “Name and notes” changes, also where another key is wrong."""
    file_name, keys = _present(folder)
    return {
        "name": text_of(keys.get("name"), f"{file_name}: name"),
        "notes": text_of(keys.get("notes"), f"{file_name}: notes"),
        "category": ", ".join(_categories(keys.get("category", []), f"{file_name}: category")),
    }


def rewrite(folder: Folder, changes: dict[str, Any]) -> None:
    """Change some keys, and keep the others."""
    file_name, keys = _present(folder)
    given = {key: value for key, value in (keys | changes).items() if value}
    data = yaml.safe_dump(given, allow_unicode=True, sort_keys=False).encode()
    if len(data) > LIMIT_BYTES:
        raise TooLarge(
            f"{file_name} would be over {format_size(LIMIT_BYTES)}, the most that is read. "
            "Shorten the notes, or the lists of values."
        )
    folder.write(file_name, [data])


def _present(folder: Folder) -> tuple[str, dict[str, Any]]:
    file_name = next(filter(folder.exists, FILE_NAMES), None)
    return (file_name, _load(folder, file_name)) if file_name else (FILE_NAMES[0], {})


def _load(folder: Folder, file_name: str) -> dict[str, Any]:
    keys = yaml_files.load(read_text(folder, file_name, LIMIT_BYTES).text, file_name)
    if keys in NOTHING:
        return {}
    if not isinstance(keys, dict):
        raise Refused(f"{file_name} must have lines such as “name: My template”.")
    # Ruby writes its keys as `:name`.
    return {key.lstrip(":").lower(): value for key, value in keys.items() if value not in NOTHING}


def _refuse_if_misspelt(keys: dict[str, Any], file_name: str) -> None:
    """Other keys are ignored, which for these would silently drop a form or a request."""
    sections = [key for key, value in keys.items() if isinstance(value, dict)]
    for meant in ("options", "parameters"):
        if meant not in keys and (typed := get_close_matches(meant, sections, cutoff=0.75)):
            raise Refused(f"{file_name}: “{typed[0]}” is not a key. Write “{meant}”.")


def _texts(value: object, where: str) -> list[str]:
    return [text_of(each, where) for each in (value if isinstance(value, list) else [value])]


def _categories(value: object, where: str) -> tuple[str, ...]:
    names = (" ".join(each.split())[:60] for each in ",".join(_texts(value, where)).split(","))
    return tuple(filter(None, names))[:10]


def _features(value: object, where: str) -> frozenset[Feature]:
    names = _texts(value, where)
    if unknown := [name for name in names if name not in list(Feature)]:
        raise Refused(f"{where}: “{unknown[0][:80]}” is not one of {', '.join(Feature)}.")
    return frozenset(map(Feature, names))


def _options(value: object, where: str) -> JobOptions:
    if not isinstance(value, dict):
        raise Refused(f"{where} must have indented lines such as “time_limit: 2h”.")
    form = OptionFields({key: text_of(each, f"{where}.{key}") for key, each in value.items()})
    if unknown := [key for key in value if key not in form.fields]:
        raise Refused(f"{where}: “{unknown[0][:80]}” is not one of {', '.join(form.fields)}.")
    if not form.is_valid():
        key, messages = next(iter(form.errors.items()))
        raise Refused(f"{where}.{key}: {messages[0]}")
    return form.options()
