"""Recognises typing mistakes, and the characters that word processors put in typed text."""

import re
from collections.abc import Iterable

DASHES = "\u2010-\u2015\u2212"  # The long dashes, written for use in a regular expression's [].
_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00a0\u2007\u202f", " ")
    | dict.fromkeys("\u200b\u2060\ufeff", "")
)
_LONG_OPTION = re.compile(rf"(?<!\S)[{DASHES}](?=[A-Za-z][A-Za-z{DASHES}-])")


def plain(text: str) -> str:
    """Return the text with each look-alike character replaced by its plain equivalent."""
    return text.translate(_PLAIN)


def plain_with_long_options(text: str) -> str:
    """Do as `plain` does, but replace a long dash before a word with two hyphens."""
    return plain(_LONG_OPTION.sub("--", text))


def is_typo(typed: str, meant: str) -> bool:
    """Tell whether the words differ by at most one wrong, missing, extra or swapped letter.

    Case is ignored.
    """
    typed, meant = typed.lower(), meant.lower()
    pairs = enumerate(zip(typed, meant, strict=False))
    same = next((at for at, (one, other) in pairs if one != other), min(len(typed), len(meant)))
    typed, meant = typed[same:], meant[same:]
    is_swap = typed[:2] == meant[1::-1] and typed[2:] == meant[2:]
    return is_swap or typed[1:] in (meant, meant[1:]) or typed == meant[1:]


def intended_name(typed: str, names: Iterable[str]) -> str:
    """Return the name that `typed` is a typo for, or "" unless there is exactly one."""
    close = [name for name in names if is_typo(typed, name)]
    return close[0] if len(close) == 1 else ""
