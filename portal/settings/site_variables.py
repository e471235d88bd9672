"""Reads a site's settings from environment variables, and explains every mistake in them."""

import ipaddress
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from portal.settings import environment
from portal.settings.site import Mail, Network, Provider, SignIn, Site, is_loopback

# These OpenID Connect claims only describe a person, who can usually edit them.
PROFILE_CLAIMS = ("name", "given_name", "family_name", "middle_name", "nickname")
SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


class _Variables:
    """Reads environment variables and collects every mistake, so that all can be mended at once."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def required(self, name: str, example: str, parse: Callable[[str], Any] = str) -> Any:
        if not os.environ.get(name, "").strip():
            self.problems.append(f"{name} is not set. Write it like {name}={example}")
            return None
        return self.optional(name, "", example, parse)

    def optional(
        self, name: str, default: str = "", example: str = "", parse: Callable[[str], Any] = str
    ) -> Any:
        try:
            return parse(os.environ.get(name, "").strip() or default)
        except (ValueError, re.error) as problem:
            self.problems.append(f"{name}: {problem}. Write it like {name}={example or default}")
            return None


def from_environment(data_dir: Path) -> Site | None:
    """Return the site's settings, or None for a personal portal."""
    if not os.environ.get("JOBDECK_URL"):
        return None
    read = _Variables()
    url = read.required("JOBDECK_URL", "https://hpc.example.edu/jobdeck", _portal_url)
    sign_in = read.required("JOBDECK_SIGN_IN", "oidc (or header, or password)", _sign_in)
    needs_proxy = sign_in is SignIn.HEADER or (url and url.scheme == "https")
    proxies = "JOBDECK_TRUSTED_PROXIES"
    site = Site(
        url=url,
        apps_url=read.optional(
            "JOBDECK_APPS_URL", "", "https://*.apps.example.edu", lambda x: _apps_url(x, url)
        ),
        database=read.required("DATABASE_URL", "postgres://jobdeck:SECRET@db/jobdeck", _database),
        redis_url=read.required("REDIS_URL", "redis://:SECRET@redis:6379/0", _redis_url),
        trusted_proxies=(
            read.required(proxies, "127.0.0.1", _networks)
            if needs_proxy
            else read.optional(proxies, "", "127.0.0.1", _networks)
        ),
        metrics_token=read.optional("JOBDECK_METRICS_TOKEN"),
        mail=_mail(read),
        sign_in=sign_in,
        provider=_provider(read) if sign_in is SignIn.OIDC else None,
        header=read.optional("JOBDECK_SIGN_IN_HEADER", "X-Remote-User", parse=_header),
        sign_out_url=read.optional(
            "JOBDECK_SIGN_OUT_URL", "", "https://id.example.edu/logout", _optional_url
        ),
        account_rule=read.optional("JOBDECK_ACCOUNT_RULE", "(.+)", r"(.+)@example\.edu", _rule),
        min_uid=read.optional("JOBDECK_MIN_UID", "1000", parse=_uid),
        admins=read.optional("JOBDECK_ADMINS", parse=_words),
        token_pause_days=environment.days("JOBDECK_TOKEN_PAUSE_DAYS", 7),
        addresses=read.required("JOBDECK_ADDRESSES", "192.0.2.7", _addresses),
        authority_key=data_dir / "authority",
        known_hosts=read.optional("JOBDECK_KNOWN_HOSTS", str(data_dir / "known_hosts"), parse=Path),
    )
    if read.problems:
        raise ImproperlyConfigured("\n".join(read.problems))
    return site


def _provider(read: _Variables) -> Provider:
    return Provider(
        issuer=read.required("JOBDECK_OIDC_ISSUER", "https://id.example.edu", _optional_url),
        client_id=read.required("JOBDECK_OIDC_CLIENT_ID", "jobdeck"),
        client_secret=read.required("JOBDECK_OIDC_CLIENT_SECRET", "SECRET"),
        # There is no default, because at some providers people can edit their own
        # preferred_username.
        claim=read.required("JOBDECK_OIDC_CLAIM", "preferred_username", _claim),
        scopes=read.optional("JOBDECK_OIDC_SCOPES"),
        asks_consent=read.optional("JOBDECK_OIDC_CONSENT", "yes", "no", _yes_or_no),
    )


def _url(text: str) -> SplitResult:
    url = urlsplit(text)
    is_local = url.scheme == "http" and is_loopback(url.hostname or "")
    if not url.hostname or url.port == 0 or not (url.scheme == "https" or is_local):
        raise ValueError("it must be an https:// address")
    return url


def _optional_url(text: str) -> str:
    return text and _url(text).geturl()


def _portal_url(text: str) -> SplitResult:
    url = _url(text)
    if url.query or url.fragment or url.username or not re.fullmatch(r"(/[\w.~-]+)*/?", url.path):
        raise ValueError("it can have only a host, a port and a plain path")
    return url._replace(netloc=url.netloc.lower().removesuffix(":443"))


def _apps_url(text: str, portal: SplitResult | None) -> SplitResult | None:
    if not text:
        return None
    url = urlsplit(text.lower())
    host = r"(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]+)?"
    if not re.fullmatch(f"https?://{host}/?", text.lower()) or url.port == 0:
        raise ValueError("it can have only a host, which may begin with *., and a port")
    if portal and url.scheme != portal.scheme:
        raise ValueError(f"it must begin with {portal.scheme}://, as JOBDECK_URL does")
    if portal and url.hostname == portal.hostname:
        raise ValueError("it needs another host name than the portal, whose cookies ignore ports")
    return url._replace(netloc=url.netloc.removesuffix(":443"), path="")


def _database(text: str) -> dict[str, Any]:
    if not text.startswith(("postgres://", "postgresql://")):
        raise ValueError("a site needs PostgreSQL")
    return dict(environ.Env.db_url_config(text))


def _redis_url(text: str) -> str:
    if not text.startswith(("redis://", "rediss://")):
        raise ValueError("a site needs Redis")
    url = urlsplit(text)
    has_secret = url.password or parse_qs(url.query).keys() & {"password", "ssl_certfile"}
    if not has_secret and not is_loopback(url.hostname or "localhost"):
        raise ValueError("a Redis on another machine needs a password, so give it a requirepass")
    return text


def _sign_in(text: str) -> SignIn:
    if text.lower() not in list(SignIn):
        raise ValueError(f"“{text}” is not a way to sign in")
    return SignIn(text.lower())


def _claim(text: str) -> str:
    if text in PROFILE_CLAIMS:
        raise ValueError(f"people can choose their own {text}, and so could sign in as anyone")
    return text


def _header(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+", text):
        raise ValueError("use only letters, digits and -, since headers with _ are dropped")
    return text


def _rule(text: str) -> re.Pattern[str]:
    rule = re.compile(text)
    if not rule.groups:
        raise ValueError("put parentheses round the part that is the Unix account")
    return rule


def _uid(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError("it must be a number above 0")
    return int(text)


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "no"):
        raise ValueError("it must be yes or no")
    return text.lower() == "yes"


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(",") if word.strip())


def _networks(text: str) -> tuple[Network, ...]:
    networks = tuple(ipaddress.ip_network(word) for word in text.replace(",", " ").split())
    if text and not networks:
        raise ValueError("name at least one address")
    return networks


def _addresses(text: str) -> tuple[str, ...]:
    return tuple(map(str, _networks(text)))


def _mail(read: _Variables) -> Mail | None:
    if not os.environ.get("JOBDECK_SMTP_URL", "").strip():
        return None
    url = read.required("JOBDECK_SMTP_URL", "smtp+tls://USER:SECRET@mail.example.edu", _smtp_url)
    domain = read.required("JOBDECK_MAIL_DOMAIN", "example.edu", _domain)
    sender = read.optional("JOBDECK_MAIL_FROM", f"jobdeck@{domain}")
    return url and Mail(
        scheme=url.scheme,
        host=url.hostname,
        port=url.port or SMTP_PORTS[url.scheme],
        user=unquote(url.username or ""),
        password=unquote(url.password or ""),
        domain=domain,
        sender=sender,
    )


def _smtp_url(text: str) -> SplitResult:
    url = urlsplit(text)
    if url.scheme not in SMTP_PORTS or not url.hostname or url.port == 0:
        raise ValueError(f"it must name a host, after one of {', '.join(SMTP_PORTS)}")
    return url


def _domain(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?", text):
        raise ValueError("it must be what follows the @ in an address")
    return text
