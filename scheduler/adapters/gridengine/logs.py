"""Works out the files to which a Grid Engine job writes its output."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping

from scheduler.adapters.gridengine.submission import PATH_VARIABLE, job_name, request_of
from scheduler.model.requests import LogPattern, Stream, Submission


def log_patterns(
    submission: Submission, job_id: str, user: str, task: str = "*"
) -> Iterator[LogPattern]:
    given = request_of(submission).given
    known = variables(job_id, job_name(submission.name), user) | {"TASK_ID": task}
    return patterns(
        given,
        directory=posixpath.join(
            glob.escape(submission.directory), _pattern(given.get("-wd", ""), known)
        ),
        is_array=bool(submission.options.array or "-t" in given),
        variables=known,
    )


def variables(job_id: str, name: str, user: str) -> dict[str, str]:
    """Return a glob pattern for each variable that Grid Engine replaces in a path."""
    return {
        "HOME": f"/*/{glob.escape(user)}",
        "USER": glob.escape(user),
        "JOB_ID": job_id,
        "JOB_NAME": glob.escape(name),
        "HOSTNAME": "*",
        "TASK_ID": "*",
    }


def patterns(
    given: Mapping[str, str], *, directory: str, is_array: bool, variables: Mapping[str, str]
) -> Iterator[LogPattern]:
    """Yield the patterns of the logs. `given` has qsub's options, and `directory` is a pattern."""
    streams = {Stream.OUTPUT: "o", Stream.ERRORS: "e"}
    if given.get("-j", "").lower().startswith("y"):
        del streams[Stream.ERRORS]
    seen = {"/dev/null"}
    for stream, letter in streams.items():
        default = _pattern(f"$JOB_NAME.{letter}$JOB_ID{'.$TASK_ID' * is_array}", variables)
        for written in given.get(f"-{letter}", "").split(","):
            without_host = written.rpartition(":")[2]
            path = posixpath.join(directory, _pattern(without_host, variables))
            # Whether it names a file or a directory is only decided when the job starts.
            places = [] if path.endswith(("/", "/.")) else [path]
            if not posixpath.splitext(path)[1] and path != "/dev/null":
                places.append(posixpath.join(path, default))
            for place in map(posixpath.normpath, places):
                if place not in seen:
                    seen.add(place)
                    yield LogPattern(stream, place)


def _pattern(path: str, variables: Mapping[str, str]) -> str:
    escaped = glob.escape(re.sub(r"^~(?=/|$)", "$HOME", path))
    return PATH_VARIABLE.sub(lambda match: variables[match[1]], escaped)
