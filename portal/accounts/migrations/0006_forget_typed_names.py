"""Removes what was typed as a name in failed sign-ins, since it was often a password."""

from typing import Any

from django.conf import settings
from django.db import migrations
from django.db.models import Q
from django.db.models.functions import Lower

# These refusals came after the name had been proved, by its password, the provider or the proxy.
PROVED = (
    Q(detail__contains=" is not an account that may use this portal.")
    | Q(detail__startswith="You signed in as ")
    | Q(detail__startswith="A cluster cannot be asked about your account")
)


def forget_typed_names(apps: Any, _: Any) -> None:
    users = apps.get_model(settings.AUTH_USER_MODEL).objects.values(name=Lower("username"))
    events = apps.get_model("accounts", "AuditEvent").objects
    failed = events.filter(action="Sign in", outcome="refused")
    typed = failed.exclude(PROVED).exclude(user__in=users)
    # The cluster's own words about a lookup that failed can repeat the name.
    unchecked = typed.exclude(detail__in=["Wrong name, password or code", "Locked out"])
    unchecked.update(detail="The password could not be checked")
    typed.update(user="(unknown name)")


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_confirmed_sign_ins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [migrations.RunPython(forget_typed_names, migrations.RunPython.noop)]
