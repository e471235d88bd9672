"""Distinguishes a mistake in one of Jobdeck's manifest keys from a key with another purpose.

Open OnDemand ignores all but four keys, so its templates may have a `parameters` or `options` of
their own. Such a key is left unused, whereas a mistake must keep a job from being made.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from jobs.clusters.config.yaml_files import EMPTY_VALUES
from jobs.composer.options.fields import OptionFields
from jobs.composer.parameters import declarations
from scheduler.adapters.declarations import Feature

SCHEDULER_OPTION_NAMES = ("time", "walltime", "mem", "partition", "cpus")
_RUNS_OTHER_TEXT = re.compile(r"(?m)(?:^|[;&|])\s*(?:source|eval|\.)\s")


@dataclass(frozen=True)
class UnusedKey:
    name: str
    problem: str  # This says why Jobdeck cannot use the key.
    looks_like_a_mistake: bool
    # The key would give the script these variables if it were a valid form.
    variables: tuple[str, ...] = ()

    def is_needed_by(self, script: str) -> bool:
        """Return whether the script reads one of the variables, which nothing else can set."""
        code = re.sub(r"(?m)^\s*#.*", "", script)
        return not _RUNS_OTHER_TEXT.search(code) and any(
            re.search(rf"\$(?:{name}\b|\{{{name}\}})", code)
            and not re.search(rf"\b{name}\+?=|\b(?:for|read|getopts)\b[^$\n]*\b{name}\b", code)
            for name in self.variables
        )


def describe(name: str, meant: str, value: object, problem: str) -> UnusedKey:
    """Describe the key `name`, which is Jobdeck's key `meant` or is spelt almost like it."""
    match meant:
        case "parameters":
            variables = tuple(filter(declarations.NAME.fullmatch, _names_in(value)))
            return UnusedKey(name, problem, _looks_like_a_form(value), variables)
        case "options":
            known = (*OptionFields.base_fields, *SCHEDULER_OPTION_NAMES)
            alike = [resembles(each, known) for each in value] if isinstance(value, dict) else []
            return UnusedKey(name, problem, any(alike) and 2 * sum(alike) >= len(alike))
        case "requires":
            return UnusedKey(
                name, problem, any(resembles(each, Feature) for each in _names_in(value))
            )
    return UnusedKey(name, problem, looks_like_a_mistake=False)


def resembles(word: object, known: Iterable[str]) -> bool:
    return isinstance(word, str) and bool(get_close_matches(word.lower(), known, cutoff=0.75))


def _names_in(value: object) -> list[str]:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    if isinstance(value, list):
        items = (each.get("name", each) if isinstance(each, dict) else each for each in value)
        return [name for each in items for name in _names_in(each)]
    return list(value) if isinstance(value, dict) else []


def _looks_like_a_form(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    # When a field's keys are indented too little, they end up on the same level as its name.
    is_flattened = any(each in EMPTY_VALUES for each in value.values()) and _looks_like_a_field(
        {key: each for key, each in value.items() if each not in EMPTY_VALUES}
    )
    is_only_names = all(each in EMPTY_VALUES for each in value.values())
    return is_only_names or is_flattened or any(map(_looks_like_a_field, value.values()))


def _looks_like_a_field(keys: object) -> bool:
    return (
        isinstance(keys, dict)
        and bool(keys)
        and all(resembles(key, declarations.KEYS) for key in keys)
        and resembles(keys.get("type", "text"), declarations.Kind)
    )
