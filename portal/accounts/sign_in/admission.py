"""From a name that has been proved to a signed-in user of a site."""

import logging

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.clusters.accounts import account_checks
from jobs.clusters.config import registry
from jobs.clusters.users import access, identities
from portal.accounts.audit import audit_log
from portal.accounts.sign_in import confirmations, oidc
from portal.settings import site
from scheduler.model.errors import ClusterError, Refused, Unreachable

logger = logging.getLogger(__name__)

SIGN_IN = "Sign in"
PROVED_NAME = "proved_name"  # in the session


def account_name(name: str) -> str:
    """The Unix account that the site's rule makes of a name; empty if it makes none."""
    return site.current().account_of(name)


def user_for(account: str, proof: oidc.Proof | None = None) -> User:
    """Ask every cluster about the account. One that is down is believed as it last spoke."""
    answers = [account_checks.ask(each, account, at_sign_in=True) for each in registry.everything()]
    name = next((each.account.name for each in answers if each.account), account)
    is_let_in = any(each.is_let_in for each in answers)
    if user := User.objects.filter(username=name).first():
        for answer in answers:
            account_checks.record(user, answer)
        user = User.objects.filter(username=name).first()  # None if that has retired them
    if user and proof:
        _refuse_another_person(user, proof)
    if user is None and is_let_in:
        user, _ = User.objects.get_or_create(username=name)
        for answer in answers:
            account_checks.record(user, answer)
    if user and access.is_admitted(user):
        if proof:
            user.provider_accounts.get_or_create(issuer=proof.issuer, subject=proof.subject)
        identities.note_use(user)
        return user
    if problems := [each.problem for each in answers if each.problem]:
        logger.warning("An account could not be checked: %s", problems[0])
        raise Unreachable(
            "A cluster cannot be asked about your account just now. Try again in a few minutes."
        )
    raise Refused(
        f"{account} is not an account that may use this portal. Ask the cluster's administrators."
    )


def sign_in(request: HttpRequest, name: str, proof: oidc.Proof | None = None) -> None:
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
    auth.login(request, user)
    request.session[PROVED_NAME] = name
    audit_log.record(request, user.username, SIGN_IN, f"by {site.current().sign_in}, as {name}")
    for cluster in registry.usable_by(user):
        identities.refresh_soon(user, cluster)  # for their project accounts


def _refuse_another_person(user: User, proof: oidc.Proof) -> None:
    """The first of a provider's accounts to have the user's name is trusted, and no later one.

    The Unix account has not changed, so whoever is let in would reach the earlier holder's files.
    """
    known = user.provider_accounts.filter(issuer=proof.issuer)
    if known.exists() and not known.filter(subject=proof.subject).exists():
        raise Refused(
            f"The account {user.username} belongs to another sign-in. If it is yours, ask the "
            f"portal's administrators to run: jobdeck same-person --new-sign-in {user.username}"
        )
