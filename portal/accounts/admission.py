"""From a name that has been proved to a signed-in user of a site."""

from contextlib import suppress

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.clusters import access, identities, registry, unix_accounts
from portal import site
from portal.accounts import audit, confirmations, oidc
from scheduler.errors import ClusterError, Refused, Unreachable

SIGN_IN = "Sign in"
PROVED_NAME = "proved_name"  # in the session


def account_name(name: str) -> str:
    """The Unix account that the site's rule makes of a name; empty if it makes none."""
    return site.current().account_of(name)


def user_for(account: str) -> User:
    """Asks every cluster about the account. One that is down is believed as it last spoke."""
    answers = []
    for cluster in registry.everything():
        with suppress(Unreachable):
            answers.append((cluster, unix_accounts.of_person(cluster, account)))
    user: User | None
    if found := next((each for _, each in answers if each), None):
        user, _ = User.objects.get_or_create(username=found.name)
    else:
        user = User.objects.filter(username=account).first()
    if user:
        for cluster, answer in answers:
            identities.remember(user, cluster, answer)
        if access.is_admitted(user):
            return user
    if len(answers) < len(registry.everything()):
        raise Unreachable(
            "A cluster cannot be asked about your account just now. Try again in a minute."
        )
    raise Refused(
        f"{account} is not an account that may use this portal. Ask the cluster's administrators."
    )


def sign_in(request: HttpRequest, name: str, proof: oidc.Proof | None = None) -> None:
    account = account_name(name)
    try:
        if not account:
            raise Refused(f"You signed in as {name}, which belongs to no account on the clusters.")
        user = user_for(account)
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
