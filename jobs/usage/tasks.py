"""The Celery tasks that read the schedulers' accounting."""

from datetime import date

from celery import shared_task
from django.conf import settings

from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.usage.accounting import reading
from jobs.usage.accounting.due_days import Wanted
from scheduler.adapters.capabilities import AccountedUsage


@shared_task(name=Task.KEEP_ACCOUNTING.value)
def keep_accounting() -> None:
    """Keep a site's daily totals and leaders current, whether or not anyone looks at them."""
    for cluster in registry.all_clusters() if settings.SITE else ():
        if cluster.adapter_class.has(AccountedUsage):
            enqueue(Task.READ_ACCOUNTING, cluster.id)


@shared_task(name=Task.READ_ACCOUNTING.value)
def read_accounting(
    cluster_id: str, first: str = "", last: str = "", is_everyones: bool = True
) -> None:
    """Read the days that someone looks at, or else any that are due."""
    wanted = Wanted()
    if first:
        days = date.fromisoformat(first), date.fromisoformat(last)
        wanted = Wanted(*days, is_everyones, is_watched=True)
    if cluster := registry.find(cluster_id):
        reading.take_turn(cluster, wanted)
