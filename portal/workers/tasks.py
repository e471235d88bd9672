"""The periodic work. It sits above the apps and calls down into them."""

from celery import shared_task
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from jobs.active.access import work_groups
from jobs.active.actions import operations
from jobs.active.history import retention
from jobs.active.mirror import updating
from jobs.active.queries import answering
from jobs.background import enqueue
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.polls import inventory, polling
from jobs.clusters.users import identities
from jobs.composer import notifications
from jobs.composer.arrays import attempts
from jobs.composer.chains import dependencies
from jobs.composer.files import leftovers
from jobs.composer.jobs import deletion
from jobs.composer.ondemand import importing, unconfirmed_runs
from jobs.composer.runs import exit_codes, following, submit_worker
from jobs.usage.samples import sampling
from portal import full_disk, restores
from portal.accounts import audit, throttling


@shared_task
def tick() -> None:
    for cluster in polling.due(with_own_jobs=following.clusters_with_active_runs()):
        poll.apply_async((cluster.id,), expires=30)
    for cluster in sampling.due():
        sample.apply_async((cluster.id,), expires=5)


@shared_task
def poll(cluster_id: str) -> None:
    cluster = registry.find(cluster_id)
    if cluster is None:
        return
    with polling.turn(cluster) as turn:
        if turn is None:
            return
        adapter = connections.for_polling(cluster).adapter
        if not settings.SITE:
            identities.refresh_stale(cluster)
        unconfirmed_runs.confirm(cluster, adapter)
        # Read before the listing, so that each of these ids was given out before it.
        expected = following.unseen_jobs(cluster)
        update = updating.update(cluster, adapter, expected)
        following.end_replaced_runs(update.replaced)
        following.follow_runs(cluster, update.changed_ids)
        dependencies.request_follow_reruns(cluster)
        exit_codes.request(cluster)
        turn.succeeded(unreadable=update.unreadable)
        if inventory.is_stale(cluster):
            inventory.refresh(cluster, adapter)
            work_groups.refresh_if_stale(cluster, adapter)
        deletion.resume(cluster)


@shared_task
def sample(cluster_id: str) -> None:
    if cluster := registry.find(cluster_id):
        sampling.take_round(cluster)


@shared_task
def sweep() -> None:
    """Send again the intents whose message was lost, or whose worker died."""
    if connection.vendor == "postgresql":  # which can be replaced under a running site
        restores.notice()
    full_disk.keep_reserve()
    submit_worker.resume_stalled()
    operations.resume_stalled()
    importing.resume_stalled()
    leftovers.sweep()
    audit.settle_finished_work()
    if notifications.due_for_mail().exists():
        enqueue("jobs.composer.tasks.send_mails")


@shared_task
def tidy() -> None:
    for cluster in registry.everything() if settings.SITE else ():
        enqueue("jobs.clusters.tasks.sweep_accounts", cluster.id)
    call_command("clearsessions")
    audit.forget_old_events()
    throttling.forget_old()
    answering.forget_old()
    notifications.forget_old()
    attempts.store_outcomes()
    retention.forget_old()
    following.forget_dropped_entries()
