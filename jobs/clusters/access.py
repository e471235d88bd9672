"""Who may use a site, and who runs it. Both follow the clusters' own accounts and groups."""

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters import identities, registry


def is_still_admitted(user: User) -> bool:
    if not settings.SITE:
        return True
    identities.keep_fresh(user)
    return is_admitted(user)


def is_admitted(user: User) -> bool:
    return user.is_active and (bool(registry.usable_by(user)) or is_admin(user))


def is_admin(user: User) -> bool:
    if not settings.SITE:
        return False
    clusters = {each.id for each in registry.configured()}
    return any(
        {each.name, *(f"@{group}" for group in each.groups)} & set(settings.SITE.admins)
        for each in user.identities.all()
        if each.name and each.cluster in clusters
    )
