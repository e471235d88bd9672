"""Keeps a user's templates in the gallery when a login node's jobs directory is changed."""

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer.job_templates import template_sources
from jobs.composer.models import SharedFolder
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError


def keep_in_gallery(user: User, before: Cluster, after: Cluster) -> str:
    """Add the old folder of templates as a shared folder, and return a note for the user."""
    if before.jobs_dir == after.jobs_dir or not before.scheduler:
        return ""
    try:
        old, new = (
            template_sources.on_cluster(connections.for_polling(each)) for each in (before, after)
        )
        if old.folder.root == new.folder.root:
            return ""
        # If the user has changed back to an earlier directory, its templates are their own again.
        SharedFolder.objects.filter(user=user, cluster=after.id, path=new.folder.root).delete()
        if not old.names():
            return ""
        kept = template_sources.add_shared_folder(user, after.id, old.folder.root)
    except ClusterError as problem:
        return non_utf8.readable(
            f"Any templates of yours stay in {before.jobs_dir}/templates. To see them in New Job, "
            f"add that as a shared folder, which Jobdeck could not do: {problem}"
        )
    return f"Your templates stay in {kept.path}, which New Job now shows as a shared folder."
