"""The steps of `jobdeck check`."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jobs.clusters import connections
from jobs.clusters.config import Cluster
from jobs.clusters.connections import Connection
from scheduler.commands import Command
from scheduler.errors import ClusterError, NotFound, Refused


@dataclass(frozen=True)
class Finding:
    step: str
    ok: bool
    message: str
    advice: str = ""


def examine(cluster: Cluster) -> Iterator[Finding]:
    connection = connections.for_polling(cluster)
    for step, attempt, advice in STEPS:
        try:
            yield Finding(step, True, attempt(connection))
        except ClusterError as problem:
            yield Finding(step, False, str(problem), advice)
            return


def _login(connection: Connection) -> str:
    reply = connection.transport.run(Command(("id", "-un"), fresh_login=True))
    return f"as {reply.text.strip()}"


def _commands(connection: Connection) -> str:
    adapter = connection.adapter
    for program in adapter.programs:
        path = adapter.command(program).argv[0]
        if connection.transport.run(Command(("bash", "-c", 'type -P "$0"', path))).exit_code:
            raise NotFound(f"{path} was not found.")
    return ", ".join(adapter.programs) or "built in"


def _listing(connection: Connection) -> str:
    listing = connection.adapter.list_jobs()
    if listing.unreadable:
        raise Refused(f"{len(listing.unreadable)} entries cannot be read: {listing.unreadable[0]}")
    return f"{len(listing.jobs):,} jobs"


def _jobs_directory(connection: Connection) -> str:
    directory = connection.jobs_directory()
    connection.files.make_directory(directory, exist_ok=True)
    probe = f"{directory}/.jobdeck-check-{secrets.token_hex(4)}"
    connection.files.write(probe, [b"\n"])
    connection.files.remove(probe)
    return f"{directory} can be written to"


STEPS: list[tuple[str, Callable[[Connection], str], str]] = [
    ("login", _login, "Make sure that a login shell starts without asking anything."),
    ("commands", _commands, "Set bin to the directory that holds the scheduler's commands."),
    ("listing", _listing, "Make sure that the scheduler is up, and set env if it needs any."),
    ("jobs directory", _jobs_directory, "Set jobs_dir to a place that the nodes can write to."),
]
