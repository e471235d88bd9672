"""Ranges on a logarithmic scale give tidy numbers, or a message that names the mistake."""

import re

import pytest

from jobs.composer.parameters.declarations import Kind, Parameter


def values(typed, kind=Kind.NUMBER):
    return " ".join(Parameter(name="x", kind=kind, label="X").values(typed))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1e-5 to 1e-1 log 5", "0.00001 0.0001 0.001 0.01 0.1"),
        ("1e-1..1e-3, LOG 3", "0.1 0.01 0.001"),
        ("1 to 1000 log 7", "1 3.16 10 31.6 100 316 1000"),
        ("1.2345678 to 99 log 3", "1.2345678 11.1 99"),
        ("1 to 1.01 log 4", "1 1.003 1.007 1.01"),
        ("1024 to 4194304 log 4", "1024 16384 262144 4194304"),
        ("1 to 100 log 2 values", "1 100"),
        ("1 to 2 log 2", "1 2"),
        ("1 to 20 times 2", "1 2 4 8 16"),
        ("1-64 x4", "1 4 16 64"),
        ("81 to 1 times 3", "81 27 9 3 1"),
        ("1 to 0.01 times 0.1", "1 0.1 0.01"),
        ("0, 3e-4 to 3e-2 times 10, 1", "0 0.0003 0.003 0.03 1"),
    ],
)
def test_range_gives_tidy_numbers(typed, meant):
    assert values(typed) == meant


def test_field_of_whole_numbers_gets_them_rounded():
    assert values("1 to 1000 log 7", Kind.INTEGER) == "1 3 10 32 100 316 1000"
    with pytest.raises(ValueError, match="only 4 of those 9 values differ"):
        values("1 to 4 log 9", Kind.INTEGER)
    for typed, end in {"1.5 to 100 log 3": "1.5", "1 to 99.5 log 3": "99.5"}.items():
        with pytest.raises(ValueError, match=f"{end} is not a whole number"):
            values(typed, Kind.INTEGER)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("1e-5 to 1e-1 log", "Say how many values"),
        ("1e-5 to 1e-1 log 10", "Write 1e-5 to 1e-1 log 10 values, or 1e-5 to 1e-1 times 10."),
        ("1 to 1024 log2", "could mean 2 values or base 2"),
        ("-5 to -1 log 5", "not their exponents"),
        ("0 to 8 times 2", "needs ends above 0, and has 0"),
        ("1 to 9 log 2.5", "and not 2.5"),
        ("3 to 3 log 4", "Both ends"),
        ("1 to 9 times", "Give the range a factor"),
        ("1 to 9 times 1", "cannot be 1"),
        ("1 to 9 log 1e999", "more than the 1,000 values"),
        ("1 to 1e999 times 1.0001", "more than the 1,000 values"),
        ("1 to 2 times 1.0000000000000000000000000000001", "more than the 1,000 values"),
        ("1 to 1.00000000000000000000000000001 log 5", "too close together"),
    ],
)
def test_mistake_is_named(typed, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        values(typed)
