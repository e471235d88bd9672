"""Works out the files to which an LSF job writes, given its -o and -e."""

import glob
import posixpath
import re
from dataclasses import dataclass

from scheduler.model.requests import LogPattern, Stream, distinct_logs

ANY_INDEX = "[0-9]*"


@dataclass(frozen=True)
class Names:
    """What LSF puts in a path for %J, %I and %U."""

    submission_id: str
    index: str  # a pattern; 0 outside an array
    user: str

    def fill(self, path: str) -> str:
        values = {"%J": self.submission_id, "%I": self.index, "%U": glob.escape(self.user)}
        return re.sub(r"%[JIU]", lambda match: values[match[0]], glob.escape(path))

    def patterns(self, directory: str, output: str, errors: str) -> tuple[LogPattern, ...]:
        """Return the patterns of the logs. `directory` is a glob pattern already."""
        in_directory = "%J" if self.index == "0" else "%J.%I"
        logs = []
        for stream, name, ending in (Stream.OUTPUT, output, "out"), (Stream.ERRORS, errors, "err"):
            if name.endswith("/"):
                name += f"{in_directory}.{ending}"
            if name and name != "/dev/null":
                path = posixpath.join(directory, self.fill(name))
                logs.append((stream, posixpath.normpath(path)))
        return distinct_logs(logs)
