"""A site's polling account must see everyone's jobs, or running jobs would seem to have ended."""

from django.conf import settings

from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter
from scheduler.errors import Refused
from scheduler.records import Listing


def full_listing(cluster: Cluster, adapter: Adapter) -> Listing:
    """The scheduler's settings are asked for only when no one else's job is in the listing."""
    listing = adapter.list_jobs()
    if settings.SITE and all(job.user == cluster.poll_user for job in listing.jobs):
        confirm(cluster, adapter)
    return listing


def confirm(cluster: Cluster, adapter: Adapter) -> None:
    if reason := adapter.why_jobs_are_hidden(cluster.poll_user or ""):
        raise Refused(f"The polling account cannot see other users' jobs: {reason}")
