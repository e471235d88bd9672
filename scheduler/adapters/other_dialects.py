"""Finds what a script that was written for one scheduler loses on another, to convert it."""

import re
from dataclasses import dataclass, replace

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Dialect
from scheduler.model.requests import ScriptReading

_VARIABLE = re.compile(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)")
_PURPOSES = ("job_id", "task_id", "cores")


@dataclass(frozen=True)
class OtherDirectives:
    """The directives of another scheduler that a script has, and that the target ignores."""

    dialect: Dialect
    reading: ScriptReading  # with only the directives that are lost


def directives_of_other_scheduler(text: str, target: type[Adapter]) -> OtherDirectives | None:
    """Return the directives that `target` ignores, as read by the scheduler that knows most."""
    own = target.read_script(text)
    kept = {(each.line, each.text) for each in own.directives}
    found = []
    for adapter in ADAPTERS.values():
        reading = adapter.read_script(text)
        lost = tuple(each for each in reading.directives if (each.line, each.text) not in kept)
        if lost and adapter is not target:
            found.append(OtherDirectives(adapter.dialect, replace(reading, directives=lost)))

    def understood(candidate: OtherDirectives) -> tuple[int, int]:
        directives = candidate.reading.directives
        return sum(bool(each.option) for each in directives), len(directives)

    return max(found, key=understood, default=None)


def variables_of_other_schedulers(text: str, target: type[Adapter]) -> list[tuple[str, str]]:
    """Return other schedulers' variables in the script, each with the target's own, if any."""
    dialects = [adapter.dialect for adapter in ADAPTERS.values()]
    prefixes = tuple(prefix for each in dialects for prefix in each.variable_prefixes)
    instead = {
        name: getattr(target.dialect, purpose)
        for dialect in dialects
        for purpose in _PURPOSES
        for name in _VARIABLE.findall(getattr(dialect, purpose))
    }
    commands = re.sub(r"(?<!\S)#.*", "", text)
    assigned = set(re.findall(r"\b(\w+)=", commands))

    def is_set(name: str) -> bool:
        # Torque and PBS Pro share a prefix, but not the name of a task's index.
        if name in instead and name not in _VARIABLE.findall(instead[name]):
            return False
        return name.startswith(target.dialect.variable_prefixes)

    return [
        (name, instead.get(name, ""))
        for name in dict.fromkeys(_VARIABLE.findall(commands))
        if name.startswith(prefixes) and not is_set(name) and name not in assigned
    ]
