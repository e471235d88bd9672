"""Finds which of a cluster's Unix groups and project accounts are work groups, such as a lab's.

A group or account that most of the cluster's users have, such as `users` or a default account, is a
catch-all. It says nothing about who works with whom, so being in it must not show a user anyone
else's jobs.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from jobs.active.models import EntryCount
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus, Identity
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Accounts
from scheduler.model.commands import Command, Run
from scheduler.model.errors import ClusterError, Unreachable
from scheduler.transports.ssh import UNIX_NAME

logger = logging.getLogger(__name__)

MAX_AGE = timedelta(minutes=15)
RETRY_AFTER = timedelta(minutes=1)
# The number of users whose groups are looked up, besides the portal's users, whose groups are
# already known.
SAMPLE_SIZE = 100
# On a cluster with fewer users than this, a single lab can well be more than half of them.
FEW_USERS = 10
# Operating systems and schedulers give these to users who have no other group or account.
USUAL_CATCH_ALLS = {
    "group": {"users", "domain users", "staff", "everyone", "nogroup", "nobody"},
    "account": {"root", "default"},
}
# A group's name can contain a space, but no colon.
LIST_GROUPS_SCRIPT = 'for name; do id -Gnz -- "$name" 2>/dev/null | tr "\\0" :; echo; done'


@dataclass(frozen=True, order=True)
class WorkGroup:
    """A Unix group or a project account, whose members may be shown each other's jobs."""

    field: str  # The field of QueueEntry that holds it: "group" or "account".
    name: str

    def __str__(self) -> str:
        return f"{self.field}:{self.name}"

    @property
    def is_usual_catch_all(self) -> bool:
        # A directory service may add its domain: AD\domain users, domain users@example.edu.
        bare = self.name.casefold().rpartition("\\")[2].partition("@")[0]
        return bare.replace("_", " ") in USUAL_CATCH_ALLS[self.field]


def of_user(identity: Identity, status: ClusterStatus) -> list[WorkGroup]:
    """Return the user's work groups on one cluster.

    On a site, a group counts only once `refresh_if_stale` has found that it is not a catch-all.
    """
    candidates = [WorkGroup("group", name) for name in identity.groups]
    candidates += [WorkGroup("account", name) for name in identity.accounts]
    if status.teams is None:
        return (
            [] if settings.SITE else [group for group in candidates if not group.is_usual_catch_all]
        )
    real = set(status.teams)
    return [group for group in candidates if str(group) in real]


def refresh_if_stale(cluster: Cluster, adapter: Adapter) -> None:
    """Find the cluster's work groups again if they are old or the number of users has changed."""
    identities = Identity.objects.filter(cluster=cluster.id).exclude(name="")
    owners = set(
        EntryCount.objects.filter(cluster=cluster.id).values_list("user", flat=True).distinct()
    )
    if _are_too_few(owners):
        return
    status, now = ClusterStatus.objects.filter(cluster=cluster.id), timezone.now()
    user_count = len(owners) + identities.count()
    if status.filter(teams_user_count=user_count, teams_due_at__range=(now, now + MAX_AGE)):
        return
    status.update(teams_user_count=user_count, teams_due_at=now + RETRY_AFTER)
    try:
        real = _find_work_groups(
            cluster, adapter, owners, dict(identities.values_list("name", "groups"))
        )
    except ClusterError as problem:  # the groups that were found last time stay in use
        logger.info("The groups of %s cannot be listed: %s", cluster.title, problem)
    else:
        names = None if real is None else sorted(map(str, real))
        status.update(teams=names, teams_due_at=now + MAX_AGE)


def _are_too_few(people: Collection[str]) -> bool:
    """Tell whether there are too few users to judge by.

    This applies only to a personal portal, which hides no job from its user and so loses nothing by
    not judging.
    """
    return not settings.SITE and len(people) < FEW_USERS


def _find_work_groups(
    cluster: Cluster, adapter: Adapter, owners: Set[str], known_groups: Mapping[str, list[str]]
) -> set[WorkGroup] | None:
    """Return the cluster's groups and accounts that are not catch-alls, or None for too few users.

    The judgement rests on the people who use the cluster, because a directory service lists either
    no users or a whole campus.
    """
    accounting = adapter.get(Accounts)
    accounts = accounting.account_members() if accounting else {}
    active = owners | known_groups.keys()
    account_users = {name for members in accounts.values() for name in members}
    poller = [cluster.poll_user] if cluster.poll_user else []
    others = _sample((active | account_users) - {"root", *poller, *known_groups})
    groups = {**known_groups, **_look_up_unix_groups(adapter.run, [*poller, *others])}
    if _are_too_few(groups):
        return None
    if poller and poller[0] not in groups:
        raise Unreachable(f"The groups of {poller[0]} could not be looked up.")
    # The polling account belongs to no lab, so any group that it is in is a catch-all, such as the
    # group that sshd admits.
    catch_alls = {WorkGroup("group", group) for name in poller for group in groups.pop(name)}

    work_groups_of = {
        name: _groups_and_accounts(name, unix_groups, accounts)
        for name, unix_groups in groups.items()
    }
    catch_alls |= _shared_by_most(list(work_groups_of.values()))
    # People who left long ago, and whom accounting still lists, can outnumber today's users.
    if (
        len(of_active_users := [work_groups_of[name] for name in active if name in work_groups_of])
        >= FEW_USERS
    ):
        catch_alls |= _shared_by_most(of_active_users)
    found = {WorkGroup("account", name) for name in accounts}.union(*work_groups_of.values())
    catch_alls |= {work_group for work_group in found if work_group.is_usual_catch_all}
    catch_all_members = {
        f"@{work_group.name}" for work_group in catch_alls if work_group.field == "group"
    }
    catch_alls |= {
        WorkGroup("account", name) for name in accounts if accounts[name] & catch_all_members
    }
    # While the directory service is down, a group is known only by its number, and so it could be a
    # catch-all.
    return {
        work_group
        for work_group in found - catch_alls
        if not (work_group.field == "group" and work_group.name.isdecimal())
    }


def _groups_and_accounts(
    user: str, groups: Collection[str], accounts: Mapping[str, Set[str]]
) -> set[WorkGroup]:
    """Return a user's Unix groups, and the accounts that list the user or one of those groups."""
    names = {user, *(f"@{group}" for group in groups)}
    charged = (WorkGroup("account", name) for name, members in accounts.items() if members & names)
    return {*charged, *(WorkGroup("group", group) for group in groups)}


def _shared_by_most(groups_of_users: Sequence[Set[WorkGroup]]) -> set[WorkGroup]:
    """Return the groups that over half of the users have, or over two thirds if users are few."""
    people = len(groups_of_users)
    threshold = people / 2 if people >= FEW_USERS else people * 2 / 3
    sizes = Counter(group for groups in groups_of_users for group in groups)
    return {group for group, size in sizes.items() if size > threshold}


def _sample(names: Iterable[str]) -> list[str]:
    """Choose the users whose groups are looked up.

    They are ordered by a hash, so that the same users are chosen each time. Ordering by name would
    be biased, because names may begin with a lab's prefix.
    """
    valid = filter(UNIX_NAME.fullmatch, names)
    return sorted(valid, key=lambda name: hashlib.blake2b(name.encode()).digest())[:SAMPLE_SIZE]


def _look_up_unix_groups(run: Run, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the Unix groups of each of the named users who has an account on the cluster."""
    reply = run(Command(("bash", "-c", LIST_GROUPS_SCRIPT, "jobdeck", *names), timeout_seconds=60))
    lines = reply.text.splitlines()
    if reply.exit_code or len(lines) != len(names):
        raise Unreachable(f"The users' groups could not be looked up. {reply.complaint}")
    return {name: line.split(":")[:-1] for name, line in zip(names, lines, strict=True) if line}
