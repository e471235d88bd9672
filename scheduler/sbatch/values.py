"""Reads and writes time limits and memory sizes in sbatch's forms."""

import re

MEBIBYTE = 1024**2
UNIT_BYTES = {"K": 1024, "M": MEBIBYTE, "G": 1024**3, "T": 1024**4}
NO_LIMIT = ("UNLIMITED", "INFINITE", "-1")

_NUMBER = r"([0-9]{1,18})"
_TIME = re.compile(rf"(?:{_NUMBER}-)?{_NUMBER}(?::{_NUMBER})?(?::{_NUMBER})?")
_MEMORY = re.compile(rf"{_NUMBER}(?:([KMGT])B?)?", re.ASCII | re.IGNORECASE)


def parse_time(text: str) -> int | None:
    """Return a time limit in seconds, or None for no limit, which zero also means to Slurm."""
    cleaned = text.strip()
    if cleaned.upper() in NO_LIMIT:
        return None
    match = _TIME.fullmatch(f"{cleaned}0" if cleaned.endswith("-") else cleaned)
    if not match:
        raise ValueError(
            f"“{text}” is not a time limit. Write minutes (90), hours:minutes:seconds (1:30:00) "
            "or days-hours (2-12)."
        )
    days, *rest = match.groups()
    parts = [int(part) for part in rest if part is not None]
    if days is None and len(parts) < 3:
        parts.insert(0, 0)  # without days, one or two numbers start at the minutes
    hours, minutes, seconds = [*parts, 0, 0][:3]
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds or None


def format_time(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    clock = f"{hours:02}:{minutes:02}:{seconds:02}"
    return f"{days}-{clock}" if days else clock


def parse_memory(text: str) -> int:
    """Return a size in bytes. A bare number is megabytes."""
    match = _MEMORY.fullmatch(text.strip())
    if not match:
        raise ValueError(
            f"“{text}” is not a memory size. Write a whole number and K, M, G or T, such as 1500M."
        )
    return int(match[1]) * UNIT_BYTES[(match[2] or "M").upper()]


def format_memory(size_bytes: int) -> str:
    """Spell a size, rounded up to whole megabytes, which is what Slurm counts in."""
    megabytes = -(-size_bytes // MEBIBYTE)
    return f"{megabytes // 1024}G" if megabytes and megabytes % 1024 == 0 else f"{megabytes}M"
