"""Reads and writes a template's manifest.yml, which has Open OnDemand's four keys and Jobdeck's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import yaml

from jobs.clusters.config import yaml_files
from jobs.clusters.config.yaml_files import EMPTY_VALUES, text_of
from jobs.composer.job_templates import unused_keys
from jobs.composer.job_templates.unused_keys import UnusedKey
from jobs.composer.options.fields import OptionFields
from jobs.composer.parameters import declarations
from jobs.composer.parameters.declarations import Parameter
from scheduler.adapters.declarations import Feature
from scheduler.model.errors import Refused, TooLarge
from scheduler.model.requests import JobOptions
from scheduler.notation.quantities import format_size
from scheduler.workspace.folder import Folder
from scheduler.workspace.text_files import read_text

FILE_NAMES = ("manifest.yml", "manifest.yaml")
LIMIT_BYTES = 64 * 1024


class StartIn(StrEnum):
    """The directory in which a script that lies in a subdirectory starts."""

    JOB = "job"
    SCRIPT = "script"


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
    start_in: StartIn | None = None
    unused: tuple[UnusedKey, ...] = ()
    tasks_at_once: int | None = None  # This limits how many tasks of a sweep run at a time.
    app: Mapping[str, Any] | None = None  # A template that has these keys is one of Apps.
    steps: object = None  # These are read by `steps.read`, if they are meant for Jobdeck.


def read(folder: Folder, file_name: str) -> Manifest:
    return from_keys(_load(folder, file_name), file_name)


def from_keys(keys: dict[str, Any], file_name: str) -> Manifest:
    texts = {
        key: text_of(keys.get(key), f"{file_name}: {key}") for key in ("name", "host", "script")
    }
    texts["name"] = " ".join(texts["name"].split())[:200]
    used, unused = _optional_keys(keys, file_name)
    return Manifest(
        **texts,
        notes=used.get("notes", ""),
        requires=used.get("requires", frozenset()),
        options=used.get("options", JobOptions()),
        categories=used.get("category", ()),
        parameters=used.get("parameters", ()),
        start_in=_start_in(keys.get("start_in"), f"{file_name}: start_in", "parameters" in used),
        unused=tuple(unused),
        tasks_at_once=_count(keys.get("tasks_at_once"), f"{file_name}: tasks_at_once"),
        app=_app_keys(keys.get("app")),
        steps=keys.get("steps"),
    )


def directives(folder: Folder) -> JobOptions:
    """Return the options that a built-in template's script asks for in its directives."""
    return _options(_load(folder, FILE_NAMES[0]).get("directives", {}), "directives")


def description(folder: Folder) -> dict[str, str]:
    """Return the values that the “Name and notes” dialog edits, even if another key is wrong."""
    file_name, keys = _load_if_present(folder)
    used, _ = _optional_keys(keys, file_name)
    return {
        "name": text_of(keys.get("name"), f"{file_name}: name"),
        "notes": used.get("notes", ""),
        "category": ", ".join(used.get("category", ())),
    }


def rewrite(folder: Folder, changes: dict[str, Any]) -> None:
    """Change some keys of the manifest, and keep the others."""
    file_name, keys = _load_if_present(folder)
    # A key that Jobdeck cannot use is shown as an empty field, and saving that must not erase the
    # key.
    unused = {each.name for each in _optional_keys(keys, file_name)[1]}
    changes = {key: value for key, value in changes.items() if value or key not in unused}
    given = {key: value for key, value in (keys | changes).items() if value}
    data = yaml.safe_dump(given, allow_unicode=True, sort_keys=False).encode()
    if len(data) > LIMIT_BYTES:
        raise TooLarge(
            f"{file_name} would be over {format_size(LIMIT_BYTES)}, the most that is read. "
            "Shorten the notes, or the lists of values."
        )
    folder.write(file_name, [data])


def _load_if_present(folder: Folder) -> tuple[str, dict[str, Any]]:
    file_name = next(filter(folder.exists, FILE_NAMES), None)
    return (file_name, _load(folder, file_name)) if file_name else (FILE_NAMES[0], {})


def _load(folder: Folder, file_name: str) -> dict[str, Any]:
    keys = yaml_files.load(read_text(folder, file_name, LIMIT_BYTES).text, file_name)
    if keys in EMPTY_VALUES:
        return {}
    if not isinstance(keys, dict):
        raise Refused(f"{file_name} must have lines such as “name: My template”.")
    # Ruby writes its keys as `:name`.
    return {
        key.lstrip(":").lower(): value for key, value in keys.items() if value not in EMPTY_VALUES
    }


def _optional_keys(keys: dict[str, Any], file_name: str) -> tuple[dict[str, Any], list[UnusedKey]]:
    """Return the values of the keys that a template can do without, and the unusable keys."""
    readers: dict[str, Callable[[object, str], object]] = {
        "notes": text_of,
        "category": _categories,
        "requires": _features,
        "options": _options,
        "parameters": declarations.read,
    }
    used, unused = {}, []
    for key, value in keys.items():
        if key in readers:
            try:
                used[key] = readers[key](value, f"{file_name}: {key}")
            except Refused as problem:
                unused.append(unused_keys.describe(key, key, value, str(problem)))
        for meant in ("options", "parameters", "requires"):
            if meant not in keys and unused_keys.resembles(key, [meant]):
                advice = f"{file_name}: “{key}” is not a key. Write “{meant}”."
                unused.append(unused_keys.describe(key, meant, value, advice))
    return used, unused


def _start_in(value: object, where: str, has_form: bool) -> StartIn | None:
    if not (text := text_of(value, where).lower()):
        return None
    if text not in list(StartIn):
        raise Refused(f"{where}: “{text[:80]}” is not one of {', '.join(StartIn)}.")
    if text == StartIn.SCRIPT and has_form:
        raise Refused(f"{where} must be “job”, since a form's inputs and results are there.")
    return StartIn(text)


def _app_keys(value: object) -> Mapping[str, Any] | None:
    """Return the keys below `app`, unless the template uses that word for something else."""
    return value if isinstance(value, dict) and "listen" in value else None


def _texts(value: object, where: str) -> list[str]:
    return [text_of(each, where) for each in (value if isinstance(value, list) else [value])]


def _categories(value: object, where: str) -> tuple[str, ...]:
    names = (" ".join(each.split())[:60] for each in ",".join(_texts(value, where)).split(","))
    return tuple(filter(None, names))[:10]


def _count(value: object, where: str) -> int | None:
    text = text_of(value, where)
    if text and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise Refused(f"{where} must be a whole number, such as 10.")
    return int(text or 0) or None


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
