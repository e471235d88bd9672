"""The default account, which a user sets once for all their jobs on a cluster."""

from dataclasses import replace

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.errors import Unsupported
from scheduler.model.requests import JobOptions, ScriptReading


def default_account(user: User, cluster: Cluster) -> str:
    identity = user.identities.filter(cluster=cluster.id).first()
    return identity.default_account if identity else ""


def set_default_account(user: User, cluster: Cluster, account: str) -> None:
    """Store the user's default account. An empty name leaves the choice to the scheduler."""
    if account and "account" not in cluster.adapter_class.options:
        raise Unsupported(f"Jobs on {cluster.title} have no account.")
    user.identities.update_or_create(cluster=cluster.id, defaults={"default_account": account})


def with_defaults(
    options: JobOptions, reading: ScriptReading, user: User, cluster: Cluster
) -> JobOptions:
    """Add the user's default account to the options, unless they or the script name an account."""
    in_script = reading.asked.account or any(
        each.option == "account" for each in reading.directives
    )
    if options.account or in_script or "account" not in cluster.adapter_class.options:
        return options
    return replace(options, account=default_account(user, cluster))
