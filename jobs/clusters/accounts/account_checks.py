"""Checks on a site's cluster that a user's Unix account is still theirs, and may log in.

The result is stored in the user's `Identity`, on which every decision about access rests.
"""

import logging
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import transaction
from django.utils import timezone

from jobs.background import limits
from jobs.background.sending import Task, enqueue
from jobs.clusters.accounts import login_checks, name_conflicts, reused_names, unix_accounts
from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity
from scheduler.model.errors import Unreachable

logger = logging.getLogger(__name__)

# Whoever needs a result that is older than this waits for a new check.
MAX_AGE = timedelta(minutes=5)
RECHECK_AFTER = timedelta(minutes=1)

_locks: defaultdict[tuple[int, str], threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class CheckResult:
    """What one check of an account has found on one cluster."""

    cluster: Cluster
    account: Account | None = None
    is_admitted: bool = False  # Whether both the site's rules and sshd admit the account.
    # The marker in the account's home directory, or None if it was not read.
    marker: str | None = None
    # The failure that left it unknown whether the account is admitted.
    problem: Unreachable | None = None


def inspect_account(cluster: Cluster, name: str, *, at_sign_in: bool = False) -> CheckResult:
    """Look the account up and try a login as it. The caller stores the result with `record`."""
    result = CheckResult(cluster)
    try:
        result = CheckResult(cluster, account := unix_accounts.look_up(cluster, name))
        if account is None or not may_try_login(cluster, account):
            return result
        stored = Identity.objects.filter(cluster=cluster.id, user__username=account.name)
        identity = stored.first() or Identity()
        is_expected = (
            bool(identity.name) and identity.is_confirmed and not _has_lost_group(identity, account)
        )
        if not login_checks.is_accepted(
            cluster, account, is_expected=is_expected, at_sign_in=at_sign_in
        ):
            return result
        is_in_doubt = reused_names.is_home_in_doubt(identity, account)
        try:
            if at_sign_in or is_in_doubt or identity.marker is None:
                result = replace(result, marker=reused_names.read_marker(cluster, account))
        except Unreachable:
            if is_in_doubt:
                raise
        return replace(result, is_admitted=True)
    except Unreachable as problem:
        return replace(result, problem=problem)


def may_try_login(cluster: Cluster, account: Account) -> bool:
    """Return whether the site's own rules admit the account. If not, no login is ever tried."""
    assert settings.SITE
    is_admin = settings.SITE.names_as_admin(account.name, account.groups)
    return account.is_person and (is_admin or not cluster.why_denied(account.groups))


@transaction.atomic
def record(user: User, result: CheckResult) -> None:
    """Store the result, or retire the user if it shows that the account is another person's."""
    if not User.objects.select_for_update(no_key=True).filter(pk=user.pk, is_active=True):
        return
    cluster, account = result.cluster, result.account
    identity, _ = Identity.objects.get_or_create(user=user, cluster=cluster.id)
    if account and (
        reason := reused_names.why_name_reused(cluster, identity, account, result.marker)
    ):
        reused_names.retire(user, f"On {cluster.title}, {reason}.")
        return
    identity.attempted_at = timezone.now()
    if result.problem is None:
        if account:
            reused_names.note_present(identity, account, result.marker)
        else:
            reused_names.note_missing(identity)
        admitted = account if result.is_admitted else None
        if admitted and _has_name_conflict(identity, cluster, admitted):
            admitted = None
        identity.name, identity.groups = (admitted.name, admitted.groups) if admitted else ("", [])
        identity.checked_at = identity.attempted_at
        identity.held_since = reused_names.held_since(user.username)
    elif account and _has_lost_group(identity, account):
        identity.checked_at = None  # The last admission may have depended on the lost group.
    identity.save(update_fields=Identity.CHECKED_FIELDS)


def check(user: User, cluster: Cluster) -> None:
    """Check the account now and store the result. Raise `Unreachable` if there is no verdict."""
    if not user.is_active:
        return
    record(user, result := inspect_account(cluster, user.username))
    if result.problem:
        raise result.problem


def check_if_old(user: User, cluster: Cluster, identity: Identity | None) -> None:
    """Check the account and wait for the result, if the stored identity is too old to rely on.

    `user` is then refreshed, so that the caller sees the new result.
    """
    if not user.is_active or not _needs_check(identity):
        return
    limits.note_waiting()
    with _locks[user.pk, cluster.id]:
        # Another thread may have checked the account while this one waited for the lock.
        if _needs_check(Identity.objects.filter(user=user, cluster=cluster.id).first()):
            record(user, inspect_account(cluster, user.username))
    user.refresh_from_db(fields=["is_active", "identities"])


def request_check(task: Task, identity: Identity) -> None:
    """Have a worker check the account, sending only one Celery task for each stored result.

    If every web request sent a Celery task, the broker would fill up with them while a login node
    does not answer.
    """
    key = f"{task}:{identity.pk}:{identity.attempted_at}".replace(" ", "T")
    if cache.add(key, True, RECHECK_AFTER.total_seconds()):
        enqueue(task, identity.user_id, identity.cluster)


def is_older(moment: datetime | None, age: timedelta) -> bool:
    """Return whether the moment is more than `age` ago. A missing moment counts as too old."""
    return moment is None or timezone.now() - moment > age


def _needs_check(identity: Identity | None) -> bool:
    if identity is None or (identity.name and not identity.is_confirmed):
        return True
    return is_older(identity.attempted_at, MAX_AGE)


def _has_name_conflict(identity: Identity, cluster: Cluster, account: Account) -> bool:
    reason = name_conflicts.why_not_same_user(cluster, identity, account)
    if reason and (
        identity.name or identity.checked_at is None
    ):  # Warn once, and not at every check.
        logger.warning("%s", reason)
    return bool(reason)


def _has_lost_group(identity: Identity, account: Account) -> bool:
    return not set(identity.groups) <= set(account.groups)
