"""Installs an app's Python packages into a new virtualenv on the login node.

The work goes on by itself there, so it outlasts the request and the portal. Compute nodes are not
used, because they often cannot reach a package index.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused
from scheduler.workspace.logs import terminal_text


class Stage(StrEnum):
    NOT_BEGUN = "not-begun"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # Its process has gone, as when the login node was restarted.


@dataclass(frozen=True)
class Progress:
    stage: Stage
    log_end: str


def start(run: Run, directory: str, packages: Sequence[str]) -> None:
    """Begin the installation, unless one is under way. An earlier attempt is continued."""
    _ask(run, "start", directory, *packages)


def progress(run: Run, directory: str) -> Progress:
    stage, _, log = _ask(run, "progress", directory).partition(b"\n")
    return Progress(Stage(stage.decode()), terminal_text(log))


def _ask(run: Run, *arguments: str) -> bytes:
    script = (files("scheduler.app_host") / "installation.sh").read_text("utf-8")
    reply = run(Command(("bash", "-c", script, "jobdeck-install", *arguments)))
    if reply.exit_code:
        raise Refused(reply.complaint)
    return reply.stdout
