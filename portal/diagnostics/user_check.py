"""The steps of `jobdeck check --user` that compare an account with what the site has stored."""

from collections.abc import Iterator
from contextlib import suppress

from django.contrib.auth.models import User
from django.db import DatabaseError
from django.utils import timezone

from jobs.clusters.accounts import account_checks, login_checks, reused_names, unix_accounts
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Identity, Retirement
from jobs.clusters.status.connection_test import Finding
from portal.accounts import same_person, tokens
from portal.settings import site
from scheduler.model.errors import ClusterError


def run_steps(name: str) -> list[Finding]:
    """Return findings about the stored user, or none if the database has no tables yet."""
    findings = []
    with suppress(DatabaseError):
        if retirement := Retirement.objects.filter(name=name).order_by("at").last():
            message = f"An earlier {same_person.describe(retirement)}"
            if name in site.current().admins:
                message += " The name in JOBDECK_ADMINS does not make its new holder an admin."
            findings.append(Finding("name", True, message, same_person.advice(name)))
        for cluster in registry.all_clusters():
            with suppress(ClusterError):  # The cluster's own steps have already reported the error.
                findings += _on_cluster(cluster, name)
        if user := User.objects.filter(username=name).first():
            findings.append(_tokens(user))
    return findings


def _on_cluster(cluster: Cluster, name: str) -> Iterator[Finding]:
    if (account := unix_accounts.look_up_person(cluster, name)) is None:
        return
    if retry_at := login_checks.next_attempt_at(cluster, account.name, account.groups):
        message = (
            f"sshd refused the portal's last login as {name}. That stands until "
            f"{retry_at:%H:%M:%S} UTC, or until their groups change."
        )
        yield Finding(cluster.id, False, message)
    elif identity := Identity.objects.filter(cluster=cluster.id, user__username=name).first():
        marker = None
        is_in_doubt = identity.marker and reused_names.is_home_in_doubt(identity, account)
        if is_in_doubt and account_checks.may_try_login(cluster, account):
            marker = reused_names.read_marker(cluster, account)
        if reason := reused_names.why_name_reused(cluster, identity, account, marker):
            message = f"This is another account: {reason}. The portal's user will be retired."
            yield Finding(cluster.id, False, message, same_person.advice(name))
        else:
            yield Finding(cluster.id, True, "the account is the one that the portal knows")


def _tokens(user: User) -> Finding:
    reasons = list(map(tokens.why_paused, user.api_tokens.filter(expires_at__gt=timezone.now())))
    paused = list(filter(None, reasons))
    return Finding("tokens", True, f"{len(paused)} of {len(reasons)} paused", "".join(paused[:1]))
