"""Adds, changes and removes a personal portal's login nodes, and finds the scheduler on each."""

import re
from collections.abc import Mapping
from itertools import count

from django.conf import settings
from django.db import transaction

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.models import SavedCluster
from jobs.clusters.status import connection_test
from jobs.composer.models import ACTIVE_STATES, Run
from portal.logins import other_names
from scheduler.adapters import ADAPTERS, detection
from scheduler.model.errors import ClusterError, Conflict, NotFound, Refused
from scheduler.transports.ssh import PersonalLogin, SignInNeeded


def ssh_clusters() -> list[Cluster]:
    """Return the clusters that are reached over SSH, even those with no scheduler found yet."""
    if settings.SITE:
        return []
    clusters = [*registry.configured(), *map(registry.as_cluster, registry.saved())]
    return [cluster for cluster in clusters if cluster.host]


def get(cluster_id: str) -> Cluster:
    for cluster in ssh_clusters():
        if cluster.id == cluster_id:
            return cluster
    raise NotFound(f"There is no login node “{cluster_id}”.")


def waiting_for_sign_in() -> list[Cluster]:
    return [
        cluster
        for cluster in ssh_clusters()
        if not cluster.scheduler
        or connections.personal_transport(cluster.host or "", cluster.port).needs_sign_in
    ]


@transaction.atomic
def add(
    host: str, port: int | None = None, *, instead_of: Cluster | None = None, **details: str
) -> Cluster:
    """Add a login node, and return its cluster.

    Adding the same login again brings back its jobs, and keeps every detail that is not given.
    `instead_of` is deleted, with its details, if it has never worked.
    """
    if re.fullmatch(r"[^:]*:[0-9]+", host):
        raise Refused(f"Leave the port out of {host}. It goes in ~/.ssh/config.")
    name = PersonalLogin(host, port).host
    if instead_of and not instead_of.scheduler:
        if (instead_of.host, instead_of.port) == (host, port):
            return change(instead_of, details)
        remove(instead_of)
    cluster = find(host, port) or registry.as_cluster(
        SavedCluster.objects.create(id=_free_id(name), title=name[:100], host=host, port=port)
    )
    SavedCluster.objects.filter(id=cluster.id).update(is_removed=False)
    return change(cluster, {key: text for key, text in details.items() if text})


def find(host: str, port: int | None = None) -> Cluster | None:
    """Return a saved login, even a removed one. A host's only login is found without its port."""
    rows = list(SavedCluster.objects.filter(host=host))
    found = [row for row in rows if row.port == port]
    if not found and port is None:
        found = [row for row in rows if not row.is_removed] or rows
    return registry.as_cluster(found[0]) if len(found) == 1 else None


def change(cluster: Cluster, details: Mapping[str, str]) -> Cluster:
    """Change the given details of a saved login. An empty detail is reset to its default."""
    default = SavedCluster(title=PersonalLogin(cluster.host or "", cluster.port).host[:100])
    rows = SavedCluster.objects.filter(id=cluster.id, is_removed=False)
    rows.update(**{key: text or getattr(default, key) for key, text in details.items()})
    if row := rows.first():
        return registry.as_cluster(row)
    raise NotFound(f"{cluster.title} has been removed.")


def refuse_if_configured(cluster: Cluster) -> None:
    if all(row.id != cluster.id for row in registry.saved()):
        raise Refused(f"{cluster.title} comes from {settings.CONFIG_FILE}. Change it there.")


def as_typed(cluster: Cluster) -> dict[str, object]:
    """Return the values with which to fill in the form again, as the user had typed them.

    Defaults are left out, so that they do not overwrite the saved details of the corrected host.
    """
    typed = cluster.model_dump(
        include={"host", "port", "title", "jobs_dir", "bin"}, exclude_defaults=True
    )
    if cluster.title == (cluster.host or "").rpartition("@")[2]:
        del typed["title"]
    return typed


def add_at_start(destination: str) -> str:
    """Add the login node of `jobdeck serve --ssh`, and return a message on how that went.

    A new login that cannot work raises its error and is not kept.
    """
    working = [each for each in ssh_clusters() if each.host == destination and each.scheduler]
    is_new = find(destination) is None
    cluster = working[0] if working else add(destination)
    try:
        cluster = with_scheduler(without_duplicate(cluster))
    except SignInNeeded as question:
        return f"{question} The portal will ask."
    except ClusterError as problem:
        if cluster.scheduler:
            return f"{problem} Jobdeck keeps trying."
        if is_new:
            remove(cluster)
        raise
    return f"Found {cluster.adapter_class.title} on {cluster.title}."


def without_duplicate(cluster: Cluster) -> Cluster:
    """Return the earlier cluster in place of a new login that is only another name for it.

    That cluster keeps its settings. It takes the new name, unless its old name is seen to work.
    """
    account_id = other_names.remember_account(cluster)
    if cluster.scheduler or not (earlier := other_names.earlier_cluster(cluster, account_id)):
        return cluster
    named = earlier if other_names.is_connected(earlier) else cluster
    with transaction.atomic():
        SavedCluster.objects.filter(id=cluster.id).delete()
        SavedCluster.objects.filter(id=earlier.id).update(
            host=named.host, port=named.port, account_id=account_id, is_removed=False
        )
    kept = get(earlier.id)
    # The clusters file keeps its own name for it, but need not be signed in to a second time.
    connections.pass_on_personal_transport(cluster, kept)
    for each in (cluster, earlier):
        disconnect_if_unused(each)
    return kept


def with_scheduler(cluster: Cluster) -> Cluster:
    """Return the cluster with its scheduler, detecting and storing it if it is not yet known."""
    if cluster.scheduler:
        return cluster
    programs = detection.programs_to_look_for()
    found = detection.detect(
        connection_test.find_programs(connections.for_polling(cluster), programs)
    )
    if candidates := [cluster.model_copy(update={"scheduler": name}) for name in found]:
        # A login node may have the programs of a scheduler that it does not use.
        chosen = next(filter(_can_list_jobs, candidates if found[1:] else ()), candidates[0])
        SavedCluster.objects.filter(id=cluster.id).update(scheduler=chosen.scheduler)
        return chosen
    detections = (each.detection for each in ADAPTERS.values())
    usual = dict.fromkeys(each.programs[0] for each in detections if each.programs)
    looked_for = ", ".join(usual)
    raise NotFound(
        f"No scheduler was found on {cluster.host}: there is no {looked_for} in "
        f"{cluster.bin or 'the PATH of a login shell'}. Load its module in your profile there, "
        "or add the cluster in the browser and name the directory of its commands."
    )


def _can_list_jobs(cluster: Cluster) -> bool:
    try:
        connections.for_polling(cluster).adapter.list_jobs()
    except ClusterError:
        return False
    return True


def remove(cluster: Cluster) -> None:
    """Remove a login node from the portal, without deleting any job or file."""
    if Run.objects.filter(cluster=cluster.id, state__in=ACTIVE_STATES).exists():
        raise Conflict(f"You have jobs queued or running on {cluster.title}. Stop them first.")
    if not SavedCluster.objects.filter(id=cluster.id).update(is_removed=True):
        raise Refused(f"{cluster.title} comes from {settings.CONFIG_FILE}. Remove it there.")
    # A login that has never worked has no jobs, so its id need not be kept.
    SavedCluster.objects.filter(id=cluster.id, scheduler="").delete()
    disconnect_if_unused(cluster)


def disconnect_if_unused(cluster: Cluster) -> None:
    if not any((each.host, each.port) == (cluster.host, cluster.port) for each in ssh_clusters()):
        connections.close_personal_transport(cluster.host or "", cluster.port)


def _free_id(name: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9.-]+", "-", name).strip(".-")[:44] or "cluster"
    taken = {*SavedCluster.objects.values_list("id", flat=True), *ADAPTERS}
    taken |= {cluster.id for cluster in registry.configured()}
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(each for each in candidates if each not in taken)
