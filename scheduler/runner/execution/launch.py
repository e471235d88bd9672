"""Starts a job's script, after making its logs, its private copy and the `srun` on its PATH."""

import os
import resource
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from scheduler.runner import program
from scheduler.runner.execution import environment
from scheduler.runner.model.jobs import Entry, Launch
from scheduler.runner.model.text import readable
from scheduler.runner.storage.job_files import PrivateDirectory
from scheduler.sbatch.placeholders import expand


class NotStarted(Exception):
    """The script could not be started. The message is the reason that the user sees."""


class Logs(NamedTuple):
    """The file descriptors of a job's output and errors, which may be the same."""

    output: int
    errors: int


def open_logs(entry: Entry, launch: Launch, variables: Mapping[str, str]) -> Logs:
    if not os.path.isdir(launch.directory):
        raise NotStarted(f"The directory {entry.job.directory} does not exist.")
    values = environment.file_name_values(variables)
    output = _open_log(expand(launch.output, values), launch)
    return Logs(output, _open_log(expand(launch.error, values), launch) if launch.error else output)


def start_script(
    entry: Entry,
    launch: Launch,
    private_dir: PrivateDirectory,
    variables: Mapping[str, str],
    logs: Logs,
) -> subprocess.Popen[bytes]:
    try:
        os.mkdir(private_dir.path("bin"))
        _write_program(private_dir.path("bin", "srun"), _srun_script(variables["PATH"]))
        _write_program(private_dir.path("script"), launch.script)
        return subprocess.Popen(
            [private_dir.path("script"), *launch.arguments],
            stdin=subprocess.DEVNULL,
            stdout=logs.output,
            stderr=logs.errors,
            cwd=launch.directory,
            env=variables,
            umask=launch.umask,
            start_new_session=True,
            preexec_fn=lambda: _apply_limits(launch.soft_limits),
        )
    except OSError as error:
        if error.filename == private_dir.path("script"):
            first_line = launch.script.partition("\n")[0][:200]
            subject = f"The interpreter on the script's first line ({first_line}) cannot be run"
        else:
            subject = f"The script cannot be started in {launch.directory}"
        reason = readable(f"{subject}: {error.strerror}.")
        write_note(logs, f"Job {entry.id} did not start. {reason}")
        raise NotStarted(reason) from error


def write_note(logs: Logs, note: str) -> None:
    """Add a line from Jobdeck to the job's error log."""
    # The same words are in the job's record, so a full disk loses nothing.
    with suppress(OSError):
        separator = "\n" if os.fstat(logs.errors).st_size else ""
        os.write(logs.errors, f"{separator}jobdeck: {note}\n".encode())


def _open_log(name: str, launch: Launch) -> int:
    path = os.path.join(launch.directory, name)
    # O_APPEND lets both streams, and many tasks, share a file. O_NONBLOCK turns a named pipe
    # without a reader into an error, instead of a job that cannot be stopped.
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK
    own_umask = os.umask(launch.umask)
    try:
        descriptor = os.open(path, flags if launch.append else flags | os.O_TRUNC, 0o666)
    except OSError as error:
        reason = f"The output file {path} cannot be written: {error.strerror}."
        raise NotStarted(readable(reason)) from error
    finally:
        os.umask(own_umask)
    os.set_blocking(descriptor, True)
    return descriptor


def _srun_script(search_path: str) -> str:
    # The script is for bash, because dash drops exported functions such as `module`.
    bash = shutil.which("bash", path=search_path) or "/bin/bash"
    return f'#!{bash}\nexec {shlex.join(program.python_module(program.SRUN_MODULE))} "$@"\n'


def _write_program(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
    os.chmod(path, 0o700)


def _apply_limits(soft_limits: Mapping[str, int]) -> None:
    """Give the script the resource limits that its submitter had.

    The supervisor's own limits are those of whichever command happened to start it.
    """
    for name, soft in soft_limits.items():
        limit = getattr(resource, name)
        with suppress(ValueError, OSError):  # The value may be above the hard limit.
            resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
