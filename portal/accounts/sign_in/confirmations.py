"""Asks the OpenID provider every few minutes whether an active user could still sign in."""

import base64
import logging
import time
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.debug import sensitive_variables

from jobs.background.leases import Leases
from jobs.prepared_queries import Prepared
from portal.accounts.audit import audit_log
from portal.accounts.models import Confirmation
from portal.accounts.sign_in import oidc
from portal.settings import site
from scheduler.model.errors import Refused, Unreachable

logger = logging.getLogger(__name__)

RENEW_AFTER = timedelta(minutes=5)
LEASES = Leases("confirmation", timedelta(seconds=15))
WAIT_SECONDS = 0.1


def begin(user: User, proof: oidc.Proof) -> None:
    """Store the refresh token of a new sign-in, in place of the user's earlier one."""
    now = timezone.now()
    fresh = {"issuer": proof.issuer, "asked_at": now, "confirmed_at": now, "refused_at": None}
    Confirmation.objects.update_or_create(user=user, defaults=fresh | _token_fields(proof.grant))


def renew_if_due(request: HttpRequest, user: User) -> None:
    """Ask the provider if its last answer is old. A refusal ends all the user's sessions."""
    if not site.current().provider:
        return
    due = Confirmation.objects.filter(user=user, asked_at__lt=timezone.now() - RENEW_AFTER)
    due = due.exclude(refresh_token="")
    # The user's other requests wait for the answer, because a provider treats a refresh token that
    # is used twice as stolen.
    while due.exists():
        with LEASES.hold(user.pk) as is_held:
            if is_held and (confirmation := due.first()):
                _renew(request, user, confirmation)
        if not is_held:
            time.sleep(WAIT_SECONDS)


def of(user: User) -> Confirmation | None:
    return next(iter(_of_user(user.pk)), None)


@Prepared
def _of_user(user_id: int) -> QuerySet[Confirmation]:
    return Confirmation.objects.filter(user=user_id)


def is_refused(user: User) -> bool:
    """Return whether the provider has refused the user since their last sign-in."""
    refusals = Confirmation.objects.filter(user=user, refused_at__isnull=False)
    if user.last_login:
        refusals = refusals.filter(refused_at__gt=user.last_login)
    return refusals.exists()


def forget_after_restore() -> None:
    """Drop the refresh tokens of a backup. They may be used up, which would look like a refusal."""
    Confirmation.objects.update(**_token_fields(None))


@sensitive_variables()
def _renew(request: HttpRequest, user: User, confirmation: Confirmation) -> None:
    changes: dict[str, object] = {}
    refusal = None
    try:
        if refresh_token := _usable_token(confirmation):
            grant, name = oidc.refresh(refresh_token)
            if (
                name is not None
                and site.current().account_of(name).lower() != user.username.lower()
            ):
                raise Refused(f"The sign-in service now names this person {name}.")
            changes = {"confirmed_at": timezone.now(), **_token_fields(grant)}
        else:
            changes = _token_fields(None)
    except Unreachable as problem:
        logger.warning("The sign-in of %s could not be confirmed: %s", user.username, problem)
    except Refused as problem:
        changes, refusal = {"refused_at": timezone.now(), **_token_fields(None)}, problem
    # If the user has signed in again meanwhile, the answer is about a token that is no longer used.
    same = Confirmation.objects.filter(pk=confirmation.pk, asked_at=confirmation.asked_at)
    with transaction.atomic():
        if same.update(asked_at=timezone.now(), **changes) and refusal:
            # Sessions hold a hash of the password, so changing it ends them.
            user.set_unusable_password()
            user.save(update_fields=["password"])
            audit_log.record(request, user.username, "Pause tokens", str(refusal))


def _usable_token(confirmation: Confirmation) -> str:
    """Return the refresh token, or an empty string if its refusal would prove nothing.

    A token that has expired, or is from another provider, is refused whoever its owner is.
    """
    # The margin covers the time for which the token's response and the next request are in transit.
    lapses_at = confirmation.lapses_at
    has_lapsed = lapses_at is not None and lapses_at < timezone.now() + timedelta(seconds=30)
    if has_lapsed or confirmation.issuer != oidc.issuer():
        return ""
    try:
        return _cipher().decrypt(confirmation.refresh_token).decode()
    except InvalidToken:  # The portal's secret key has been replaced.
        return ""


def _token_fields(grant: oidc.Grant | None) -> dict[str, object]:
    if grant is None:
        return {"refresh_token": "", "lapses_at": None}
    encrypted = _cipher().encrypt(grant.refresh_token.encode()).decode()
    return {"refresh_token": encrypted, "lapses_at": grant.lapses_at}


def _cipher() -> Fernet:
    key = salted_hmac("jobdeck refresh tokens", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
