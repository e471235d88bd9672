"""Turns Job Options into keywords. A keyword with an empty value is one that has to go."""

import re
from collections.abc import Mapping

from scheduler.adapters.loadleveler import values
from scheduler.adapters.loadleveler.script import NORMAL_PRIORITY, RESOURCE_LISTS, features_in
from scheduler.adapters.shared.times import write_duration
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions

# Without these keywords, a step's output is thrown away.
LOGS = {"output": "output-$(jobid).$(stepid).log", "error": "errors-$(jobid).$(stepid).log"}
RIVALS_OF_NODE = ("blocking", "min_processors", "max_processors")

# A keyword's value cannot be quoted, so nothing may end its line, continue it or be a variable.
_NAME = re.compile(r"[\w.+:/@%,=-]+")
_THREADS = re.compile(r"(?<=\bOMP_NUM_THREADS=)[0-9]+")


def keywords_for(options: JobOptions, step: Mapping[str, str]) -> dict[str, str]:
    """Return the keywords that must be set for a step that has the settings `step`."""
    keywords = {}
    if options.account:
        keywords["account_no"] = _checked(options.account, "an account")
    if options.queue:
        keywords["class"] = _checked(options.queue, "a class")
    if options.time_limit_seconds is not None:
        keywords["wall_clock_limit"] = write_duration(options.time_limit_seconds)
    if options.nodes is not None:
        keywords |= _nodes(options.nodes, step)
    keywords |= _resources(options, step)
    if options.cores is not None and _THREADS.search(step.get("environment", "")):
        keywords["environment"] = _THREADS.sub(str(options.cores), step["environment"])
    if options.priority is not None:
        keywords["user_priority"] = str(min(max(NORMAL_PRIORITY + options.priority, 0), 100))
    if options.features:
        keywords["requirements"] = _requirements(options.features, step.get("requirements", ""))
    return keywords


def environment(options: JobOptions) -> str:
    """Return the environment for a script that sets none.

    It has the number of cores, which no variable of LoadLeveler's tells a task.
    """
    return f"COPY_ALL; OMP_NUM_THREADS={options.cores}" if options.cores else "COPY_ALL"


def _checked(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise Refused(
            f"LoadLeveler cannot take “{name}” as {what}. "
            "Use a name without spaces, quotes, brackets, $ or backslashes."
        )
    return name


def _nodes(count: int, step: Mapping[str, str]) -> dict[str, str]:
    job_type = step.get("job_type", "").lower() or "serial"
    if job_type == "bluegene" or step.get("task_geometry"):
        keyword = "bg_size" if job_type == "bluegene" else "task_geometry"
        raise Refused(
            f"This script's nodes are set by {keyword}. Leave Nodes empty, and edit that."
        )
    if job_type != "serial":
        return {"node": str(count), **dict.fromkeys(RIVALS_OF_NODE, "")}
    # A serial step has one node, and may not say so.
    return {"job_type": "parallel", "node": str(count)} if count > 1 else {}


def _resources(options: JobOptions, step: Mapping[str, str]) -> dict[str, str]:
    """Return the changed resource lists. A resource is for each task or each node, never both."""
    before = {keyword: values.amounts(step.get(keyword, "")) for keyword in RESOURCE_LISTS}
    after = {keyword: dict(amounts) for keyword, amounts in before.items()}
    if options.cores is not None:
        after["resources"][values.CPUS] = str(options.cores)
        after["node_resources"].pop(values.CPUS, None)
    if options.memory_bytes is not None:
        after["node_resources"][values.MEMORY] = values.format_size(options.memory_bytes)
        after["resources"].pop(values.MEMORY, None)
    return {
        keyword: " ".join(f"{name}({amount})" for name, amount in amounts.items())
        for keyword, amounts in after.items()
        if amounts != before[keyword]
    }


def _requirements(features: str, written: str) -> str:
    """Return the requirements with these features. Any other written requirements still apply."""
    names = [_checked(name.strip(), "a feature") for name in features.split(",") if name.strip()]
    kept = [f"({written})"] if written and not features_in(written) else []
    return " && ".join([*kept, *(f'(Feature == "{name}")' for name in names)])
