"""Finds the accounts and Unix groups that a user of a site leads."""

import logging
from collections.abc import Mapping, Set
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from jobs.active.access.work_groups import WorkGroup
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity
from jobs.usage.models import AccountingStatus
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Accounts
from scheduler.model.errors import ClusterError

logger = logging.getLogger(__name__)

READ_AGAIN_AFTER = timedelta(seconds=10)
# While the scheduler cannot be asked, what it last said holds for this long.
VALID_FOR = timedelta(minutes=5)


def led_by(identity: Identity, cluster: Cluster, status: AccountingStatus) -> list[WorkGroup]:
    """Return what the user leads, by the scheduler and the clusters file, with sub-accounts."""
    # If the name has had an earlier holder, its place in the file may have been meant for them.
    names = {f"@{group}" for group in identity.groups}
    names |= set() if identity.held_since else {identity.name}
    led = {
        WorkGroup(*key.split(":", 1)) for key, named in cluster.leaders.items() if names & {*named}
    }
    if are_known(status):
        by_scheduler = (name for name, named in status.leaders.items() if identity.name in named)
        led |= {WorkGroup("account", name) for name in by_scheduler}
        accounts = {each.name for each in led if each.field == "account"}
        led |= {WorkGroup("account", name) for name in _below(accounts, status.parents)}
    return sorted(led)


def _below(accounts: Set[str], parents: Mapping[str, str]) -> set[str]:
    found: set[str] = set()
    while accounts := {child for child, parent in parents.items() if parent in accounts} - found:
        found |= accounts
    return found


def are_known(status: AccountingStatus) -> bool:
    return _is_within(VALID_FOR, status, timezone.now())


def are_due(status: AccountingStatus, now: datetime) -> bool:
    return bool(settings.SITE) and not _is_within(READ_AGAIN_AFTER, status, now)


def _is_within(age: timedelta, status: AccountingStatus, now: datetime) -> bool:
    return status.leaders_at is not None and abs(now - status.leaders_at) < age


def refresh_if_due(status: AccountingStatus, adapter: Adapter) -> None:
    now = timezone.now()
    if not are_due(status, now):
        return
    accounts = adapter.require(Accounts)
    try:
        leaders, parents = accounts.account_leaders(), accounts.account_parents()
    except ClusterError as problem:
        logger.info("The leaders of accounts on %s cannot be listed: %s", status.cluster, problem)
        return
    status.leaders = {account: sorted(names) for account, names in leaders.items()}
    status.parents, status.leaders_at = dict(parents), now
    status.save(update_fields=["leaders", "parents", "leaders_at"])
