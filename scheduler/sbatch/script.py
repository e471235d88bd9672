"""Reads a batch script, and warns of the lines that will not do what they seem to."""

from collections.abc import Iterable, Sequence
from itertools import chain

from scheduler.model.arrays import parse_array
from scheduler.model.requests import Directive, ScriptReading, ScriptWarning
from scheduler.notation.scripts import ignored_directives, lines_of
from scheduler.sbatch import job_options, spelling
from scheduler.sbatch.header import PREFIX, Header, read_header
from scheduler.sbatch.options import GPU_OPTIONS, RIVALS, Mistake, Option, Word, read_options
from scheduler.sbatch.values import parse_memory, parse_time

JOB_OPTIONS = {
    "account": "account",
    "partition": "queue",
    "time": "time_limit_seconds",
    "nodes": "nodes",
    "cpus-per-task": "cores",
    "cpus-per-gpu": "cores",
    "mem": "memory_bytes",
    "mem-per-cpu": "memory_bytes",
    "mem-per-gpu": "memory_bytes",
    "array": "array",
    "qos": "qos",
    "nice": "priority",
    "constraint": "features",
    **dict.fromkeys(GPU_OPTIONS, "gpus"),
}
PARSERS = {
    "time": parse_time,
    "mem": parse_memory,
    "mem-per-cpu": parse_memory,
    "mem-per-gpu": parse_memory,
    "array": parse_array,
}


def read_script(text: str) -> ScriptReading:
    lines = lines_of(text)
    header = read_header(lines)
    parts = [_last_of_each(component) for component in header.components]
    options = list(chain(*parts))
    warnings = [*_header_warnings(header, lines), *ignored_directives(lines, PREFIX)]
    if not lines[0].startswith("#!"):
        message = "The first line must name the script's interpreter, such as #!/bin/bash."
        warnings.insert(0, _refusal(1, message))
    return ScriptReading(
        _directives(options),
        tuple(sorted(warnings, key=lambda warning: warning.line)),
        job_options.options_in(readable_settings(text)),
        parts=tuple(map(_reading_of_part, parts)) if len(parts) > 1 else (),
    )


def settings(script_text: str, arguments: Sequence[str]) -> dict[str, str]:
    """Return each option's effective value by its long name. A flag's value is empty.

    Raises `ValueError` for words that are not options that sbatch knows. Values are not checked.
    """
    header = read_header(lines_of(script_text))
    if len(header.components) > 1:
        raise ValueError("A heterogeneous job (#SBATCH hetjob) needs a Slurm cluster.")
    for each in chain(header.mistakes, header.components[0], read_options(map(Word, arguments))):
        if isinstance(each, Mistake):
            message = each.message
        elif not each.is_known:
            message = f"sbatch has no option --{each.name}."
        else:
            continue
        message = header.look_alikes.get(each.line, message)
        raise ValueError(f"Line {each.line} of the script: {message}" if each.line else message)
    return readable_settings(script_text, arguments)


def readable_settings(script_text: str, arguments: Sequence[str] = ()) -> dict[str, str]:
    """Return what `settings` does, but skip mistakes and a heterogeneous job's later parts."""
    directives = read_header(lines_of(script_text)).components[0]
    found = {option.name: option.value for option in directives}
    for each in read_options(map(Word, arguments)):
        if isinstance(each, Option):
            for rival in RIVALS.get(each.name, ()):
                found.pop(rival, None)
            found[each.name] = each.value
    return found


def is_gpu(resource: str) -> bool:
    """Tell whether one entry of a --gres list asks for GPUs."""
    return resource.partition(":")[0] == "gpu"


def field_of(option: Option) -> str | None:
    """Return the JobOptions field that overrides the option, if one does."""
    if option.name == "gres" and any(map(is_gpu, option.value.split(","))):
        return "gpus"
    return JOB_OPTIONS.get(option.name)


def _directives(options: Iterable[Option]) -> tuple[Directive, ...]:
    return tuple(Directive(each.line, each.text, field_of(each), each.value) for each in options)


def _reading_of_part(options: Sequence[Option]) -> ScriptReading:
    values = {each.name: each.value for each in options}
    return ScriptReading(_directives(options), asked=job_options.options_in(values))


def _refusal(line: int, message: str) -> ScriptWarning:
    return ScriptWarning(line, message, foretells_refusal=True)


def _last_of_each(options: Sequence[Option]) -> list[Option]:
    last = {option.name: option for option in options}
    return [option for option in options if last[option.name] is option]


def _header_warnings(header: Header, lines: Sequence[str]) -> list[ScriptWarning]:
    """Return at most one warning a line. A look-alike character explains any other mistake."""
    warnings = {line: ScriptWarning(line, message) for line, message in header.look_alikes.items()}
    for option in chain(*header.components):
        if option.line in warnings:
            continue
        if warning := spelling.warning_for(option, lines[option.line - 1]):
            warnings[option.line] = warning
    for mistake in header.mistakes:
        warnings.setdefault(mistake.line, _refusal(mistake.line, mistake.message))
    for option in chain(*header.components):  # sbatch also reads a value that is overridden
        if parse := PARSERS.get(option.name):
            try:
                parse(option.value)
            except ValueError as error:
                warnings.setdefault(option.line, _refusal(option.line, str(error)))
    return list(warnings.values())
