"""Returns the software that was last found for a user on a cluster. Nothing here waits for it.

A page that shows it names the topic `changes.SOFTWARE`, to hear when a search has ended.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from jobs.background.sending import Task, enqueue
from jobs.clusters.config.cluster_config import Cluster
from jobs.software import stored_software
from jobs.software.models import SoftwareSearch
from scheduler.software.environments import Environment
from scheduler.software.modules import Module, ModuleSystem

MAX_AGE = timedelta(hours=6)
RETRY_AFTER = timedelta(minutes=5)  # This applies instead if the last search failed.


@dataclass(frozen=True)
class Found:
    module_system: ModuleSystem | None  # None if there is none, or `problem` hid it.
    modules: tuple[Module, ...]
    environments: tuple[Environment, ...]
    programs_on_path: frozenset[str]
    has_all_environments: bool  # This is false if the home was too large or slow to search whole.
    problem: str  # Why the last search failed. The other fields then hold what was found before.
    found_at: datetime
    is_refreshing: bool


def found_on(user: User, cluster: Cluster) -> Found | None:
    """Return what was last found, or None before the first answer. A search is requested if due."""
    search = _search_of(user, cluster)
    if _is_due(search):
        _request(search)
    if search.ended_at is None:
        return None
    software = stored_software.read(search)
    return Found(
        module_system=software.module_list.system,
        modules=software.module_list.modules,
        environments=software.environment_list.environments,
        programs_on_path=software.environment_list.programs_on_path,
        has_all_environments=software.environment_list.is_complete,
        problem=search.problem,
        found_at=search.found_at or search.ended_at,
        is_refreshing=search.requested_at is not None,
    )


def refresh(user: User, cluster: Cluster) -> None:
    """Have a worker search again. If a search is under way, another follows it."""
    _request(_search_of(user, cluster))


def _search_of(user: User, cluster: Cluster) -> SoftwareSearch:
    return SoftwareSearch.objects.defer("content").get_or_create(user=user, cluster=cluster.id)[0]


def _is_due(search: SoftwareSearch) -> bool:
    if search.requested_at or search.ended_at is None:
        return search.requested_at is None
    return timezone.now() - search.ended_at > (RETRY_AFTER if search.problem else MAX_AGE)


@transaction.atomic
def _request(search: SoftwareSearch) -> None:
    search.requested_at = timezone.now()
    search.save(update_fields=["requested_at"])
    enqueue(Task.SEARCH_SOFTWARE, search.pk)
