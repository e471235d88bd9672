"""Reads the `steps` of a manifest, with which one template makes a whole chain of jobs."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from jobs.clusters.config.yaml_files import EMPTY_VALUES, text_of
from jobs.composer.chains.prerequisites import MET_BY
from jobs.composer.job_templates import manifests, unused_keys
from jobs.composer.job_templates.manifests import Manifest, StartIn
from jobs.pages import non_utf8
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused, TooLarge
from scheduler.workspace.folder import is_within, normalize

MAX_STEPS = 50
KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
KEYS = (
    "name",
    "directory",
    "script",
    "after",
    "options",
    "parameters",
    "start_in",
    "tasks_at_once",
)


@dataclass(frozen=True)
class Step:
    """One job of a chain. Its manifest's paths begin at its directory."""

    key: str
    directory: str  # This is relative to the template, and empty for the template's own directory.
    manifest: Manifest
    after: Mapping[str, After]  # These are its conditions, by the key of the earlier step.

    @property
    def script_path(self) -> str:
        """The path of the script within the template."""
        return posixpath.join(self.directory, non_utf8.native(self.manifest.script))


def are_meant(value: object) -> bool:
    """Return whether `steps` is meant for Jobdeck, since older manifests may use it otherwise."""
    members = list(value.values()) if isinstance(value, dict) else value
    return isinstance(members, list) and any(
        unused_keys.resembles(key, ["script", "after", "directory"])
        for each in members
        if isinstance(each, dict)
        for key in each
    )


def read(value: object, where: str) -> tuple[Step, ...]:
    """Return the steps, each after those that it waits for."""
    if not isinstance(value, dict):
        raise Refused(f"{where} must have an indented line such as “prepare:” for each step.")
    if len(value) > MAX_STEPS:
        raise TooLarge(f"{where}: a template has at most {MAX_STEPS} steps.")
    steps = {key: _step(key, keys, where) for key, keys in value.items()}
    for step in steps.values():
        if unknown := [key for key in step.after if key not in steps]:
            raise Refused(
                f"{where}.{step.key}.after: “{unknown[0][:80]}” is not one of the steps, "
                f"which are {', '.join(steps)}."
            )
    try:
        order = TopologicalSorter({key: step.after for key, step in steps.items()}).static_order()
        return tuple(steps[key] for key in order)
    except CycleError as cycle:
        waits = " waits for ".join(reversed(cycle.args[1]))
        raise Refused(f"{where}: {waits}, so none of them could start.") from None


def outermost(directory: str, directories: Iterable[str]) -> str:
    """Return the outermost of the directories that is, or holds, this one."""
    return min((each for each in directories if not each or is_within(directory, each)), key=len)


def _step(key: str, keys: object, where: str) -> Step:
    if not KEY.fullmatch(key):
        raise Refused(f"{where}: name “{key[:80]}” with up to 60 letters, digits, - and _.")
    where = f"{where}.{key}"
    if not isinstance(keys, dict):
        raise Refused(f"{where} must have indented lines such as “script: run.sh”.")
    if unknown := [each for each in keys if each not in KEYS]:
        raise Refused(f"{where}: “{unknown[0][:80]}” is not one of {', '.join(KEYS)}.")
    given = {name: value for name, value in keys.items() if value not in EMPTY_VALUES}
    manifest = manifests.from_keys(given, where)
    if manifest.unused:
        raise Refused(manifest.unused[0].problem)
    if not (script := _path(manifest.script, f"{where}.script")):
        raise Refused(f"{where} needs a script, such as “script: run.sh”.")
    return Step(
        key,
        _path(keys.get("directory"), f"{where}.directory"),
        replace(
            manifest,
            name=manifest.name or key,
            script=non_utf8.portable(script),
            start_in=manifest.start_in or StartIn.JOB,
        ),
        _conditions(given.get("after", []), f"{where}.after"),
    )


def _path(value: object, where: str) -> str:
    path = non_utf8.native(text_of(value, where))
    try:
        return normalize(path)
    except Refused as problem:
        raise Refused(f"{where}: {problem}") from None


def _conditions(value: object, where: str) -> dict[str, After]:
    if not isinstance(value, dict):
        earlier = value if isinstance(value, list) else [value]
        return {text_of(each, where): After.SUCCESS for each in earlier}
    kinds = {key: text_of(each, f"{where}.{key}") or After.SUCCESS for key, each in value.items()}
    if unknown := [each for each in kinds.values() if each not in MET_BY]:
        raise Refused(f"{where}: “{unknown[0][:80]}” is not one of {', '.join(MET_BY)}.")
    return {key: After(each) for key, each in kinds.items()}
