"""Signing in to a site by the first cluster's own password and code."""

import logging
from datetime import timedelta

from django import forms
from django.http import HttpRequest
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from jobs.clusters import registry, unix_accounts
from portal import site
from portal.accounts import admission, audit
from portal.accounts.models import AuditEvent
from scheduler.errors import Refused, Unreachable
from scheduler.transports.ssh import verify_password

logger = logging.getLogger(__name__)

WRONG = "Wrong name, password or code"
LOCKED_MINUTES = 15
MOST_FOR_ACCOUNT = 5
MOST_FOR_ADDRESS = 30  # a campus can be behind one address


class PasswordForm(forms.Form):
    name = forms.CharField(
        label="User name",
        max_length=200,
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none"}),
    )
    password = forms.CharField(
        max_length=1000,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )
    code = forms.CharField(
        label="One-time code",
        required=False,
        max_length=200,
        help_text="If the cluster asks for one",
        widget=forms.PasswordInput({"autocomplete": "one-time-code"}),
    )


@sensitive_variables()
def sign_in(request: HttpRequest, name: str, password: str, code: str) -> None:
    """The attempt counts as a failure from its start, so that guesses sent at once all count."""
    account = admission.account_name(name)
    attempt = audit.record(request, (account or name).lower(), admission.SIGN_IN, WRONG, ok=False)
    assert attempt
    try:
        if _is_one_too_many(attempt):
            _reword(attempt, "Locked out")
            raise Refused(f"Too many attempts have failed. Try again in {LOCKED_MINUTES} minutes.")
        if not _is_right(account, password, code.replace(" ", "")):
            raise Refused("The name, password or code is wrong.")
    except Unreachable as problem:
        _reword(attempt, str(problem))
        logger.warning("A password could not be checked: %s", problem)
        raise Unreachable("The cluster cannot check passwords just now. Try again soon.") from None
    attempt.delete()
    admission.sign_in(request, name)


@sensitive_variables()
def _is_right(account: str, password: str, code: str) -> bool:
    cluster = registry.everything()[0]
    # So that the portal is no way to guess at the passwords of root and the system.
    if unix_accounts.of_person(cluster, account) is None:
        return False
    host, port = cluster.host or "", cluster.port or 22
    return verify_password(host, port, account, site.current().known_hosts, password, code)


def _is_one_too_many(attempt: AuditEvent) -> bool:
    recent = AuditEvent.objects.filter(
        action=admission.SIGN_IN, at__gt=timezone.now() - timedelta(minutes=LOCKED_MINUTES)
    )
    failures = recent.filter(detail=WRONG)
    own = failures.filter(user=attempt.user)
    accepted = recent.filter(user__iexact=attempt.user, outcome="done")
    if last_success := accepted.order_by("pk").last():
        own = own.filter(pk__gt=last_success.pk)
    from_address = failures.filter(address=attempt.address)
    return own.count() > MOST_FOR_ACCOUNT or from_address.count() > MOST_FOR_ADDRESS


def _reword(attempt: AuditEvent, detail: str) -> None:
    attempt.detail = detail
    attempt.save(update_fields=["detail"])
