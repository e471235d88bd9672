"""Reads and writes sizes and durations as people do. Sizes count in powers of 1,024."""

import re
from decimal import Decimal

SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}

NUMBER = r"[0-9]{1,16}(?:\.[0-9]{1,6})?"
SIZE = re.compile(rf"({NUMBER})\s*(?:([kmgtp])(?:i?b)?|b|bytes?)")
CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}):([0-5]?[0-9]):([0-5]?[0-9])")
# Slurm accepts this form, such as 2-12 or 2-12:30.
DAYS_AND_HOURS = re.compile(r"([0-9]{1,5})-([0-9]{1,2})(?::([0-5]?[0-9]))?")
DURATION_PART = re.compile(
    rf"({NUMBER})\s*(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)\s*"
)


def parse_size(text: str) -> int:
    """Return the bytes in a size such as 4G. Raises `ValueError` with a message for the user."""
    typed = text.strip().lower()
    if re.fullmatch(NUMBER, typed):
        raise ValueError(f"Add a unit, such as {typed}M or {typed}G.")
    if not (match := SIZE.fullmatch(typed)):
        raise ValueError(f"“{text}” is not a size. Write it like 500M, 4G or 1.5G.")
    number, unit = match.groups()
    power = "kmgtp".index(unit) + 1 if unit else 0
    return int(Decimal(number) * 1024**power)


def format_size(size: int) -> str:
    """Return a size rounded for reading, such as 1.5 GiB."""
    largest = len(SIZE_UNITS) - 1
    power = next((each for each in range(largest) if round(size / 1024**each, 1) < 1024), largest)
    return f"{size / 1024**power:.1f}".removesuffix(".0") + f" {SIZE_UNITS[power]}"


def format_exact_size(size: int) -> str:
    """Return a size for a form's field, from which `parse_size` gives the same number back."""
    power = max(power for power in range(len(SIZE_UNITS)) if (size or 1) % 1024**power == 0)
    return f"{size // 1024**power} {SIZE_UNITS[power]}"


def format_count(count: float) -> str:
    """Return an average number of busy cores or GPUs as text, such as 0.4, 3 or 1,200."""
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}".removesuffix(".0")


def parse_duration(text: str) -> int:
    """Return the seconds in a duration such as 90m, 2d 12h or 1:30:00.

    Schedulers disagree about what `90` and `1:30` mean, so those raise `ValueError`.
    """
    typed = text.strip().lower()
    if match := CLOCK.fullmatch(typed) or DAYS_AND_HOURS.fullmatch(typed):
        parts = zip(match.groups(default="0"), SECONDS_IN.values(), strict=False)
        return sum(int(number) * seconds for number, seconds in parts)
    if re.fullmatch(NUMBER, typed):
        raise ValueError(f"Add a unit: {typed}m for minutes, or {typed}h for hours.")
    if match := re.fullmatch(r"([0-9]+):([0-9]+)", typed):
        first, second = match.groups()
        raise ValueError(f"{typed} could mean {first}h {second}m or {first}m {second}s. Say which.")
    if not typed or DURATION_PART.sub("", typed):
        raise ValueError(f"“{text}” is not a length of time. Write it like 90m, 2d 12h or 1:30:00.")
    amounts = DURATION_PART.findall(typed)
    return int(sum(Decimal(number) * SECONDS_IN[unit[0]] for number, unit in amounts))


def format_duration(seconds: int) -> str:
    """Return the exact duration in a form that `parse_duration` reads, such as 1d 2h 30m."""
    parts = []
    for unit, length in SECONDS_IN.items():
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count}{unit}")
    return " ".join(parts) or "0s"
