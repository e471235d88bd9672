"""A cluster's scheduler and files, as one user."""

from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters import registry
from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter, Installation
from scheduler.transports.base import Transport
from scheduler.transports.files import Files
from scheduler.transports.local import LocalTransport
from scheduler.workspace.folder import Folder, expand_home

this_machine = LocalTransport()


@dataclass(frozen=True)
class Connection:
    cluster: Cluster
    transport: Transport

    @property
    def adapter(self) -> Adapter:
        state_directory = str(settings.DATA_DIR / "queues" / self.cluster.id)
        installation = Installation(self.cluster.bin, self.cluster.env, state_directory)
        return self.cluster.adapter_class(self.transport.run, installation)

    @property
    def files(self) -> Files:
        return self.transport.files

    def folder(self, path: str) -> Folder:
        return Folder(self.files, path)

    def jobs_directory(self) -> str:
        return expand_home(self.files, self.cluster.jobs_dir)


def connect(cluster_id: str, user: User) -> Connection:
    """Nothing is contacted until the connection is used."""
    return Connection(registry.get(cluster_id, user), this_machine)


def for_polling(cluster: Cluster) -> Connection:
    return Connection(cluster, this_machine)
