"""Holds the start and the error handling that both transports' file scripts share."""

import errno

from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.transports.files import file_error

# -p ignores BASH_ENV and exported functions, which may redefine rm or cp.
BASH = "bash --norc -p -s"
PRELUDE = """
export LC_ALL=C PATH=/usr/bin:/bin:$PATH
fail() { echo "jobdeck: $1" >&2; exit 1; }
"""

# These are Linux's messages. This machine's `os.strerror` may give others.
ERROR_NUMBERS = {
    "No space left on device": errno.ENOSPC,
    "Disk quota exceeded": errno.EDQUOT,
    "No such file or directory": errno.ENOENT,
    "File exists": errno.EEXIST,
    "Permission denied": errno.EACCES,
    "Operation not permitted": errno.EPERM,
    "Read-only file system": errno.EROFS,
    "Is a directory": errno.EISDIR,
    "Not a directory": errno.ENOTDIR,
    "File name too long": errno.ENAMETOOLONG,
    "Too many levels of symbolic links": errno.ELOOP,
    "Invalid argument": errno.EINVAL,
    "Text file busy": errno.ETXTBSY,
}


def failure(reply: Reply, path: str) -> Refused:
    """Return the error to raise for a file script that has failed at `path`."""
    for line in reply.error_text.splitlines():
        if number := ERROR_NUMBERS.get(line.rpartition(": ")[2]):
            return file_error(number, path)
    return Refused(reply.complaint)
