"""Decides which queue entries a user may see and control. Every list and look-up uses it."""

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
from jobs.active.access.work_groups import WorkGroup
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from jobs.clusters.users import access, visibility
from jobs.clusters.users.visibility import Visibility

NOTHING = Q(pk__in=[])


class Viewer:
    """One user's access to the mirror: their clusters, their name on each, and what they see."""

    def __init__(self, user: User) -> None:
        self.user = user
        self.clusters = {cluster.id: cluster for cluster in registry.usable_by(user)}
        named = (each for each in user.identities.all() if each.name)
        self.identities = {each.cluster: each for each in named if each.cluster in self.clusters}
        self._visibilities: dict[str, Visibility] = {}

    def visible(self, *, with_batches: bool = False) -> QuerySet[QueueEntry]:
        """Return the entries that the user may see, with the batch entries only if asked for."""
        entries = QueueEntry.with_batches if with_batches else QueueEntry.objects
        return entries.filter(self.may_see())

    def may_see(self) -> Q:
        """Return the condition for the entries that the user may see.

        Every list, count and look-up starts from this condition.
        """
        if self.sees_everyone:
            return Q(cluster__in=list(self.clusters))
        limits = {"all": Q(), "group": self.in_work_group(), "own": self.own()}
        allowed = [
            Q(cluster=cluster.id) & limits[self.visibility_on(cluster).jobs]
            for cluster in self.clusters.values()
        ]
        return _any(allowed)

    @cached_property
    def statuses(self) -> dict[str, ClusterStatus]:
        """Return each cluster's status, read once so that a response follows one set of rules."""
        return polling.statuses(self.clusters.values())

    @cached_property
    def is_admin(self) -> bool:
        return access.is_admin(self.user)

    def visibility_on(self, cluster: Cluster) -> Visibility:
        if cluster.id not in self._visibilities:
            status = self.statuses[cluster.id]
            self._visibilities[cluster.id] = visibility.for_user(cluster, self.user, status)
        return self._visibilities[cluster.id]

    @property
    def sees_everyone(self) -> bool:
        return all(map(self.sees_everyone_on, self.clusters.values()))

    def sees_everyone_on(self, cluster: Cluster) -> bool:
        return not settings.SITE or self.visibility_on(cluster).shows_everyone

    def sees_usage_of(self, entry: QueueEntry) -> bool:
        return self.owns(entry) or self.visibility_on(self.clusters[entry.cluster]).shows_usage

    def owns(self, entry: QueueEntry) -> bool:
        """Tell whether the entry is the user's, and not that of an earlier holder of their name."""
        identity = self.identities.get(entry.cluster)
        if identity is None or identity.name != entry.user:
            return False
        since = identity.held_since
        return not since or (entry.submitted_at or entry.started_at or entry.changed_at) >= since

    def may_control(self, entry: QueueEntry) -> bool:
        """Tell whether Jobdeck passes this user's controls for the entry on to the scheduler.

        An admin's controls are passed on for any job, and the scheduler then decides.
        """
        return self.owns(entry) or (self.is_admin and entry.cluster in self.identities)

    def own(self) -> Q:
        """Return the condition for the user's own entries."""
        # A user usually has one name on all clusters, and the database can then use an index.
        by_name = defaultdict(list)
        for each in self.identities.values():
            by_name[each.name, each.held_since].append(each.cluster)
        return _any(
            [
                Q(cluster__in=clusters, user=name) & _submitted_since(since)
                for (name, since), clusters in by_name.items()
            ]
        )

    @property
    def has_reused_name(self) -> bool:
        """Tell whether one of the user's names belonged to someone else before.

        `own` then filters by the time of submission, which the stored counts do not record.
        """
        return any(each.held_since for each in self.identities.values())

    def work_groups(self) -> list[WorkGroup]:
        return sorted(
            {group for cluster in self.identities for group in self._work_groups_on(cluster)}
        )

    def in_work_group(self, chosen: str = "") -> Q:
        """Return the condition for the entries of the `chosen` work group.

        If none is chosen, it covers all of the user's work groups and the user's own entries.
        """
        of_groups = [
            Q(cluster=cluster, **{group.field: group.name})
            for cluster in self.identities
            for group in self._work_groups_on(cluster)
            if chosen in ("", str(group), group.name)
        ]
        return _any(of_groups if chosen else [self.own(), *of_groups])

    def _work_groups_on(self, cluster_id: str) -> list[WorkGroup]:
        return work_groups.of_user(self.identities[cluster_id], self.statuses[cluster_id])


def _submitted_since(moment: datetime | None) -> Q:
    """Return a condition that leaves out the entries of a name's earlier holder.

    Not every entry has a submit time, so its start or its last change is used in place of one.
    """
    made_at = Coalesce("submitted_at", "started_at", "changed_at")
    return Q(GreaterThanOrEqual(made_at, moment)) if moment else Q()


def _any(conditions: list[Q]) -> Q:
    return reduce(or_, conditions) if conditions else NOTHING
