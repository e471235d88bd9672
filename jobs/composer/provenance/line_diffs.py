"""Shows how two texts differ, line by line, in the unified form that git prints."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice

CONTEXT_LINES = 3
MAX_LINES = 1000
MAX_LINE_LENGTH = 1000
# Matching takes time with the product of the lengths. Past this, all lines are shown as replaced.
MAX_PAIRS = 4_000_000
NO_LINE_END = "\\ No line end at the end of the file"


def between(before: str, after: str) -> list[str]:
    """Return the diff's lines, without line ends. A last line says so if more are left out."""
    lines = list(islice(_lines(_split(before), _split(after)), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        lines[-1] = f"\\ Only the first {MAX_LINES:,} lines of the difference are shown"
    return lines


def _split(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _lines(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    if old == new:
        return
    same_start = _count_same(old, new)
    same_end = _count_same(old[same_start:][::-1], new[same_start:][::-1])
    skipped, dropped = (max(each - CONTEXT_LINES, 0) for each in (same_start, same_end))
    old, new = (each[skipped : len(each) - dropped] for each in (old, new))
    groups = (
        SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES)
        if len(old) * len(new) <= MAX_PAIRS
        else [[("replace", 0, len(old), 0, len(new))]]
    )
    for group in groups:
        old_range = _range(group[0][1] + skipped, group[-1][2] + skipped)
        new_range = _range(group[0][3] + skipped, group[-1][4] + skipped)
        yield f"@@ -{old_range} +{new_range} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _marked(" " if tag == "equal" else "-", old[old_start:old_end])
            if tag != "equal":
                yield from _marked("+", new[new_start:new_end])


def _count_same(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        text = line.removesuffix("\n").replace("\r", "␍")
        yield mark + (text if len(text) <= MAX_LINE_LENGTH else f"{text[:MAX_LINE_LENGTH]}…")
        if not line.endswith("\n"):
            yield NO_LINE_END
