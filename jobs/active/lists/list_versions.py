"""Tells, without making a list, whether it can have changed."""

import hashlib
from collections.abc import Sequence

from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.clusters.status.data_age import Health

# Some of what a list says passes with time, such as “stopping…”.
LONGEST_SECONDS = 60


def version_of(address: str, viewer: Viewer, healths: Sequence[Health]) -> str:
    """As an ETag. Users' minutes are staggered, so that they do not all ask anew at once."""
    statuses = [
        (
            *(each.cluster.title, each.is_overdue, each.status.revision, each.status.problem),
            *(each.status.polled_at is None, each.status.unreadable, each.status.queues),
        )
        for each in healths
    ]
    who = [(each.name, each.groups) for each in viewer.identities.values()]
    rules = [viewer.visibility_on(each) for each in viewer.clusters.values()]
    shown = [(each.jobs, each.reason, each.problem, sorted(each.hidden)) for each in rules]
    minute = (timezone.now().timestamp() + 7 * viewer.user.pk) // LONGEST_SECONDS
    facts = (
        address,
        viewer.user.pk,
        who,
        viewer.teams(),
        list(viewer.clusters),
        shown,
        statuses,
        minute,
    )
    return f'"{hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()}"'
