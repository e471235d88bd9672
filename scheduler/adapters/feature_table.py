"""Writes the manual's table of features from the adapters' code, for `make docs`."""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import (
    AccountedUsage,
    Accounts,
    ClusterOutlook,
    DependencyChanges,
    DryRun,
    ExitCodeFiles,
    FairShare,
    History,
    Inventory,
    JobDetails,
    JobOrigin,
    NestedSubmits,
    Processes,
    RecordedUsage,
    Shells,
    SpooledOutput,
    StepUsage,
)
from scheduler.adapters.declarations import Feature
from scheduler.model.controls import Control
from scheduler.model.dependencies import After


def lists_queues(adapter: type[Adapter]) -> bool:
    """Tell whether the scheduler's inventory has a `list_queues` of its own."""
    inventory = adapter.implementation(Inventory)
    return inventory is not None and inventory.list_queues is not Inventory.list_queues


def _details_have(flag: str) -> Callable[[type[Adapter]], bool]:
    return lambda adapter: getattr(adapter.implementation(JobDetails), flag, False)


def _shells_have(flag: str) -> Callable[[type[Adapter]], bool]:
    return lambda adapter: getattr(adapter.implementation(Shells), flag, False)


ABILITIES: dict[str, Callable[[type[Adapter]], bool]] = {
    "How a job ended": lambda each: each.reporting.outcomes,
    "Exit codes kept in the job's directory": lambda each: each.has(ExitCodeFiles),
    "A job's Unix group": lambda each: each.reporting.unix_groups,
    "The user's accounts": lambda each: each.has(Accounts),
    "Queues and their limits": lists_queues,
    "The site where a job ran": lambda each: each.reporting.sites,
    "All attributes of a job": lambda each: each.has(JobDetails),
    "Requested against used": _details_have("has_resource_use"),
    "Why a job waits, at length": _details_have("has_explanations"),
    "Estimated start": _details_have("has_start_estimates"),
    "Place in the queue": _details_have("has_place_in_queue"),
    "Failed tasks run again": lambda each: each.arrays.can_rerun_tasks,
    "A waiting job follows a rerun of the one before": lambda each: each.has(DependencyChanges),
    "Jobs that a job submits": lambda each: each.has(NestedSubmits),
    "Dry run": lambda each: each.has(DryRun),
    "Script and output of a job from a shell": lambda each: each.has(JobOrigin),
    "A job's processes": lambda each: each.has(Processes),
    "A shell and `top` on a job's node": lambda each: each.has(Shells),
    "That shell is inside the job's allocation": _shells_have("enters_allocation"),
    "Interactive jobs": _shells_have("has_interactive_jobs"),
    "Earlier jobs from accounting": lambda each: each.has(History),
    "Core and GPU hours from accounting": lambda each: each.has(AccountedUsage),
    "The user's usage and fair share": lambda each: each.has(FairShare),
    "CPU and memory of a running job": lambda each: each.has(StepUsage) or each.has(RecordedUsage),
    "Output fetched from the node": lambda each: each.has(SpooledOutput),
    "Free room, reservations and statistics": lambda each: each.has(ClusterOutlook),
}
FEATURES = {
    Feature.ARRAYS: "Arrays",
    Feature.MULTI_NODE: "Jobs on several nodes",
    Feature.DAGS: "DAG files",
    Feature.WORKFLOWS: "Snakemake and Nextflow templates",
}
OPTIONS = {
    "account": "Account",
    "queue": "Queue",
    "time_limit_seconds": "Time limit",
    "nodes": "Nodes",
    "cores": "Cores",
    "memory_bytes": "Memory",
    "gpus": "GPUs",
    "qos": "QOS",
    "priority": "Priority",
    "features": "Node features",
    "parallel_environment": "Parallel environment",
    "disk_bytes": "Disk",
    "duration_category": "Duration category",
    "continue_times": "Continue when time runs out",
    "warning_seconds": "Time to save",
    "arguments": "Further arguments",
    "script_arguments": "Arguments for the script",
}
_TABLE = re.compile(r"(?<=<!-- make docs -->\n\n)(?:\|.*\n)*")


def with_table(page: str) -> str:
    """Return the page with its table of features brought up to date."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in _rows())
    return _TABLE.sub(lambda _: table, page)


def _rows() -> Iterator[list[str]]:
    adapters = ADAPTERS.values()
    yield ["", *(each.title for each in adapters)]
    yield ["---"] * (len(adapters) + 1)
    yield ["`scheduler =`", *(f"`{name}`" for name in ADAPTERS)]
    yield ["Tested", *(each.evidence for each in adapters)]
    for feature, label in FEATURES.items():
        yield [label, *(_mark(feature in each.features()) for each in adapters)]
    for label, is_true_of in ABILITIES.items():
        yield [label, *(_mark(is_true_of(each)) for each in adapters)]
    for control in Control:
        label = f"Control: {control.replace('-', ' ')}"
        yield [label, *(_mark(control in each.controls) for each in adapters)]
    for after in (After.SUCCESS, After.END, After.FAILURE):
        label = f"Start after another job's {after}"
        yield [label, *(_mark(after in each.dependency_rules.kinds) for each in adapters)]
    for option, label in OPTIONS.items():
        yield [f"Option: {label}", *(_mark(option in each.options) for each in adapters)]


def _mark(has_it: bool) -> str:
    return "✓" if has_it else "–"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(with_table(file.read_text(encoding="utf-8")), encoding="utf-8")
