"""Decides who may use a site and who is an admin, from the clusters' accounts, groups and sshd."""

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config import registry
from jobs.clusters.users import identities
from scheduler.model.errors import Unreachable


def is_still_admitted(user: User) -> bool:
    """Return whether the user may still use the portal, repeating any check that is too old.

    Raise `Unreachable` if that depends on a cluster whose last check is no longer valid.
    """
    if not settings.SITE:
        return True
    identities.keep_fresh(user)
    if is_admitted(user):
        return True
    if user.is_active and (unconfirmed := registry.unconfirmed_for(user)):
        raise Unreachable(
            f"{unconfirmed[0].title} cannot confirm just now that you may use it. Try again later. "
            "Jobs that are queued or running go on."
        )
    return False


def is_admitted(user: User) -> bool:
    """Return whether the stored checks let the user use a cluster, or make them an admin."""
    return user.is_active and (bool(registry.usable_by(user)) or is_admin(user))


def is_admin(user: User) -> bool:
    if not settings.SITE:
        return False
    clusters = {each.id for each in registry.configured()}
    return any(
        # If the name has had an earlier holder, its place in JOBDECK_ADMINS may have been meant for
        # that person. Only the groups count then.
        settings.SITE.names_as_admin("" if each.held_since else each.name, each.groups)
        for each in user.identities.all()
        if each.name and each.is_confirmed and each.cluster in clusters
    )
