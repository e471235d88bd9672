"""Commands that open a shell on a compute node, as lists of arguments, and how to show them."""

import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class Substitution:
    """An argument that ends with what another command prints, as `--jobid="$(squeue …)"` does."""

    prefix: str
    argv: tuple[str, ...]


ShellCommand = tuple[str | Substitution, ...]


def command_line(command: ShellCommand) -> str:
    """Return the command as one line that a user can paste into a shell."""
    return " ".join(map(_quoted, command))


def _quoted(argument: str | Substitution) -> str:
    if isinstance(argument, Substitution):
        return f'{shlex.quote(argument.prefix)}"$({shlex.join(argument.argv)})"'
    return shlex.quote(argument)
