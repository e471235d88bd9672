"""Searches a cluster for a user's software in a worker, and stores what it finds."""

import posixpath
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task
from jobs.clusters.connecting import connections
from jobs.pages import changes, non_utf8
from jobs.software import stored_software
from jobs.software.models import SoftwareSearch
from scheduler.model.errors import ClusterError
from scheduler.software.environments import find_environments
from scheduler.software.modules import list_modules

LEASES = Leases("software", timedelta(seconds=45))
FORGOTTEN_AFTER = timedelta(days=30)
ENVIRONMENTS_FOLDER = "environments"  # This is in the user's jobs directory.


def perform(search_id: int) -> None:
    """Do a search that has been requested, unless another worker does."""
    requested = SoftwareSearch.objects.filter(pk=search_id, requested_at__isnull=False)
    with LEASES.hold(search_id) as is_held:
        while is_held and (search := requested.defer("content").select_related("user").first()):
            # A fault of Jobdeck's own must end the search too, or recovery would repeat it.
            outcome = {"problem": "Jobdeck met an error of its own. Its log has the details."}
            try:
                outcome = _search(search)
            except ClusterError as problem:
                outcome = {"problem": _storable(str(problem))}
            finally:
                _store(search, outcome)


def recover() -> None:
    """Send the task again for each search that has been requested and has no worker."""
    lost = SoftwareSearch.objects.filter(requested_at__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.SEARCH_SOFTWARE, lost.values_list("pk"))


def forget_old() -> None:
    old = SoftwareSearch.objects.filter(ended_at__lt=timezone.now() - FORGOTTEN_AFTER)
    old.filter(requested_at=None).delete()


def _search(search: SoftwareSearch) -> dict[str, Any]:
    """Return the row's new values. If only the modules fail, the earlier ones are kept."""
    connection = connections.connect(search.cluster, search.user)
    run = connection.transport.run
    own_folder = posixpath.join(connection.jobs_directory(), ENVIRONMENTS_FOLDER)
    software = replace(
        stored_software.read(search), environment_list=find_environments(run, [own_folder])
    )
    problem, found_at = "", timezone.now()
    try:
        software = replace(software, module_list=list_modules(run))
    except ClusterError as error:
        problem = _storable(f"The modules could not be listed. {error}")
        found_at = search.found_at or found_at
    return {"content": stored_software.pack(software), "found_at": found_at, "problem": problem}


@transaction.atomic
def _store(search: SoftwareSearch, outcome: dict[str, Any]) -> None:
    row = SoftwareSearch.objects.filter(pk=search.pk)
    row.update(ended_at=timezone.now(), **outcome)
    # A request that came during the search stays, since it may be for something installed since.
    row.filter(requested_at=search.requested_at).update(requested_at=None)
    changes.announce(changes.SOFTWARE, user=search.user_id)


def _storable(text: str) -> str:
    return non_utf8.readable(text).replace("\0", "")
