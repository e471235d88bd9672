"""Which of a cluster's Unix groups and project accounts are real groups of people.

One that most of the cluster's users have, such as `users` or a default account, is a catch-all.
It tells nothing about who works with whom, and sharing it must not show anyone's jobs.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from jobs.active.models import Census
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus, Identity
from scheduler.adapters.base import Adapter
from scheduler.model.commands import Command, Run
from scheduler.model.errors import ClusterError, Unreachable
from scheduler.transports.ssh import UNIX_NAME

logger = logging.getLogger(__name__)

MAX_AGE = timedelta(minutes=15)
RETRY_AFTER = timedelta(minutes=1)
# How many users' groups are looked up, beside those of the portal's users, which are known.
SAMPLE_SIZE = 100
# Among fewer people than this, one lab can well be more than half.
FEW_PEOPLE = 10
# Systems and schedulers give these to whoever has nothing else.
USUAL_CATCH_ALLS = {
    "group": {"users", "domain users", "staff", "everyone", "nogroup", "nobody"},
    "account": {"root", "default"},
}
# A group's name can contain a space, but no colon.
GROUPS_OF_EACH = 'for name; do id -Gnz -- "$name" 2>/dev/null | tr "\\0" :; echo; done'


@dataclass(frozen=True, order=True)
class Team:
    """A Unix group or a project account."""

    field: str  # of QueueEntry: group or account
    name: str

    def __str__(self) -> str:
        return f"{self.field}:{self.name}"

    @property
    def is_usual_catch_all(self) -> bool:
        # A directory may add its domain to a name: AD\domain users, domain users@example.edu.
        bare = self.name.casefold().rpartition("\\")[2].partition("@")[0]
        return bare.replace("_", " ") in USUAL_CATCH_ALLS[self.field]


def of(identity: Identity, status: ClusterStatus) -> list[Team]:
    """Return the user's teams. On a site, one counts only once it has been found to be real."""
    teams = [Team("group", name) for name in identity.groups]
    teams += [Team("account", name) for name in identity.accounts]
    if status.teams is None:
        return [] if settings.SITE else [team for team in teams if not team.is_usual_catch_all]
    real = set(status.teams)
    return [team for team in teams if str(team) in real]


def refresh_if_stale(cluster: Cluster, adapter: Adapter) -> None:
    """Judge the cluster's teams again from time to time, and whenever it has a new user."""
    identities = Identity.objects.filter(cluster=cluster.id).exclude(name="")
    owners = set(
        Census.objects.filter(cluster=cluster.id).values_list("user", flat=True).distinct()
    )
    if _are_too_few(owners):
        return
    status, now = ClusterStatus.objects.filter(cluster=cluster.id), timezone.now()
    user_count = len(owners) + identities.count()
    if status.filter(teams_user_count=user_count, teams_due_at__range=(now, now + MAX_AGE)):
        return
    status.update(teams_user_count=user_count, teams_due_at=now + RETRY_AFTER)
    try:
        real = _find_real(cluster, adapter, owners, dict(identities.values_list("name", "groups")))
    except ClusterError as problem:  # the teams last found will do
        logger.info("The groups of %s cannot be listed: %s", cluster.title, problem)
    else:
        names = None if real is None else sorted(map(str, real))
        status.update(teams=names, teams_due_at=now + MAX_AGE)


def _are_too_few(people: Collection[str]) -> bool:
    """A personal portal keeps no job from its user, so it does not judge by a handful of people."""
    return not settings.SITE and len(people) < FEW_PEOPLE


def _find_real(
    cluster: Cluster, adapter: Adapter, owners: Set[str], known_groups: Mapping[str, list[str]]
) -> set[Team] | None:
    """Judge by those who use the cluster. A directory lists either none of them, or a campus."""
    accounts = adapter.account_members()
    active = owners | known_groups.keys()
    named = {name for members in accounts.values() for name in members}
    poller = [cluster.poll_user] if cluster.poll_user else []
    others = _sample((active | named) - {"root", *poller, *known_groups})
    groups = {**known_groups, **_groups_of(adapter.run, [*poller, *others])}
    if _are_too_few(groups):
        return None
    if poller and poller[0] not in groups:
        raise Unreachable(f"The groups of {poller[0]} could not be looked up.")
    # The polling account belongs to no lab, so its groups are such as the one that sshd lets in.
    catch_alls = {Team("group", group) for name in poller for group in groups.pop(name)}

    teams_of = {name: _teams_with(name, its, accounts) for name, its in groups.items()}
    catch_alls |= _shared_by_most(list(teams_of.values()))
    # People who left long ago, and whom accounting still lists, can outnumber today's users.
    if len(of_active := [teams_of[name] for name in active if name in teams_of]) >= FEW_PEOPLE:
        catch_alls |= _shared_by_most(of_active)
    found = {Team("account", name) for name in accounts}.union(*teams_of.values())
    catch_alls |= {team for team in found if team.is_usual_catch_all}
    open_lists = {f"@{team.name}" for team in catch_alls if team.field == "group"}
    catch_alls |= {Team("account", name) for name in accounts if accounts[name] & open_lists}
    # A group is known only by its number while the directory is down, and may then be any.
    return {
        team for team in found - catch_alls if not (team.field == "group" and team.name.isdecimal())
    }


def _teams_with(user: str, groups: Collection[str], accounts: Mapping[str, Set[str]]) -> set[Team]:
    names = {user, *(f"@{group}" for group in groups)}
    charged = (Team("account", name) for name, members in accounts.items() if members & names)
    return {*charged, *(Team("group", group) for group in groups)}


def _shared_by_most(teams_of_each: Sequence[Set[Team]]) -> set[Team]:
    people = len(teams_of_each)
    most = people / 2 if people >= FEW_PEOPLE else people * 2 / 3
    sizes = Counter(team for teams in teams_of_each for team in teams)
    return {team for team, size in sizes.items() if size > most}


def _sample(names: Iterable[str]) -> list[str]:
    """Choose the same users each time, and not by their names, which may begin with a lab's."""
    valid = filter(UNIX_NAME.fullmatch, names)
    return sorted(valid, key=lambda name: hashlib.blake2b(name.encode()).digest())[:SAMPLE_SIZE]


def _groups_of(run: Run, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the Unix groups of those of these users who have an account."""
    reply = run(Command(("bash", "-c", GROUPS_OF_EACH, "jobdeck", *names), timeout_seconds=60))
    lines = reply.text.splitlines()
    if reply.exit_code or len(lines) != len(names):
        raise Unreachable(f"The users' groups could not be looked up. {reply.complaint}")
    return {name: line.split(":")[:-1] for name, line in zip(names, lines, strict=True) if line}
