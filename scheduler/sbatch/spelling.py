"""Warns of options that sbatch does not know or will misread, and suggests what was meant."""

import re

from scheduler.model.requests import ScriptWarning
from scheduler.notation.spelling import Vocabulary, replace_once, with_suggestion
from scheduler.notation.typos import is_typo
from scheduler.sbatch.options import NAMES, Option

# Plugins that many sites have add these options.
_OF_PLUGINS = re.compile(r"(no-)?container-|singularity-|apptainer-|x11$|gpu_cmode$|module$")
OPTIONS = Vocabulary(
    names=NAMES,
    synonyms={
        "cores": "cpus-per-task",
        "jobname": "job-name",
        "memory": "mem",
        "name": "job-name",
        "project": "account",
        "queue": "partition",
        "walltime": "time",
    },
    likely=0.75,
)


def warning_for(option: Option, line: str) -> ScriptWarning | None:
    """Return the warning for an option, or None if nothing is wrong with it.

    A site's plugins may add options, so an unknown one is corrected only if it is a typing slip.
    """
    written = re.split("[= ]", option.text)[0]
    if option.is_known and len(written) == 2 and option.text[2:3] == "=":
        meant = f"{written} {option.text[3:]}"
        message = f"After {written}, the = is read as part of the value. Write {meant}."
        corrected = replace_once(rf"(?<!\S){written}=", f"{written} ", line)
        return ScriptWarning(option.line, message, corrected)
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
        return ScriptWarning(option.line, message, _corrected(line, written, written[1:]))
    if _OF_PLUGINS.match(option.name) or not option.name.isascii():
        return None

    plain = option.name.lower().replace("_", "-").strip("-")
    slips = [plain] if plain in NAMES else [name for name in NAMES if _is_slip(plain, name)]
    meant = min(slips) if slips and plain not in OPTIONS.synonyms else OPTIONS.suggest(plain).name
    message = with_suggestion(
        f"sbatch has no option {written}, unless this site has added it.", meant and f"--{meant}"
    )
    corrected = _corrected(line, written, meant) if slips == [meant] else None
    return ScriptWarning(option.line, message, corrected, foretells_refusal=True)


def _is_slip(written: str, name: str) -> bool:
    """Tell whether two neighbours are swapped or, in a long name, one letter is off."""
    return is_typo(written, name) and (len(name) >= 5 or sorted(written) == sorted(name))


def _corrected(line: str, written: str, name: str) -> str | None:
    return replace_once(rf"(?<!\S){re.escape(written)}(?![^=\s])", f"--{name}", line)
