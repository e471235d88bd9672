"""What a job was submitted to Torque or PBS Pro with, from the arguments that the server keeps."""

import glob
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.pbs import jobs, logs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import read_id
from scheduler.adapters.pbs.jobs import ENVIRONMENT, ID, ONLY_TASKS
from scheduler.adapters.pbs.options import depend
from scheduler.adapters.pbs.options.settings import Setting, read_words
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.script import QsubRules
from scheduler.model.errors import ClusterError
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions, LogPattern

PATHS = {"o": "Output_Path", "e": "Error_Path"}
# These were meant for that one submission, or are said by the portal.
NOT_REPEATED = ("-N", "-h", "-a", "-d")
AS_OPTIONS = ("-A", "-q", "-p", "walltime")

_ONLY_TASKS = re.compile(rf",?{ONLY_TASKS}=[^,]*")


class PbsOrigin(JobOrigin):
    adapter: PbsAdapter

    def origin(self, job: JobRecord) -> Origin:
        attributes = self.adapter.one_job(job)
        found = _read_origin(
            self.adapter.qsub, self._as_submitted(attributes), self.adapter.read_job(attributes)
        )
        if job.is_range:
            return found
        paths = logs.JobPaths(found.directory, jobs.owner(attributes), self.adapter.run)
        with suppress(ClusterError):
            return replace(found, logs=tuple(_log_patterns(attributes, paths.home)))
        return found

    def _as_submitted(self, job: Attributes) -> Attributes:
        """Return the job's attributes, or its array's if only those have qsub's arguments."""
        return job


def submit_arguments(job: Attributes) -> str:
    return job.get("submit_args") or job.get("Submit_arguments", "")


def _read_origin(qsub: QsubRules, job: Attributes, record: JobRecord) -> Origin:
    """Read qsub's arguments. The server joins them with spaces, so one with a space is split."""
    words, _, _ = f" {submit_arguments(job)} ".partition(" -- ")  # a program in place of a script
    typed = list(read_words(words.split()))
    strays = [each for each in typed if isinstance(each, str)]
    directory = job.get(f"{ENVIRONMENT}.PBS_O_WORKDIR") or record.directory
    is_named = len(strays) == 1 and not strays[0].startswith("-")
    script = posixpath.normpath(posixpath.join(directory, strays[0])) if is_named else ""
    options = _options(qsub, [each for each in typed if isinstance(each, Setting)])
    return Origin(
        directory=record.directory,
        script=script if script.startswith("/") else "",
        options=replace(
            options,
            account=record.account,
            time_limit_seconds=record.time_limit_seconds,
            arguments=options.arguments if len(strays) <= 1 else (),
        ),
    )


def _log_patterns(job: Attributes, home: Callable[[], str]) -> Iterator[LogPattern]:
    job_id, keep = read_id(job[ID]), job.get("Keep_Files", "")
    index = logs.ANY_INDEX if job_id.task_index is None else str(job_id.task_index)
    name = glob.escape(job.get("Job_Name", ""))
    variables = {"PBS_JOBID": glob.escape(job[ID]), "PBS_JOBNAME": name}
    for stream, letter in logs.letters(job.get("Join_Path", "")).items():
        path, _ = logs.without_host(job.get(PATHS[letter], ""))
        usual = f"{name}.{letter}{job_id.number}"
        if letter in keep and "d" not in keep:
            # Only PBS Pro's tasks have their array's name; Torque's have the index in theirs.
            ending = f".{index}" if "array_index" in job or "array" in job else ""
            patterns = [posixpath.join(glob.escape(home()), usual + ending)]
        elif path.endswith("/"):
            spooled = f"{glob.escape(job[ID])}.{logs.SPOOL_SUFFIXES[letter]}"
            ending = "" if job_id.task_index is None else f"[.-]{index}"
            patterns = [glob.escape(path) + each for each in (usual + ending, spooled)]
        elif path.startswith("/") and path != "/dev/null":
            pattern = glob.escape(path).replace("^array_index^", index)
            patterns = [logs.VARIABLE.sub(lambda v: variables.get(v[1] or v[2], "*"), pattern)]
        else:
            patterns = []
        yield from (LogPattern(stream, each) for each in patterns)


def _options(qsub: QsubRules, typed: Sequence[Setting]) -> JobOptions:
    settings = [_for_another_run(each) for each in qsub.effective(typed)]
    values = {each.key: each.value for each in settings if each}
    asked = qsub.asked(values)
    said = {*NOT_REPEATED, *AS_OPTIONS, qsub.array_flag, *(["qos"] if asked.qos else [])}
    shape = qsub.reshape({}, asked)
    if all(values.get(key) == value for key, value in shape.items()):
        said |= shape.keys()
    else:  # Job Options cannot say all of it, so it stays as it was typed
        asked = replace(asked, nodes=None, cores=None, memory_bytes=None, gpus=None, features="")
    rest = [each for each in settings if each and each.key not in said]
    return replace(asked, arguments=tuple(word for each in rest for word in each.words))


def _for_another_run(setting: Setting) -> Setting | None:
    if not (past := {"-W": depend.IN_ATTRIBUTES, "-v": _ONLY_TASKS}.get(setting.key)):
        return setting
    value = past.sub("", setting.value).removeprefix(",")
    return Setting(setting.key, value) if value else None
