"""Reads the syntax of a submit file: commands, `queue` statements and macros."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scheduler.notation.scripts import BLANKS, lines_of

QUEUE = "queue"
MAX_EXPANSIONS = 200  # macros may refer to each other in a circle

_COMMAND = re.compile(r"([+\w.\u200b\u2060\ufeff-]+)\s*(@?)=(.*)", re.DOTALL)
_QUEUE = re.compile(r"queue(?:\s+(?![\s=])(.*))?", re.IGNORECASE | re.DOTALL)
_ITEMS = re.compile(r"(?<![^\s,])(?:in|from|matching)(?![^\s(\[])", re.IGNORECASE)
_MACRO = re.compile(r"\$(\$?\w*)\(((?:[^()]|\([^()]*\))*)\)")


@dataclass(frozen=True)
class Statement:
    line: int
    last_line: int
    text: str
    name: str  # in lower case, with + for MY.; empty for what is neither a command nor `queue`
    value: str

    @property
    def is_queue(self) -> bool:
        return self.name == QUEUE


def statements(text: str) -> list[Statement]:
    found = []
    lines = iter(enumerate(lines_of(text), start=1))
    for first, line in lines:
        line, last = line.strip(BLANKS), first
        if not line or line.startswith("#"):
            continue
        while line.endswith("\\"):
            more = (each for each in lines if not each[1].lstrip().startswith("#"))
            last, rest = next(more, (last, ""))
            line = line[:-1] + rest.strip(BLANKS)
        name = value = ""
        if queue := _QUEUE.fullmatch(line):
            name, value = QUEUE, queue[1] or ""
            if value.count("(") > value.count(")"):
                last, _ = _block(lines, ")", last)
        elif (command := _COMMAND.fullmatch(line)) and command[1].lower() != QUEUE:
            name, value = canonical(command[1]), command[3].strip(BLANKS)
            if command[2]:
                last, value = _block(lines, f"@{value}", last)
        found.append(Statement(first, last, line, name, value))
    return found


def is_submit_file(text: str) -> bool:
    """Tell whether the text is a submit file. Any other text is taken for a script."""
    first_line = lines_of(text[:500])[0]
    if first_line.startswith("#!"):
        return "condor_submit" in first_line
    return any(each.name in (QUEUE, "executable", "universe") for each in statements(text))


def canonical(name: str) -> str:
    return re.sub(r"^my\.", "+", name.lower())


def at_each_queue(
    found: Iterable[Statement], appended: Sequence[Statement] = ()
) -> Iterator[tuple[Statement, dict[str, str]]]:
    """Yield each `queue` with the values in force there. Both sides of an `if` are taken."""
    values: dict[str, str] = {}
    for statement in found:
        for each in appended if statement.is_queue else (statement,):
            earlier = values.get(each.name, "")
            own_name = re.compile(rf"\$\({re.escape(each.name)}\)", re.IGNORECASE)
            values[each.name] = earlier.join(own_name.split(each.value, maxsplit=1))
        if statement.is_queue:
            yield statement, dict(values)


def queue_variables(queue: Statement) -> list[str]:
    """Return the variables that the statement sets for each item. A plain count has none."""
    if not (keyword := _ITEMS.search(queue.value)):
        return []
    head = _MACRO.sub("", queue.value[: keyword.start()])
    return re.findall(r"\b[a-z_][\w.]*", head.lower()) or ["item"]


def queue_count(queue: Statement, values: Mapping[str, str]) -> int | None:
    """Return the statement's count, or None if it is not a plain number."""
    count = expand(queue.value, values).strip() or "1"
    return int(count) if re.fullmatch(r"[0-9]{1,9}", count) else None


def expand(
    text: str,
    values: Mapping[str, str],
    unknown: Callable[[str], str | None] = lambda name: None,
    computed: str = "$(?)",
) -> str:
    """Fill in macros. Functions such as $ENV(HOME) give `computed`.

    `unknown` may give a value for a name that has none. Failing that it is empty, or its default.
    """
    budget = MAX_EXPANSIONS

    def value_of(macro: re.Match[str]) -> str:
        nonlocal budget
        budget -= 1
        if macro[1] or budget < 0:
            return computed
        name, _, default = macro[2].partition(":")
        name = canonical(name)
        if name == "dollar":
            return "$"
        if name not in values and (given := unknown(name)) is not None:
            return given
        return _MACRO.sub(value_of, values.get(name) or default)

    return _MACRO.sub(value_of, text)


def _block(lines: Iterator[tuple[int, str]], end: str, last: int) -> tuple[int, str]:
    body = []
    for number, line in lines:
        last = number
        if line.strip().startswith(end):
            break
        body.append(line)
    return last, "\n".join(body)
