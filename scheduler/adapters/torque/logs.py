"""Works out the names that Torque gives a job's output files."""

import glob
import posixpath
import re

from scheduler.adapters.pbs.ids import JobId
from scheduler.adapters.pbs.logs import VARIABLE, JobPaths, without_host
from scheduler.adapters.pbs.script import Values


def log_files(letter: str, values: Values, job: JobId, paths: JobPaths) -> list[str]:
    is_array = job.is_array or "-t" in values
    ending = "-[0-9]*" if is_array else ""
    usual = f"{values['-N']}.{letter}{job.number}{ending}"
    if letter in values.get("-k", ""):  # there, a task's index is at the end of the job's name
        return paths.patterns(paths.home(), "", [f"{values['-N']}{ending}.{letter}{job.number}"])
    path, names_host = without_host(values.get(f"-{letter}", ""))
    work_directory = posixpath.join(paths.directory, values.get("-w", ""))
    if not path:
        return paths.patterns(work_directory, "", [usual])

    def expanded(variable: re.Match[str]) -> str:
        """Return the pattern for a variable, which the node takes from the job's environment."""
        match variable[1] or variable[2]:
            case "PBS_JOBID":
                return f"{job.number}[[-]*" if is_array else glob.escape(job.submission_id)
            case "PBS_JOBNAME":
                return values["-N"] + ending
            case "PBS_O_WORKDIR":
                return glob.escape(work_directory)
            case "HOME":
                return glob.escape(paths.home())
        return "*"

    pattern = VARIABLE.sub(expanded, glob.escape(path))
    # qsub itself enters the directory of -d, which moves the relative paths that follow it.
    entered = posixpath.normpath(posixpath.join(paths.directory, values["-d"]))
    bases = [entered] if names_host else dict.fromkeys([paths.directory, entered])
    found = [each for base in bases for each in paths.patterns(base, pattern, [usual], ending)]
    return list(dict.fromkeys(found))
