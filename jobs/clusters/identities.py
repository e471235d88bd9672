"""Asks a cluster who a user is there."""

from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from jobs.clusters import connections
from jobs.clusters.config import Cluster
from jobs.clusters.models import Identity
from scheduler.commands import Command
from scheduler.errors import Unreachable

MAX_AGE = timedelta(minutes=5)
# Group names from a directory service can contain spaces, so each gets a line of its own.
WHO_AM_I = """
id -un || exit
for gid in $(id -G); do
    name=$(getent group "$gid" 2>/dev/null) || name=$gid
    [ "$gid" = "$(id -g)" ] && name=$(id -gn)
    echo "${name%%:*}"
done
"""


def of(user: User, cluster: Cluster) -> Identity:
    return user.identities.filter(cluster=cluster.id).first() or refresh(user, cluster)


def refresh(user: User, cluster: Cluster) -> Identity:
    connection = connections.connect(cluster.id, user)
    reply = connection.transport.run(Command(("bash", "-c", WHO_AM_I)))
    if reply.exit_code:
        raise Unreachable(reply.complaint)
    name, *groups = reply.text.splitlines()
    facts = {"name": name, "groups": groups, "checked_at": timezone.now()}
    with suppress(Unreachable):  # accounting is down, and the accounts last seen will do
        facts["accounts"] = list(connection.adapter.list_accounts(name))
    return Identity.objects.update_or_create(user=user, cluster=cluster.id, defaults=facts)[0]


def refresh_stale(cluster: Cluster) -> None:
    fresh = Identity.objects.filter(cluster=cluster.id, checked_at__gt=timezone.now() - MAX_AGE)
    for user in User.objects.exclude(pk__in=fresh.values("user")):
        refresh(user, cluster)
