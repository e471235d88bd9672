"""Writes the manual's table of features from the adapters' declarations: `make docs`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from scheduler.adapters import ADAPTERS
from scheduler.adapters.declarations import Ability, Feature
from scheduler.model.controls import Control
from scheduler.model.dependencies import After

FEATURES = {Feature.ARRAYS: "Arrays", Feature.MULTI_NODE: "Jobs on several nodes"}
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
    "arguments": "Further arguments",
    "script_arguments": "Arguments for the script",
}
_TABLE = re.compile(r"(?<=<!-- make docs -->\n\n)(?:\|.*\n)*")


def with_table(page: str) -> str:
    table = "".join(f"| {' | '.join(row)} |\n" for row in _rows())
    return _TABLE.sub(lambda _: table, page)


def _rows() -> Iterator[list[str]]:
    adapters = ADAPTERS.values()
    yield ["", *(each.title for each in adapters)]
    yield ["---"] * (len(adapters) + 1)
    yield ["`scheduler =`", *(f"`{name}`" for name in ADAPTERS)]
    yield ["Tested", *(each.evidence for each in adapters)]
    for feature, label in FEATURES.items():
        yield [label, *(_mark(feature in each.features) for each in adapters)]
    for ability in Ability:
        yield [ability, *(_mark(ability in each.abilities) for each in adapters)]
    for control in Control:
        label = f"Control: {control.replace('-', ' ')}"
        yield [label, *(_mark(control in each.controls) for each in adapters)]
    for after in (After.SUCCESS, After.END, After.FAILURE):
        label = f"Start after another job's {after}"
        yield [label, *(_mark(after in each.dependency_kinds) for each in adapters)]
    for option, label in OPTIONS.items():
        yield [f"Option: {label}", *(_mark(option in each.options) for each in adapters)]


def _mark(has_it: bool) -> str:
    return "✓" if has_it else "–"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(with_table(file.read_text(encoding="utf-8")), encoding="utf-8")
