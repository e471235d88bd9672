"""The periodic Celery tasks, and the other Celery tasks that call into more than one app."""

from celery import shared_task
from django.conf import settings
from django.core.management import call_command

from jobs.active.access import work_groups
from jobs.active.history import backfill, retention
from jobs.active.mirror import updating
from jobs.active.models import ClusterQuery
from jobs.active.queries import query_worker, topics
from jobs.background import leases
from jobs.background.sending import Task, enqueue
from jobs.background.task_queues import TaskQueue
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.polls import inventory, polling
from jobs.clusters.users import identities
from jobs.composer import notifications
from jobs.composer.arrays import attempts
from jobs.composer.chains import dependencies
from jobs.composer.checks import dry_run
from jobs.composer.dags import queries as dag_queries
from jobs.composer.jobs import deletion
from jobs.composer.markers import following as children
from jobs.composer.ondemand import unconfirmed_runs
from jobs.composer.projects import core_hours
from jobs.composer.runs import exit_codes, following
from jobs.files.file_tasks import trash
from jobs.files.file_tasks import worker as file_task_worker
from jobs.files.transfers import uploads
from jobs.help_desk import sending as help_requests
from jobs.in_use import checking as activity_checks
from jobs.interactive.sessions import checking
from jobs.software import search_worker
from jobs.terminal import statuses
from jobs.usage.samples import sampling
from portal.accounts.audit import audit_log
from portal.accounts.sign_in import throttling
from portal.workers import recovery

QUERIES = TaskQueue(per_user=4)
QUERY_TOPICS = [*topics.ALL, backfill.PAST_JOBS, dry_run.DRY_RUN, *dag_queries.ALL]


@shared_task(name=Task.TICK.value)
def tick() -> None:
    """Start the polls, the rounds of sampling and the checks of apps that are due."""
    in_use = following.clusters_with_active_runs() | children.clusters_with_active_children()
    for cluster in polling.due(with_own_jobs=in_use):
        poll.apply_async((cluster.id,), expires=30)
    for cluster in sampling.due():
        sample.apply_async((cluster.id,), expires=5)
    checking.request_due()


@shared_task(name=Task.POLL.value)
def poll(cluster_id: str) -> None:
    """Update the cluster's mirror and inventory, and then the runs that depend on them."""
    cluster = registry.find(cluster_id)
    if cluster is None:
        return
    with polling.exclusive(cluster) as this_poll:
        if this_poll is None:
            return
        adapter = connections.for_polling(cluster).adapter
        if not settings.SITE:
            identities.refresh_stale(cluster)
        unconfirmed_runs.confirm(cluster, adapter)
        # The expected ids are read before the listing, so the scheduler had given out each of them
        # before it listed its jobs.
        expected = following.unseen_jobs(cluster)
        update = updating.update(cluster, adapter, expected)
        following.end_replaced_runs(update.replaced)
        following.follow_runs(cluster, update.changed_ids)
        children.follow_children(cluster, update.changed_ids)
        dependencies.request_follow_reruns(cluster)
        exit_codes.request(cluster)
        this_poll.succeeded(unreadable=update.unreadable)
        if inventory.is_stale(cluster):
            inventory.refresh(cluster, adapter)
            work_groups.refresh_if_stale(cluster, adapter)
        deletion.resume(cluster)


@shared_task(name=Task.SAMPLE.value)
def sample(cluster_id: str) -> None:
    if cluster := registry.find(cluster_id):
        sampling.take_round(cluster)


@shared_task(name=Task.ANSWER_QUERY.value)
def answer_query(query_id: int) -> None:
    owner = ClusterQuery.objects.filter(pk=query_id).values_list("user", "cluster").first()
    QUERIES.run_task(owner, lambda: query_worker.answer(query_id, QUERY_TOPICS))


@shared_task(name=Task.RECOVER.value)
def recover() -> None:
    recovery.run()


@shared_task(name=Task.CLEAN_UP.value)
def clean_up() -> None:
    """Delete expired data, and on a site look for Unix accounts that have gone."""
    for cluster in registry.all_clusters() if settings.SITE else ():
        enqueue(Task.SCAN_ACCOUNTS, cluster.id)
    call_command("clearsessions")
    audit_log.forget_old_events()
    throttling.forget_old()
    leases.forget_old()
    query_worker.forget_old()
    search_worker.forget_old()
    notifications.forget_old()
    help_requests.forget_old()
    attempts.store_outcomes()
    core_hours.store_totals()
    retention.forget_old()
    following.forget_dropped_entries()
    children.forget_dropped_entries()
    statuses.clean_up()
    activity_checks.forget_old()
    file_task_worker.forget_old()
    trash.purge_expired()
    uploads.request_discards()
