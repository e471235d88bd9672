"""Pages over HTTP, signed in, without a browser."""

from contextlib import contextmanager

import httpx

from tests.support.portals.personal import LOOPBACK
from tests.support.servers.sshd import PASSWORDS


def _sending_csrf_token(client):
    (token,) = [value for name, value in client.cookies.items() if "csrf" in name]
    client.headers.update({"X-CSRFToken": token, "Origin": str(client.base_url).rstrip("/")})
    return client


@contextmanager
def signed_in_to_portal(portal):
    with httpx.Client(base_url=portal.address, follow_redirects=True, **LOOPBACK) as client:
        client.get(portal.link).raise_for_status()
        yield _sending_csrf_token(client)


def signed_in_to_site(site, name):
    """The site's sshd must ask for a password."""
    client = site.client(follow_redirects=True)
    client.get("/sign-in/")
    form = {"name": name, "password": PASSWORDS[name]}
    assert _sending_csrf_token(client).post("/sign-in/", data=form).url.path == "/"
    return _sending_csrf_token(client)
