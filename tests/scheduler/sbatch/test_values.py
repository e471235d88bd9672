from contextlib import suppress

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from scheduler.model.arrays import parse_array
from scheduler.sbatch.values import format_memory, format_time, parse_memory, parse_time

MIB = 1024**2


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5", 300),
        ("5:30", 330),
        ("90:90", 5490),
        ("1:2:3", 3723),
        ("120:00:00", 432_000),
        ("1-", 86_400),
        ("1-2", 93_600),
        ("1-2:3", 93_780),
        ("2-00:00:00", 172_800),
        ("UNLIMITED", None),
        ("infinite", None),
        ("-1", None),
        ("0", None),
    ],
)
def test_time_forms(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    ("text", "size"),
    [("0", 0), ("5", 5 * MIB), ("1500K", 1500 * 1024), ("2g", 2048 * MIB), ("1TB", 1024**4)],
)
def test_memory_forms(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize(
    ("text", "tasks", "limit"),
    [
        ("3", [3], None),
        ("1-3%2", [1, 2, 3], 2),
        ("0-6:3,10", [0, 3, 6, 10], None),
        ("[1-2]", [1, 2], None),
        ("1, 2,", [1, 2], None),
        ("1%0", [1], None),
    ],
)
def test_array_forms(text, tasks, limit):
    spec = parse_array(text)
    assert [task for each in spec.ranges for task in each] == tasks
    assert (spec.count, spec.limit) == (len(tasks), limit)


def test_huge_array_is_counted_without_expanding():
    assert parse_array("1-999999999999,5,2-999999999999:2").count == 999_999_999_999


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *[(parse_time, text) for text in ("", "5m", "1.5", "1:2:3:4", "-5", "٣")],
        *[(parse_memory, text) for text in ("", "1.5G", "1GiB", "1B", "-1")],
        *[(parse_array, text) for text in ("", "3-1", "1-3:0", "1-3%x", "a", "1-" + "9" * 30)],
    ],
)
def test_bad_value_is_quoted_in_the_message(parse, text):
    with pytest.raises(ValueError, match=r"is not|array range|% must") as caught:
        parse(text)
    assert text in str(caught.value)


@seed(1)
@given(st.integers(1, 10**10))
def test_time_round_trip(seconds):
    assert parse_time(format_time(seconds)) == seconds


@seed(2)
@given(st.integers(0, 2**50))
def test_memory_is_rounded_up_to_the_next_megabyte(size):
    assert size <= parse_memory(format_memory(size)) < size + MIB


spans = st.tuples(st.integers(0, 50), st.integers(0, 20))


@seed(3)
@given(st.lists(spans), spans, st.integers(1, 7))
def test_overlapping_tasks_count_once(runs, stepped, step):
    parts = [f"{first}-{first + length}" for first, length in runs]
    spec = parse_array(",".join([*parts, f"{stepped[0]}-{sum(stepped)}:{step}"]))
    assert spec.count == len(set().union(*spec.ranges))


@seed(4)
@given(st.text("0123456789-:,%[]GKb ²") | st.text())
def test_any_text_gives_a_sound_value_or_a_value_error(text):
    with suppress(ValueError):
        assert (parse_time(text) or 1) > 0
    with suppress(ValueError):
        assert parse_memory(text) >= 0
    with suppress(ValueError):
        assert parse_array(text).count > 0
