"""Picks the modules that match what a user has typed, with the likeliest first."""

from collections.abc import Sequence

from scheduler.software.modules import Module


def matching(modules: Sequence[Module], typed: str) -> Sequence[Module]:
    """Return the modules that have each word in their name, description or requirements.

    Those that are named after the first word come first, so that `R` finds R before all else.
    """
    words = typed.casefold().split()
    if not words:
        return modules

    def matches(module: Module) -> bool:
        text = " ".join([module.name, module.description, *module.requires]).casefold()
        return all(word in text for word in words)

    def rank(module: Module) -> tuple[bool, ...]:
        name, word = module.name.casefold(), words[0]
        return (
            word not in (name, *name.split("/")[:-1]),
            not name.startswith(word),
            word not in name,
        )

    return sorted(filter(matches, modules), key=rank)
