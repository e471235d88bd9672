"""Finds which schedulers a machine has, by the programs on its PATH."""

from collections.abc import Set

from scheduler.adapters import ADAPTERS


def programs_to_look_for() -> list[str]:
    return sorted(
        {program for adapter in ADAPTERS.values() for program in adapter.detection.programs}
    )


def detect(found: Set[str]) -> list[str]:
    """Return the schedulers whose programs were all found, except those that yield to another."""
    present = [
        name
        for name, each in ADAPTERS.items()
        if each.detection.programs and found >= set(each.detection.programs)
    ]
    return [name for name in present if set(ADAPTERS[name].detection.yields_to).isdisjoint(present)]
