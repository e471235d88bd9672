"""Holds sets of array indices as ranges, so that a large array costs as little as a small one."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Indices:
    """A set of task numbers, which is written like 1-5,8,10-20:2."""

    ranges: tuple[range, ...]  # They ascend, do not overlap, and are never empty.

    @classmethod
    def of(cls, numbers: Iterable[int]) -> "Indices":
        """Fold the numbers into ranges, with steps where the numbers are evenly spaced."""
        ranges: list[range] = []
        for number in sorted(set(numbers)):
            if ranges and number == ranges[-1][-1] + ranges[-1].step:
                ranges[-1] = range(ranges[-1].start, number + 1, ranges[-1].step)
            elif _extends_two_single_numbers(ranges, number):
                first, second = ranges[-2].start, ranges[-1].start
                ranges[-2:] = [range(first, number + 1, second - first)]
            else:
                ranges.append(range(number, number + 1))
        return cls(tuple(ranges))

    @classmethod
    def union(cls, ranges: Iterable[range]) -> "Indices":
        """Join ranges that may overlap into ranges without steps.

        A range that has a step is expanded number by number, so it must not be very long.
        """
        bounds: list[tuple[int, int]] = []
        for each in filter(None, ranges):
            bounds += [(each.start, each.stop)] if each.step == 1 else [(n, n + 1) for n in each]
        merged: list[range] = []
        for start, stop in sorted(bounds):
            if merged and start <= merged[-1].stop:
                previous = merged.pop()
                start, stop = previous.start, max(previous.stop, stop)
            merged.append(range(start, stop))
        return cls(tuple(merged))

    @classmethod
    def parse(cls, text: str) -> "Indices":
        """Read indices from the text that `str` gives for them."""
        ranges = []
        for part in text.split(","):
            bounds, _, step = part.partition(":")
            first, _, last = bounds.partition("-")
            ranges.append(range(int(first), int(last or first) + 1, int(step or 1)))
        return cls(tuple(ranges))

    def __str__(self) -> str:
        return ",".join(map(_format_range, self.ranges))

    def __iter__(self) -> Iterator[int]:
        for numbers in self.ranges:
            yield from numbers

    def __len__(self) -> int:
        return sum(map(len, self.ranges))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __and__(self, other: "Indices") -> "Indices":
        fewer, more = sorted((self, other), key=lambda each: len(each._runs))
        return Indices(tuple(part for run in fewer._runs for part in more._parts_in(run)))

    def __sub__(self, other: "Indices") -> "Indices":
        gaps = []
        for run in self._runs:
            start = run.start
            for part in other._parts_in(run):
                gaps.append(range(start, part.start))
                start = part.stop
            gaps.append(range(start, run.stop))
        return Indices(tuple(filter(None, gaps)))

    def within(self, ranges: Iterable[range]) -> "Indices":
        """Return those of these indices that are in any of the ranges."""
        own = set(self)
        found: set[int] = set()
        for numbers in ranges:
            # Walk the shorter of the two: there may be many single tasks, or one vast range.
            if len(numbers) < len(own):
                found |= own.intersection(numbers)
            else:
                found |= {number for number in own if number in numbers}
        return Indices.of(found)

    def split_first(self) -> tuple[int, "Indices"]:
        """Return the lowest index, and the indices that remain without it."""
        head, *others = self.ranges
        return head[0], Indices((head[1:], *others) if len(head) > 1 else tuple(others))

    @cached_property
    def _runs(self) -> tuple[range, ...]:
        """The same indices as ranges without a step."""
        return Indices.union(self.ranges).ranges

    def _parts_in(self, run: range) -> Iterator[range]:
        """Yield the parts of these indices that lie inside a range without a step."""
        at = bisect_right(self._runs, run.start, key=lambda each: each.stop)
        while at < len(self._runs) and self._runs[at].start < run.stop:
            yield range(max(self._runs[at].start, run.start), min(self._runs[at].stop, run.stop))
            at += 1


def _extends_two_single_numbers(ranges: list[range], number: int) -> bool:
    if len(ranges) < 2 or len(ranges[-2]) > 1 or len(ranges[-1]) > 1:
        return False
    return number - ranges[-1].start == ranges[-1].start - ranges[-2].start


def _format_range(numbers: range) -> str:
    if len(numbers) == 1:
        return str(numbers[0])
    step = f":{numbers.step}" if numbers.step > 1 else ""
    return f"{numbers[0]}-{numbers[-1]}{step}"
