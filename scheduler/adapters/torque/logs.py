"""The names that Torque gives a job's output files."""

import glob
import posixpath
import re

from scheduler.adapters.pbs.ids import JobId
from scheduler.adapters.pbs.logs import VARIABLE, Places, without_host
from scheduler.adapters.pbs.script import Values


def log_files(letter: str, values: Values, job: JobId, places: Places) -> list[str]:
    is_array = job.is_array or "-t" in values
    ending = "-[0-9]*" if is_array else ""
    usual = f"{values['-N']}.{letter}{job.number}{ending}"
    if letter in values.get("-k", ""):  # there, a task's index is at the end of the job's name
        return places.patterns(places.home(), "", [f"{values['-N']}{ending}.{letter}{job.number}"])
    path, names_host = without_host(values.get(f"-{letter}", ""))
    work_directory = posixpath.join(places.directory, values.get("-w", ""))
    if not path:
        return places.patterns(work_directory, "", [usual])

    def expanded(variable: re.Match[str]) -> str:
        """The node puts the job's environment into the path."""
        match variable[1] or variable[2]:
            case "PBS_JOBID":
                return f"{job.number}[[-]*" if is_array else glob.escape(job.submission_id)
            case "PBS_JOBNAME":
                return values["-N"] + ending
            case "PBS_O_WORKDIR":
                return glob.escape(work_directory)
            case "HOME":
                return glob.escape(places.home())
        return "*"

    pattern = VARIABLE.sub(expanded, glob.escape(path))
    # qsub itself enters the directory of -d, which moves the relative paths that follow it.
    entered = posixpath.normpath(posixpath.join(places.directory, values["-d"]))
    bases = [entered] if names_host else dict.fromkeys([places.directory, entered])
    found = [each for base in bases for each in places.patterns(base, pattern, [usual], ending)]
    return list(dict.fromkeys(found))
