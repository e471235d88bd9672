"""Gives a list a version, so that a refresh can tell without building it whether it has changed."""

import hashlib
from collections.abc import Sequence

from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.clusters.status.data_age import Health

# A version lasts no longer than this, because some of what a list shows expires with time, such as
# “stopping…”.
MAX_AGE_SECONDS = 60


def version_of(address: str, viewer: Viewer, healths: Sequence[Health]) -> str:
    """Return the version of the list at this URL for this user, as an ETag.

    Versions expire at different seconds for different users, so that not all lists are rebuilt at
    once.
    """
    statuses = [
        (
            *(each.cluster.title, each.is_overdue, each.status.revision, each.status.problem),
            *(each.status.polled_at is None, each.status.unreadable, each.status.queues),
        )
        for each in healths
    ]
    identities = [(each.name, each.groups) for each in viewer.identities.values()]
    visibilities = [viewer.visibility_on(each) for each in viewer.clusters.values()]
    limits = [(each.jobs, each.reason, each.problem, sorted(each.hidden)) for each in visibilities]
    minute = (timezone.now().timestamp() + 7 * viewer.user.pk) // MAX_AGE_SECONDS
    facts = (
        viewer.user.pk,
        identities,
        viewer.work_groups(),
        list(viewer.clusters),
        limits,
        statuses,
        minute,
    )
    return f'"{_digest(address)}.{_digest(facts)}"'


def of_uncounted(address: str) -> str:
    """Return the version of a list that lacks its counts, and so is never up to date."""
    return f'"{_digest(address)}."'


def is_of_another_list(version: str, address: str) -> bool:
    list_part, dot, _ = version.strip('"').partition(".")
    return bool(dot) and list_part != _digest(address)


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()
