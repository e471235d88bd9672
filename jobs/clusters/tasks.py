"""The Celery tasks that check users' accounts on the clusters."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from celery import shared_task
from django.contrib.auth.models import User

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.clusters.accounts import account_checks, account_scan
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.users import identities
from scheduler.model.errors import Unreachable

# A check takes one of the polling account's 8 channels, for 3 s if the user's home directory hangs.
# So each cluster has a queue that leaves half of them to its polls, and puts such users last.
CHECKS_AT_ONCE = 4
SCANS = TaskQueue(per_user=1)

_checks: defaultdict[str, TaskQueue] = defaultdict(
    lambda: TaskQueue(per_user=1, max_threads=CHECKS_AT_ONCE, remembers_idle_users=True)
)


@shared_task(name=Task.REFRESH_IDENTITY.value)
def refresh_identity(user_id: int, cluster_id: str) -> None:
    _queue_check(identities.refresh, user_id, cluster_id)


@shared_task(name=Task.CHECK_ACCOUNT.value)
def check_account(user_id: int, cluster_id: str) -> None:
    _queue_check(account_checks.check, user_id, cluster_id)


@shared_task(name=Task.SCAN_ACCOUNTS.value)
def scan_accounts(cluster_id: str) -> None:
    def scan() -> None:
        if cluster := registry.find(cluster_id):
            with suppress(Unreachable):
                account_scan.run(cluster)

    SCANS.run_task(cluster_id, scan)


def _queue_check(service: Callable[[User, Cluster], object], user_id: int, cluster_id: str) -> None:
    def check() -> None:
        cluster, user = registry.find(cluster_id), User.objects.filter(pk=user_id).first()
        if cluster and user:
            # The polls report the outage, and the user's next request tries again.
            with suppress(Unreachable):
                service(user, cluster)

    _checks[cluster_id].run_task(user_id, check)
