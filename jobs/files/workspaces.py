"""Lets the same views serve a whole cluster, a job's directory and a user's own template."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.urls import reverse

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.files import places
from jobs.pages import non_utf8
from scheduler.file_agent.client import Bounds, FileAgent
from scheduler.workspace.folder import Folder
from scheduler.workspace.whole_file_system import WholeFileSystem


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """A folder that the file views work in, with what its page needs."""

    user: User
    connection: Connection
    folder: Folder
    address: str  # This is the address of the file page. The other file routes are below it.
    frame: str  # This is the Django template that the file page extends.
    frame_context: Callable[[], dict[str, Any]] = dict
    first_path: str = ""  # This is shown if the address names none.
    script: str = ""
    checks_address: str = ""  # The editor posts the script to this address to have it checked.
    follow_rename: Callable[[str, str], None] = lambda path, new_path: None

    @property
    def cluster(self) -> Cluster:
        return self.connection.cluster

    @property
    def is_whole_cluster(self) -> bool:
        return isinstance(self.folder, WholeFileSystem)

    @property
    def bounds(self) -> Bounds:
        if isinstance(self.folder, WholeFileSystem):
            return Bounds(list(self.folder.roots))
        return Bounds([self.folder.root], is_job=True)

    @property
    def agent(self) -> FileAgent:
        return FileAgent(self.connection.transport, self.bounds)

    def link(self, path: str, route: str = "", **query: str) -> str:
        return f"{self.address}{route}?{urlencode({'path': non_utf8.portable(path), **query})}"

    def crumbs(self, directory: str) -> list[tuple[str, str]]:
        """Return the name and the path of the top, and of each directory down to this one."""
        names = self.folder.split(directory)
        top = ("/", "/") if self.is_whole_cluster else ("Top", "")
        paths = list(accumulate(names, posixpath.join, initial=top[1]))
        return [top, *zip(names, paths[1:], strict=True)]


def of_cluster(user: User, cluster_id: str) -> Workspace:
    connection = connections.connect(cluster_id, user)
    roots = places.roots(user, connection)
    folder = WholeFileSystem(connection.files, roots, connection.record_draft)
    has_home = roots == ["/"] or "~" in (connection.cluster.file_roots or ())
    return Workspace(
        user=user,
        connection=connection,
        folder=folder,
        address=reverse("files:browse", args=[cluster_id]),
        frame="files/frame.html",
        first_path="~" if has_home else roots[0],
    )
