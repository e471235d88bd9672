"""Where a job's output goes."""

import glob
import posixpath
import re
from collections.abc import Iterator

from scheduler.adapters.gridengine.submission import PATH_VARIABLE, job_name, request_of
from scheduler.requests import LogPattern, Stream, Submission


def log_patterns(submission: Submission, job_id: str, user: str) -> Iterator[LogPattern]:
    given = request_of(submission).given
    name = job_name(submission.name)
    is_array = bool(submission.options.array or "-t" in given)
    variables = {
        "HOME": f"/*/{glob.escape(user)}",
        "USER": glob.escape(user),
        "JOB_ID": job_id,
        "JOB_NAME": name,
        "HOSTNAME": "*",
        "TASK_ID": "*",
    }

    def pattern(path: str) -> str:
        escaped = glob.escape(re.sub(r"^~(?=/|$)", "$HOME", path))
        return PATH_VARIABLE.sub(lambda match: variables[match[1]], escaped)

    directory = posixpath.join(glob.escape(submission.directory), pattern(given.get("-wd", "")))
    streams = {Stream.OUTPUT: "o", Stream.ERRORS: "e"}
    if given.get("-j", "").lower().startswith("y"):
        del streams[Stream.ERRORS]
    seen = {"/dev/null"}
    for stream, letter in streams.items():
        default = f"{name}.{letter}{job_id}{'.*' if is_array else ''}"
        for written in given.get(f"-{letter}", "").split(","):
            path = posixpath.join(directory, pattern(written.rpartition(":")[2]))  # host:path
            # Whether it names a file or a directory is only decided when the job starts.
            places = [] if path.endswith(("/", "/.")) else [path]
            if not posixpath.splitext(path)[1] and path != "/dev/null":
                places.append(posixpath.join(path, default))
            for place in map(posixpath.normpath, places):
                if place not in seen:
                    seen.add(place)
                    yield LogPattern(stream, place)
