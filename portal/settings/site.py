"""The settings of a site, which `site_variables` reads from the environment.

The portal runs as a site whenever JOBDECK_URL is set, and `settings.SITE` is None otherwise.
"""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult

from django.conf import settings

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class SignIn(StrEnum):
    OIDC = "oidc"
    HEADER = "header"
    PASSWORD = "password"


@dataclass(frozen=True, kw_only=True)
class Provider:
    """An OpenID Connect provider, and the portal's registration there."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    claim: str
    scopes: str  # If it is empty, the usual scopes are requested.
    # Whether to send prompt=consent with offline_access, as the standard demands.
    asks_consent: bool


@dataclass(frozen=True, kw_only=True)
class Mail:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    domain: str  # A user's address is their account's name at this domain.
    sender: str


@dataclass(frozen=True, kw_only=True)
class Site:
    url: SplitResult
    apps_url: SplitResult | None  # Its host may begin with a wildcard.
    database: dict[str, Any] = field(repr=False)
    redis_url: str = field(repr=False)
    trusted_proxies: tuple[Network, ...]
    metrics_token: str = field(repr=False)
    mail: Mail | None

    sign_in: SignIn
    provider: Provider | None
    header: str
    sign_out_url: str
    account_rule: re.Pattern[str]
    min_uid: int
    admins: tuple[str, ...]  # These are user names, and group names written as @NAME.
    # Tokens are paused this long after their owner was last known to be able to sign in.
    token_pause_days: int

    addresses: tuple[str, ...]  # The portal's own IP addresses, as the clusters see them.
    authority_key: Path
    known_hosts: Path

    @property
    def prefix(self) -> str:
        return self.url.path.rstrip("/")

    @property
    def origin(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc}"

    @property
    def is_secure(self) -> bool:
        return self.url.scheme == "https"

    def account_of(self, name: str) -> str:
        """Return the Unix account that the site's rule maps a name to, or an empty string."""
        match = self.account_rule.fullmatch(name) if len(name) <= 300 else None
        return next(filter(None, match.groups()), "") if match else ""

    def names_as_admin(self, account: str, groups: Iterable[str]) -> bool:
        """Return whether JOBDECK_ADMINS lists the account or one of its groups."""
        return not {account, *(f"@{group}" for group in groups)}.isdisjoint(self.admins)

    def trusts(self, address: str) -> bool:
        """Return whether the IP address is that of a trusted proxy."""
        try:
            parsed = ipaddress.ip_address(address)
        except ValueError:
            return False
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed
        return any(parsed in network for network in self.trusted_proxies)


def current() -> Site:
    """Return the site's settings. Only code that never runs on a personal portal may call this."""
    assert settings.SITE
    return settings.SITE


def pooled(database: dict[str, Any], *, min_size: int, max_size: int) -> dict[str, Any]:
    """Return Django's settings for reaching a PostgreSQL database through a pool of this size."""
    seconds = {"max_idle": 20, "timeout": 5, "reconnect_timeout": 5}
    pool = {"min_size": min_size, "max_size": max_size, **seconds}
    options = {**database.get("OPTIONS", {}), "pool": pool}
    return database | {"ENGINE": "portal.storage.postgresql", "OPTIONS": options}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
