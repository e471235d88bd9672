"""Reads the ClassAds that HTCondor's programs print with -json, and knows how they fail."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import Facts

LAST_MOMENT = 2**35  # seconds since the epoch, in about a thousand years
ERRORS = ErrorPatterns(
    lost_in_transit=re.compile(
        r"Failed to commit job submission(?![^\n]*\s+ERROR)|timed out|Read failure|CEDAR:600[2-9]"
    ),
    failed_query=re.compile(r"Failed to fetch|^(?:ERROR|Error)\b|SECMAN:|CEDAR:", re.MULTILINE),
)

_LIST_START = re.compile(r"^\[\s*?(?:$|\])", re.MULTILINE)
# Strings have their line ends escaped, and no comma within an ad has a line to itself.
_BETWEEN_ADS = re.compile(r"\n,\n")
# condor_history prints this in the middle of its list, as after the spool's disk was full.
_SKIPPED_AD = re.compile(r"^\t\*\*\* Warning: Bad history file.*\n", re.MULTILINE)
_EXPRESSION = re.compile(r"/Expr\((.*)\)/", re.DOTALL)
_IDENTITY = re.compile(r'"(?:ClusterId|ProcId)": *[0-9]+')
_DECODER = json.JSONDecoder(strict=False)


class Ad:
    """One ClassAd. An attribute has no value if it is absent, of another type or an expression."""

    __slots__ = ("_by_lower_name", "_values")

    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values
        # Names ignore case, and come back as whoever first set them spelled them.
        self._by_lower_name = {name.lower(): value for name, value in values.items()}

    def has(self, name: str) -> bool:
        """Tell whether the attribute is there, with any value or as an expression."""
        return self._by_lower_name.get(name.lower()) is not None

    def text(self, *names: str) -> str:
        """Return the text of the first of these attributes that has any."""
        for name in names:
            value = self._by_lower_name.get(name.lower())
            if value and isinstance(value, str) and not value.startswith("/Expr("):
                return _storable(value)
        return ""

    def number(self, *names: str) -> float | None:
        for name in names:
            value = self._by_lower_name.get(name.lower())
            if value is not None and isinstance(value, (int, float)) and abs(value) < 2**40:
                return value
        return None

    def integer(self, *names: str) -> int | None:
        value = self.number(*names)
        return None if value is None else int(value)

    def amount(self, *names: str, unit: int = 1) -> int | None:
        value = self.number(*names)
        return None if value is None or value < 0 else int(value * unit)

    def time(self, *names: str) -> datetime | None:
        for name in names:
            if 0 < (seconds := self.integer(name) or 0) < LAST_MOMENT:
                return datetime.fromtimestamp(seconds, UTC)
        return None

    def attributes(self) -> Facts:
        names = sorted(self._values, key=str.lower)
        return tuple((_storable(name), _storable(_shown(self._values[name]))) for name in names)


@dataclass(frozen=True)
class Ads:
    readable: tuple[Ad, ...] = ()
    unreadable: tuple[str, ...] = ()


def read_ads(reply: Reply) -> Ads:
    if reply.exit_code != 0 or ERRORS.failed_query.search(reply.error_text):
        raise Unreachable(error_message(reply))
    text = _SKIPPED_AD.sub("", reply.text).rstrip()
    if not text:  # this is how condor_q and condor_status say that nothing matches
        return Ads()
    start = _LIST_START.search(text)
    body = text[start.start() + 1 :] if start else ""
    if body.strip() != "]" and not body.endswith("\n]"):
        raise Unreachable(f"HTCondor's answer was cut off or is no list: {text[-200:]}")
    readable: list[Ad] = []
    unreadable = []
    for entry in filter(None, map(str.strip, _BETWEEN_ADS.split(body[:-1]))):
        try:  # as a list, in case a version puts its commas elsewhere
            found = _DECODER.decode(f"[{entry}]")
        except (ValueError, RecursionError):
            found = None
        if found and all(isinstance(values, dict) for values in found):
            readable += map(Ad, found)
        else:  # the rest of it may change from poll to poll
            unreadable.append(", ".join(_IDENTITY.findall(entry)) or entry[:200])
    return Ads(tuple(readable), tuple(unreadable))


def has_only_other_text(reply: Reply) -> bool:
    """Tell whether the reply has text but no list, such as a banner before an empty answer."""
    return (
        reply.exit_code == 0 and bool(reply.stdout.strip()) and not _LIST_START.search(reply.text)
    )


def error_message(reply: Reply) -> str:
    """Return the program's words for a failure, made fit for a user.

    Where there is no schedd, the programs say only “(null)”, and some add a page of advice.
    """
    words = reply.complaint.partition("Extra Info:")[0].strip() or reply.complaint
    return words.replace("(null)", "The condor_schedd was not found. It may not be running.")


def _shown(value: object) -> str:
    if isinstance(value, str):
        return match[1] if (match := _EXPRESSION.fullmatch(value)) else value
    return "undefined" if value is None else json.dumps(value, ensure_ascii=False)


def _storable(text: str) -> str:
    return text if text.isprintable() else text.encode(errors="replace").decode().replace("\0", "")
