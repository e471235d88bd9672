"""Sets of array indices, kept folded so that a large array costs no more than a small one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Indices:
    ranges: tuple[range, ...]  # ascending, disjoint, none empty

    @classmethod
    def of(cls, numbers: Iterable[int]) -> "Indices":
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
    def parse(cls, text: str) -> "Indices":
        """The inverse of `str`."""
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

    def within(self, ranges: Iterable[range]) -> "Indices":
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
        head, *others = self.ranges
        return head[0], Indices((head[1:], *others) if len(head) > 1 else tuple(others))


def _extends_two_single_numbers(ranges: list[range], number: int) -> bool:
    if len(ranges) < 2 or len(ranges[-2]) > 1 or len(ranges[-1]) > 1:
        return False
    return number - ranges[-1].start == ranges[-1].start - ranges[-2].start


def _format_range(numbers: range) -> str:
    if len(numbers) == 1:
        return str(numbers[0])
    step = f":{numbers.step}" if numbers.step > 1 else ""
    return f"{numbers[0]}-{numbers[-1]}{step}"
