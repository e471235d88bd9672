"""Reads the `# @` statements of a job command file, and the steps that they make."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scheduler.notation.scripts import BLANKS

PREFIX = "# @"
QUEUE = "queue"
NOT_INHERITED = ("step_name", "dependency")
# Without its =, one of these is a mistake. Any other word begins a comment, as in `# @author`.
COMMON = frozenset(
    {"account_no", "class", "environment", "executable", "initialdir", "job_name", "job_type"}
    | {"node", "node_resources", "resources", "tasks_per_node", "total_tasks", "wall_clock_limit"}
)

_STATEMENT = re.compile(r"\s*#\s*@\s*(([A-Za-z][\w.]*)(.*))", re.DOTALL)
_CONTINUATION = re.compile(r"\s*#?\s*@?")


@dataclass(frozen=True)
class Statement:
    line: int
    text: str  # as written after the @, on one line
    keyword: str  # in lower case
    value: str | None  # None if there is no =
    swallowed_line: int | None = None  # a continued line that looks like a statement of its own


@dataclass(frozen=True)
class Step:
    statements: Sequence[Statement]  # its own, without the queue statement
    settings: Mapping[str, str]  # with those that it inherits


def read_statements(lines: Sequence[str]) -> Iterator[Statement]:
    """Yield the statements of the whole file, as llsubmit does not stop at the first command."""
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        match = _STATEMENT.match(line)
        if not match:
            continue
        keyword, rest = match[2].lower(), match[3].strip()
        is_queue = keyword == QUEUE and rest[:1] in ("", "#")
        if not (is_queue or rest.startswith("=") or keyword in COMMON):
            continue
        text, swallowed = match[1].rstrip(BLANKS), None
        while text.endswith("\\"):
            at, following = next(numbered, (0, ""))
            if _STATEMENT.match(following):
                swallowed = swallowed or at
            more = _CONTINUATION.sub("", following, count=1)
            text = f"{text[:-1].rstrip(BLANKS)} {more.strip(BLANKS)}".rstrip(BLANKS)
        value = text.partition("=")[2].strip(BLANKS) if rest.startswith("=") else None
        yield Statement(number, text, keyword, value, swallowed)


def ends_step(statement: Statement) -> bool:
    return statement.keyword == QUEUE and statement.value is None


def steps_of(statements: Sequence[Statement]) -> list[Step]:
    """Group the statements into steps.

    A file without a queue statement is one step. What follows the last queue statement is ignored.
    """
    groups: list[list[Statement]] = [[]]
    for statement in statements:
        if ends_step(statement):
            groups.append([])
        else:
            groups[-1].append(statement)
    steps = []
    inherited: dict[str, str] = {}
    for group in groups[:-1] or groups:
        own = {each.keyword: each.value for each in group if each.value is not None}
        steps.append(Step(group, inherited | own))
        inherited |= {key: value for key, value in own.items() if key not in NOT_INHERITED}
    return steps
