"""Recognises a login node that is added again under another name, such as an alias."""

from contextlib import suppress

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.models import SavedCluster
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError
from scheduler.transports.ssh import PersonalLogin

# None of these is enough alone: centres give many nodes one image, and many clusters one home.
IDENTIFY = 'id -un; uname -n; cat /etc/machine-id; echo "$HOME"; stat -Lc %i "$HOME"'


def remember_account(cluster: Cluster) -> str:
    """Ask the login node which account on which machine it is, and store and return the answer."""
    transport = connections.for_polling(cluster).transport
    account_id = ascii(transport.run(Command(("bash", "-c", IDENTIFY))).text)
    SavedCluster.objects.filter(id=cluster.id).update(account_id=account_id)
    return account_id


def earlier_cluster(new: Cluster, account_id: str) -> Cluster | None:
    """Return the cluster, perhaps a removed one, that has the same account as the new login."""
    rows = SavedCluster.objects.exclude(scheduler="").order_by("is_removed", "id")
    candidates = [
        *((cluster, "") for cluster in registry.configured() if cluster.host),
        *((registry.as_cluster(row), row.account_id) for row in rows),
    ]
    for cluster, stored_id in candidates:
        # Other commands on the same login node may be those of a second scheduler.
        if new.bin in (None, cluster.bin) and (
            account_id == (stored_id or _account_if_connected(cluster))
            or _login(new).leads_to_same_account_as(_login(cluster))
        ):
            return cluster
    return None


def is_connected(cluster: Cluster) -> bool:
    return connections.personal_transport(cluster.host or "", cluster.port).is_connected


def _account_if_connected(cluster: Cluster) -> str:
    with suppress(ClusterError):
        if is_connected(cluster):
            return remember_account(cluster)
    return ""


def _login(cluster: Cluster) -> PersonalLogin:
    return PersonalLogin(cluster.host or "", cluster.port)
