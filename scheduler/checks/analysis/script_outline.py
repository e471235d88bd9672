"""A script reduced to what its scheduler reads when it is submitted."""

from scheduler.adapters.base import Adapter
from scheduler.notation.scripts import BLANKS, lines_of


def outline_of(text: str, adapter: type[Adapter]) -> str:
    """Return the #! line and the directives, each on its own line, with `:` for each command.

    Scripts that differ only in their commands have the same outline, and so the same verdict.
    """
    lines = lines_of(text)
    prefixes = (adapter.dialect.name, *adapter.dialect.understands)
    if not adapter.dialect.name.startswith("#") and adapter.read_script(text).directives:
        return "\n".join(lines)  # a submit file

    def reduced(number: int, line: str) -> str:
        if line.startswith(prefixes) or (number == 1 and line.startswith("#!")):
            return line
        return "" if line.lstrip(BLANKS)[:1] in ("", "#") else ":"

    outline = [reduced(number, line) for number, line in enumerate(lines, start=1)]
    while outline and outline[-1] in ("", ":"):
        outline.pop()
    return "\n".join([*outline, ":", ""])
