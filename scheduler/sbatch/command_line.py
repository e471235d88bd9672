"""Reads an sbatch command as accounting keeps it: words between spaces, without their quotes."""

import posixpath
import re
from dataclasses import dataclass, replace

from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.job_options import options_in
from scheduler.sbatch.options import Option, Word, read_options

# These options were for that one submission, and are not repeated.
_NOT_AGAIN = frozenset(
    {"begin", "chdir", "deadline", "dependency", "hold", "job-name", "parsable", "quiet", "wait"}
    | {"clusters", "wrap"}
)
_FREE_TEXT = ("job-name", "comment", "chdir", "output", "error", "export")
_LIKE_A_FILE = re.compile(r"^\.{0,2}/|\.(sh|bash|slurm|sbatch|job|sl|py)$")


@dataclass(frozen=True)
class CommandLine:
    given: tuple[Option, ...]
    script: str  # as typed; empty if it came by --wrap or on standard input
    script_arguments: tuple[str, ...] = ()

    @property
    def arguments(self) -> list[str]:
        return [each.argument for each in self.given]

    @property
    def options(self) -> JobOptions:
        """Return the Job Options. What no field can say exactly is kept as an argument."""
        last = {each.name: each for each in self.given if each.name not in _NOT_AGAIN}
        in_fields = {name: each.value for name, each in last.items() if _fits_a_field(each)}
        others = tuple(each.argument for name, each in last.items() if name not in in_fields)
        return replace(options_in(in_fields), arguments=others)


def read_command_line(text: str) -> CommandLine | None:
    """Read the command, or return None if it is not sbatch."""
    program, *words = text.split() or [""]
    if posixpath.basename(program) != "sbatch":
        return None
    given: list[Option] = []
    # Each word gets its position as its line, so that one that is not an option can be found again.
    for each in read_options(Word(word, position) for position, word in enumerate(words)):
        word = words[each.line]
        if isinstance(each, Option):
            if each.name == "wrap":
                break
            given.append(each)
        elif word == ":":  # the other parts of a heterogeneous job
            break
        elif not word.startswith("-"):
            is_script = each.line == len(words) - 1 or _LIKE_A_FILE.search(word)
            if is_script or not given or given[-1].name not in _FREE_TEXT:
                return CommandLine(tuple(given), word, tuple(words[each.line + 1 :]))
            given[-1] = replace(given[-1], value=f"{given[-1].value} {word}")
    return CommandLine(tuple(given), "")


def _fits_a_field(option: Option) -> bool:
    again = arguments_for(options_in({option.name: option.value}))
    return again == [option.argument] or (bool(again) and option.name in ("time", "mem"))
