"""The least that a job asks for, by its Job Options over its script."""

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
class Demand:
    options: JobOptions  # only what is certain, with cores and memory for one node
    total_cores: int | None
    lines: dict[str, int]  # where the script asks for each option that is not overridden
    tasks_line: int | None = None  # where it asks for tasks, if they outnumber the cores of each
    tasks_per_node_line: int | None = None  # likewise, for those on one node


def demand_of(options: JobOptions, reading: ScriptReading, adapter: type[Adapter]) -> Demand:
    chosen = {name: value for name, value in _given(options).items() if name in adapter.options}
    directives = list(reading.directives)
    if options.arguments:
        if not adapter.dialect.name.startswith("#") or not options.arguments[0].startswith("-"):
            return Demand(JobOptions(), None, {})  # they may override anything
        further = adapter.read_script(f"{adapter.dialect.name} {shlex.join(options.arguments)}")
        chosen |= _given(further.asked)
        directives += [replace(each, line=0) for each in further.directives]
    given = _given(reading.asked) | chosen
    merged = JobOptions(**{name: given[name] for name in given.keys() & adapter.options.names})
    sources = {
        each.option: each for each in directives if each.option and each.option not in chosen
    }
    lines = {name: each.line for name, each in sources.items()}

    in_all = next((each for each in reversed(directives) if _TASKS.match(each.text)), None)
    on_each = next(
        (each for each in reversed(directives) if _TASKS_PER_NODE.match(each.text)), None
    )
    # Where Grid Engine's slots or LSF's tasks are the cores, they are not counted twice.
    tasks = _count(in_all) if in_all and not in_all.option else 0
    cores = (merged.cores or 1) * (_count(on_each) or 1)
    total = max(cores * (merged.nodes or 1), tasks * (merged.cores or 1))
    is_counted = bool(merged.cores or tasks or on_each)

    # Slots may be on any number of nodes, and so may tasks unless that number is given.
    has_slots = "parallel_environment" in adapter.options
    is_range = "nodes" in sources and "-" in sources["nodes"].value
    may_spread = bool(in_all) and (not merged.nodes or is_range)
    if (has_slots and cores > 1) or (may_spread and in_all and in_all.option):
        cores = 0
    elif merged.nodes and not may_spread and (shared := -(-total // merged.nodes)) > cores:
        cores, on_each = shared, in_all
    memory = sources.get("memory_bytes")
    is_worked_out = memory and not re.match(r"--mem[= ]", memory.text)
    is_reshaped = bool(chosen.keys() & {"nodes", "cores"})
    if is_worked_out and (may_spread or is_reshaped or not cores):
        merged = replace(merged, memory_bytes=None)
    # Several of PBS Pro's chunks fit on one node.
    if has_slots or ("nodes" in sources and "select" in sources["nodes"].text):
        merged = replace(merged, nodes=None)
    return Demand(
        replace(merged, cores=cores or None),
        total if is_counted else None,
        lines,
        tasks_line=_line_if_more(in_all or on_each, merged.cores),
        tasks_per_node_line=_line_if_more(on_each, merged.cores),
    )


def _line_if_more(tasks: Directive | None, cores: int | None) -> int | None:
    """Of the two factors of a number of cores, the larger is the one to correct."""
    is_factor = tasks and not tasks.option and _count(tasks) > (cores or 0)
    return tasks.line or None if tasks and is_factor else None


def _given(options: JobOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value not in (None, "", ())}


def _count(directive: Directive | None) -> int:
    return int(directive.value) if directive and re.fullmatch("[0-9]{1,9}", directive.value) else 0
