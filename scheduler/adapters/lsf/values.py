"""Reads and writes counts, sizes, durations and host lists in LSF's forms.

A value that cannot be read is None.
"""

import re
from collections import Counter

UNITS = "KMGTPE"

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{0,9})?)"
_SIZE = re.compile(rf"{_NUMBER} *(?:([{UNITS}])(?:B|bytes)?)?", re.IGNORECASE)
_CLOCK = re.compile(rf"([0-9]{{1,9}}):([0-9]{{1,2}}):{_NUMBER}")
_SECONDS = re.compile(rf"{_NUMBER}(?: second\(s\))?")
# A limit may name the host to whose speed it is scaled.
_MINUTES = re.compile(rf"(?:([0-9]{{1,9}}):)?{_NUMBER}(?: min)?(?:/\S+| of \S+)?")
_SLOTS = re.compile(r"(?:([0-9]{1,9})\*)?(.+)", re.DOTALL)


def count(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,10}", text) else None


def number(text: str) -> float | None:
    return float(text) if re.fullmatch(_NUMBER, text) else None


def size(text: str, unit: str = "") -> int | None:
    """Read bytes from `5.2 Gbytes`, `522 MBytes`, `1.4G`, or a bare number if `unit` is known."""
    match = _SIZE.fullmatch(text.strip())
    if not match or not (match[2] or unit):
        return None
    power = UNITS.find((match[2] or unit[:1]).upper()) + 1
    return int(float(match[1]) * 1024**power) if power else None


def format_size(size_bytes: int) -> str:
    """Spell a size with its unit, since the unit of a bare number differs between sites."""
    return f"{-(-size_bytes // 1024**2)}MB"


def seconds(text: str) -> float | None:
    """Read a time used, such as `16038 second(s)` or `04:27:18`."""
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    return float(match[1]) if (match := _SECONDS.fullmatch(text)) else None


def limit_seconds(text: str) -> int | None:
    """Read a run limit, such as `1:30`, `00:10:00`, or `1440.0`, which is minutes."""
    if match := _MINUTES.fullmatch(text):
        return round(int(match[1] or 0) * 3600 + float(match[2]) * 60)
    return round(seconds(text) or 0) if _CLOCK.fullmatch(text) else None


def format_limit(limit: int) -> str:
    hours, minutes = divmod(-(-limit // 60), 60)
    return f"{hours}:{minutes:02}"


def slots_by_host(text: str) -> Counter[str]:
    """Count the slots on each host in `a:a:b` or `2*a:b`."""
    slots: Counter[str] = Counter()
    for entry in text.split(":"):
        if match := _SLOTS.fullmatch(entry.strip()):
            slots[match[2]] += int(match[1] or 1)
    return slots
