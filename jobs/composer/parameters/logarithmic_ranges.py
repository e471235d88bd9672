"""Works out ranges such as “1e-5 to 1e-1 log 5” and “1 to 1024 times 2”, in tidy numbers."""

from decimal import Context, Decimal
from itertools import count, islice, takewhile

# Numbers are rounded to this many digits, or to more if two would otherwise be equal.
TIDY_DIGITS = 3
EXACT_DIGITS = 6  # A number with no more digits than this is kept exact, as whole numbers are.
USUAL_BASES = (2, 10)
_WITHOUT_NOISE = Context(prec=20)  # This drops the error that roots and quotients leave.


def by_count(
    start: str, end: str, amount: str | None, *, is_named_count: bool, most: int
) -> list[Decimal]:
    """Return `amount` numbers that are evenly spaced on a logarithmic scale, with both ends.

    `is_named_count` says that a word such as “values” followed the amount.
    """
    first, last = _ends(start, end)
    if amount is None:
        raise ValueError(f"Say how many values the range has, as in {start} to {end} log 5.")
    wanted = Decimal(amount)
    if wanted != wanted.to_integral_value() or wanted < 2:
        raise ValueError(f"After “log” comes the number of values, 2 or more, and not {amount}.")
    if wanted > most:
        raise ValueError(f"That is more than the {most:,} values of a sweep.")
    steps = int(wanted) - 1
    found = _tidy([first * (last / first) ** (Decimal(at) / steps) for at in range(steps + 1)])
    if len(set(found)) < len(found):
        raise ValueError(f"{start} and {end} are too close together for {amount} values.")
    found[0], found[-1] = first, last
    may_be_base = wanted in USUAL_BASES and not is_named_count
    if may_be_base and found != by_factor(start, end, amount, most=most):
        raise ValueError(
            f"“log {amount}” could mean {amount} values or base {amount}. "
            f"Write {start} to {end} log {amount} values, or {start} to {end} times {amount}."
        )
    return found


def by_factor(start: str, end: str, amount: str | None, *, most: int) -> list[Decimal]:
    """Return the numbers from the start towards the end, each a factor from the one before.

    There are at most `most` + 1, so that the caller can tell that there are too many.
    """
    first, last = _ends(start, end)
    if amount is None:
        raise ValueError(f"Give the range a factor, as in {start} to {end} times 2.")
    factor = Decimal(amount)
    if factor <= 0 or factor == 1:
        raise ValueError(f"A range's factor must be above 0 and not 1, so it cannot be {amount}.")
    direction = 1 if (factor > 1) == (last > first) else -1
    low, high = sorted(map(_WITHOUT_NOISE.plus, (first, last)))
    numbers = (first * factor ** (direction * at) for at in count())
    within = takewhile(lambda each: low <= _WITHOUT_NOISE.plus(each) <= high, numbers)
    return [first, *_tidy(list(islice(within, most + 1)))[1:]]


def as_whole_numbers(numbers: list[Decimal]) -> list[Decimal]:
    """Round a range's numbers for a field of whole numbers, and refuse if two become equal."""
    rounded = [each.to_integral_value() for each in numbers]
    if len(set(rounded)) < len(rounded):
        raise ValueError(
            f"Rounded to whole numbers, only {len(set(rounded)):,} of those {len(rounded):,} "
            "values differ. Ask for fewer values, or a wider range."
        )
    return rounded


def _ends(start: str, end: str) -> tuple[Decimal, Decimal]:
    first, last = Decimal(start), Decimal(end)
    if first <= 0 or last <= 0:
        raise ValueError(
            f"A logarithmic range needs ends above 0, and has {start if first <= 0 else end}. "
            "Write the values themselves, such as 1e-5, and not their exponents."
        )
    if first == last:
        raise ValueError(f"Both ends of the range are {start}. Write that number alone.")
    return first, last


def _tidy(numbers: list[Decimal]) -> list[Decimal]:
    exact = [_WITHOUT_NOISE.normalize(each) for each in numbers]
    for digits in range(TIDY_DIGITS, _WITHOUT_NOISE.prec):
        rounded = [each if _is_tidy(each) else Context(prec=digits).plus(each) for each in exact]
        if len(set(rounded)) == len(rounded) and rounded in (
            sorted(rounded),
            sorted(rounded)[::-1],
        ):
            return rounded
    return exact


def _is_tidy(number: Decimal) -> bool:
    digits = len(number.as_tuple().digits)
    is_whole = number == number.to_integral_value() and digits < _WITHOUT_NOISE.prec - 2
    return is_whole or digits <= EXACT_DIGITS
