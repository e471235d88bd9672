"""The operation that fills in a site's patterns for places and roots, such as /project/$GROUP."""

import grp
import os
import pwd
import re
from contextlib import suppress
from typing import Iterator, Tuple

from scheduler.file_agent.remote import wire
from scheduler.file_agent.remote.wire import Message


def main(request: Message) -> None:
    wire.serve(request, expand)


def expand(request: Message) -> Message:
    """Return the directories that each of the `patterns` stands for, and that the user has."""
    found = []
    for pattern in request["patterns"]:
        for path, group in _filled_in(pattern):
            if os.access(path, os.X_OK) and os.path.isdir(path):
                real = os.path.realpath(path)
                found.append({"pattern": pattern, "path": path, "real": real, "group": group})
    return {"found": found}


def _filled_in(pattern: str) -> Iterator[Tuple[str, str]]:
    path = _with(os.path.expanduser(pattern), "USER", pwd.getpwuid(os.getuid()).pw_name)
    if _with(path, "GROUP", "") == path:
        yield os.path.normpath(path), ""
        return
    for gid in sorted({os.getgid(), *os.getgroups()}):
        with suppress(KeyError):
            group = grp.getgrgid(gid).gr_name
            yield os.path.normpath(_with(path, "GROUP", group)), group


def _with(pattern: str, name: str, value: str) -> str:
    return re.sub(rf"\$({name}|\{{{name}\}})", lambda _: value, pattern)
