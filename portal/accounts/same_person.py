"""Does the work of `jobdeck same-person`: gives a retired user's data to their name's holder."""

from contextlib import suppress

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import ForeignObjectRel

from jobs.clusters.accounts import account_checks, reused_names
from jobs.clusters.config import registry
from jobs.clusters.models import Identity, Retirement
from portal.accounts.audit import audit_log
from portal.accounts.models import Confirmation, ProviderAccount
from scheduler.model.errors import NotFound, Refused, Unreachable


def retirements() -> list[str]:
    return [describe(each) for each in Retirement.objects.order_by("at")]


def reinstate(name: str, *, earlier: bool = False) -> str:
    """Merge the name's present user, if any, into its last retired one, and return a report."""
    _check(name)  # The portal may not have noticed the account's change yet.
    with transaction.atomic():
        of_name = Retirement.objects.filter(name=name)
        retirement = of_name.select_for_update().order_by("at").last()
        if retirement is None:
            raise NotFound(f"No user named {name} has been retired, so nothing was changed.")
        description = describe(retirement)
        if retirement.is_passed_over and not earlier:
            raise Refused(
                f"{name} has been given their data back already. An earlier {description} "
                "If that was the same person too, add --earlier."
            )
        _merge_into(retirement.user, name)
        retirement.delete()
        of_name.update(is_passed_over=True)
        held_since = reused_names.held_since(name)
        Identity.objects.filter(user__username=name).update(held_since=held_since)
        audit_log.record(None, name, "Reinstate user", description)
    _check(name)  # This stores the account as it is now, for later comparisons.
    return f"{description} Their jobs, tokens and history are theirs again."


def expect_new_sign_in(name: str) -> str:
    """Forget the user's provider accounts, so that the next one with their name is accepted."""
    if not ProviderAccount.objects.filter(user__username=name).delete()[0]:
        raise NotFound(f"No sign-in at a provider is known for {name}, so nothing was changed.")
    description = f"Whoever next signs in as {name} is taken for that user."
    audit_log.record(None, name, "Allow new sign-in", description)
    return description


def record_retirement(retirement: Retirement, **_: object) -> None:
    name = retirement.name
    audit_log.record(
        None, name, "Retire user", f"{retirement.reason} {advice(name)}", origin="the portal"
    )


def describe(retirement: Retirement) -> str:
    when = f"{retirement.at:%Y-%m-%d at %H:%M} UTC"
    return f"{retirement.name} was retired on {when}. {retirement.reason}"


def advice(name: str) -> str:
    return f"If it is the same person, run: jobdeck same-person {name}"


def _merge_into(retired: User, name: str) -> None:
    if present := User.objects.select_for_update().filter(username=name).first():
        if Confirmation.objects.filter(user=present).exists():
            Confirmation.objects.filter(user=retired).delete()
        for chosen in present.identities.exclude(default_account=""):
            same = retired.identities.filter(cluster=chosen.cluster)
            same.update(default_account=chosen.default_account)
        _move_rows(present, retired)
        logins = filter(None, (retired.last_login, present.last_login))
        retired.last_login = max(logins, default=None)
        present.delete()
    retired.username, retired.is_active = name, True
    retired.save()
    unknown = Identity()
    retired.identities.update(**{each: getattr(unknown, each) for each in Identity.CHECKED_FIELDS})


def _move_rows(source: User, target: User) -> None:
    """Move all rows that refer to one user to another, except those that would be duplicates."""
    for relation in User._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel):
            column = relation.field.name
            rows = relation.field.model._base_manager.filter(**{column: source})
            for key in list(rows.values_list("pk", flat=True)):
                with suppress(IntegrityError), transaction.atomic():
                    rows.filter(pk=key).update(**{column: target})


def _check(name: str) -> None:
    for cluster in registry.all_clusters():
        if user := User.objects.filter(username=name).first():
            with suppress(Unreachable):
                account_checks.check(user, cluster)
