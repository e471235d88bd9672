"""Reduces a script to the lines that its scheduler reads, so that dry runs can be cached."""

from scheduler.adapters.base import Adapter
from scheduler.notation.scripts import BLANKS, lines_of


def outline_of(text: str, adapter: type[Adapter]) -> str:
    """Return the #! line and the directives, each on its own line, with `:` for each command.

    Scripts that differ only in their commands have the same outline, and so a dry run gives the
    same result for them.
    """
    lines = lines_of(text)
    prefixes = (adapter.dialect.name, *adapter.dialect.understands)
    if not adapter.dialect.name.startswith("#") and adapter.read_script(text).directives:
        return "\n".join(lines)  # A submit file has no commands to leave out.

    def reduced(number: int, line: str) -> str:
        if line.startswith(prefixes) or (number == 1 and line.startswith("#!")):
            return line
        return "" if line.lstrip(BLANKS)[:1] in ("", "#") else ":"

    outline = [reduced(number, line) for number, line in enumerate(lines, start=1)]
    while outline and outline[-1] in ("", ":"):
        outline.pop()
    return "\n".join([*outline, ":", ""])
