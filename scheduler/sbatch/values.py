"""Time limits, memory sizes and array ranges as sbatch writes them."""

import re
from dataclasses import dataclass

MEBIBYTE = 1024**2
UNIT_BYTES = {"K": 1024, "M": MEBIBYTE, "G": 1024**3, "T": 1024**4}
NO_LIMIT = ("UNLIMITED", "INFINITE", "-1")

# Up to 18 digits fit a machine word, which `len(range)` needs.
_NUMBER = r"([0-9]{1,18})"
_TIME = re.compile(rf"(?:{_NUMBER}-)?{_NUMBER}(?::{_NUMBER})?(?::{_NUMBER})?")
_MEMORY = re.compile(rf"{_NUMBER}(?:([KMGT])B?)?", re.ASCII | re.IGNORECASE)
_RANGE = re.compile(rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER})?)?")


@dataclass(frozen=True)
class ArraySpec:
    ranges: tuple[range, ...]  # as written, so they may overlap
    limit: int | None = None  # how many tasks may run at once

    @property
    def count(self) -> int:
        """The number of tasks. An index given twice is one task, as in Slurm.

        Only an index shared by two ranges that both have a step is counted twice.
        """
        runs = _merged([each for each in self.ranges if each.step == 1 or len(each) == 1])
        total = sum(map(len, runs))
        for stepped in {each for each in self.ranges if each.step > 1 and len(each) > 1}:
            total += len(stepped) - sum(_count_within(stepped, run) for run in runs)
        return total


def parse_time(text: str) -> int | None:
    """A time limit in seconds, or None for no limit, which zero also means to Slurm."""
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
    """A size in bytes. A bare number is megabytes."""
    match = _MEMORY.fullmatch(text.strip())
    if not match:
        raise ValueError(
            f"“{text}” is not a memory size. Write a whole number and K, M, G or T, such as 1500M."
        )
    return int(match[1]) * UNIT_BYTES[(match[2] or "M").upper()]


def format_memory(size_bytes: int) -> str:
    """Rounded up to whole megabytes, which is what Slurm counts in."""
    megabytes = -(-size_bytes // MEBIBYTE)
    return f"{megabytes // 1024}G" if megabytes and megabytes % 1024 == 0 else f"{megabytes}M"


def parse_array(text: str) -> ArraySpec:
    """Read `1-100`, `1,3,5`, `0-20:2` or `1-100%10`, without expanding it."""
    indexes, _, limit = text.strip().partition("%")
    if limit and not re.fullmatch(_NUMBER, limit):
        raise ValueError(f"In “{text}”, % must be followed by how many tasks may run at once.")
    ranges = []
    for part in indexes.removeprefix("[").removesuffix("]").removesuffix(",").split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match:
            raise ValueError(
                f"“{text}” is not an array range. Write it like 1-100, 1,3,5, 0-20:2 or 1-100%10."
            )
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first:
            raise ValueError(f"The array range {part} ends before it starts.")
        if step == 0:
            raise ValueError(f"The array range {part} needs a step of 1 or more.")
        ranges.append(range(first, last + 1, step))
    return ArraySpec(tuple(ranges), int(limit or 0) or None)


def _merged(runs: list[range]) -> list[range]:
    merged: list[range] = []
    for run in sorted(runs, key=lambda each: each.start):
        start, stop = run.start, run[-1] + 1
        if merged and start <= merged[-1].stop:
            previous = merged.pop()
            start, stop = previous.start, max(previous.stop, stop)
        merged.append(range(start, stop))
    return merged


def _count_within(stepped: range, run: range) -> int:
    def count_below(end: int) -> int:
        return len(range(stepped.start, min(stepped.stop, end), stepped.step))

    return count_below(run.stop) - count_below(run.start)
