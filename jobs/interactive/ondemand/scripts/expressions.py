"""Recognises the expressions of Ruby that only name a value, or only compare one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from shlex import quote

MAX_LENGTH = 500


@dataclass(frozen=True)
class Variable:
    """A shell variable that holds what an expression of Ruby gave."""

    name: str
    ruby: str
    can_be_empty: bool = False
    is_integer: bool = False
    is_list: bool = False  # It holds several words, such as arguments or modules.
    is_free_text: bool = False  # A user may have typed one word in it, or several.
    choices: tuple[str, ...] | None = None  # Without these, a user can type any text.
    modifier: str = ""  # This follows the name between the braces, as in ${name:-0}.

    @property
    def expansion(self) -> str:
        return f"${{{self.name}{self.modifier}}}"


# A string is a fixed value. Values are looked up by their expression, such as `context.version`.
Value = Variable | str
Values = Mapping[str, Value]

OF_EVERY_APP: Values = {
    "session.staged_root": Variable("staged_root", "session.staged_root"),
    **{
        f"ENV[{mark}{name}{mark}]": Variable(name, f"ENV['{name}']")
        for name in ("HOME", "USER")
        for mark in "'\""
    },
}

_STRING = r"""(?:"[^"\\]*"|'[^'\\]*')"""
_TEST = re.compile(r"(!?)\s*(\S+)\.(blank|empty|present)\?")
_COMPARISON = re.compile(rf"(\S+?)\s*(==|!=|>=|<=|>|<)\s*({_STRING}|-?[0-9]+)")
_OPERATORS = {"==": "-eq", "!=": "-ne", ">=": "-ge", "<=": "-le", ">": "-gt", "<": "-lt"}


def value_of(code: str, values: Values) -> Value | None:
    """Return the value that the expression names, or None if it does more than that."""
    code = code.strip().removesuffix(".to_s")
    if not code.endswith(".to_i"):
        return values.get(code)
    value = values.get(code.removesuffix(".to_i"))
    if isinstance(value, Variable) and value.is_integer:
        return replace(value, modifier=":-0", can_be_empty=False) if value.can_be_empty else value
    return str(int(value)) if isinstance(value, str) and is_integer(value) else None


def is_integer(text: str) -> bool:
    return bool(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text))


def as_shell_test(code: str, values: Values) -> str | None:
    """Return the shell's form of a condition, or None if it is more than plain comparisons."""
    # The shell gives && no precedence over ||.
    if len(code) > MAX_LENGTH or ("&&" in code and "||" in code):
        return None
    operator = "&&" if "&&" in code else "||"
    tests = [_one_test(each.strip(), values) for each in code.split(operator)]
    return f" {operator} ".join(filter(None, tests)) if all(tests) else None


def _one_test(code: str, values: Values) -> str | None:
    if test := _TEST.fullmatch(code):
        if test[2].endswith(".to_i") or not (word := _word_for(test[2], values)):
            return None
        return f"[ {'-n' if (test[3] == 'present') != bool(test[1]) else '-z'} {word} ]"
    if not ((comparison := _COMPARISON.fullmatch(code)) and "#{" not in code):
        return None
    left, operator, right = comparison.groups()
    # In Ruby no text equals a number, so only like is compared with like.
    if not (word := _word_for(left, values)) or left.endswith(".to_i") != is_integer(right):
        return None
    if is_integer(right):
        return f"[ {word} {_OPERATORS[operator]} {right} ]"
    if operator not in ("==", "!=") or right[0] not in "'\"":
        return None
    return f"[ {word} {operator.replace('==', '=')} {quote(right[1:-1])} ]"


def _word_for(code: str, values: Values) -> str | None:
    value = value_of(code, values)
    if value is None:
        return None
    return f'"{value.expansion}"' if isinstance(value, Variable) else quote(value)
