import pytest
from hypothesis import given
from hypothesis.strategies import integers

from scheduler.notation import quantities


@pytest.mark.parametrize(
    ("typed", "size"),
    [("4G", 4 << 30), (" 1.5 gb ", 3 << 29), ("512\xa0MiB", 512 << 20), ("10 bytes", 10)],
)
def test_size_is_read(typed, size):
    assert quantities.parse_size(typed) == size


@pytest.mark.parametrize("typed", ["", "4", "1,5G", "-1G", "4 gallons", "٤G", "1e3M"])
def test_unclear_size_is_not_guessed_at(typed):
    with pytest.raises(ValueError, match=r"Add a unit|Write it like"):
        quantities.parse_size(typed)


@pytest.mark.parametrize(
    ("typed", "minutes"),
    [
        ("90m", 90),
        ("1.5 Hours", 90),
        ("1h30m", 90),
        ("1:30:00", 90),
        ("120:00:00", 7200),
        ("2-00:00:00", 2880),
        ("1-12", 2160),
        ("1-00:30", 1470),
    ],
)
def test_duration_is_read(typed, minutes):
    assert quantities.parse_duration(typed) == minutes * 60


@pytest.mark.parametrize("typed", ["", "90", "1:30", "1h30", "1,5h", "-1h", "2 months", "1:75:00"])
def test_unclear_duration_is_not_guessed_at(typed):
    with pytest.raises(ValueError, match=r"Add a unit|Say which|Write it like"):
        quantities.parse_duration(typed)


@pytest.mark.parametrize(
    ("size", "shown"), [(0, "0 B"), (1536, "1.5 KiB"), (12 << 20, "12 MiB"), (1 << 60, "1024 PiB")]
)
def test_size_is_rounded_for_reading(size, shown):
    assert quantities.format_size(size) == shown


@given(integers(1, 1024**5))
def test_what_a_form_shows_is_read_back_exactly(amount):
    assert quantities.parse_size(quantities.format_exact_size(amount)) == amount
    assert quantities.parse_duration(quantities.format_duration(amount)) == amount
