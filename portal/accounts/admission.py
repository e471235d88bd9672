"""From a name that has been proved to a signed-in user of a site."""

import logging

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.clusters import access, account_checks, identities, registry, reused_names
from jobs.clusters.models import Retirement
from portal import site
from portal.accounts import audit, confirmations, oidc
from portal.accounts.models import ProviderAccount
from scheduler.errors import ClusterError, Refused, Unreachable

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
    if user and proof and (reason := _why_another_person(user, proof)):
        if is_let_in:
            reused_names.retire(user, reason)
        user = None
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
        audit.record(request, account or name, SIGN_IN, str(problem), ok=False)
        raise
    if proof:
        confirmations.begin(user, proof)
    auth.login(request, user)
    request.session[PROVED_NAME] = name
    audit.record(request, user.username, SIGN_IN, f"by {site.current().sign_in}, as {name}")
    for cluster in registry.usable_by(user):
        identities.refresh_soon(user, cluster)  # for their project accounts


def _why_another_person(user: User, proof: oidc.Proof) -> str:
    """Return why the provider's account is not the user's, if it is not. The first is trusted."""
    known = user.provider_accounts.order_by("pk")
    proved = ProviderAccount.objects.filter(issuer=proof.issuer, subject=proof.subject)
    if not known.exists() or proved.filter(user=user).exists():
        return ""
    # Or the name's last holder could retire its present one, by signing in.
    if Retirement.objects.filter(name=user.username, user__in=proved.values("user")).exists():
        raise Refused(
            f"The account {user.username} has passed to another sign-in since you last used it. "
            "If it is yours, ask the portal's administrators."
        )
    # Or a person who can edit their name at the provider could take another's.
    if other := proved.filter(user__is_active=True).first():
        raise Refused(
            f"You have signed in as {other.user.username} before, and the account {user.username} "
            "belongs to another sign-in. Ask the portal's administrators."
        )
    now = f"{proof.subject} at {proof.issuer}"
    return f"The sign-in service's account was {known.last()}, and is {now}."
