"""Signs the user in to a personal portal, by the secret link that is printed when it starts."""

import getpass
import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare

from portal.settings.environment import write_private


def renew(address: str) -> str:
    """Replace the sign-in secret, and return the link that contains the new one."""
    secret = secrets.token_urlsafe(32)
    write_private(settings.DATA_DIR / "sign-in-secret", secret)
    return f"{address}{reverse('sign-in')}?token={secret}"


def is_current(secret: str) -> bool:
    file = settings.DATA_DIR / "sign-in-secret"
    return bool(secret) and file.exists() and constant_time_compare(secret, file.read_text())


@transaction.atomic
def personal_user() -> User:
    """Return a personal portal's only user, creating them at the first call.

    The user is not looked up by name, so the data stays theirs if it moves to another Unix account.
    """
    return User.objects.order_by("pk").first() or User.objects.create_user(getpass.getuser())
