"""Signs users in to a site by a header, which is accepted only from a trusted proxy."""

from django.http import HttpRequest

from portal.settings import site
from portal.web import proxy


def proved_name(request: HttpRequest) -> str:
    """Return the name in the sign-in header, or an empty string if it has none."""
    name = str(request.META.get(proxy.meta_key(site.current().header), "")).strip()
    return "" if name == "(null)" else name  # Apache sends this when nobody is signed in.
