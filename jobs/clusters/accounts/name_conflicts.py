"""Notices that one account name belongs to different people on two of a site's clusters.

The portal's user is the person who has the name on the first configured cluster that has it.
"""

import re
from collections.abc import Callable
from itertools import takewhile

from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity


def why_different_person(
    cluster: Cluster,
    account: Account | Identity,
    account_on: Callable[[Cluster], Account | Identity | None],
) -> str:
    """Return why the account may not be the same person's as the one on an earlier cluster.

    Return an empty string if there is no such doubt. `account_on` looks up the account of the same
    name on another cluster.
    """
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


def why_not_same_user(cluster: Cluster, identity: Identity, account: Account | Identity) -> str:
    """Call `why_different_person` with the user's stored identities on the other clusters."""
    seen = Identity.objects.filter(user=identity.user_id).exclude(uid=None)
    return why_different_person(
        cluster, account, lambda earlier: seen.filter(cluster=earlier.id).first()
    )


def _is_same_person(first: Account | Identity, second: Account | Identity) -> bool:
    """Return whether two accounts of one name seem to belong to the same person.

    Machines that create their own accounts all start at the same uid, so full names count for more
    than uids. One shared word is not enough by itself, because John Smith and Jane Smith are both
    given the name jsmith.
    """
    one, other = (set(re.findall(r"\w{2,}", each.full_name.casefold())) for each in (first, second))
    if not (one and other):
        return first.uid == second.uid
    needed = 1 if first.uid == second.uid else min(2, len(one), len(other))
    return len(one & other) >= needed
