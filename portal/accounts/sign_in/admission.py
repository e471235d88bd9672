"""Signs a user in to a site once their name has been proved, if a cluster admits their account."""

import logging

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.clusters.accounts import account_checks
from jobs.clusters.config import registry
from jobs.clusters.users import access, identities
from portal.accounts.audit import audit_log
from portal.accounts.sessions import USER_BACKEND
from portal.accounts.sign_in import confirmations, oidc
from portal.settings import site
from scheduler.model.errors import ClusterError, Refused, Unreachable

logger = logging.getLogger(__name__)

SIGN_IN = "Sign in"
PROVED_NAME = "proved_name"  # This is a key in the session.


def account_name(name: str) -> str:
    """Return the Unix account that the site's rule maps a name to, or an empty string if none."""
    return site.current().account_of(name)


def user_for(account: str, proof: oidc.Proof | None = None) -> User:
    """Check the account on every cluster, and return its user, creating one if it is admitted.

    For a cluster that is down, the last stored result counts. Raise `Refused` if the account is not
    admitted, or `Unreachable` if that may be because a cluster did not answer.
    """
    results = [
        account_checks.inspect_account(each, account, at_sign_in=True)
        for each in registry.all_clusters()
    ]
    name = next((each.account.name for each in results if each.account), account)
    is_admitted = any(each.is_admitted for each in results)
    if user := User.objects.filter(username=name).first():
        for result in results:
            account_checks.record(user, result)
        # This is None if the results have just retired the user.
        user = User.objects.filter(username=name).first()
    if user and proof:
        _refuse_another_person(user, proof)
    if user is None and is_admitted:
        user, _ = User.objects.get_or_create(username=name)
        for result in results:
            account_checks.record(user, result)
    if user and access.is_admitted(user):
        if proof:
            user.provider_accounts.get_or_create(issuer=proof.issuer, subject=proof.subject)
        identities.note_use(user)
        return user
    if problems := [each.problem for each in results if each.problem]:
        logger.warning("An account could not be checked: %s", problems[0])
        raise Unreachable(
            "A cluster cannot be asked about your account just now. Try again in a few minutes."
        )
    raise Refused(
        f"{account} is not an account that may use this portal. Ask the cluster's administrators."
    )


def sign_in(request: HttpRequest, name: str, proof: oidc.Proof | None = None) -> None:
    """Start a session for a name that has been proved, and record the outcome in the audit log."""
    account = account_name(name)
    try:
        if not account:
            raise Refused(f"You signed in as {name}, which belongs to no account on the clusters.")
        user = user_for(account, proof)
    except ClusterError as problem:
        audit_log.record(request, account or name, SIGN_IN, str(problem), ok=False)
        raise
    if proof:
        confirmations.begin(user, proof)
    auth.login(request, user, USER_BACKEND)
    request.session[PROVED_NAME] = name
    audit_log.record(request, user.username, SIGN_IN, f"by {site.current().sign_in}, as {name}")
    for cluster in registry.usable_by(user):
        identities.refresh_soon(user, cluster)  # This fetches the user's project accounts.


def _refuse_another_person(user: User, proof: oidc.Proof) -> None:
    """Refuse any account at the provider except the first that signed in with the user's name.

    The Unix account has not changed, so a later holder of the name would reach the earlier holder's
    files.
    """
    accounts = user.provider_accounts.filter(issuer=proof.issuer)
    if accounts.exists() and not accounts.filter(subject=proof.subject).exists():
        raise Refused(
            f"The account {user.username} belongs to another sign-in. If it is yours, ask the "
            f"portal's administrators to run: jobdeck same-person --new-sign-in {user.username}"
        )
