"""Who may use a site, and who runs it. Both follow the clusters' accounts, groups and sshd."""

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config import registry
from jobs.clusters.users import identities
from scheduler.model.errors import Unreachable


def is_still_admitted(user: User) -> bool:
    """Raise `Unreachable` if that depends on a cluster whose last answer no longer stands."""
    if not settings.SITE:
        return True
    identities.keep_fresh(user)
    if is_admitted(user):
        return True
    if user.is_active and (silent := registry.unconfirmed_for(user)):
        raise Unreachable(
            f"{silent[0].title} cannot confirm just now that you may use it. Try again later. "
            "Jobs that are queued or running go on."
        )
    return False


def is_admitted(user: User) -> bool:
    return user.is_active and (bool(registry.usable_by(user)) or is_admin(user))


def is_admin(user: User) -> bool:
    if not settings.SITE:
        return False
    clusters = {each.id for each in registry.configured()}
    return any(
        # A name in the setting may have been meant for its earlier holder.
        settings.SITE.names_as_admin("" if each.held_since else each.name, each.groups)
        for each in user.identities.all()
        if each.name and each.stands and each.cluster in clusters
    )
