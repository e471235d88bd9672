"""Notices that a name has passed to another account, and retires the user who had it.

A uid alone does not tell, because useradd hands out the uid of a deleted account again.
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

LONGEST_OUTAGE = timedelta(days=7)  # of a directory service
DOUBTED_HOME = "?"  # is like no home, so the marker is read at the next login
# The marker moves with a home's files, which tells a moved home from a new one.
MARKER_SCRIPT = """
file=~/.jobdeck-account
umask 077
set -o noclobber
[ -e "$file" ] || echo "{new} Jobdeck knows your account by this file. Keep it." >"$file"
echo "jobdeck-marker:$(head -c 32 "$file")"
"""

retired = Signal()  # with the `retirement`, for the audit log, which this package cannot import


def why_another(cluster: Cluster, known: Identity, account: Account, marker: str | None) -> str:
    """Return why the name has passed from the user, if it has. `marker` is None if unread."""
    elsewhere = Identity.objects.filter(user=known.user_id).exclude(pk=known.pk)
    reason = _why_changed(known, account, marker)
    if elsewhere.exclude(name="").exists():
        # What becomes of a namesake's account says nothing about the user.
        was_namesakes = (
            reason and known.uid and name_conflicts.why_not_the_users(cluster, known, known)
        )
        return "" if was_namesakes else reason
    is_gone = elsewhere.filter(was_deleted=True).exists()
    if not reason and is_gone and name_conflicts.why_not_the_users(cluster, known, account):
        return "the account is another person's than the one that was deleted on an earlier cluster"
    return reason


def is_home_in_doubt(known: Identity, account: Account) -> bool:
    """Return whether only the marker can tell that the home is the known one."""
    could_be_new = known.missing_since is not None and not account.has_dated_home
    return _has_other_home(known, account) or could_be_new


def read_marker(cluster: Cluster, account: Account) -> str:
    """Return the marker in the account's home, which is made if need be. Empty if it cannot be."""
    login = site_logins.login(cluster, account.name, actor=account.name)
    with closing(SshTransport(login)) as transport:
        reply = transport.run_script(MARKER_SCRIPT.format(new=secrets.token_hex(16)), 10)
    if not (found := re.search(r"jobdeck-marker:([0-9a-f]{32})?", reply.text)):
        raise Unreachable(f"The home directory of {account.name} does not answer.")
    return found[1] or ""


def note_present(known: Identity, account: Account, marker: str | None) -> None:
    """Remember what identifies an account that retires no one. The caller saves it."""
    if _why_changed(known, account, marker):  # the known one was a namesake's
        known.home, known.marker, known.was_deleted = "", None, False
    stays_in_doubt = marker is None and known.marker and is_home_in_doubt(known, account)
    known.uid, known.full_name, known.is_local = account.uid, account.full_name, account.is_local
    known.home = DOUBTED_HOME if stays_in_doubt else account.home or known.home
    known.missing_since = None
    known.marker = marker or known.marker or marker


def note_missing(known: Identity) -> None:
    """Remember that the cluster has no account of this name. The caller saves it."""
    if known.uid is not None or known.name or known.missing_since:
        known.missing_since = known.missing_since or timezone.now()
        # No outage takes a line out of /etc/passwd.
        known.was_deleted = known.is_local or timezone.now() - known.missing_since > LONGEST_OUTAGE


@transaction.atomic
def retire(user: User, reason: str) -> None:
    """Free the user's name, and keep all that is theirs for `jobdeck same-person`."""
    stored = User.objects.select_for_update(no_key=True).filter(pk=user.pk, is_active=True).first()
    if stored is None:
        return
    retirement = Retirement.objects.create(user=stored, name=stored.username, reason=reason)
    stored.username, stored.is_active = f"{stored.username} (retired, {stored.pk})", False
    stored.set_unusable_password()  # a session holds a hash of it, and ends when that changes
    stored.save()
    stored.identities.update(name="", groups=[])
    retired.send(Retirement, retirement=retirement)


def held_since(name: str) -> datetime | None:
    """Return when the name's last holder was retired, in whole seconds as schedulers count."""
    last = Retirement.objects.filter(name=name).order_by("at").last()
    return last.at.replace(microsecond=0) if last else None


def _why_changed(known: Identity, account: Account, marker: str | None) -> str:
    """Return why the account is not the known one, if it is not."""
    if known.was_deleted:
        return "the account was deleted and made again"
    if known.uid is None:
        return ""
    if known.uid != account.uid:
        return f"the uid was {known.uid}, and is {account.uid}"
    was_missing, is_renamed = known.missing_since is not None, known.full_name != account.full_name
    if was_missing and is_renamed:
        return "the account was gone, and has come back with another full name"
    if known.marker:
        # Without a home, a marker that cannot be found may only be on a server that is down.
        is_read = marker is not None and bool(marker or account.home)
        is_new = is_read and marker != known.marker and is_home_in_doubt(known, account)
    else:
        is_new = _has_other_home(known, account) and (was_missing or is_renamed)
    return "the account has a new home directory" if is_new else ""


def _has_other_home(known: Identity, account: Account) -> bool:
    return bool(known.home and account.home) and known.home != account.home
