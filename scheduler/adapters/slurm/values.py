"""Reads values as Slurm prints them.

A value that cannot be read is None, so that it never hides its job. The functions are cached
because a large queue repeats a few values many times.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from scheduler.sbatch.values import MEBIBYTE, parse_time

MISSING = frozenset({"(null)", "N/A", "n/a", "None", "None assigned", "Unknown"})
CACHE_SIZE = 4096

_SIZE = re.compile(r"([0-9]{1,30}(?:\.[0-9]+)?)([KMGTP]?)")
_PLACEMENT = re.compile(r"\([^)]*\)")  # (S:0-1), (IDX:0,2)
# Days are limited because a step with no figures yet shows 213503982334-14:25:51.
_CPU_TIME = re.compile(r"(?:([0-9]{1,7})-)?(?:([0-9]+):)?([0-9]+):([0-9]+(?:\.[0-9]+)?)")
_GPU = re.compile(r"(?:gres[:/])?gpu(?:[:=](.*))?")


class Resources(NamedTuple):
    nodes: int | None
    memory_bytes: int | None
    gpus: int | None  # None unless the site accounts for GPUs and the job has some


def optional(text: str) -> str:
    """Return the text, or an empty string if it is one of Slurm's words for no value."""
    return "" if text in MISSING else text


@lru_cache(CACHE_SIZE)
def number(text: str) -> int | None:
    """Read a count. Of a range, such as the 2-4 nodes of a waiting job, return the least."""
    least = text.partition("-")[0]
    return int(least) if least.isdecimal() and len(least) < 19 else None


@lru_cache(CACHE_SIZE)
def moment(text: str) -> datetime | None:
    """Read a time that was printed under SLURM_TIME_FORMAT=%s."""
    if not text.isdecimal() or len(text) > 11 or int(text) == 0:
        return None
    return datetime.fromtimestamp(int(text), UTC)


def in_utc(time: datetime) -> str:
    """Write a time as an argument for a program that runs under `variables.IN_UTC`."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


@lru_cache(CACHE_SIZE)
def time_limit(text: str) -> int | None:
    try:
        return parse_time(text)
    except ValueError:  # NOT_SET, INVALID, Partition_Limit
        return None


def size_bytes(text: str) -> int | None:
    """Read a size, which is in megabytes unless it has a unit, and may have a fraction."""
    match = _SIZE.fullmatch(text)
    if not match:
        return None
    unit = 1024 ** ("KMGTP".index(match[2]) + 1) if match[2] else MEBIBYTE
    return round(float(match[1]) * unit)


def amounts(tres: str) -> dict[str, str]:
    """Read a list such as `cpu=4,mem=8G,gres/gpu=2,gres/gpu:a100=2`."""
    return dict(entry.partition("=")[::2] for entry in tres.split(","))


@lru_cache(CACHE_SIZE)
def resources(tres: str) -> Resources:
    found = amounts(tres)
    gpus = number(found.get("gres/gpu", ""))
    if gpus is None:
        by_model = (amount for name, amount in found.items() if name.startswith("gres/gpu:"))
        gpus = sum(number(amount) or 0 for amount in by_model) or None
    return Resources(number(found.get("node", "")), size_bytes(found.get("mem", "")), gpus)


@lru_cache(CACHE_SIZE)
def gpu_count(gres: str) -> int:
    """Count the GPUs in a list such as `gpu:a100:2(S:0-1),scratch:10` or `gres/gpu`."""
    total = 0
    for entry in _PLACEMENT.sub("", gres).split(","):
        if match := _GPU.fullmatch(entry):
            count = number(re.split("[:=]", match[1] or "")[-1])
            total += 1 if count is None else count
    return total


def cpu_seconds(text: str) -> float | None:
    if not (match := _CPU_TIME.fullmatch(text)):
        return None
    days, hours, minutes, seconds = map(float, match.groups(default="0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def seconds_beyond(started_at: datetime | None, ended: str, seconds: float | None) -> int | None:
    """Return by how much the time from a start to an end is longer than `seconds`."""
    ended_at = moment(ended)
    if not (started_at and ended_at) or seconds is None:
        return None
    beyond = round((ended_at - started_at).total_seconds() - seconds)
    return beyond if beyond >= 0 else None


def memory_used(usage: str) -> int | None:
    """Read the memory in a step's TRESUsageInTot, where a bare number is bytes."""
    memory = amounts(usage).get("mem", "")
    return number(memory) if memory.isdecimal() else size_bytes(memory)
