"""Accepts a job into the queue."""

import os
import resource
import time
from collections.abc import Sequence

from scheduler.errors import Refused
from scheduler.runner import curves, environment
from scheduler.runner.jobs import Job, Launch
from scheduler.runner.request import read_request
from scheduler.runner.store import Store
from scheduler.runner.text import readable

REMEMBERED_SECONDS = 90 * 24 * 3600
LONGEST_SCRIPT_BYTES = 16 * 2**20
PASSED_LIMITS = ("AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "STACK")


def submit(store: Store, arguments: Sequence[str], script_path: str) -> int:
    """Returns the new job's id."""
    script = _read_script(script_path)
    request = read_request(script, arguments, default_name=os.path.basename(script_path))
    launch = Launch(
        script=script,
        directory=request.directory,
        environment=environment.for_submission(request, store.directory),
        umask=_umask(),
        soft_limits=_soft_limits(),
        output=request.output,
        error=request.error,
        append=request.append,
    )
    with store.transaction():
        store.forget_jobs_ended_before(time.time() - REMEMBERED_SECONDS)
        curves.remove_old(store.directory)
        job = Job(
            id=store.new_id(),
            name=readable(request.name),
            directory=readable(request.directory),
            cores=request.cores,
            memory_bytes=request.memory_bytes,
            time_limit_seconds=request.time_limit_seconds,
            array_limit=request.array_limit,
            submitted_at=time.time(),
        )
        store.add(job, launch, request.array)
    return job.id


def _read_script(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(LONGEST_SCRIPT_BYTES + 1)
    except OSError as error:
        raise Refused(f"The script {path} cannot be read: {error.strerror}.") from error
    if len(content) > LONGEST_SCRIPT_BYTES:
        raise Refused(f"{path} is larger than 16 MiB. Keep data in a file of its own.")
    if not content.startswith(b"#!"):
        raise Refused(f"The first line of {path} must name its interpreter, as in #!/bin/bash.")
    if b"\0" in content:
        raise Refused(f"{path} is not a text file. Submit a script that calls it.")
    if b"\r\n" in content:
        raise Refused(f"{path} has Windows line ends (CRLF). Save it with Unix line ends (LF).")
    return os.fsdecode(content)


def _umask() -> int:
    umask = os.umask(0o077)  # it can only be read by setting it
    os.umask(umask)
    return umask


def _soft_limits() -> dict[str, int]:
    names = (f"RLIMIT_{name}" for name in PASSED_LIMITS)
    return {name: resource.getrlimit(getattr(resource, name))[0] for name in names}
