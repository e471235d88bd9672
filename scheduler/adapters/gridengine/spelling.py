"""The options that qsub has, and the warning for one that it does not have."""

import re

from scheduler.model.requests import ScriptWarning
from scheduler.notation.spelling import Vocabulary, replace_once, with_suggestion

# These are Son of Grid Engine's options, and then those that Univa has added.
_NAMES = """
    @ a A ac ar b binding c C ckpt clear cwd dc display dl e h hard he help hold_jid hold_jid_ad i
    inherit j js jsv l m M masterq N noshell nostdin notify now o ot p P pe pty q r R S sc shell
    soft sync t tc terse v V verbose verify w wd
    adds bgio clearp clears hgrp jc masterl mbind mods par petask rdi rou si suspend_remote tcon
    umask xd xd_run_as_image_user xdv
"""
OPTIONS = Vocabulary(
    names=frozenset(f"-{name}" for name in _NAMES.split()),
    likely=0.7,
    ignored_characters="-_",
    is_case_sensitive=True,
)
_OPTION_LIKE = re.compile(r"--?[A-Za-z][\w-]*")


def is_unknown(word: str) -> bool:
    return bool(_OPTION_LIKE.fullmatch(word)) and word not in OPTIONS.names


def warning(number: int, line: str, word: str) -> ScriptWarning:
    """Warn of an unknown option, and correct it if only dashes, underscores or case are wrong."""
    meant = OPTIONS.suggest(f"-{word.lstrip('-')}")
    message = with_suggestion(f"qsub has no option {word}.", " or ".join(meant.names))
    if not meant.is_certain or line.count(word) != 1:
        return ScriptWarning(number, message)
    place = rf"(?<![^\s$]){re.escape(word)}(?!\S)"
    return ScriptWarning(number, message, replace_once(place, meant.name, line))
