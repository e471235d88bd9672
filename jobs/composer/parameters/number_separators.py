"""Detects typed digits such as 1,000 or 1 000, which could be one number or a list of several."""

import re

_GROUP = "[1-9][0-9]{0,2}"
_MARKS = ", '\N{RIGHT SINGLE QUOTATION MARK}_"
# Each pattern matches a whole sequence of digit groups, so 5,10,100,200 counts as a list although
# it ends like a number.
_FORMS = [
    *(
        rf"(?<![0-9]{mark}){_GROUP}(?:{mark}[0-9]{{3}})+(?:\.[0-9]+)?(?![.{mark}]?[0-9])"
        for mark in _MARKS
    ),
    rf"(?<![0-9],){_GROUP}\.[0-9]{{3}}(?:(?:\.[0-9]{{3}})*,[0-9]+|(?:\.[0-9]{{3}})+)(?![.,]?[0-9])",
]
_SIGN = "(?:(?<![^ ,;])-)?"  # A hyphen after a digit makes a range, and is not a sign.
_NOT_IN_A_NUMBER = r"(?:(?<![0-9.])|(?<=\.\.))(?<![0-9]e)(?<![0-9]e[-+])"
_THOUSANDS = re.compile(f"{_NOT_IN_A_NUMBER}{_SIGN}(?:{'|'.join(_FORMS)})")
_PAIR = re.compile(
    rf"(?<![0-9.,]){_SIGN}[0-9]+,[0-9]+(?![0-9]|[.,][0-9])"
    r"|(?<![0-9.,])[0-9]{1,3},[0-9]{3}\.[0-9]+"
    r"|(?<![0-9])[0-9]+[, ]0[0-9]{2}(?![0-9])"
)


def refuse_if_ambiguous(typed: str) -> None:
    """Raise a ValueError that shows how to write each meaning, if the text has two."""
    text = _with_plain_spaces(typed)
    if not (found := _THOUSANDS.search(text) or _PAIR.search(text)):
        return
    written = found[0]
    parts = re.split("[, ]" if re.search("[, ]", written) else f"[.{_MARKS}]", written)
    raise ValueError(
        f"“{written[:40]}” could be one number or {'two' if len(parts) == 2 else 'several'}. "
        f"For one number, write {_as_one_number(written)[:60]}. "
        f"For a list, write {', '.join(parts)[:60]}."
    )


def default_as_list(default: str) -> str:
    """Rewrite a template's default such as 100,200,300 so that it is read as a list.

    Nobody can be asked what a default means, and Save as Template has written lists in this form.
    """
    text = _with_plain_spaces(default)
    if _THOUSANDS.search(text) and not _PAIR.search(text):
        return re.sub(r"(?<=[0-9])(?:,|\s+)(?=[0-9])", ", ", default)
    return default


def _with_plain_spaces(typed: str) -> str:
    """Return the text in lower case with single spaces, and with “;” for line ends and tabs.

    No number contains a line end or a tab, so those always separate the items of a list.
    """
    return " ".join(re.sub("[\r\n\t]", ";", typed.lower()).split())


def _as_one_number(written: str) -> str:
    if re.fullmatch("-?[0-9]+,[0-9]+", written):
        decimal, whole = written.replace(",", "."), written.replace(",", "")
        return f"{whole} or {decimal}" if _THOUSANDS.fullmatch(written) else decimal
    if re.match(r"-?[0-9]+\.", written):
        return written.replace(".", "").replace(",", ".")
    return re.sub(f"[{_MARKS}]", "", written)
