"""Options that bsub does not have, and the ones that were probably meant."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from scheduler.model.requests import ScriptWarning

WITH_VALUE = frozenset(
    {f"-{letter}" for letter in "abCcDEeFfGgiJkLMmnoPpQqRSsTtUuvWw"}
    | {"-alloc_flags", "-app", "-clusters", "-cn_cu", "-cn_mem", "-core_isolation", "-csm", "-cwd"}
    | {"-data", "-datachk", "-datagrp", "-env", "-eo", "-Ep", "-eptl", "-ext", "-extsched", "-freq"}
    | {"-gpu", "-hostfile", "-is", "-Jd", "-jobaff", "-jsdl", "-jsdl_strict", "-jsm", "-json"}
    | {"-ln_mem", "-ln_slots", "-Lp", "-mig", "-network", "-nnodes", "-notify", "-oo", "-outdir"}
    | {"-pack", "-ptl", "-rcacct", "-rnc", "-sla", "-smt", "-sp", "-stage", "-step_cgroup"}
    | {"-wa", "-We", "-wt", "-yaml"}
)
# What other schedulers call them.
SYNONYMS = {
    "-queue": "-q",
    "-partition": "-q",
    "-time": "-W",
    "-walltime": "-W",
    "-name": "-J",
    "-job-name": "-J",
    "-account": "-P",
    "-project": "-P",
    "-output": "-o",
    "-error": "-e",
    "-mem": "-M",
    "-ntasks": "-n",
}


def is_unknown(name: str, value: str) -> bool:
    if name in WITH_VALUE or not re.match(r"--?[A-Za-z]", name):
        return False
    return bool(value) or name[:2] not in WITH_VALUE  # else it may be -qshort


def warning(name: str, number: int, line: str, switches: Collection[str]) -> ScriptWarning:
    """It is mended only if nothing but a doubled hyphen or a letter's case is wrong."""
    known = sorted({*WITH_VALUE, *switches})
    shown = name.partition("=")[0]
    plain = f"-{shown.lstrip('-')}"
    same = [plain] if plain in known else [each for each in known if each.lower() == plain.lower()]
    close = same or get_close_matches(plain.lower(), [*known, *SYNONYMS], n=1, cutoff=0.7)
    message = f"bsub has no option {shown}."
    if not close:
        return ScriptWarning(number, message)
    likely = SYNONYMS.get(close[0], close[0])
    mended, count = re.subn(rf"(?<!\S){re.escape(shown)}(?!\S)", likely, line)
    is_certain = len(same) == count == 1
    return ScriptWarning(
        number, f"{message} Did you mean {likely}?", mended if is_certain else None
    )
