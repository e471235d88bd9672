"""Reads and writes dates and durations in the forms that several schedulers share."""

from datetime import UTC, datetime

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def utc_time(
    year: int, month: str, day: int, hour: int, minute: int, second: int
) -> datetime | None:
    """Return the time, or None if there is no such time. The month is named as in the C locale."""
    try:
        return datetime(year, MONTHS.index(month) + 1, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None


def write_duration(seconds: int) -> str:
    """Spell a duration as HH:MM:SS, with as many hours as it takes."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
