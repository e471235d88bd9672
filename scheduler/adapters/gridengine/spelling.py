"""Options that qsub does not have."""

import difflib
import re

from scheduler.model.requests import ScriptWarning

# Of Son of Grid Engine, and then those that Univa has added.
_NAMES = """
    @ a A ac ar b binding c C ckpt clear cwd dc display dl e h hard he help hold_jid hold_jid_ad i
    inherit j js jsv l m M masterq N noshell nostdin notify now o ot p P pe pty q r R S sc shell
    soft sync t tc terse v V verbose verify w wd
    adds bgio clearp clears hgrp jc masterl mbind mods par petask rdi rou si suspend_remote tcon
    umask xd xd_run_as_image_user xdv
"""
OPTIONS = frozenset(f"-{name}" for name in _NAMES.split())
OPTION_LIKE = re.compile(r"--?[A-Za-z][\w-]*")


def warning(number: int, line: str, word: str) -> ScriptWarning:
    """It is certain what was meant if only dashes, underscores or capitals are wrong."""
    exact = f"-{word.lstrip('-')}"
    same = [exact] if exact in OPTIONS else [it for it in OPTIONS if _bare(it) == _bare(word)]
    likely = same or difflib.get_close_matches(exact, OPTIONS, n=1, cutoff=0.7)
    if not likely:
        return ScriptWarning(number, f"qsub has no option {word}.")
    mended = re.sub(rf"(?<![^\s$]){re.escape(word)}(?!\S)", likely[0], line, count=1)
    is_certain = len(same) == 1 and mended != line and line.count(word) == 1
    return ScriptWarning(
        number,
        f"qsub has no option {word}. Did you mean {' or '.join(sorted(likely))}?",
        mended if is_certain else None,
    )


def _bare(word: str) -> str:
    return re.sub("[-_]", "", word).lower()
