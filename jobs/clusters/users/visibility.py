"""Decides what a user sees of a cluster: by default, no more than the scheduler would show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus, Node
from jobs.clusters.polls import inventory, polling
from jobs.clusters.users import access
from scheduler.model.privacy import Private
from scheduler.model.reports import Outlook

WHOSE_JOBS = {
    "all": "everyone's jobs",
    "group": "their own and their groups' jobs",
    "own": "only their own jobs",
}
# These are the other kinds of data that a scheduler can hide, in the words that pages use.
OTHER_DATA = {
    Private.USAGE: "what others' jobs use",
    Private.NODES: "nodes",
    Private.QUEUES: "queues",
    Private.RESERVATIONS: "reservations",
}


@dataclass(frozen=True)
class Visibility:
    """Which jobs one user sees on one cluster, and the part of its inventory that they see."""

    status: ClusterStatus
    jobs: Literal["all", "group", "own"] = "all"
    reason: str = ""  # A clause that explains the value of `jobs`.
    hidden: frozenset[Private] = frozenset()
    # A scheduler's error message may quote anyone's job, so not every user may see it.
    shows_errors: bool = True

    @property
    def shows_everyone(self) -> bool:
        return self.jobs == "all"

    @property
    def shows_usage(self) -> bool:
        return Private.USAGE not in self.hidden

    @property
    def shows_nodes(self) -> bool:
        return Private.NODES not in self.hidden

    @property
    def nodes(self) -> QuerySet[Node]:
        nodes = Node.objects.filter(cluster=self.status.cluster)
        return nodes if self.shows_nodes else nodes.none()

    @property
    def queues(self) -> Sequence[dict[str, Any]]:
        return [] if Private.QUEUES in self.hidden else self.status.queues

    @property
    def choices(self) -> Mapping[str, Sequence[str]]:
        """The values that forms offer, by job option. Features are hidden if the nodes are."""
        choices: dict[str, Sequence[str]] = self.status.choices
        return choices if self.shows_nodes else choices | {"features": []}

    @property
    def outlook(self) -> Outlook:
        outlook = inventory.outlook_of(self.status)
        if Private.RESERVATIONS in self.hidden:
            outlook = replace(outlook, reservations=())
        if self.shows_everyone:
            return outlook
        # Reservations are often named after users and projects, so they are hidden. Maintenance
        # concerns everyone, so it is shown without its name.
        public = [replace(each, name="") for each in outlook.reservations if each.is_maintenance]
        return replace(outlook, reservations=tuple(public), statistics=())

    @property
    def problem(self) -> str:
        """The reason why the last poll failed, or an empty string if it succeeded."""
        if self.shows_errors or not self.status.problem:
            return self.status.problem
        return "The site's administrators can see why."

    @property
    def description(self) -> str:
        """The sentences that tell on the Clusters page what ordinary users see, and why."""
        text = f"Users see {WHOSE_JOBS[self.jobs]}, because {self.reason}."
        private_data = self.status.private_data or {}
        hidden_names = [
            name for kind, name in OTHER_DATA.items() if kind in self.hidden & set(private_data)
        ]
        if hidden_names:
            listed = ", ".join(hidden_names)
            text += f" The scheduler hides these from them, and so does Jobdeck: {listed}."
        return text


def for_user(cluster: Cluster, user: User, status: ClusterStatus | None = None) -> Visibility:
    """Return what the user sees of the cluster. An admin sees everything.

    So does a personal portal's user: the portal polls as them, so it holds nothing that they may
    not see.
    """
    status = status or polling.statuses([cluster])[cluster.id]
    if not settings.SITE or access.is_admin(user):
        return Visibility(status)
    return for_ordinary_users(cluster, status)


def for_ordinary_users(cluster: Cluster, status: ClusterStatus) -> Visibility:
    """Return what a site's users see of the cluster if they are not admins."""
    private_data = status.private_data
    hidden = frozenset(kind for kind in OTHER_DATA if private_data is None or kind in private_data)
    if cluster.visibility:
        reason = f'Jobdeck\'s configuration has visibility = "{cluster.visibility}"'
        if cluster.visibility == "all":
            return Visibility(status, "all", reason)
        return Visibility(status, cluster.visibility, reason, hidden, shows_errors=False)
    if private_data is None:
        reason = "the scheduler has not yet said what it hides"
        return Visibility(status, "own", reason, hidden, shows_errors=False)
    if setting := private_data.get(Private.JOBS) or private_data.get(Private.PAST_JOBS):
        return Visibility(status, "own", setting, hidden, shows_errors=False)
    if status.problem or status.private_data_at is None:
        return Visibility(status, "own", "the scheduler's settings cannot be read now", hidden)
    return Visibility(status, "all", "the scheduler does not hide them", hidden)
