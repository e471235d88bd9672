"""Reads and writes values in LoadLeveler's forms.

A value that cannot be read is None. The functions are cached because a large queue repeats a few
values many times.
"""

import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from scheduler.adapters.shared.times import utc_time

CPUS = "ConsumableCpus"
MEMORY = "ConsumableMemory"
MEBIBYTE = 1024**2
CACHE_SIZE = 4096
UNIVERSAL_ZONES = (None, "UTC", "GMT", "CUT")  # CUT is AIX's name

_NUMBER = r"([0-9]{1,18})"
_LIMIT = re.compile(rf"(?:{_NUMBER}\+)?(?:(?:{_NUMBER}:)?{_NUMBER}:)?{_NUMBER}(?:\.[0-9]*)?")
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{0,9})?) *(?:([kmgtpe]?)([bw]))?")
_RESOURCE = re.compile(r"(\w+)\s*\(([^()]*)\)")
_MOMENT = re.compile(r"\w+ (\w+) +(\d\d?) (\d\d):(\d\d):(\d\d)(?: (\S+))? (\d{4})(?: (\S+))?")


@lru_cache(CACHE_SIZE)
def count(text: str) -> int | None:
    """Read a count. -1, which means no limit, is None too."""
    return int(text) if re.fullmatch(_NUMBER, text := text.strip()) else None


@lru_cache(CACHE_SIZE)
def limit_seconds(text: str) -> int | None:
    """Read the hard limit of `hard,soft`. Each is [[hours:]minutes:]seconds, printed with days+."""
    match = _LIMIT.fullmatch(re.split(r"[,(]", text)[0].strip())
    if not match:
        return None
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@lru_cache(CACHE_SIZE)
def size_bytes(text: str) -> int | None:
    """Read a size, in megabytes unless it has a unit. A unit ending in w counts 4-byte words."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        return None
    number, prefix, unit = match.groups()
    scale = 1024 ** " kmgtpe".index(prefix or " ") if unit else MEBIBYTE
    return int(Decimal(number) * scale * (4 if unit == "w" else 1))


def format_size(size: int) -> str:
    """Spell a size, rounded up to whole megabytes, which is what LoadLeveler counts in."""
    megabytes = -(-size // MEBIBYTE)
    return f"{megabytes // 1024} gb" if megabytes and megabytes % 1024 == 0 else f"{megabytes} mb"


def amounts(text: str) -> dict[str, str]:
    """Read a list such as `ConsumableCpus(2) ConsumableMemory(1 gb)`."""
    spellings = {name.lower(): name for name in (CPUS, MEMORY)}
    return {spellings.get(name.lower(), name): amount for name, amount in _RESOURCE.findall(text)}


@lru_cache(CACHE_SIZE)
def moment(text: str) -> datetime | None:
    """Read a time printed in the C locale in UTC. Other zones' abbreviations are ambiguous."""
    match = _MOMENT.fullmatch(text.strip())
    if not match or (match[6] or match[8]) not in UNIVERSAL_ZONES:
        return None
    day, hour, minute, second, year = map(int, match.group(2, 3, 4, 5, 7))
    return utc_time(year, match[1], day, hour, minute, second)
