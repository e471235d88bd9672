"""Reads and writes sizes, durations, times and host names in Grid Engine's forms.

A value that cannot be read is None.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

# Sites differ in which of these they count. All are amounts for each slot.
MEMORY_RESOURCES = ("h_vmem", "m_mem_free", "mem_free", "mf", "virtual_free", "vf", "h_data")
GPU_RESOURCES = ("gpu", "gpus", "ngpus")

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,9})?)([kmgtKMGT]?)B?")
_CLOCK = re.compile(r"([0-9]{0,9}):([0-9]{0,9}):([0-9]{0,9})")
_NUMBER = re.compile(r"([0-9]{1,15})(?:\.[0-9]*)?")
_MILLISECONDS_FROM = 10**11  # as seconds, the year 5138


@lru_cache(maxsize=4096)
def number(text: str) -> int | None:
    return int(match[1]) if (match := _NUMBER.fullmatch(text)) else None


@lru_cache(maxsize=4096)
def size(text: str) -> int | None:
    """Read a size. Small letters count in powers of 1,000, and capitals in powers of 1,024."""
    if not (match := _SIZE.fullmatch(text)):
        return None
    digits, unit = match.groups()
    power = "kmgt".index(unit.lower()) + 1 if unit else 0
    return int(Decimal(digits) * (1024 if unit.isupper() else 1000) ** power)


def format_size(size_bytes: int) -> str:
    """Spell a size, rounded up to whole mebibytes."""
    mebibytes = -(-size_bytes // 1024**2)
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def duration(text: str) -> int | None:
    """Read seconds, or hours:minutes:seconds of which any part may be left out."""
    if match := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (int(each or 0) for each in match.groups())
        return hours * 3600 + minutes * 60 + seconds
    return number(text)


def seconds(text: str) -> float | None:
    """Read seconds as accounting has them, such as 0.039s, with or without the unit."""
    digits = text.removesuffix("s")
    return float(digits) if _NUMBER.fullmatch(digits) else None


def format_duration(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


@lru_cache(maxsize=4096)
def moment(text: str) -> datetime | None:
    """Read a time that a client printed under TZ=UTC, or a time since the epoch.

    Univa adds milliseconds to each form. They are dropped, so that the forms can be compared.
    """
    if not text:
        return None
    if (count := number(text)) is not None:
        whole = count // 1000 if count >= _MILLISECONDS_FROM else count
        return datetime.fromtimestamp(whole, UTC) if 0 < whole < _MILLISECONDS_FROM else None
    try:
        read = datetime.fromisoformat(text) if text[4:5] == "-" else _written_out(text)
    except ValueError:
        return None
    # Old versions print a time that never was as the start of the epoch.
    return read.replace(tzinfo=UTC, microsecond=0) if read.year > 1970 else None


def _written_out(text: str) -> datetime:
    form = "%m/%d/%Y %H:%M:%S" if "/" in text else "%a %b %d %H:%M:%S %Y"
    return datetime.strptime(f"{text.partition('.')[0]}Z", f"{form}%z")


def host(name: str) -> str:
    """Return a host's name without its domain, which qhost omits but qstat and qacct keep."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0]


def memory(requests: Mapping[str, str], slots: int | None) -> int | None:
    sizes = (size(requests[name]) for name in MEMORY_RESOURCES if name in requests)
    per_slot = next(filter(None, sizes), None)
    return per_slot * (slots or 1) if per_slot else None


def gpus(requests: Mapping[str, str]) -> int | None:
    return next(filter(None, (number(requests.get(name, "")) for name in GPU_RESOURCES)), None)


def resources(text: str) -> dict[str, str]:
    """Read `h_rt=60,fast`."""
    pairs = (each.partition("=") for each in text.split(",") if each)
    return {name.strip(): value for name, _, value in pairs}
