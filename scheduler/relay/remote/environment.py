"""The variables with which a terminal's shell starts."""

import os
import pwd
import re
import sys
from contextlib import suppress
from typing import Dict, Set

DIRECTORY_VARIABLE = "JOBDECK_DIRECTORY"
DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
# A login sets these before any profile runs. The relay's other variables may come from a ~/.bashrc
# that has been changed since, and the new shell reads that itself.
_OF_A_LOGIN = re.compile(
    r"HOME|USER|LOGNAME|SHELL|MAIL|TZ|TMPDIR|KRB5CCNAME|LANG|LANGUAGE|(LC|SSH|XDG|DBUS)_\w+"
)
PAM_FILES = ("/etc/environment", "/etc/security/pam_env.conf")


def for_new_shell(variables: Dict[str, str], extra_path: str) -> Dict[str, str]:
    by_pam = _names_set_by_pam()
    environment = {
        "PATH": DEFAULT_PATH,
        "SHELL": os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    }
    for name, value in os.environ.items():
        if name in by_pam or _OF_A_LOGIN.fullmatch(name):
            environment[name] = value
    environment.update(variables, TERM="xterm-256color", COLORTERM="truecolor")
    if extra_path:
        environment["PATH"] += ":" + extra_path
    return environment


def _names_set_by_pam() -> Set[str]:
    names: Set[str] = set()
    for path in PAM_FILES:
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            names.update(re.findall(r"(?m)^[ \t]*(?:export )?(\w+)", file.read()))
    return names
