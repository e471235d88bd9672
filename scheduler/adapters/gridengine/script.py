"""Reads the `#$` lines of a script, and warns of those that will not do what they seem to."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from scheduler.adapters.gridengine import spelling, values
from scheduler.model.arrays import is_array
from scheduler.model.requests import Directive, JobOptions, ScriptReading, ScriptWarning
from scheduler.notation.scripts import comments, lines_of, look_alike_warning

PREFIX = "#$"
JOB_OPTIONS = {"-P": "account", "-q": "queue", "-p": "priority", "-pe": "cores"} | {
    "-t": "array",
    "-tc": "array",
}
RESOURCE_OPTIONS = (
    {"h_rt": "time_limit_seconds"}
    | dict.fromkeys(values.MEMORY_RESOURCES, "memory_bytes")
    | dict.fromkeys(values.GPU_RESOURCES, "gpus")
)

_SWITCH = re.compile(r"-[A-Za-z@]\w*")
# A line such as #$HOME/bin/old is a command that was commented out.
_COMMENT = re.compile(r"#\$[^\s\u2010-\u2015\u2212-]")


@dataclass(frozen=True)
class Switch:
    """One of qsub's options. Each resource of a `-l` is one of its own."""

    line: int
    name: str
    words: tuple[str, ...]
    is_soft: bool = False

    @property
    def value(self) -> str:
        return " ".join(self.words)


class Request:
    """What several options ask for together. The last of each option counts."""

    def __init__(self, switches: Sequence[Switch]) -> None:
        hard = [each for each in switches if not each.is_soft]
        self.given = {each.name: each.value for each in hard}
        self.resources = values.resources(",".join(s.value for s in hard if s.name == "-l"))
        self.environment, _, self.slot_range = self.given.get("-pe", "").partition(" ")
        # Of a range such as 4-16, only the least is certain.
        self.slots = values.number(self.slot_range.partition("-")[0])


def switches_in_script(text: str) -> list[Switch]:
    """Return the options that qsub finds anywhere in the script, even in a here-document."""
    return _switches([(number, _words(line)) for number, line in _directive_lines(lines_of(text))])


def switches_in_arguments(arguments: Sequence[str]) -> list[Switch]:
    return _switches([(0, arguments)])


def mistaken_comments(text: str) -> list[int]:
    """Return the lines that are not directives, but for which qsub would refuse the script."""
    return [number for number, line in enumerate(lines_of(text), start=1) if _COMMENT.match(line)]


def read_script(text: str) -> ScriptReading:
    switches = switches_in_script(text)
    return ScriptReading(
        directives=tuple(map(_directive, switches)),
        warnings=tuple(sorted(_warnings(lines_of(text), switches), key=lambda each: each.line)),
        asked=asked(Request(switches)),
    )


def _directive_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start=1):
        if line.startswith(PREFIX) and not _COMMENT.match(line):
            yield number, line


def _words(line: str) -> list[str]:
    text = line.removeprefix(PREFIX).partition("#")[0]
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _switches(lines: Sequence[tuple[int, Sequence[str]]]) -> list[Switch]:
    found = []
    is_soft = False
    for number, words in lines:
        starts = [at for at, word in enumerate(words) if _SWITCH.fullmatch(word)]
        for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
            name, rest = words[start], tuple(words[start + 1 : end])
            is_soft = name == "-soft" or (is_soft and name != "-hard")
            if name == "-l":
                resources = filter(None, ",".join(rest).split(","))
                found += [Switch(number, name, (each,), is_soft) for each in resources]
            else:
                found.append(Switch(number, name, rest, is_soft and name == "-q"))
    return found


def _directive(switch: Switch) -> Directive:
    option, value = JOB_OPTIONS.get(switch.name), switch.value
    if switch.name == "-l":
        resource, _, value = switch.value.partition("=")
        option = RESOURCE_OPTIONS.get(resource)
    text = f"{switch.name} {switch.value}".strip()
    return Directive(switch.line, text, None if switch.is_soft else option, value)


def asked(request: Request) -> JobOptions:
    given = request.given
    array = given.get("-t", "")
    if array and (limit := values.number(given.get("-tc", ""))):
        array += f"%{limit}"
    priority = given.get("-p", "")
    return JobOptions(
        account=given.get("-P", ""),
        queue=given.get("-q", ""),
        time_limit_seconds=values.duration(request.resources.get("h_rt", "")),
        cores=request.slots,
        memory_bytes=values.memory(request.resources, request.slots),
        gpus=values.gpus(request.resources),
        array=array if is_array(array) else "",
        priority=int(priority) if re.fullmatch(r"-?[0-9]{1,4}", priority) else None,
        parallel_environment=request.environment,
    )


def _unknown_options(words: Sequence[str]) -> list[str]:
    """Return the unknown options, except one after Univa's -xd, which is for Docker."""
    return [
        word
        for before, word in pairwise(["", *words])
        if spelling.is_unknown(word) and before != "-xd"
    ]


def _warnings(lines: Sequence[str], switches: Sequence[Switch]) -> Iterator[ScriptWarning]:
    own = dict(comments(lines))
    for number, line in _directive_lines(lines):
        words = _words(line)
        if message := look_alike_warning(line):
            yield ScriptWarning(number, message)
        elif unknown := _unknown_options(words):
            yield from (spelling.warning(number, line, word) for word in unknown)
        elif words and not _SWITCH.fullmatch(words[0]):
            yield ScriptWarning(
                number, f"qsub reads this line as a directive, and {words[0]} is not an option."
            )
        elif words and number not in own:
            yield ScriptWarning(
                number, "This directive applies to this job too, though it is in a here-document."
            )
    for number, line in own.items():
        if re.match(r"\s+#\$\s*-[A-Za-z]", line):
            yield ScriptWarning(
                number, "This directive is ignored because it is indented. Remove the spaces."
            )
    for each in switches:
        if each.name == "-l" and re.fullmatch(r"[hs]_rt=[0-9]+:[0-9]+", each.value):
            yield ScriptWarning(each.line, "Write a time as hours:minutes:seconds, or as seconds.")
