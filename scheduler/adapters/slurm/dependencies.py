"""Writes Slurm's --dependency, and reads it as squeue prints it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from scheduler.adapters.slurm.values import CACHE_SIZE
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused

WORDS = {After.SUCCESS: "afterok", After.END: "afterany", After.FAILURE: "afternotok"}

_KINDS = {word: after for after, word in WORDS.items()} | {"after": After.START}
# This matches afterok:7_*(unfulfilled), after:8+5 with a delay in minutes, and in old releases
# afterok:7:8.
_CLAUSE = re.compile(r"([a-z]+)((?::[0-9]+(?:_[0-9]+|_\*)?(?:\+[0-9]+)?)+)")
_ID = re.compile(r"[0-9]+(?:_[0-9]+)?")


def expression(dependencies: Sequence[Dependency], own: str) -> str:
    """Return a value for --dependency that keeps `own`, the script's or the arguments' value."""
    if "?" in own:
        raise Refused(
            f"The job already waits for any one of several jobs (--dependency={own}), and Slurm "
            "cannot add to that. Remove either that or the jobs chosen here."
        )
    for each in dependencies:
        if each.after not in WORDS or not _ID.fullmatch(each.id):
            raise Refused(f"Slurm cannot wait for the {each.after} of “{each.id}”.")
    clauses = [own, *(f"{WORDS[each.after]}:{each.id}" for each in dependencies)]
    return ",".join(filter(None, clauses))


@lru_cache(CACHE_SIZE)
def read(text: str) -> tuple[Dependency, ...]:
    kinds = {} if "?" in text else _KINDS  # with ?, any one of the jobs will do, which no kind says
    found = (
        Dependency(kinds.get(word, After.OTHER), each.partition("+")[0].removesuffix("_*"))
        for word, ids in _CLAUSE.findall(text)
        for each in ids[1:].split(":")
    )
    return tuple(dict.fromkeys(found))
