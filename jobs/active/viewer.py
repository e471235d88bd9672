"""Which entries a user may see, and which are theirs or their group's."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from jobs.active.models import QueueEntry
from jobs.clusters import access, registry
from jobs.clusters.config import Cluster

NOTHING = Q(pk__in=[])


@dataclass(frozen=True, order=True)
class Team:
    """A Unix group or a project account."""

    field: str  # of QueueEntry: group or account
    name: str

    def __str__(self) -> str:
        return f"{self.field}:{self.name}"


class Viewer:
    def __init__(self, user: User) -> None:
        self.user = user
        self.clusters = {cluster.id: cluster for cluster in registry.usable_by(user)}
        known = (each for each in user.identities.all() if each.name)
        self.identities = {each.cluster: each for each in known if each.cluster in self.clusters}

    def visible(self, *, with_batches: bool = False) -> QuerySet[QueueEntry]:
        entries = QueueEntry.with_batches if with_batches else QueueEntry.objects
        return entries.filter(self.may_see())

    def may_see(self) -> Q:
        """Every list, count and look-up starts here."""
        if all(map(self.sees_everyone_on, self.clusters.values())):
            return Q(cluster__in=list(self.clusters))
        limits = {"all": Q(), "group": self.own() | self.in_team(), "own": self.own()}
        allowed = [
            Q(cluster=cluster.id) & limits["all" if self.is_admin else cluster.visibility]
            for cluster in self.clusters.values()
        ]
        return _any(allowed)

    @cached_property
    def is_admin(self) -> bool:
        return access.is_admin(self.user)

    def sees_everyone_on(self, cluster: Cluster) -> bool:
        return cluster.visibility == "all" or self.is_admin

    def owns(self, entry: QueueEntry) -> bool:
        identity = self.identities.get(entry.cluster)
        return identity is not None and identity.name == entry.user

    def may_control(self, entry: QueueEntry) -> bool:
        """Whether to pass an order on. For an admin's, the scheduler then decides."""
        return self.owns(entry) or (self.is_admin and entry.cluster in self.identities)

    def own(self) -> Q:
        by_name = defaultdict(list)  # mostly there is one, which an index can then be used for
        for each in self.identities.values():
            by_name[each.name].append(each.cluster)
        return _any([Q(cluster__in=clusters, user=name) for name, clusters in by_name.items()])

    def teams(self) -> list[Team]:
        return sorted({team for cluster in self.identities for team in self._teams_on(cluster)})

    def in_team(self, chosen: str = "") -> Q:
        """The entries of one of the user's teams, or of all of them."""
        return _any(
            [
                Q(cluster=cluster, **{team.field: team.name})
                for cluster in self.identities
                for team in self._teams_on(cluster)
                if chosen in ("", str(team), team.name)
            ]
        )

    def _teams_on(self, cluster_id: str) -> list[Team]:
        identity = self.identities[cluster_id]
        groups = [Team("group", name) for name in identity.groups]
        return groups + [Team("account", name) for name in identity.accounts]


def _any(conditions: list[Q]) -> Q:
    return reduce(or_, conditions) if conditions else NOTHING
