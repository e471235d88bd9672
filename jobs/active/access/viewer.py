"""Which entries a user may see, and which are theirs or their group's."""

from collections import defaultdict
from datetime import datetime
from functools import cached_property, reduce
from operator import or_

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThanOrEqual

from jobs.active.access import work_groups
from jobs.active.access.work_groups import Team
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from jobs.clusters.users import access, visibility
from jobs.clusters.users.visibility import Visibility

NOTHING = Q(pk__in=[])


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
        limits = {"all": Q(), "group": self.in_team(), "own": self.own()}
        allowed = [
            Q(cluster=cluster.id) & limits[self.visibility_on(cluster).jobs]
            for cluster in self.clusters.values()
        ]
        return _any(allowed)

    @cached_property
    def statuses(self) -> dict[str, ClusterStatus]:
        """Read once, so that all parts of an answer follow the same rules."""
        return polling.statuses(self.clusters.values())

    @cached_property
    def is_admin(self) -> bool:
        return access.is_admin(self.user)

    def visibility_on(self, cluster: Cluster) -> Visibility:
        return visibility.for_user(cluster, self.user, self.statuses[cluster.id])

    def sees_everyone_on(self, cluster: Cluster) -> bool:
        return not settings.SITE or self.visibility_on(cluster).shows_everyone

    def sees_usage_of(self, entry: QueueEntry) -> bool:
        return self.owns(entry) or self.visibility_on(self.clusters[entry.cluster]).shows_usage

    def owns(self, entry: QueueEntry) -> bool:
        identity = self.identities.get(entry.cluster)
        if identity is None or identity.name != entry.user:
            return False
        since = identity.held_since
        return not since or (entry.submitted_at or entry.started_at or entry.changed_at) >= since

    def may_control(self, entry: QueueEntry) -> bool:
        """Whether to pass an order on. For an admin's, the scheduler then decides."""
        return self.owns(entry) or (self.is_admin and entry.cluster in self.identities)

    def own(self) -> Q:
        by_name = defaultdict(list)  # mostly there is one, which an index can then be used for
        for each in self.identities.values():
            by_name[each.name, each.held_since].append(each.cluster)
        return _any(
            [
                Q(cluster__in=clusters, user=name) & _made_since(since)
                for (name, since), clusters in by_name.items()
            ]
        )

    @property
    def has_reused_name(self) -> bool:
        """Whether `own` asks when an entry was submitted, which the census does not record."""
        return any(each.held_since for each in self.identities.values())

    def teams(self) -> list[Team]:
        return sorted({team for cluster in self.identities for team in self._teams_on(cluster)})

    def in_team(self, chosen: str = "") -> Q:
        """The entries of one of the user's teams, or else their own and those of all teams."""
        of_teams = [
            Q(cluster=cluster, **{team.field: team.name})
            for cluster in self.identities
            for team in self._teams_on(cluster)
            if chosen in ("", str(team), team.name)
        ]
        return _any(of_teams if chosen else [self.own(), *of_teams])

    def _teams_on(self, cluster_id: str) -> list[Team]:
        return work_groups.of(self.identities[cluster_id], self.statuses[cluster_id])


def _made_since(moment: datetime | None) -> Q:
    """Leave out the entries of a name's earlier holder. Not every entry says when it was made."""
    made_at = Coalesce("submitted_at", "started_at", "changed_at")
    return Q(GreaterThanOrEqual(made_at, moment)) if moment else Q()


def _any(conditions: list[Q]) -> Q:
    return reduce(or_, conditions) if conditions else NOTHING
