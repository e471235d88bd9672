"""Works out the least that a job asks for, with its Job Options overriding its script."""

import re
import shlex
from dataclasses import asdict, dataclass, replace
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.model.requests import Directive, JobOptions, ScriptReading

# Job Options have no field for these, but they decide how many cores a job takes, and where.
_TASKS = re.compile(r"--ntasks[= ]|-n\b|-n\d|(?:-l +)?procs=|-pe |total_tasks")
_TASKS_PER_NODE = re.compile(r"--n?tasks-per-node|tasks_per_node")


@dataclass(frozen=True)
class RequestedResources:
    """The resources that a job is certain to ask for, and the script's lines that ask."""

    options: JobOptions  # Only what is certain. Cores and memory are those of one node.
    total_cores: int | None
    lines: dict[str, int]  # The line that asks for each option, unless Job Options override it.
    # The line that asks for tasks, if there are more tasks than cores per task.
    tasks_line: int | None = None
    tasks_per_node_line: int | None = None  # The same, for the line that asks for tasks per node.


def requested_resources(
    options: JobOptions, reading: ScriptReading, adapter: type[Adapter]
) -> RequestedResources:
    """Combine the script's directives, Job Options and extra arguments into one request."""
    chosen = {
        name: value for name, value in _set_options(options).items() if name in adapter.options
    }
    directives = list(reading.directives)
    if options.arguments:
        if not adapter.dialect.name.startswith("#") or not options.arguments[0].startswith("-"):
            # Arguments that cannot be read as directives may override anything.
            return RequestedResources(JobOptions(), None, {})
        from_arguments = adapter.read_script(
            f"{adapter.dialect.name} {shlex.join(options.arguments)}"
        )
        chosen |= _set_options(from_arguments.asked)
        directives += [replace(each, line=0) for each in from_arguments.directives]
    given = _set_options(reading.asked) | chosen
    merged = JobOptions(**{name: given[name] for name in given.keys() & adapter.options.names})
    sources = {
        each.option: each for each in directives if each.option and each.option not in chosen
    }
    lines = {name: each.line for name, each in sources.items()}

    total_tasks = next((each for each in reversed(directives) if _TASKS.match(each.text)), None)
    tasks_per_node = next(
        (each for each in reversed(directives) if _TASKS_PER_NODE.match(each.text)), None
    )
    # Where Grid Engine's slots or LSF's tasks are the cores, they are not counted twice.
    tasks = _count(total_tasks) if total_tasks and not total_tasks.option else 0
    cores = (merged.cores or 1) * (_count(tasks_per_node) or 1)
    total = max(cores * (merged.nodes or 1), tasks * (merged.cores or 1))
    is_counted = bool(merged.cores or tasks or tasks_per_node)

    # Slots may be on any number of nodes, and so may tasks unless that number is given.
    has_slots = "parallel_environment" in adapter.options
    is_range = "nodes" in sources and "-" in sources["nodes"].value
    may_spread = bool(total_tasks) and (not merged.nodes or is_range)
    if (has_slots and cores > 1) or (may_spread and total_tasks and total_tasks.option):
        cores = 0
    elif merged.nodes and not may_spread and (shared := -(-total // merged.nodes)) > cores:
        cores, tasks_per_node = shared, total_tasks
    memory = sources.get("memory_bytes")
    is_derived = memory and not re.match(r"--mem[= ]", memory.text)
    is_reshaped = bool(chosen.keys() & {"nodes", "cores"})
    if is_derived and (may_spread or is_reshaped or not cores):
        merged = replace(merged, memory_bytes=None)
    # Several of PBS Pro's chunks fit on one node.
    if has_slots or ("nodes" in sources and "select" in sources["nodes"].text):
        merged = replace(merged, nodes=None)
    return RequestedResources(
        replace(merged, cores=cores or None),
        total if is_counted else None,
        lines,
        tasks_line=_line_if_more_tasks(total_tasks or tasks_per_node, merged.cores),
        tasks_per_node_line=_line_if_more_tasks(tasks_per_node, merged.cores),
    )


def _line_if_more_tasks(tasks: Directive | None, cores: int | None) -> int | None:
    """Return the line that asks for tasks, if they outnumber the cores of each task.

    The job's cores are the product of the two numbers, and the larger is the one to correct.
    """
    is_factor = tasks and not tasks.option and _count(tasks) > (cores or 0)
    return tasks.line or None if tasks and is_factor else None


def _set_options(options: JobOptions) -> dict[str, Any]:
    """Return the options that are set, by name."""
    return {name: value for name, value in asdict(options).items() if value not in (None, "", ())}


def _count(directive: Directive | None) -> int:
    return int(directive.value) if directive and re.fullmatch("[0-9]{1,9}", directive.value) else 0
