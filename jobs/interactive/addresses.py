"""The addresses at which sessions are served, which never have the portal's own origin.

A personal portal gives each session a host below `localhost`. A site gives each a host that
matches its wildcard, or else a path on its one second host.
"""

import re
from dataclasses import dataclass

from django.conf import settings

from jobs.interactive.models import AppSession
from scheduler.model.errors import Unsupported

_KEY = "[0-9a-f]{16}"
NOT_SET_UP = "This portal has no address for apps yet. Its admins must set JOBDECK_APPS_URL."


@dataclass(frozen=True)
class AppAddress:
    key: str  # It is empty if a request to the apps' host names no session.
    scheme: str
    host: str  # This includes the port, if there is one.
    base_path: str = "/"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"

    @property
    def url(self) -> str:
        return self.origin + self.base_path


def is_set_up() -> bool:
    return not settings.SITE or settings.SITE.apps_url is not None


def for_key(key: str, portal_host: str = "") -> AppAddress:
    """Return a session's address. A personal portal takes its port from `portal_host`."""
    if not settings.SITE:
        return AppAddress(key, "http", f"app-{key}.localhost{port_of(portal_host)}")
    if (url := settings.SITE.apps_url) is None:
        raise Unsupported(NOT_SET_UP)
    if "*" in url.netloc:
        return AppAddress(key, url.scheme, url.netloc.replace("*", f"app-{key}"))
    return AppAddress(key, url.scheme, url.netloc, f"/{key}/")


def of_request(host: str, path: str) -> AppAddress | None:
    """Return the address that a request is for, or None if it is for the portal itself."""
    host = host.lower().removesuffix(":443") if settings.SITE else host.lower()
    named = re.match(rf"app-({_KEY})\.", host) or re.match(f"/({_KEY})(/|$)", path)
    if named and is_set_up() and (address := for_key(named[1], host)).host == host:
        return address
    url = settings.SITE.apps_url if settings.SITE else None
    return AppAddress("", url.scheme, host) if url and url.netloc == host else None


def portal_origin(address: AppAddress) -> str:
    """Return the origin of the portal, for a request to a session's address. This may query."""
    if settings.SITE:
        return settings.SITE.origin
    known = AppSession.objects.filter(key=address.key).values_list("portal_host", flat=True)
    return f"http://{known.first() or '127.0.0.1'}{port_of(address.host)}"


def port_of(host: str) -> str:
    found = re.search(r":[0-9]+$", host)
    return found[0] if found else ""
