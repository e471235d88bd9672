"""Options that sbatch does not know or will misread, and what was probably meant."""

import re
from difflib import get_close_matches

from scheduler.model.requests import ScriptWarning
from scheduler.notation.typos import is_typo
from scheduler.sbatch.options import NAMES, Option

# Added by plugins that many sites have.
_OF_PLUGINS = re.compile(r"(no-)?container-|singularity-|apptainer-|x11$|gpu_cmode$|module$")
_FROM_HABIT = {
    "cores": "cpus-per-task",
    "jobname": "job-name",
    "memory": "mem",
    "name": "job-name",
    "project": "account",
    "queue": "partition",
    "walltime": "time",
}


def warning_for(option: Option, line: str) -> ScriptWarning | None:
    """A site's plugins add options, so only a slip of the fingers is ever mended."""
    written = re.split("[= ]", option.text)[0]
    if option.is_known and len(written) == 2 and option.text[2:3] == "=":
        meant = f"{written} {option.text[3:]}"
        message = f"After {written}, the = is read as part of the value. Write {meant}."
        mended, count = re.subn(rf"(?<!\S){written}=", f"{written} ", line)
        return ScriptWarning(option.line, message, mended if count == 1 else None)
    if option.name in ("output", "error") and option.value.endswith("/"):
        name = f"{option.value}%j.{option.name[:3]}"
        message = f"--{option.name} needs the name of a file, not of a directory. Write {name}."
        is_plain = line.count(option.value) == 1
        return ScriptWarning(
            option.line, message, line.replace(option.value, name) if is_plain else None
        )
    if option.is_known:
        if written[1:] not in NAMES:
            return None
        message = f"{written} is read as {written[:2]} with a value. Write -{written}."
        return ScriptWarning(option.line, message, _mended(line, written, written[1:]))
    if _OF_PLUGINS.match(option.name) or not option.name.isascii():
        return None

    plain = option.name.lower().replace("_", "-").strip("-")
    slips = [plain] if plain in NAMES else [name for name in NAMES if _is_slip(plain, name)]
    likely = [_FROM_HABIT[plain]] if plain in _FROM_HABIT else sorted(slips)
    likely = likely or get_close_matches(plain, NAMES, n=1, cutoff=0.75)
    message = f"sbatch has no option {written}, unless this site has added it."
    if likely:
        message += f" Did you mean --{likely[0]}?"
    is_certain = len(slips) == 1 and slips == likely
    fixed = _mended(line, written, slips[0]) if is_certain else None
    return ScriptWarning(option.line, message, fixed, foretells_refusal=True)


def _is_slip(written: str, name: str) -> bool:
    """Two neighbours swapped or, in a long name, one letter too many, too few or wrong."""
    return is_typo(written, name) and (len(name) >= 5 or sorted(written) == sorted(name))


def _mended(line: str, written: str, name: str) -> str | None:
    mended, count = re.subn(rf"(?<!\S){re.escape(written)}(?![^=\s])", f"--{name}", line)
    return mended if count == 1 else None
