"""Reads the #BSUB lines of a script, and bsub's arguments, which are written alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from scheduler.adapters.lsf import spelling, values
from scheduler.adapters.lsf.expressions import resources
from scheduler.adapters.lsf.listing.units import UNKNOWN, Units
from scheduler.adapters.lsf.spelling import BLOCKING, WITHOUT_VALUE
from scheduler.model.arrays import parse_array
from scheduler.model.requests import Directive, JobOptions, ScriptReading, ScriptWarning
from scheduler.notation.scripts import comments, lines_of, look_alike_warning

PREFIX = "#BSUB"
JOB_OPTIONS = {
    "-P": "account",
    "-q": "queue",
    "-W": "time_limit_seconds",
    "-n": "cores",
    "-nnodes": "nodes",
    "-M": "memory_bytes",
    "-gpu": "gpus",
    "-sla": "qos",
    "-sp": "priority",
}
NORMAL_PRIORITY = 50  # half of MAX_USER_PRIORITY, where that is 100
GPU_COUNT = re.compile(r"\bnum=([0-9]{1,9})(/task|/host)?")

_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*BSUB(.*)")
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_JOINED = re.compile(r"(-[nWM])([0-9].*)|(-[RJ])([\"'].*)")
_ARRAY = re.compile(r"\[([^\[\]]*)\](%[0-9]+)?$")


@dataclass(frozen=True)
class Flag:
    name: str  # empty for a word that belongs to no option
    value: str = ""
    line: int = 0

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.name, self.value)))

    def __str__(self) -> str:
        is_plain = re.fullmatch(r"[\w%/.:,=@+-]*", self.value)
        quote = "" if is_plain else "'" if '"' in self.value else '"'
        return f"{self.name} {quote}{self.value}{quote}".strip()


def flags_in(words: Iterable[str], line: int = 0) -> list[Flag]:
    flags: list[Flag] = []
    wants_value = False
    for word in words:
        if joined := _JOINED.fullmatch(word):
            flags.append(Flag(joined[1] or joined[3], joined[2] or joined[4].strip("\"'"), line))
            wants_value = False
        elif word.startswith("-") and word != "-":
            flags.append(Flag(word, line=line))
            wants_value = word not in WITHOUT_VALUE
        else:
            flags.append(Flag(flags.pop().name if wants_value else "", word, line))
            wants_value = False
    return flags


def script_flags(text: str) -> list[Flag]:
    return [
        flag
        for number, rest in _directive_lines(lines_of(text))
        if rest.startswith("-")
        for flag in flags_in(_words(rest), number)
    ]


def last(flags: Sequence[Flag], *names: str) -> str:
    """Return the value of the last of these options, or an empty string if none is given."""
    return next((flag.value for flag in reversed(flags) if flag.name in names), "")


def array_in(job_name: str) -> str:
    """Return the array in a job's name, such as `1-10%2` in `name[1-10]%2`."""
    return "".join(match.groups("")) if (match := _ARRAY.search(job_name)) else ""


def read_script(text: str) -> ScriptReading:
    flags, lines = script_flags(text), lines_of(text)
    warnings = [*_line_warnings(lines), *_flag_warnings(flags, lines)]
    # A pasted character also spoils the words around it; one message for a line is enough.
    first = {each.line: each for each in reversed(warnings)}
    return ScriptReading(
        directives=tuple(each for flag in flags if flag.name for each in _directives(flag)),
        warnings=tuple(first[line] for line in sorted(first)),
        asked=asked(flags),
    )


def asked(flags: Sequence[Flag], units: Units = UNKNOWN) -> JobOptions:
    """Return what the flags ask for. A bare size is left out unless its unit is known."""
    requirement = " ".join(flag.value for flag in flags if flag.name == "-R")
    if not resources.is_simple(requirement):
        requirement = ""
    slots = values.count(last(flags, "-n").partition(",")[0])  # -n MIN,MAX
    nodes = values.count(last(flags, "-nnodes"))
    if slots and "span" in requirement:
        nodes = resources.host_count(requirement, slots)
    hosts = nodes or 1
    cores = -(-slots // hosts) if slots else None
    memory = resources.reserved_bytes(requirement, slots or 1, hosts, units.amount)
    memory = memory or values.size(last(flags, "-M").removesuffix("!"), units.limit)
    gpus = GPU_COUNT.search(last(flags, "-gpu"))
    array = array_in(last(flags, "-J"))
    priority = values.count(last(flags, "-sp"))
    return JobOptions(
        account=last(flags, "-P"),
        queue=last(flags, "-q"),
        qos=last(flags, "-sla"),
        priority=None if priority is None else priority - NORMAL_PRIORITY,
        time_limit_seconds=values.limit_seconds(last(flags, "-W")),
        nodes=nodes,
        cores=cores,
        memory_bytes=memory // hosts if memory else None,
        gpus=int(gpus[1]) * ((cores or 1) if gpus[2] == "/task" else 1) if gpus else None,
        array="" if array_mistake(array) else array,
        features=",".join(
            name for section in resources.sections(requirement) for name in section.features
        ),
    )


def _directive_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield each directive with its line number.

    bsub reads them anywhere in a script, and joins one that ends in a backslash to the next line.
    """
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if match := _DIRECTIVE.match(line):
            rest = match[1]
            while rest.endswith("\\"):
                rest = rest[:-1] + next(numbered, (0, ""))[1]
            yield number, rest.strip(" \t")


def _words(text: str) -> Iterator[str]:
    for match in _WORD.finditer(text):
        if match[0].startswith("#"):
            return
        yield "".join(match.groups(""))


def _directives(flag: Flag) -> Iterator[Directive]:
    if flag.name == "-R" and resources.is_simple(flag.value):
        for section in resources.sections(flag.value):
            text = str(Flag("-R", str(section)))
            yield Directive(flag.line, text, _option_of(section), section.text)
    elif flag.name == "-J" and (array := array_in(flag.value)):
        yield Directive(flag.line, str(flag), "array", array)
    else:
        yield Directive(flag.line, str(flag), JOB_OPTIONS.get(flag.name), flag.value)


def _option_of(section: resources.Section) -> str | None:
    if section.name == "span":
        return "nodes"
    if section.has_memory:
        return "memory_bytes"
    return "features" if section.features else None


def _line_warnings(lines: Sequence[str]) -> Iterator[ScriptWarning]:
    outside_documents = {number for number, _ in comments(lines)}
    for number, rest in _directive_lines(lines):
        is_meant = lines[number - 1].lstrip().startswith(PREFIX)
        unquoted = " ".join(match[3] or "" for match in _WORD.finditer(rest.partition(" #")[0]))
        if is_meant and (message := look_alike_warning(unquoted)):
            yield ScriptWarning(number, message)
        elif not rest.startswith("-"):
            if is_meant and rest:
                yield ScriptWarning(number, "This directive is ignored: it must begin with -.")
        elif number not in outside_documents:
            yield ScriptWarning(
                number, "bsub takes this directive for this job, although it is in a here-document."
            )
        elif not is_meant:
            yield ScriptWarning(
                number, "A space does not turn a directive off. Begin the line with ## for that."
            )
        elif re.search(r"(^| )[\"']", unquoted):
            yield ScriptWarning(number, "A quote in this directive is never closed.")


def _flag_warnings(flags: Sequence[Flag], lines: Sequence[str]) -> Iterator[ScriptWarning]:
    for flag in flags:
        if spelling.is_unknown(flag.name, flag.value):
            yield spelling.warning(flag.name, flag.line, lines[flag.line - 1])
        elif message := _mistake(flag):
            yield ScriptWarning(flag.line, message)


def _mistake(flag: Flag) -> str:
    if not flag.name:
        return f"“{flag.value}” belongs to no option. Put a value with spaces in quotes."
    if flag.name in BLOCKING:
        return f"{flag.name} waits for the job, which the portal cannot do. Remove it."
    if flag.name == "-W" and not re.fullmatch(r"([0-9]+:)?[0-9]+(/\S+)?", flag.value):
        return "-W takes minutes, or hours and minutes: 90 or 1:30."
    if flag.name in ("-o", "-oo", "-e", "-eo", "-cwd", "-J") and "$" in flag.value:
        return "Variables are not expanded in directives. In a path, %J is the job's id."
    return array_mistake(array_in(flag.value)) if flag.name == "-J" else ""


def array_mistake(array: str) -> str:
    try:
        if array and any(each.start == 0 for each in parse_array(array).ranges):
            return "LSF counts an array's tasks from 1, not from 0."
    except ValueError as error:
        return str(error)
    return ""
