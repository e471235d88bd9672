"""Notices that one name belongs to different people on two of a site's clusters.

A user is whoever has the name on the first cluster that has it.
"""

import re
from collections.abc import Callable
from itertools import takewhile

from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity


def why_another(
    cluster: Cluster,
    account: Account | Identity,
    account_on: Callable[[Cluster], Account | Identity | None],
) -> str:
    """Return why the account may be another person's than the one on an earlier cluster."""
    if cluster.trust_names:
        return ""
    for earlier in takewhile(lambda each: each.id != cluster.id, registry.configured()):
        if (first := account_on(earlier)) is None:
            continue
        if _is_same_person(first, account):
            return ""
        return (
            f"{account.name} is “{first.full_name}” with uid {first.uid} on {earlier.title}, but "
            f"“{account.full_name}” with uid {account.uid} on {cluster.title}, and so may not use "
            "the latter. If they are one person, give both accounts the same full name, or set "
            f"trust_names = true for {cluster.id}."
        )
    return ""


def why_not_the_users(cluster: Cluster, known: Identity, account: Account | Identity) -> str:
    """Do as `why_another`, by what the portal remembers of the user whom `known` belongs to."""
    seen = Identity.objects.filter(user=known.user_id).exclude(uid=None)
    return why_another(cluster, account, lambda earlier: seen.filter(cluster=earlier.id).first())


def _is_same_person(first: Account | Identity, second: Account | Identity) -> bool:
    """Machines that make their own accounts all begin at one uid, so full names count for more.

    One word is not enough, as John and Jane Smith are both given jsmith.
    """
    one, other = (set(re.findall(r"\w{2,}", each.full_name.casefold())) for each in (first, second))
    if not (one and other):
        return first.uid == second.uid
    needed = 1 if first.uid == second.uid else min(2, len(one), len(other))
    return len(one & other) >= needed
