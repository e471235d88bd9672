"""Signs users in to a site with their password and one-time code for the first cluster.

People sometimes type their password into the field for the name. A name is therefore stored, logged
or sent to sshd only once it is known to be an account's.
"""

import logging
import secrets

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from jobs.clusters.accounts import unix_accounts
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from portal.accounts.audit import audit_log
from portal.accounts.sign_in import admission, throttling
from portal.settings import site
from scheduler.model.commands import Command
from scheduler.model.errors import Refused, Unreachable
from scheduler.transports.ssh import UNIX_NAME, LoginRefused, verify_password

logger = logging.getLogger(__name__)

WRONG = "Wrong name, password or code"
UNKNOWN_NAME = "(unknown name)"  # The audit log shows this in place of a name that is no account's.
# sshd's log shows this in place of a name that is no account's.
DECOY_ACCOUNT = "jobdeck-unknown-name"
# Other users of a login node can read a program's arguments. This script has bash itself look the
# name up, by expanding ~NAME, so that no program is started with it.
HAS_HOME_SCRIPT = 'eval "home=~$JOBDECK_NAME"; [[ $home == "~"* ]] || echo found'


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


def user_named(name: str) -> User | None:
    """Return the portal's user for a typed name, or None, without contacting a cluster."""
    account = admission.account_name(name)
    alike = User.objects.filter(username__iexact=account)  # Some directory services ignore case.
    return alike.filter(username=account).first() or alike.first()


@sensitive_variables()
def sign_in(request: HttpRequest, name: str, password: str, code: str) -> None:
    cluster, typed, user = (
        registry.all_clusters()[0],
        admission.account_name(name),
        user_named(name),
    )
    recorded_name = user.username if user else UNKNOWN_NAME
    try:
        attempt = throttling.begin_attempt(request, typed or name, user)
    except throttling.MustWait as wait:
        _record_failure(request, recorded_name, f"Too many failures: told to wait {wait.seconds} s")
        raise
    try:
        account = _account_on(cluster, typed)
        recorded_name = account or recorded_name
        failure = _try_password(cluster, account, password, code.replace(" ", ""))
    except Unreachable as problem:
        attempt.delete()
        _record_failure(request, recorded_name, str(problem))
        logger.warning("A password could not be checked: %s", problem)
        raise Unreachable("The cluster cannot check passwords just now. Try again soon.") from None
    if failure:
        _record_failure(request, recorded_name, failure)
        raise Refused("The name, password or code is wrong.")
    throttling.clear_failures(attempt)
    admission.sign_in(request, name)


@sensitive_variables()
def _account_on(cluster: Cluster, typed: str) -> str:
    """Return the account of that name, or an empty string if there is none.

    Both cases take the same steps, so that the time taken does not show which accounts exist.
    """
    name = typed if UNIX_NAME.fullmatch(typed) else DECOY_ACCOUNT
    command = Command(
        ("bash", "-c", HAS_HOME_SCRIPT), env={"JOBDECK_NAME": name}, timeout_seconds=15
    )
    reply = connections.for_polling(cluster).transport.run(command)
    if reply.exit_code:
        raise Unreachable(f"The account could not be looked up on {cluster.title}.")
    # This leaves out root and system accounts, so that their passwords cannot be guessed through
    # the portal.
    found = unix_accounts.look_up_person(cluster, name if reply.text.strip() else DECOY_ACCOUNT)
    return found.name if found else ""


@sensitive_variables()
def _try_password(cluster: Cluster, account: str, password: str, code: str) -> str:
    """Return an empty string if the password is right, or else the reason for the audit log."""
    if not account:
        # sshd takes seconds to refuse a password, so a quick answer would show that there is no
        # such account. A made-up password is therefore tried for the decoy account.
        password, code = secrets.token_hex(len(password))[: len(password)], "0" * len(code)
    login = (cluster.host or "", cluster.port or 22, account or DECOY_ACCOUNT)
    try:
        is_accepted = verify_password(*login, site.current().known_hosts, password, code)
    except LoginRefused as problem:
        # sshd may accept passwords for only some accounts, and the visitor must not learn for
        # which.
        if not account:
            return WRONG
        logger.warning("The password of %s could not be checked: %s", account, problem)
        return str(problem)
    return "" if is_accepted and account else WRONG


def _record_failure(request: HttpRequest, name: str, detail: str) -> None:
    audit_log.record(request, name, admission.SIGN_IN, detail, ok=False)
