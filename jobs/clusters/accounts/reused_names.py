"""Notices that an account name has passed to another person, and retires the user who had it.

Comparing uids is not enough, because useradd gives the uid of a deleted account out again.
"""

import re
import secrets
from contextlib import closing
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from jobs.clusters.accounts import name_conflicts, site_logins
from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity, Retirement
from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import SshTransport

# An account that is missing for longer counts as deleted, and not as hidden by an outage of the
# directory service.
MAX_OUTAGE = timedelta(days=7)
# This equals no real home directory, so the marker is read at the next login.
UNVERIFIED_HOME = "?"
# The marker is a random value in a file in the home directory. It moves with the user's files, and
# so distinguishes a home that was moved from a new one.
MARKER_SCRIPT = """
file=~/.jobdeck-account
umask 077
set -o noclobber
[ -e "$file" ] || echo "{new} Jobdeck knows your account by this file. Keep it." >"$file"
echo "jobdeck-marker:$(head -c 32 "$file")"
"""

# This signal carries the `retirement` to the audit log, which this package cannot import.
retired = Signal()


def why_name_reused(
    cluster: Cluster, identity: Identity, account: Account, marker: str | None
) -> str:
    """Return why the name no longer belongs to the user, or an empty string if it still does.

    `marker` is None if the marker in the home directory has not been read.
    """
    elsewhere = Identity.objects.filter(user=identity.user_id).exclude(pk=identity.pk)
    reason = _why_changed(identity, account, marker)
    if elsewhere.exclude(name="").exists():
        # If the account here was another person's of the same name, a change to it says nothing
        # about the user.
        was_other_persons = (
            reason
            and identity.uid
            and name_conflicts.why_not_same_user(cluster, identity, identity)
        )
        return "" if was_other_persons else reason
    is_gone = elsewhere.filter(was_deleted=True).exists()
    if not reason and is_gone and name_conflicts.why_not_same_user(cluster, identity, account):
        return "the account is another person's than the one that was deleted on an earlier cluster"
    return reason


def is_home_in_doubt(identity: Identity, account: Account) -> bool:
    """Return whether only the marker can show that the home directory is the one seen before."""
    could_be_new = identity.missing_since is not None and not account.has_dated_home
    return _has_other_home(identity, account) or could_be_new


def read_marker(cluster: Cluster, account: Account) -> str:
    """Return the marker in the account's home directory, creating the marker if there is none.

    Return an empty string if it cannot be created.
    """
    login = site_logins.login(cluster, account.name, actor=account.name)
    with closing(SshTransport(login)) as transport:
        reply = transport.run_script(MARKER_SCRIPT.format(new=secrets.token_hex(16)), 10)
    if not (found := re.search(r"jobdeck-marker:([0-9a-f]{32})?", reply.text)):
        raise Unreachable(f"The home directory of {account.name} does not answer.")
    return found[1] or ""


def note_present(identity: Identity, account: Account, marker: str | None) -> None:
    """Copy what identifies the account into the identity, which the caller saves.

    Call this only when `why_name_reused` has found no reason to retire the user.
    """
    # The stored account was another person's of the same name.
    if _why_changed(identity, account, marker):
        identity.home, identity.marker, identity.was_deleted = "", None, False
    stays_in_doubt = marker is None and identity.marker and is_home_in_doubt(identity, account)
    identity.uid, identity.full_name, identity.is_local = (
        account.uid,
        account.full_name,
        account.is_local,
    )
    identity.home = UNVERIFIED_HOME if stays_in_doubt else account.home or identity.home
    identity.missing_since = None
    identity.marker = marker or identity.marker or marker


def note_missing(identity: Identity) -> None:
    """Note in the identity that the cluster has no account of this name. The caller saves it."""
    if identity.uid is not None or identity.name or identity.missing_since:
        identity.missing_since = identity.missing_since or timezone.now()
        # An outage cannot remove a line from /etc/passwd, so a missing local account was deleted.
        identity.was_deleted = (
            identity.is_local or timezone.now() - identity.missing_since > MAX_OUTAGE
        )


@transaction.atomic
def retire(user: User, reason: str) -> None:
    """Deactivate the user and free their name, keeping their data for `jobdeck same-person`."""
    stored = User.objects.select_for_update(no_key=True).filter(pk=user.pk, is_active=True).first()
    if stored is None:
        return
    retirement = Retirement.objects.create(user=stored, name=stored.username, reason=reason)
    stored.username, stored.is_active = f"{stored.username} (retired, {stored.pk})", False
    # Sessions hold a hash of the password, so changing it ends them.
    stored.set_unusable_password()
    stored.save()
    stored.identities.update(name="", groups=[])
    retired.send(Retirement, retirement=retirement)


def held_since(name: str) -> datetime | None:
    """Return when the name's previous holder was retired, or None if it has had none.

    The time is in whole seconds, like the times that schedulers report.
    """
    last = Retirement.objects.filter(name=name).order_by("at").last()
    return last.at.replace(microsecond=0) if last else None


def _why_changed(identity: Identity, account: Account, marker: str | None) -> str:
    """Return why the account differs from the stored one, or an empty string if it does not."""
    if identity.was_deleted:
        return "the account was deleted and made again"
    if identity.uid is None:
        return ""
    if identity.uid != account.uid:
        return f"the uid was {identity.uid}, and is {account.uid}"
    was_missing, is_renamed = (
        identity.missing_since is not None,
        identity.full_name != account.full_name,
    )
    if was_missing and is_renamed:
        return "the account was gone, and has come back with another full name"
    if identity.marker:
        # If the home directory cannot be seen, a missing marker may only mean that its file server
        # is down.
        is_read = marker is not None and bool(marker or account.home)
        is_new = is_read and marker != identity.marker and is_home_in_doubt(identity, account)
    else:
        is_new = _has_other_home(identity, account) and (was_missing or is_renamed)
    return "the account has a new home directory" if is_new else ""


def _has_other_home(identity: Identity, account: Account) -> bool:
    return bool(identity.home and account.home) and identity.home != account.home
