"""What a step was submitted with. All its options are in its script."""

import glob
import posixpath
import re

from scheduler.adapters.loadleveler.replies import field
from scheduler.model.reports import Origin
from scheduler.model.requests import PRIVATE_NAME, Stream, distinct_logs

_EXECUTABLE = re.compile(r"^ *Executable *: *(\S.*)", re.MULTILINE)  # of a parallel step
_AMENDED_COPY = re.compile(rf"(/{re.escape(PRIVATE_NAME)}/llsubmit-\w+/)job\.cmd$")


def read(section: str) -> Origin:
    directory = field(section, "Initial Working Dir")

    def absolute(name: str) -> str:
        path = posixpath.normpath(posixpath.join(directory, name))
        return path if name and path.startswith("/") and path != "/dev/null" else ""

    executable = _EXECUTABLE.search(section)
    script = field(section, "Cmd") or (executable[1].strip() if executable else "")
    logs = []
    for stream, key in (Stream.OUTPUT, "Out"), (Stream.ERRORS, "Err"):
        if path := absolute(field(section, key)):
            logs.append((stream, glob.escape(path)))
    return Origin(
        directory=absolute("."),
        script=_AMENDED_COPY.sub(r"\1script", absolute(script)),
        logs=distinct_logs(logs),
    )
