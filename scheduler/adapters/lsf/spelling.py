"""The options that bsub has, and the warning for one that it does not have."""

import re

from scheduler.model.requests import ScriptWarning
from scheduler.notation.spelling import Vocabulary, replace_once, with_suggestion

# With these options, bsub does not return until the job has ended.
BLOCKING = frozenset({"-K", "-I", "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX"})
WITHOUT_VALUE = BLOCKING | {
    *("-B", "-H", "-N", "-Ne", "-r", "-rn", "-x", "-ul", "-ar", "-tty", "-hl", "-Zs", "-XF", "-ti")
}
WITH_VALUE = frozenset(
    {f"-{letter}" for letter in "abCcDEeFfGgiJkLMmnoPpQqRSsTtUuvWw"}
    | {"-alloc_flags", "-app", "-clusters", "-cn_cu", "-cn_mem", "-core_isolation", "-csm", "-cwd"}
    | {"-data", "-datachk", "-datagrp", "-env", "-eo", "-Ep", "-eptl", "-ext", "-extsched", "-freq"}
    | {"-gpu", "-hostfile", "-is", "-Jd", "-jobaff", "-jsdl", "-jsdl_strict", "-jsm", "-json"}
    | {"-ln_mem", "-ln_slots", "-Lp", "-mig", "-network", "-nnodes", "-notify", "-oo", "-outdir"}
    | {"-pack", "-ptl", "-rcacct", "-rnc", "-sla", "-smt", "-sp", "-stage", "-step_cgroup"}
    | {"-wa", "-We", "-wt", "-yaml"}
)
OPTIONS = Vocabulary(
    names=WITH_VALUE | WITHOUT_VALUE,
    synonyms={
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
    },
    likely=0.7,
    allows_misspelt_synonyms=True,
)


def is_unknown(name: str, value: str) -> bool:
    if name in OPTIONS.names or not re.match(r"--?[A-Za-z]", name):
        return False
    return bool(value) or name[:2] not in WITH_VALUE  # otherwise it may be -qshort


def warning(name: str, number: int, line: str) -> ScriptWarning:
    """Warn of an unknown option, and correct it if only a doubled hyphen or case is wrong."""
    written = name.partition("=")[0]
    meant = OPTIONS.suggest(f"-{written.lstrip('-')}")
    message = with_suggestion(f"bsub has no option {written}.", meant.name)
    corrected = replace_once(rf"(?<!\S){re.escape(written)}(?!\S)", meant.name, line)
    return ScriptWarning(number, message, corrected if meant.is_certain else None)
