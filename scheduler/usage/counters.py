"""Turns cumulative counters into rates. An implausible rate becomes None, and is drawn as a gap."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scheduler.model.readings import NodeReading
from scheduler.model.records import Sample
from scheduler.usage.base import SourceState

MAX_ROUNDS = 3
SLACK_SECONDS = 3
MIN_SECONDS = 0.2
# Counters and clocks are not read at the same instant, so a full node can seem a little over.
CPU_TOLERANCE = 1.25
MAX_BYTES_A_SECOND = 1e12


@contextmanager
def timed_round(source_state: SourceState, seconds: float) -> Iterator[float]:
    """Time a round, and yield the longest interval over which a rate is still meaningful."""
    started = time.monotonic()
    yield MAX_ROUNDS * max(seconds, source_state.get("pace", 0)) + SLACK_SECONDS
    source_state["pace"] = max(seconds, time.monotonic() - started)


def rate(before: float | None, after: float | None, seconds: float | None) -> float | None:
    """Return a counter's increase per second, or None if it fell or a figure is missing."""
    if before is None or after is None or seconds is None or after < before:
        return None
    return (after - before) / seconds


def cpu_of_parts(
    before: Mapping[str, float | None], after: Mapping[str, float | None], new: Collection[str]
) -> float | None:
    """Return the CPU seconds that a job's parts used between two readings.

    The parts in `new` began between the readings. If a part has ended, what it used last is not
    known, and so the result is None.
    """
    if not set(before) <= set(after):
        return None
    used = [rate(before.get(name, 0 if name in new else None), after[name], 1) for name in after]
    return None if None in used else sum(filter(None, used))


def next_baseline(
    before: Mapping[str, float | None], after: Mapping[str, float | None]
) -> dict[str, float | None]:
    """Return the totals to compare the next reading with, with None for any that fell.

    A total that fell may have missed a process for a moment, and would then jump back up.
    """
    return {
        name: None if total is not None and total < (before.get(name) or 0) else total
        for name, total in after.items()
    }


def plausible_cores(measured: float | None, cpus: int | None) -> float | None:
    """Return the busy cores capped at the node's CPUs, or None if they are far above that."""
    if measured is None or not cpus:
        return measured
    return min(measured, cpus) if measured <= cpus * CPU_TOLERANCE else None


def totals(reading: NodeReading) -> dict[str, Any]:
    """Return the counters of this reading that the next round needs, in a form for JSON."""
    return {
        "boot": reading.boot,
        "clock": reading.clock,
        "cpu": reading.cpu_seconds,
        "network": {name: list(counts) for name, counts in reading.network.items()},
    }


def interval(before: dict[str, Any], reading: NodeReading, longest: float) -> float | None:
    """Return the seconds between two readings, or None if they cannot be compared."""
    if before.get("boot") != reading.boot:
        return None
    seconds: float = reading.clock - before["clock"]
    return seconds if MIN_SECONDS <= seconds <= longest else None


def node_sample(
    node: str,
    before: dict[str, Any],
    reading: NodeReading,
    *,
    at: float,
    seconds: float,
    longest: float,
) -> Sample:
    """Return a whole node's sample, from its reading and the totals of the round before."""
    elapsed = interval(before, reading, longest)
    return Sample(
        at=at,
        seconds=elapsed or seconds,
        node=node,
        cpu_cores=plausible_cores(
            rate(before.get("cpu"), reading.cpu_seconds, elapsed), reading.cpus
        ),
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
    """Return the bytes per second that a node received (direction 0) or sent (direction 1).

    Each interface is compared by itself, since a busy one would otherwise hide another's reset.
    """
    rates = [
        rate(counts[direction], reading.network[name][direction], seconds)
        for name, counts in before.get("network", {}).items()
        if name in reading.network
    ]
    if not rates or None in rates:
        return None
    total = sum(filter(None, rates))
    return total if total <= MAX_BYTES_A_SECOND else None
