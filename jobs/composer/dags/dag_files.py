"""Chooses the DAG file among a directory's files, for a new job."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings

from jobs.clusters.connecting.connections import Connection
from scheduler.adapters.capabilities import Dags
from scheduler.model.dags import is_dag_file
from scheduler.model.errors import Refused
from scheduler.workspace.folder import Folder
from scheduler.workspace.text_files import read_job_script

MAX_READ = 5


def outermost(connection: Connection, folder: Folder, paths: Iterable[str]) -> str:
    """Return the first DAG file that no other names, or nothing if the cluster runs no DAGs."""
    if not connection.adapter.has(Dags):
        return ""
    found = sorted(x for x in paths if is_dag_file(x) and not posixpath.basename(x).startswith("."))
    named = set()
    for path in found[:MAX_READ] if len(found) > 1 else ():
        with suppress(Refused):
            text = read_job_script(folder, path, settings.EDITOR_LIMIT_BYTES).text
            named |= set(map(posixpath.basename, text.split())) - {posixpath.basename(path)}
    return min(found, key=lambda each: posixpath.basename(each) in named, default="")
