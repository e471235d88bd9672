"""Reads a job command file, and warns of the lines that will not do what they seem to."""

import re
from collections.abc import Iterator, Mapping, Sequence

from scheduler.adapters.loadleveler import spelling, values
from scheduler.adapters.loadleveler.command_file.syntax import (
    Statement,
    ends_step,
    read_statements,
    steps_of,
)
from scheduler.model.requests import Directive, JobOptions, ScriptReading, ScriptWarning
from scheduler.notation.scripts import comments, lines_of, look_alike_warning

NORMAL_PRIORITY = 50
RESOURCE_LISTS = ("resources", "node_resources")
JOB_OPTIONS = {
    "account_no": "account",
    "class": "queue",
    "wall_clock_limit": "time_limit_seconds",
    "node": "nodes",
    "user_priority": "priority",
}
RESOURCE_OPTIONS = {values.CPUS: "cores", values.MEMORY: "memory_bytes"}
NO_LIMIT = ("unlimited", "rlim_infinity", "copy")

_FEATURE = re.compile(r'[(\s]*Feature\s*==\s*"([\w.+-]+)"[)\s]*', re.IGNORECASE)


def read_script(text: str) -> ScriptReading:
    lines = lines_of(text)
    statements = list(read_statements(lines))
    steps = steps_of(statements)
    directives = [
        directive
        for step in steps
        for each in step.statements
        if each.value is not None and each.value == step.settings[each.keyword]
        for directive in _directives(each, each.value)
    ]
    warnings = {
        each.line: each for each in (*spelling.warnings(lines), *_warnings(statements, lines))
    }
    return ScriptReading(
        tuple(directives),
        tuple(warnings[line] for line in sorted(warnings)),
        _asked(steps[0].settings),
        steps[0].settings.get("executable", ""),
    )


def features_in(requirements: str) -> list[str]:
    """Return the features that the expression asks for, or none if it asks for anything else."""
    matches = [_FEATURE.fullmatch(part) for part in requirements.split("&&")]
    return [match[1] for match in matches if match] if all(matches) else []


def _directives(statement: Statement, value: str) -> Iterator[Directive]:
    if statement.keyword in RESOURCE_LISTS and (amounts := values.amounts(value)):
        for name, amount in amounts.items():
            text = f"{statement.keyword} = {name}({amount})"
            yield Directive(statement.line, text, RESOURCE_OPTIONS.get(name), amount)
    elif statement.keyword == "requirements" and features_in(value):
        yield Directive(statement.line, statement.text, "features", value)
    else:
        yield Directive(statement.line, statement.text, JOB_OPTIONS.get(statement.keyword), value)


def _asked(settings: Mapping[str, str]) -> JobOptions:
    per_task, per_node = (values.amounts(settings.get(each, "")) for each in RESOURCE_LISTS)
    least, _, most = settings.get("node", "").partition(",")
    nodes = values.count(least or most)
    all_tasks = values.count(settings.get("total_tasks", "")) or 1
    tasks = values.count(settings.get("tasks_per_node", "")) or -(-all_tasks // (nodes or 1))
    task_memory = values.size_bytes(per_task.get(values.MEMORY, "")) or 0
    node_cores = values.count(per_node.get(values.CPUS, "")) or 0
    priority = values.count(settings.get("user_priority", ""))
    node_memory = values.size_bytes(per_node.get(values.MEMORY, ""))
    return JobOptions(
        account=settings.get("account_no", ""),
        queue=settings.get("class", ""),
        time_limit_seconds=values.limit_seconds(settings.get("wall_clock_limit", "")) or None,
        nodes=nodes or None,
        cores=values.count(per_task.get(values.CPUS, "")) or node_cores // tasks or None,
        memory_bytes=node_memory or task_memory * tasks or None,
        priority=None if priority is None else (priority - NORMAL_PRIORITY or None),
        features=",".join(features_in(settings.get("requirements", ""))),
    )


def _warnings(statements: Sequence[Statement], lines: Sequence[str]) -> Iterator[ScriptWarning]:
    """Yield at most one warning a statement. A look-alike character explains any other mistake."""
    last_queue = max((each.line for each in statements if ends_step(each)), default=len(lines))
    outside_documents = {number for number, _ in comments(lines)}
    for each in statements:
        if each.line > last_queue:
            message = (
                "This keyword is ignored because it is below the last # @ queue, "
                f"on line {last_queue}. Move it above that line."
            )
        elif each.line not in outside_documents:
            message = (
                "LoadLeveler takes this keyword for this job, though it is in a here-document."
            )
        else:
            message = look_alike_warning(each.text) or _mistake(each)
        if message:
            yield ScriptWarning(each.line, message)


def _mistake(statement: Statement) -> str:
    keyword, value = statement.keyword, statement.value
    if statement.swallowed_line:
        return (
            f"The backslash makes line {statement.swallowed_line} part of this keyword. "
            "Remove it, or begin that line with # alone."
        )
    if value is None:
        return "" if ends_step(statement) else f"Write this as # @ {keyword} = VALUE."
    if keyword == "queue":
        return "LoadLeveler calls a queue a class. Write # @ class = NAME."
    if keyword == "wall_clock_limit":
        hard = value.partition(",")[0].strip()
        if hard and hard.lower() not in NO_LIMIT and values.limit_seconds(hard) is None:
            return f"“{value}” is not a time limit. Write hours:minutes:seconds, such as 1:30:00."
    if keyword in RESOURCE_LISTS:
        memory = values.amounts(value).get(values.MEMORY, "0")
        if values.size_bytes(memory) is None:
            return f"“{memory}” is not a memory size. Write it like 500 mb or 4 gb."
    return ""
