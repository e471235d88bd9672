"""Accepts a job into the queue, or says in a dry run what would happen to it."""

import os
import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.states import State
from scheduler.runner.execution import environment, usage_files
from scheduler.runner.model import ids
from scheduler.runner.model.jobs import Job, Launch
from scheduler.runner.model.request import Request, read_request
from scheduler.runner.model.text import readable
from scheduler.runner.program import ALSO_AFTER, ONLY_TASKS, SCRIPT_ARGUMENT
from scheduler.runner.scheduling import dependencies, estimates
from scheduler.runner.storage.store import Store
from scheduler.sbatch.script import readable_settings

HISTORY_SECONDS = 90 * 24 * 3600
MAX_SCRIPT_BYTES = 16 * 2**20
INHERITED_LIMITS = ("AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "STACK")
ORIGIN_OPTIONS = (
    "array",
    "cpus-per-task",
    "error",
    "mem",
    "mem-per-cpu",
    "ntasks",
    "ntasks-per-node",
    "open-mode",
    "output",
    "time",
)


def submit(store: Store, arguments: Sequence[str], script_path: str) -> int:
    """Store a job in the queue, and return its id. The caller then dispatches it."""
    script = _read_script(script_path)
    own, arguments = _split_arguments(arguments)
    request, tasks = _read_request(script, own, arguments, script_path)
    launch = Launch(
        script=script,
        directory=request.directory,
        environment=environment.for_submission(request, store.directory),
        umask=_umask(),
        soft_limits=_soft_limits(),
        output=request.output,
        error=request.error,
        append=request.append,
        arguments=_values(own, SCRIPT_ARGUMENT),
    )
    origin = _origin(request, script, arguments, script_path) | {"arguments": launch.arguments}
    state = State.HELD if request.is_held else State.BLOCKED if request.conditions else State.QUEUED
    with store.transaction():
        store.forget_jobs_ended_before(time.time() - HISTORY_SECONDS)
        usage_files.remove_old(store.directory)
        _check_dependencies_exist(store, request)
        job = _job(store.new_id(), request, tasks)
        store.add(job, launch, tasks, state)
        store.set_origin(job, origin)
        for condition in request.conditions:
            store.add_condition(job.id, condition)
    return job.id


def dry_run(store: Store, arguments: Sequence[str], script_path: str) -> dict[str, object]:
    """Refuse whatever `submit` would refuse, and otherwise say when the job would start."""
    request, tasks = _read_request(
        _read_script(script_path), *_split_arguments(arguments), script_path
    )
    with store.transaction():
        _check_dependencies_exist(store, request)
        are_met = [dependencies.is_met(store, each) for each in request.conditions]
        running, waiting, cores = store.running(), store.waiting(), store.cores()
    now, start = time.time(), None
    if False in are_met:
        words = "The job would be accepted, but never start: a dependency can no longer be met."
    elif request.is_held:
        words = "The job would be held until you release it."
    elif None in are_met:
        words = "The job would wait for the jobs that it depends on."
    else:
        ahead = [each for each in waiting if each.state is State.QUEUED and not each.is_lowered]
        start = estimates.estimate_start(_job(0, request, tasks), ahead, running, cores, now)
        words = f"The job would {'start at once' if start == now else 'wait for its turn'}."
    return {"words": words, "estimated_start": start, "never_starts": False in are_met}


def _split_arguments(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Split the arguments into the runner's own options, which come first, and sbatch's."""
    prefixes = (ALSO_AFTER, ONLY_TASKS, SCRIPT_ARGUMENT)
    own = list(takewhile(lambda each: each.startswith(prefixes), arguments))
    return own, arguments[len(own) :]


def _read_request(
    script: str, own: Sequence[str], arguments: Sequence[str], script_path: str
) -> tuple[Request, Indices | None]:
    """Return the job's request, and those of its array's tasks that are to run."""
    request = read_request(script, arguments, default_name=os.path.basename(script_path))
    try:
        added = ids.parse_dependencies(",".join(_values(own, ALSO_AFTER)))
        chosen = [each for text in _values(own, ONLY_TASKS) for each in Indices.parse(text).ranges]
    except ValueError as error:
        raise Refused(str(error)) from error
    request = replace(request, conditions=tuple(dict.fromkeys((*request.conditions, *added))))
    if not chosen:
        return request, request.array
    tasks = request.array and request.array.within(chosen)
    if not tasks or len(tasks) < sum(map(len, chosen)):
        raise Refused(
            "The job's array no longer has all the tasks that were to run again. "
            "Restore its range, or submit the whole job."
        )
    return request, tasks


def _values(arguments: Sequence[str], prefix: str) -> list[str]:
    return [each.removeprefix(prefix) for each in arguments if each.startswith(prefix)]


def _check_dependencies_exist(store: Store, request: Request) -> None:
    for condition in request.conditions:
        if not store.states_of(condition.job_id, condition.task):
            raise Refused(
                f"The job is to wait for job {condition.id}, which this queue does not know. "
                "Correct or remove that dependency."
            )


def _job(job_id: int, request: Request, tasks: Indices | None) -> Job:
    return Job(
        id=job_id,
        name=readable(request.name),
        directory=readable(request.directory),
        cores=request.cores,
        memory_bytes=request.memory_bytes,
        time_limit_seconds=request.time_limit_seconds,
        array_limit=request.array_limit,
        submitted_at=time.time(),
        array_size=len(tasks) if tasks else None,
        may_requeue=request.may_requeue,
        ends_if_doomed=request.ends_if_doomed,
    )


def _origin(
    request: Request, script: str, arguments: Sequence[str], script_path: str
) -> dict[str, object]:
    """Return the record of how the job was submitted, from which it can be repeated.

    The record is kept after the job ends, so it has neither the script nor the environment.
    """
    given = readable_settings("", arguments)
    kept = {name: value for name, value in given.items() if name in ORIGIN_OPTIONS}
    # The job will be repeated from the directory in which it ran.
    if "chdir" in readable_settings(script):
        kept["chdir"] = "."
    return {
        "directory": request.directory,
        "script": os.path.abspath(script_path),
        "name": request.name,
        "output": request.output,
        "error": request.error,
        "settings": kept,
    }


def _read_script(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_SCRIPT_BYTES + 1)
    except OSError as error:
        raise Refused(f"The script {path} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_SCRIPT_BYTES:
        raise Refused(f"{path} is larger than 16 MiB. Keep data in a file of its own.")
    if not content.startswith(b"#!"):
        raise Refused(f"The first line of {path} must name its interpreter, as in #!/bin/bash.")
    if b"\0" in content:
        raise Refused(f"{path} is not a text file. Submit a script that calls it.")
    if b"\r\n" in content:
        raise Refused(f"{path} has Windows line ends (CRLF). Save it with Unix line ends (LF).")
    return os.fsdecode(content)


def _umask() -> int:
    umask = os.umask(0o077)  # A umask can only be read by setting it.
    os.umask(umask)
    return umask


def _soft_limits() -> dict[str, int]:
    names = (f"RLIMIT_{name}" for name in INHERITED_LIMITS)
    return {name: resource.getrlimit(getattr(resource, name))[0] for name in names}
