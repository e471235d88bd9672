"""Decides whose hours a user sees: their own, those of the groups that they lead, or everyone's."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from django.conf import settings
from django.db.models import Q

from jobs.active.access import work_groups
from jobs.active.access.viewer import NOTHING, Viewer
from jobs.active.access.work_groups import WorkGroup
from jobs.active.lists.filters import Text
from jobs.clusters.config.cluster_config import Cluster
from jobs.pages.date_ranges import DateRange, day_of
from jobs.usage.accounting import leaders
from jobs.usage.models import AccountingStatus


class HoursFilters(DateRange, frozen=True):
    cluster: Text = ""
    scope: Literal["mine", "all"] = "all"
    user: Text = ""
    account: Text = ""
    group: Text = ""

    @property
    def names(self) -> dict[str, str]:
        """Return the user, account and group that the hours are narrowed to."""
        return self.model_dump(include={"user", "account", "group"}, exclude_defaults=True)


@dataclass(frozen=True)
class Scope:
    """The hours that are added up on one cluster, as a condition for each of the two sources."""

    daily_usage: Q
    entries: Q
    led: tuple[WorkGroup, ...] = ()  # What the user leads, and may see at least a part of.
    limit: str = ""  # Sentences on the hours that the user might expect, but may not see.


def of(
    viewer: Viewer, cluster: Cluster, status: AccountingStatus, filters: HoursFilters, first: date
) -> Scope:
    """Return the scope of a report that begins on the day `first`."""
    own = _own(viewer, cluster, first)
    if viewer.is_admin or not settings.SITE:
        scope = Scope(Q(), Q())
    else:
        scope = _with_led(own, viewer, cluster, status)
    if filters.scope == "mine":
        scope = replace(own, led=scope.led)
    chosen = Q(cluster=cluster.id, **filters.names)
    return replace(scope, daily_usage=chosen & scope.daily_usage, entries=chosen & scope.entries)


def _own(viewer: Viewer, cluster: Cluster, first: date) -> Scope:
    if (identity := viewer.identities.get(cluster.id)) is None:
        return Scope(NOTHING, NOTHING)
    own = Q(user=identity.name)
    if not identity.held_since:
        return Scope(own, own)
    day = day_of(identity.held_since)
    limit = f"Your name on {cluster.title} was another person's until {day}."
    limit += " Your hours are counted from the day after."
    return Scope(own & Q(day__gt=day), viewer.own(), limit=limit if first <= day else "")


def _with_led(own: Scope, viewer: Viewer, cluster: Cluster, status: AccountingStatus) -> Scope:
    """A leader sees the hours of only those jobs that History would let them list."""
    if (identity := viewer.identities.get(cluster.id)) is None:
        return own
    led, visibility = leaders.led_by(identity, cluster, status), viewer.visibility_on(cluster)
    shown, limits = _in_any(led), [own.limit]
    if not visibility.shows_everyone:
        joined = work_groups.of_user(identity, visibility.status)
        allowed = joined if visibility.jobs == "group" else []
        shown &= _in_any(allowed)
        if hidden := ", ".join(each.name for each in led if each not in allowed):
            whose = "your own and your groups'" if allowed else "your own"
            limits.append(
                f"You lead {hidden} on {cluster.title}, but see only {whose} hours there, "
                f"because {visibility.reason}."
            )
        led = led if allowed else []
    was_leader = any(identity.name in names for names in status.leaders.values())
    if was_leader and not leaders.are_known(status):
        limits.append(
            f"{cluster.title} cannot confirm just now what you lead, so that is left out."
        )
    limit = " ".join(filter(None, limits))
    return Scope(own.daily_usage | shown, own.entries | shown, tuple(led), limit)


def _in_any(groups: list[WorkGroup]) -> Q:
    accounts = [each.name for each in groups if each.field == "account"]
    unix_groups = [each.name for each in groups if each.field == "group"]
    return Q(account__in=accounts) | Q(group__in=unix_groups)
