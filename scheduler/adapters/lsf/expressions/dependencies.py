"""Writes dependency expressions for `bsub -w`, and reads them as bjobs repeats them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from scheduler.adapters.lsf import ids
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused

CONDITIONS = {
    After.SUCCESS: "done({0})",
    After.END: "ended({0})",
    # Of an array, exit() needs every task to fail, and numexit() is refused for any other job.
    After.FAILURE: "(exit({0}) || (ended({0}) && !done({0})))",
}
NOTE = (
    "LSF takes only jobs that it still remembers, which is often for an hour after their end. "
    "A job whose condition can no longer be met may wait until you stop it."
)

_FAILURE = re.compile(r"\(exit\(([0-9]+)\)\|\|\(ended\(\1\)&&!done\(\1\)\)\)")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_CONDITION = re.compile(r"(\w+)\(((?:\[[^\]]*\]|[^(),])*)(,[^()]*)?\)|([^()&|!]+)")
_MEANINGS = {
    "done": After.SUCCESS,
    "numdone,*": After.SUCCESS,
    "ended": After.END,
    "numended,*": After.END,
    "exit": After.FAILURE,
    "numexit,>0": After.FAILURE,
    "numexit,>=1": After.FAILURE,
    "started": After.START,
}


def expression(dependencies: Sequence[Dependency], written: Sequence[str]) -> str:
    """Return the value for -w, which repeats the script's own because it replaces them."""
    terms = [f"({each})" for each in written if each]
    for each in dependencies:
        if not ids.SYNTAX.is_submission(each.id):
            raise ids.SYNTAX.error(each.id)
        if each.after not in CONDITIONS:
            raise Refused("A job can only wait for another to succeed, to end or to fail.")
        terms.append(CONDITIONS[each.after].format(each.id))
    return " && ".join(dict.fromkeys(terms))


@lru_cache(maxsize=1024)
def read(text: str) -> tuple[Dependency, ...]:
    """Return the dependencies in an expression, without those on jobs that are given by name."""
    text = _FAILURE.sub(r"exit(\1)", _QUOTED.sub("name", "".join(text.split())))
    # With || or !, no single condition has to hold as it stands.
    is_plain = not re.search(r"\||!(?!=)", text)
    found = []
    for function, job, test, bare in _CONDITION.findall(text):
        job_id = job or bare
        after = _MEANINGS.get(f"{function or 'done'}{test}", After.OTHER)
        if ids.SYNTAX.is_valid(job_id) and ids.first_task(job_id) == job_id:
            found.append(Dependency(after if is_plain else After.OTHER, job_id))
        elif ids.SYNTAX.is_submission(array := ids.submission_of(job_id)):  # 7[1-5], or 7[*]
            found.append(Dependency(After.OTHER, array))
    return tuple(dict.fromkeys(found))
