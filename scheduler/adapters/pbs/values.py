"""Reads and writes sizes, durations and counts in PBS's forms. What cannot be read is None."""

import re
from functools import lru_cache

SIZE_PREFIXES = ("", "k", "m", "g", "t", "p")
BYTES_IN_A_WORD = 8

_SIZE = re.compile(r"([0-9]{1,19})([kmgtp]?)([bw]?)")
_DURATION = re.compile(r"((?:[0-9]{1,9}:){0,3}[0-9]{1,10})(?:\.[0-9]*)?")
_INTEGER = re.compile(r"-?[0-9]{1,10}")


@lru_cache(maxsize=4096)
def read_size(text: str) -> int | None:
    if not (match := _SIZE.fullmatch(text.lower())):
        return None
    unit: int = 1024 ** SIZE_PREFIXES.index(match[2])
    size = int(match[1]) * unit * (BYTES_IN_A_WORD if match[3] == "w" else 1)
    return size if size < 2**63 else None


def write_size(size: int) -> str:
    """Spell a size, rounded up to whole kilobytes, which is what the nodes count in."""
    number, power = -(-size // 1024), 1
    while number and number % 1024 == 0 and power < len(SIZE_PREFIXES) - 1:
        number, power = number // 1024, power + 1
    return f"{number}{SIZE_PREFIXES[power]}b"


@lru_cache(maxsize=4096)
def read_duration(text: str) -> int | None:
    """Read `[[[DD:]HH:]MM:]SS`, so that `90` is seconds and `1:30` is a minute and a half."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    parts = reversed(match[1].split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def read_integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


@lru_cache(maxsize=4096)
def read_count(text: str) -> int | None:
    return None if text.startswith("-") else read_integer(text)
