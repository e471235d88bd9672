"""Looks up the Unix accounts of all a site's users, including those who no longer visit.

Someone who has left makes no request, so only this scan notices that their account has gone before
the name is given to another person. The scan tries no login.
"""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q

from jobs.clusters.accounts import reused_names, unix_accounts
from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity


def run(cluster: Cluster) -> None:
    had_account = Q(uid__isnull=False) | Q(missing_since__isnull=False) | ~Q(name="")
    identities = Identity.objects.filter(had_account, cluster=cluster.id, user__is_active=True)
    by_name = {each.user.username: each for each in identities.select_related("user")}
    uids = unix_accounts.uids(cluster, list(by_name))
    for name, identity in by_name.items():
        if name not in uids:
            if not identity.was_deleted:
                _record(cluster, identity, None)
        elif uids[name] != identity.uid or identity.missing_since:
            _record(cluster, identity, unix_accounts.look_up(cluster, name))


@transaction.atomic
def _record(cluster: Cluster, earlier: Identity, account: Account | None) -> None:
    user = User.objects.select_for_update(no_key=True).filter(pk=earlier.user_id).first()
    identity = Identity.objects.filter(pk=earlier.pk, attempted_at=earlier.attempted_at).first()
    if user is None or identity is None:  # A later check has stored its result meanwhile.
        return
    if account is None:
        reused_names.note_missing(identity)
        identity.name, identity.groups = "", []
    elif reason := reused_names.why_name_reused(cluster, identity, account, None):
        reused_names.retire(user, f"On {cluster.title}, {reason}.")
        return
    else:
        reused_names.note_present(identity, account, None)
    identity.save(update_fields=Identity.CHECKED_FIELDS)
