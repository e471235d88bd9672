"""Works out the names that PBS Pro gives a job's output files."""

import glob

from scheduler.adapters.pbs.ids import JobId
from scheduler.adapters.pbs.logs import ANY_INDEX, SPOOL_SUFFIXES, JobPaths, without_host
from scheduler.adapters.pbs.script import Values


def log_files(letter: str, values: Values, job: JobId, paths: JobPaths) -> list[str]:
    usual = f"{values['-N']}.{letter}{job.number}" + (f".{ANY_INDEX}" if job.is_array else "")
    keep = values.get("-k", "")
    if letter in keep and "d" not in keep:
        return paths.patterns(paths.home(), "", [usual])
    path, names_host = without_host(values.get(f"-{letter}", ""))
    if not path:
        return paths.patterns(paths.directory, "", [usual])
    # In a directory, a file keeps the name that it had in the spool.
    spooled = f"{job.number}{f'[[]{ANY_INDEX}]' if job.is_array else ''}.*{SPOOL_SUFFIXES[letter]}"
    pattern = glob.escape(path).replace("^array_index^", ANY_INDEX)
    base = paths.home() if names_host and not path.startswith("/") else paths.directory
    return paths.patterns(base, pattern, [spooled, usual])
