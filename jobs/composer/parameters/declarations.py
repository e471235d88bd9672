"""Reads the parameters that a manifest declares, and checks the values that each accepts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

from jobs.clusters.config.yaml_files import EMPTY_VALUES, NO, YES, text_of
from jobs.composer.parameters import number_separators, numbers
from scheduler.model.errors import Refused
from scheduler.workspace.folder import normalize

MAX_PARAMETERS = 30
MAX_CHOICES = 500
MAX_VALUE_LENGTH = 500
MAX_TYPED_LENGTH = 100_000
# Names in capitals belong to the shell and the scheduler. Refusing them keeps a parameter from
# being called PATH or LD_PRELOAD.
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
RESERVED = ("task", "results")
KEYS = ("type", "label", "help", "default", "min", "max", "choices", "optional", "sweep")

# No shell variable can hold a NUL, and some programs take the other characters for a line end.
_NOT_IN_A_LINE = re.compile("[\0\v\f\x1c-\x1e\x85\u2028\u2029\ud800-\udfff]")


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    INTEGER = "integer"
    CHOICE = "choice"
    YES_NO = "yes/no"
    FILE = "file"


@dataclass(frozen=True, kw_only=True)
class Parameter:
    name: str
    kind: Kind
    label: str
    help: str = ""
    default: str = ""  # This is written as a user would type it.
    minimum: Decimal | None = None
    maximum: Decimal | None = None
    choices: tuple[str, ...] = ()
    is_optional: bool = False
    can_sweep: bool = True

    def values(self, typed: str) -> list[str]:
        """Return the values that the typed text stands for, or raise ValueError for a mistake.

        Texts, choices and files are given one to a line.
        """
        if len(typed) > MAX_TYPED_LENGTH:
            raise ValueError(f"That is more than {MAX_TYPED_LENGTH:,} characters.")
        if self.kind is Kind.YES_NO:
            return ["yes" if _is_yes(typed) else "no"]
        if self.kind in (Kind.NUMBER, Kind.INTEGER):
            found = numbers.parse(typed, are_whole=self.kind is Kind.INTEGER)
            return [self._number(each) for each in found]
        return [self._line(each) for each in self.lines(typed)]

    def lines(self, typed: str) -> list[str]:
        """Split typed text into one line for each value.

        A text value keeps its spaces, and may even be a single tab. A blank line counts as a value
        only if it is the only line.
        """
        if self.kind is not Kind.TEXT:
            return lines_in(typed)
        lines = list(filter(None, re.split("[\r\n]", typed)))
        return [line for line in lines if line.strip() or len(lines) == 1]

    def _number(self, number: Decimal) -> str:
        text = numbers.format_number(number)
        if self.kind is Kind.INTEGER and not text.removeprefix("-").isdecimal():
            raise ValueError(f"{text} is not a whole number of up to 20 digits.")
        if self.minimum is not None and number < self.minimum:
            raise ValueError(
                f"{text} is too little. The least is {numbers.format_number(self.minimum)}."
            )
        if self.maximum is not None and number > self.maximum:
            raise ValueError(
                f"{text} is too much. The most is {numbers.format_number(self.maximum)}."
            )
        return text

    def _line(self, text: str) -> str:
        _refuse_unless_plain(text)
        if self.kind is Kind.CHOICE and text not in self.choices:
            raise ValueError(f"“{text[:80]}” is not one of {', '.join(self.choices)}.")
        return _path_in_job(text) if self.kind is Kind.FILE else text

    @property
    def bounds(self) -> str:
        minimum, maximum = (
            x if x is None else numbers.format_number(x) for x in (self.minimum, self.maximum)
        )
        if minimum and maximum:
            return f"From {minimum} to {maximum}"
        return f"At least {minimum}" if minimum else f"At most {maximum}" if maximum else ""


def lines_in(typed: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split("[\r\n]", typed))))


def _refuse_unless_plain(text: str) -> None:
    if len(text) > MAX_VALUE_LENGTH:
        raise ValueError(f"A value has at most {MAX_VALUE_LENGTH} characters.")
    if found := _NOT_IN_A_LINE.search(text):
        raise ValueError(f"A value cannot have the control character U+{ord(found[0]):04X}.")


def _path_in_job(path: str) -> str:
    parts = path.split("/")
    if parts[0] in ("", "~") or ".." in parts:
        raise ValueError(
            f"“{path[:80]}” is outside the job. Upload the file, or give its path within the job."
        )
    try:
        return normalize(path)
    except Refused as problem:
        raise ValueError(str(problem)) from None


def _is_yes(text: str) -> bool:
    if text.lower() not in ("", *YES, *NO):
        raise ValueError(f"“{text[:80]}” is neither yes nor no.")
    return text.lower() in YES


def read(declared: object, where: str) -> tuple[Parameter, ...]:
    """Return the parameters that a manifest declares. `where` names the key in error messages."""
    if not isinstance(declared, dict):
        raise Refused(f"{where} must have indented names, each with lines such as “type: number”.")
    if len(declared) > MAX_PARAMETERS:
        raise Refused(f"{where} has more than {MAX_PARAMETERS} names.")
    for name in declared:
        if not NAME.fullmatch(name) or name in RESERVED:
            raise Refused(
                f"{where}: “{name[:80]}” cannot be a name. It becomes a shell variable, so use up "
                f"to 40 of a to z, 0 to 9 and _, a letter first, and not {' or '.join(RESERVED)}."
            )
    return tuple(_read_one(name, keys, f"{where}.{name}") for name, keys in declared.items())


def _read_one(name: str, keys: object, where: str) -> Parameter:
    keys = {} if keys in EMPTY_VALUES else keys
    if not isinstance(keys, dict):
        raise Refused(f"{where} must have indented lines such as “type: number” and “default: 5”.")
    if unknown := [key for key in keys if key not in KEYS]:
        raise Refused(f"{where}: “{unknown[0][:80]}” is not one of {', '.join(KEYS)}.")

    def text(key: str) -> str:
        return text_of(keys.get(key), f"{where}.{key}")

    def lines(key: str) -> list[str]:
        given = keys[key] if isinstance(keys.get(key), list) else [keys.get(key)]
        return lines_in("\n".join(text_of(each, f"{where}.{key}") for each in given))

    kind = text("type").lower() or (Kind.CHOICE if "choices" in keys else Kind.TEXT)
    if kind not in list(Kind):
        raise Refused(f"{where}.type: “{kind[:80]}” is not one of {', '.join(Kind)}.")
    is_number = kind in (Kind.NUMBER, Kind.INTEGER)
    if not is_number and (text("min") or text("max")):
        raise Refused(f"{where}: min and max need “type: number” or “type: integer”.")
    if (kind == Kind.CHOICE) != (isinstance(keys.get("choices"), list) and bool(lines("choices"))):
        raise Refused(f"{where}: “type: choice” goes with a list such as “choices: [a, b]”.")
    if kind == Kind.CHOICE and "" in keys["choices"]:
        raise Refused(f"{where}: a choice is empty. If it is the word null, put it in quotes.")
    try:
        choices = tuple(dict.fromkeys(lines("choices"))) if kind == Kind.CHOICE else ()
        is_optional = _is_yes(text("optional"))
        default = lines("default") or ([] if is_optional else choices[:1])
        parameter = Parameter(
            name=name,
            kind=Kind(kind),
            label=text("label")[:200] or name.replace("_", " ").capitalize(),
            help=text("help"),
            default=number_separators.default_as_list(", ".join(default))
            if is_number
            else "\n".join(default),
            minimum=_bound(text("min")),
            maximum=_bound(text("max")),
            choices=choices,
            is_optional=is_optional,
            can_sweep=kind != Kind.YES_NO and _is_yes(text("sweep") or "yes"),
        )
        _refuse_if_unusable(parameter)
    except ValueError as problem:
        raise Refused(f"{where}: {problem}") from None
    return parameter


def _bound(text: str) -> Decimal | None:
    found = numbers.parse(text)
    if len(found) > 1:
        raise ValueError("min and max are one number each.")
    if found and abs(found[0].adjusted()) > 300:  # The API returns the bounds as floats.
        raise ValueError("min and max have exponents from -300 to 300.")
    return found[0] if found else None


def _refuse_if_unusable(parameter: Parameter) -> None:
    minimum, maximum = parameter.minimum, parameter.maximum
    if minimum is not None and maximum is not None and minimum > maximum:
        raise ValueError("min is more than max.")
    if len(parameter.choices) > MAX_CHOICES:
        raise ValueError(f"it has more than {MAX_CHOICES} choices.")
    for choice in parameter.choices:
        _refuse_unless_plain(choice)
    try:
        parameter.values(parameter.default)
    except ValueError as problem:
        raise ValueError(f"its default does not fit. {problem}") from None


def as_manifest(parameters: Iterable[Parameter]) -> dict[str, dict[str, Any]]:
    """Return the parameters as a manifest would declare them, in the form that `read` takes."""
    return {each.name: _manifest_keys_of(each) for each in parameters}


def _manifest_keys_of(parameter: Parameter) -> dict[str, Any]:
    keys = {
        "type": parameter.kind.value,
        "label": parameter.label,
        "help": parameter.help,
        "default": parameter.default,
        "min": "" if parameter.minimum is None else numbers.format_number(parameter.minimum),
        "max": "" if parameter.maximum is None else numbers.format_number(parameter.maximum),
        "choices": list(parameter.choices),
        "optional": "yes" if parameter.is_optional else "",
        "sweep": "" if parameter.can_sweep or parameter.kind is Kind.YES_NO else "no",
    }
    return {key: value for key, value in keys.items() if value}
