"""Reads what the scheduler hides from its users, and checks that polls still see every job.

A site's polling account must see everyone's jobs, or running jobs would seem to have ended.
"""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Privacy
from scheduler.model.errors import ClusterError, Refused
from scheduler.model.lazy_listing import LazyListing
from scheduler.model.privacy import Private, PrivateData

logger = logging.getLogger(__name__)

# A personal portal hides nothing from its user. It only needs to know whether its listing is the
# whole queue, so it reads the privacy settings less often.
PERSONAL_MAX_AGE = timedelta(minutes=10)


def full_listing(cluster: Cluster, adapter: Adapter) -> LazyListing:
    """Return the cluster's jobs, and refresh its privacy settings if they are due.

    The settings are stored before any of the listed jobs is.
    """
    was_read = _refresh_ahead(cluster, adapter)
    listing = adapter.list_jobs_lazily()
    if settings.SITE and all(job.user == cluster.poll_user for job in listing.records()):
        require_sees_all_jobs(cluster, adapter, _refresh_private_data(cluster, adapter))
    elif not was_read and _is_stale(cluster):
        try:
            _refresh_private_data(cluster, adapter)
        except ClusterError as problem:
            # The jobs were listed, so the poll still counts as successful.
            logger.info("What %s hides from its users cannot be read: %s", cluster.title, problem)
    return listing


def require_sees_all_jobs(cluster: Cluster, adapter: Adapter, private: PrivateData) -> None:
    """Raise `Refused` if the scheduler hides other users' jobs from the polling account."""
    privacy = adapter.require(Privacy)
    if Private.JOBS in private and (lack := privacy.missing_privilege(cluster.poll_user or "")):
        raise Refused(
            f"The polling account cannot see other users' jobs: {private[Private.JOBS]}, "
            f"and {lack}."
        )


def require_sees_all_outcomes(cluster: Cluster, adapter: Adapter, private: PrivateData) -> None:
    """Raise `Refused` if accounting hides other users' jobs from the polling account.

    Polls go on without them, so only a test of the cluster asks this.
    """
    privacy = adapter.require(Privacy)
    if Private.PAST_JOBS in private and (
        lack := privacy.missing_privilege(cluster.poll_user or "")
    ):
        raise Refused(
            "The polling account cannot learn how other users' jobs ended once they have left the "
            f"queue: {private[Private.PAST_JOBS]}, and {lack}."
        )


def _refresh_ahead(cluster: Cluster, adapter: Adapter) -> bool:
    """Read a site's settings before the listing, so that they do not delay what it shows.

    A failure changes nothing, because only the listing tells whether the scheduler is down.
    """
    if not settings.SITE or polling.status_of(cluster.id).problem or not _is_stale(cluster):
        return False
    now = timezone.now()
    try:
        private = dict(adapter.require(Privacy).private_data())
    except ClusterError:
        return False
    ClusterStatus.objects.filter(cluster=cluster.id).update(
        private_data=private, private_data_at=now
    )
    return True


def _is_stale(cluster: Cluster) -> bool:
    """Return whether the privacy settings are due to be read.

    A site reads them in every regular poll, but not in the fast polls that follow an action.
    """
    now = timezone.now()
    max_age = timedelta(seconds=cluster.poll_interval) if settings.SITE else PERSONAL_MAX_AGE
    read_at = polling.status_of(cluster.id).private_data_at
    return read_at is None or not now - max_age <= read_at <= now


def _refresh_private_data(cluster: Cluster, adapter: Adapter) -> PrivateData:
    status, now = ClusterStatus.objects.filter(cluster=cluster.id), timezone.now()
    try:
        private = adapter.require(Privacy).private_data()
    except ClusterError:
        status.update(private_data_at=None)
        raise
    status.update(private_data=dict(private), private_data_at=now)
    return private
