"""Writes `-W depend=afterok:4.head:5.head,afterany:6.head`, and reads the attribute it becomes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from scheduler.adapters.pbs.ids import SYNTAX, is_id, read_id
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused

WORDS = {After.SUCCESS: "afterok", After.END: "afterany", After.FAILURE: "afternotok"}
KINDS = {word: after for after, word in WORDS.items()} | {
    "after": After.START,
    "afterstart": After.START,
    "syncwith": After.OTHER,
}

# The value of an attribute goes on until the comma before the next one's name.
IN_ATTRIBUTES = re.compile(r"(?:^|,)\s*depend\s*=(.*?)(?=,\s*\w+\s*=|$)")
_COLON = re.compile(r"(?<!\\):")  # the one before a server's port is escaped
_TASK_COUNT = re.compile(r"(?<=\[\])\[([0-9]*)\]")


def merged(attributes: Iterable[str], added: Iterable[tuple[str, str]]) -> str:
    """Return one `-W` value with all these dependencies, as a later value replaces the others."""
    ids: dict[str, dict[str, None]] = defaultdict(dict)
    written = [value.strip("\"' ") for each in attributes for value in IN_ATTRIBUTES.findall(each)]
    for word, job_id in (*_pairs(",".join(written)), *added):
        ids[word][job_id] = None
    return "depend=" + ",".join(":".join((word, *each)) for word, each in ids.items())


def word_for(dependency: Dependency) -> str:
    if not is_id(dependency.id):
        raise SYNTAX.error(dependency.id)
    if dependency.after not in WORDS:
        raise Refused("A job can wait only for the success, the failure or the end of another.")
    return WORDS[dependency.after]


@lru_cache(maxsize=4096)
def read(text: str, own_server: str) -> tuple[Dependency, ...]:
    """Return what a job waits for, without the `before` kinds, which name jobs that wait for it."""
    found = []
    for word, operand in _pairs(text):
        named = re.split(r"[@\\]", operand)[0]
        job_id = _TASK_COUNT.sub("", named)
        if not (after := KINDS.get(word.removesuffix("array"))) or not is_id(job_id):
            continue
        if word.endswith("array"):  # Torque counts tasks, and by default wants them all
            count = "".join(_TASK_COUNT.findall(named))
            after = after if count == ("1" if after is After.FAILURE else "") else After.OTHER
        # Here the server may have its full name, unlike in the ids that it lists.
        server = read_id(job_id).server
        if not own_server or server.split(".")[1:2] in ([], own_server.split(".")[1:2]):
            job_id = job_id.removesuffix(server) + own_server
        found.append(Dependency(after, job_id))
    return tuple(dict.fromkeys(found))


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for part in text.split(","):
        word, *operands = _COLON.split(part.strip())
        yield from ((word, each) for each in operands)
