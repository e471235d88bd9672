"""Writes the files that make a job of an app.

    job.sh ── jobdeck-host.py ── the user's login ── jobdeck-start.sh ── the app's own script

The scheduler keeps a copy of job.sh, so the form's values are not in that but in jobdeck-start.sh.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.resources import files
from shlex import join, quote, split

from scheduler.adapters.base import Adapter
from scheduler.app_host.remote import endpoint
from scheduler.model.requests import JobOptions, Starter
from scheduler.notation.scripts import header_length
from scheduler.remote_programs import PYTHONS, for_any_locale, pack
from scheduler.transports import command_script

HOST = "jobdeck-host.py"
START = "jobdeck-start.sh"
NAMES = ("job.sh", HOST, START)
PACKAGE = "scheduler.app_host.remote"
# A program may wait long for a slow file system, so a short idle time does not apply to its start.
MIN_START_SECONDS = 600
NEEDS_PYTHON = "Apps need Python 3.6 or later on the compute node."
# The host and the start script give these variables to an app's script.
VARIABLES = ("socket", "port", "token_file", "private_dir", "app_dir", "base_url")


class Listen(StrEnum):
    """Where an app listens, which decides how it is kept from the node's other users."""

    SOCKET = endpoint.SOCKET
    PORT = endpoint.PORT
    TOKEN = endpoint.TOKEN


@dataclass(frozen=True, kw_only=True)
class AppJob:
    name: str
    job_directory: str
    home: str
    script: str  # This is relative to the job's directory.
    script_text: str
    listen: Listen
    program: str = ""  # The start fails with a clear message if this is not found.
    modules: Sequence[str] = ()
    environment: str = ""  # This is a virtualenv, a conda environment or an Apptainer image.
    directory: str  # The app starts here.
    values: Mapping[str, str] = field(default_factory=dict)
    base_url: str = "/"
    app_path: str = "/"  # The app serves its first page at this path.
    idle_seconds: float = 0  # With 0, the app is never stopped for being idle.
    busy_path: str = ""  # The app is busy while this page of its own has `busy_text`.
    busy_text: str = ""


def written_for(adapter: type[Adapter], job: AppJob) -> Starter:
    starter = adapter.starter(_job_body(job), JobOptions())
    own = {HOST: _host(adapter, job), START: _start_script(job)}
    return Starter({**starter.files, **own}, starter.script)


def app_script_named_in(start_script: str) -> str:
    """Return the path of the app's own script from the text of `START`, if that still has it."""
    line = re.search(r"^jobdeck_script=(.+)", start_script, re.MULTILINE)
    try:
        return split(line[1])[0] if line else ""
    except (ValueError, IndexError):
        return ""


def _job_body(job: AppJob) -> str:
    lines = job.script_text.split("\n")
    directives = [line for line in lines[: header_length(lines)] if not line.startswith("#!")]
    host = quote(f"{job.job_directory}/{HOST}")
    unshared = quote(f"Apps need a shared file system, and this node lacks {job.job_directory}.")
    return "\n".join(
        [
            *directives,
            f"[ -e {host} ] || {{ echo {unshared}; exit 1; }}",
            f"for python in {join(PYTHONS)}; do",
            f'    type -P "$python" >/dev/null && exec "$python" -I -S {host} 2>&1',
            "done",
            f"echo {quote(NEEDS_PYTHON)}",
            "exit 1",
        ]
    )


def _host(adapter: type[Adapter], job: AppJob) -> str:
    login = command_script.in_login_shell(f"source {quote(f'{job.job_directory}/{START}')}")
    settings = {
        "name": job.name,
        "job_directory": for_any_locale(job.job_directory),
        "home": for_any_locale(job.home),
        "command": for_any_locale(login),
        "listen": job.listen.value,
        "front_path": job.app_path,
        "idle_seconds": job.idle_seconds,
        "start_seconds": MIN_START_SECONDS,
        "busy_path": job.busy_path and job.app_path + job.busy_path.lstrip("/"),
        "busy_text": job.busy_text,
        "job_variable": re.sub(r"\W", "", adapter.dialect.job_id),
    }
    return pack(PACKAGE, "host", settings, NEEDS_PYTHON)


def _start_script(job: AppJob) -> str:
    exported = {**job.values, "app_dir": job.job_directory, "base_url": job.base_url}
    own = {
        "name": job.name,
        "script": f"{job.job_directory}/{job.script}",
        "program": job.program,
        "environment": job.environment,
        "directory": job.directory,
    }
    return "\n".join(
        [
            "# Jobdeck wrote this file. It runs after your login, and starts the app's script.",
            *(f"export {name}={quote(value)}" for name, value in exported.items()),
            *(f"jobdeck_{name}={quote(value)}" for name, value in own.items()),
            f"jobdeck_modules=({join(job.modules)})",
            "",
            (files("scheduler.app_host") / "start.sh").read_text("utf-8"),
        ]
    )
