"""What a job was submitted to Grid Engine with. No program returns the script that it keeps."""

import glob
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.gridengine import logs, script, values
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qacct
from scheduler.adapters.gridengine.script import Request
from scheduler.adapters.gridengine.submission import SCRIPT_VARIABLE
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions

_SWITCHES = {
    "project": "-P",
    "hard_queue_list": "-q",
    "priority": "-p",
    "job-array tasks": "-t",
    "maximum concurrency": "-tc",
    "merge": "-j",
    "stdout_path_list": "-o",
    "stderr_path_list": "-e",
}
_ENVIRONMENT = re.compile(r"(\S+) range: (\S+)")


class GridEngineOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        client = Client(self.adapter)
        # An array that is still in the queue also tells about its tasks that have ended.
        attributes = one_job.attributes(client, job, even_if_final=job.id != job.submission_id)
        if attributes and attributes.get("owner") == job.user:
            return _from_qstat(attributes, job)
        return _from_accounting(one_job.last_attempt(client, job))


def _from_qstat(attributes: Mapping[str, str], job: JobRecord) -> Origin:
    given = {switch: attributes[name] for name, switch in _SWITCHES.items() if name in attributes}
    words = [word for pair in given.items() for word in pair]
    if match := _ENVIRONMENT.match(attributes.get("parallel environment", "")):
        words += ["-pe", *match.groups()]
    home = attributes.get("sge_o_home", "")
    directory = attributes.get("cwd") or home
    task = job.id.partition(".")[2]
    patterns = logs.patterns(
        given,
        directory=glob.escape(directory),
        is_array=bool(task),
        variables=logs.variables(job.submission_id, attributes.get("job_name", ""), job.user)
        | ({"HOME": glob.escape(home)} if home else {})
        | ({"TASK_ID": task} if task.isdecimal() else {}),
    )
    return Origin(
        directory=directory,
        script=_script(attributes),
        logs=tuple(patterns) if directory else (),
        options=replace(
            _options([*words, "-l", one_job.hard_requests(attributes)]),
            script_arguments=tuple(filter(None, attributes.get("job_args", "").split(","))),
        ),
    )


def _from_accounting(attempt: qacct.Attempt) -> Origin:
    """Read an ended job's requests. Only Univa's accounting has the directory too."""
    directory = attempt.get("cwd", "")
    return Origin(
        directory=directory if directory.startswith("/") else "",
        options=_options(attempt.get("category", "").split()),
    )


def _script(attributes: Mapping[str, str]) -> str:
    path = attributes.get("script_file", "STDIN")
    if path == "STDIN":
        path = unquote(values.resources(attributes.get("context", "")).get(SCRIPT_VARIABLE, ""))
    if not path or "binary" in attributes.get("job_type", ""):
        return ""
    path = posixpath.normpath(posixpath.join(attributes.get("sge_o_workdir", ""), path))
    return path if path.startswith("/") else ""


def _options(words: list[str]) -> JobOptions:
    """Return the options for these switches. A resource without one becomes a further argument."""
    request = Request(script.switches_in_arguments(words))
    others = {
        name: value
        for name, value in request.resources.items()
        if name not in ("h_rt", values.MEMORY_RESOURCES[0], values.GPU_RESOURCES[0])
    }
    features = [name for name, value in others.items() if value.lower() == "true"]
    rest = ",".join(f"{name}={value}" for name, value in others.items() if name not in features)
    usual = {name: value for name, value in request.resources.items() if name not in others}
    return replace(
        script.asked(request),
        memory_bytes=values.memory(usual, request.slots),
        gpus=values.gpus(usual),
        features=",".join(features),
        arguments=("-l", rest) if rest else (),
    )
