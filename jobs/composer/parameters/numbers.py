"""Parses numbers as people type them: a single number, a list, or ranges."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from jobs.composer.parameters import logarithmic_ranges
from jobs.composer.parameters.number_separators import refuse_if_ambiguous

MAX_VALUES = 1000  # This is the highest array index that Slurm accepts by default.

_NUMBER = r"[-+]?(?:[0-9]{1,20}(?:\.[0-9]{1,40})?|\.[0-9]{1,40})(?:e[-+]?[0-9]{1,3})?"
# “1 -5” is two numbers, so the hyphen of a range has spaces on both sides or on neither.
_TO = r"(?: ?(?:\.\.\.?|…|to) ?|[-–]| [-–] )"
_SPACING = (
    rf" ?(?:step|by|:) ?(?P<step>{_NUMBER})"
    rf"|,? ?(?P<log>log)(?: ?(?P<count>{_NUMBER})(?P<unit> (?:values|points))?)?"
    rf"|,? ?(?P<times>times|factor|[x×*])(?: ?(?P<factor>{_NUMBER}))?"
)
_ITEM = re.compile(rf"(?P<start>{_NUMBER})(?:{_TO}(?P<end>{_NUMBER})(?:{_SPACING})?)?(?:[ ,;]+|$)")
EXAMPLES = (
    "Write a number with no unit, a list such as 1, 2, 5, "
    "or a range such as 1 to 9 step 2 or 1e-5 to 1e-1 log 5."
)


def parse(typed: str, *, are_whole: bool = False) -> list[Decimal]:
    """Return all the numbers that the text stands for, or raise ValueError for a mistake.

    With `are_whole`, the numbers between the ends of a logarithmic range are rounded.
    """
    typed = typed.replace("\N{MINUS SIGN}", "-")
    refuse_if_ambiguous(typed)
    text = " ".join(typed.lower().split())
    found: list[Decimal] = []
    position = 0
    while position < len(text):
        if not (item := _ITEM.match(text, position)):
            raise ValueError(f"“{text[position:][:40]}” is not a number. {EXAMPLES}")
        position = item.end()
        for number in _numbers_of(item, are_whole):
            if len(found) == MAX_VALUES:
                raise ValueError(f"That is more than the {MAX_VALUES:,} values of a sweep.")
            found.append(number)
    return found


def _numbers_of(item: re.Match[str], are_whole: bool) -> Iterable[Decimal]:
    start, end = item["start"], item["end"]
    if item["log"]:
        found = logarithmic_ranges.by_count(
            start, end, item["count"], is_named_count=bool(item["unit"]), most=MAX_VALUES
        )
    elif item["times"]:
        found = logarithmic_ranges.by_factor(start, end, item["factor"], most=MAX_VALUES)
    else:
        return _range(start, end, item["step"]) if end else [Decimal(start)]
    if not are_whole or len(found) > MAX_VALUES:
        return found
    if odd := [each for each in (start, end) if not is_whole(Decimal(each))]:
        raise ValueError(f"{odd[0]} is not a whole number.")
    return logarithmic_ranges.as_whole_numbers(found)


def _range(start: str, end: str, stride: str | None) -> Iterator[Decimal]:
    first, last = Decimal(start), Decimal(end)
    if stride is None and not (is_whole(first) and is_whole(last)):
        raise ValueError(f"Give the range a step, as in {start} to {end} step 0.1.")
    step = abs(Decimal(stride or 1))
    if not step:
        raise ValueError("A range's step cannot be 0.")
    for steps in range(min(int(abs(last - first) / step), MAX_VALUES) + 1):
        yield first + steps * step.copy_sign(last - first)


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def format_number(number: Decimal) -> str:
    """Return the number's shortest plain form.

    It never has a leading zero, because a shell would then read it as octal.
    """
    shortest = number.normalize() + 0  # Adding 0 turns -0 into 0.
    return f"{shortest:f}" if -7 < shortest.adjusted() < 20 else f"{shortest.normalize():e}"
