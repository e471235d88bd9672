"""Reads a submit file, and warns of the lines that will not do what they seem to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scheduler.adapters.htcondor import spelling
from scheduler.adapters.htcondor.submit_file import arrays
from scheduler.adapters.htcondor.submit_file.job_options import OPTION_COMMANDS
from scheduler.adapters.htcondor.submit_file.syntax import (
    QUEUE,
    Statement,
    at_each_queue,
    expand,
    is_submit_file,
    queue_variables,
    statements,
)
from scheduler.model.requests import Directive, JobOptions, ScriptReading, ScriptWarning
from scheduler.notation.scripts import lines_of, look_alike_warning

JOB_OPTIONS = {name: row.option for row in OPTION_COMMANDS for name in row.names}
MAX_SPELLING_CHECKS = 300

_KEYWORD = re.compile(r"(?:if|elif|else|endif|include|use|error|warning)\b", re.IGNORECASE)


def read_script(text: str) -> ScriptReading:
    if not is_submit_file(text):
        return ScriptReading()
    found = statements(text)
    queues = [each for each in found if each.is_queue]
    effective = [each for each in found if not queues or each.line <= queues[-1].line]
    # Without a `queue` it is read as it will be once it has one.
    queue, values = next(at_each_queue([*effective, Statement(0, 0, QUEUE, QUEUE, "")]))
    array_names = (QUEUE, arrays.INDEX_MACRO, "max_materialize")
    is_replaceable = len(queues) == 1 and not queue_variables(queue)
    option_of = JOB_OPTIONS | dict.fromkeys(array_names if is_replaceable else (), "array")
    array = arrays.array_of(queue, values) if is_replaceable else ""
    return ScriptReading(
        directives=tuple(
            Directive(each.line, each.text, option_of.get(each.name), each.value)
            for each in effective
            if each.name
        ),
        warnings=tuple(sorted(_warnings(found, text), key=lambda warning: warning.line)),
        asked=JobOptions(array=array, **_asked(values)),
        program=program_of(values),
    )


def program_of(values: Mapping[str, str]) -> str:
    """Return the executable, or an empty string if it differs from job to job."""
    program = _fixed("executable", values)
    return "" if "$(" in program else program


def _fixed(name: str, values: Mapping[str, str]) -> str:
    return expand(values.get(name, ""), values, lambda name: "$(?)")


def _asked(values: Mapping[str, str]) -> dict[str, Any]:
    asked = {}
    for row in OPTION_COMMANDS:
        name = next((name for name in row.names if values.get(name)), "")
        if name and (value := row.read(_fixed(name, values))) is not None:
            asked[row.option] = value
    return asked


def _warnings(found: Sequence[Statement], text: str) -> Iterator[ScriptWarning]:
    last_queue = max((each.line for each in found if each.is_queue), default=None)
    includes = any(each.text.lower().startswith("include") for each in found)
    if last_queue is None and not includes and found:
        message = "No job is submitted without a queue statement. Add “queue” as the last line."
        yield ScriptWarning(found[-1].line, message)
    macros = set(re.findall(r"\(\s*([\w.]+)", text.lower()))
    names = {each.name for each in found}
    lines = lines_of(text)
    for count, each in enumerate(found):
        if advice := look_alike_warning(each.text):
            yield ScriptWarning(each.line, advice)
        elif not each.name:
            if not _KEYWORD.match(each.text):
                yield ScriptWarning(each.line, "This is no submit command. Write name = value.")
        elif last_queue and each.line > last_queue:
            yield ScriptWarning(
                each.line,
                "This command is ignored because it is below the last queue statement, "
                f"on line {last_queue}. Move it above that line.",
            )
        elif each.name in JOB_OPTIONS and re.search(r"\s#", each.value):
            message = "HTCondor takes this comment for part of the value. Give it its own line."
            yield ScriptWarning(each.line, message)
        elif each.name in ("+jobdurationcategory", "+projectname") and each.value[:1].isalpha():
            if re.fullmatch(r"[\w.-]+", each.value):
                message = f'Without quotes this has no value. Write "{each.value}".'
                before, _, after = lines[each.line - 1].rpartition(each.value)
                mended = f'{before}"{each.value}"{after}' if each.line == each.last_line else None
                yield ScriptWarning(each.line, message, mended)
        elif each.name not in macros and count < MAX_SPELLING_CHECKS:
            yield from spelling.warnings(each, lines[each.line - 1], names)
