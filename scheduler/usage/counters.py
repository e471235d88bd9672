"""Turns totals into rates. Whatever makes no sense becomes None, which is drawn as a gap."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scheduler.model.readings import NodeReading
from scheduler.model.records import Sample
from scheduler.usage.base import Memory

MOST_ROUNDS = 3
SLACK_SECONDS = 3
SHORTEST_SECONDS = 0.2
# Counters and clocks are not read at the same instant, so a full node can seem a little over.
CPU_TOLERANCE = 1.25
MOST_BYTES_A_SECOND = 1e12


@contextmanager
def pace(memory: Memory, seconds: float) -> Iterator[float]:
    """Times a round, and gives the longest interval over which a rate still means something."""
    started = time.monotonic()
    yield MOST_ROUNDS * max(seconds, memory.get("pace", 0)) + SLACK_SECONDS
    memory["pace"] = max(seconds, time.monotonic() - started)


def rate(before: float | None, after: float | None, seconds: float | None) -> float | None:
    if before is None or after is None or seconds is None or after < before:
        return None
    return (after - before) / seconds


def cpu_of_parts(
    before: Mapping[str, float | None], after: Mapping[str, float | None], new: Collection[str]
) -> float | None:
    """The CPU seconds that a job's parts used between two looks; `new` ones began in between.

    What a part used just before it ended is not known, and so neither is the sum.
    """
    if not set(before) <= set(after):
        return None
    used = [rate(before.get(name, 0 if name in new else None), after[name], 1) for name in after]
    return None if None in used else sum(filter(None, used))


def next_baseline(
    before: Mapping[str, float | None], after: Mapping[str, float | None]
) -> dict[str, float | None]:
    """A total that fell may have missed something for a moment, and would leap back."""
    return {
        name: None if total is not None and total < (before.get(name) or 0) else total
        for name, total in after.items()
    }


def cores(measured: float | None, cpus: int | None) -> float | None:
    if measured is None or not cpus:
        return measured
    return min(measured, cpus) if measured <= cpus * CPU_TOLERANCE else None


def totals(reading: NodeReading) -> dict[str, Any]:
    """What the next round needs of this reading."""
    return {
        "boot": reading.boot,
        "clock": reading.clock,
        "cpu": reading.cpu_seconds,
        "network": {name: list(counts) for name, counts in reading.network.items()},
    }


def interval(before: dict[str, Any], reading: NodeReading, longest: float) -> float | None:
    """The seconds since `before`, if the two can be compared."""
    if before.get("boot") != reading.boot:
        return None
    seconds: float = reading.clock - before["clock"]
    return seconds if SHORTEST_SECONDS <= seconds <= longest else None


def node_sample(
    node: str,
    before: dict[str, Any],
    reading: NodeReading,
    *,
    at: float,
    seconds: float,
    longest: float,
) -> Sample:
    elapsed = interval(before, reading, longest)
    return Sample(
        at=at,
        seconds=elapsed or seconds,
        node=node,
        cpu_cores=cores(rate(before.get("cpu"), reading.cpu_seconds, elapsed), reading.cpus),
        memory_bytes=reading.memory_bytes,
        load=reading.load,
        network_in=_traffic(before, reading, 0, elapsed),
        network_out=_traffic(before, reading, 1, elapsed),
        gpus_busy=reading.gpus_busy,
        gpu_memory_bytes=reading.gpu_memory_bytes,
    )


def _traffic(
    before: dict[str, Any], reading: NodeReading, direction: int, seconds: float | None
) -> float | None:
    """Interface by interface, or a busy one would hide another's reset."""
    rates = [
        rate(counts[direction], reading.network[name][direction], seconds)
        for name, counts in before.get("network", {}).items()
        if name in reading.network
    ]
    if not rates or None in rates:
        return None
    total = sum(filter(None, rates))
    return total if total <= MOST_BYTES_A_SECOND else None
