"""The Celery tasks that check users' accounts on the clusters."""

from contextlib import suppress

from celery import shared_task
from django.contrib.auth.models import User

from jobs.background.sending import Task
from jobs.clusters.accounts import account_checks, account_scan
from jobs.clusters.config import registry
from jobs.clusters.users import identities
from scheduler.model.errors import Unreachable


@shared_task(name=Task.REFRESH_IDENTITY.value)
def refresh_identity(user_id: int, cluster_id: str) -> None:
    cluster, user = registry.find(cluster_id), User.objects.filter(pk=user_id).first()
    if cluster and user:
        # The polls report the outage, and the user's next request tries again.
        with suppress(Unreachable):
            identities.refresh(user, cluster)


@shared_task(name=Task.CHECK_ACCOUNT.value)
def check_account(user_id: int, cluster_id: str) -> None:
    cluster, user = registry.find(cluster_id), User.objects.filter(pk=user_id).first()
    if cluster and user:
        with suppress(Unreachable):
            account_checks.check(user, cluster)


@shared_task(name=Task.SCAN_ACCOUNTS.value)
def scan_accounts(cluster_id: str) -> None:
    if cluster := registry.find(cluster_id):
        with suppress(Unreachable):
            account_scan.run(cluster)
