"""Runs the steps of `jobdeck check`: first for a site's own services, then for each cluster."""

from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import redis
from django.conf import settings
from django.db import connection

from jobs.clusters.config import registry
from jobs.clusters.status import connection_test
from jobs.clusters.status.connection_test import Finding, Step
from portal import startup
from portal.accounts.sign_in import oidc
from portal.diagnostics import centre_check, proxy_check, user_check
from portal.settings.site import Site
from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import Authority


def sections(account: str | None) -> Iterator[tuple[str, Iterable[Finding]]]:
    """Yield the title and the findings of each section of the report."""
    if site := settings.SITE:
        yield "The portal", _own_findings(site)
    else:
        startup.migrate()
    for cluster in registry.all_clusters():
        yield f"{cluster.title} ({cluster.id})", connection_test.run_steps(cluster, account)
    if findings := centre_check.run_steps():
        yield "The centre's settings", findings
    if site and account and (findings := user_check.run_steps(account)):
        yield f"What the portal remembers of {account}", findings


def _own_findings(site: Site) -> Iterator[Finding]:
    yield from (step.attempt() for step in _steps_for(site))
    yield from proxy_check.try_proxy(site)


def _steps_for(site: Site) -> Iterator[Step]:
    yield Step("database", _database, "Check DATABASE_URL, and that PostgreSQL is running.")
    yield Step("broker", lambda: _broker(site), "Check REDIS_URL, and that Redis is running.")
    yield Step(
        "authority",
        lambda: Authority(site.authority_key).public_key,
        "Make it with jobdeck authority, as the account that runs Jobdeck.",
    )
    if site.provider:
        yield Step("sign-in", oidc.describe_provider, "Check JOBDECK_OIDC_ISSUER.")


def _database() -> str:
    startup.check_database()
    return f"PostgreSQL {connection.get_database_version()[0]}"


def _broker(site: Site) -> str:
    try:
        with redis.Redis.from_url(site.redis_url, socket_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as problem:
        raise Unreachable(str(problem)) from None
    return f"Redis on {urlsplit(site.redis_url).hostname}"
