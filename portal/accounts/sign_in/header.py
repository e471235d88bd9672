"""Signs users in to a site by a header, which is believed only from a trusted proxy."""

from django.http import HttpRequest

from portal.settings import site
from portal.web import proxy


def proved_name(request: HttpRequest) -> str:
    name = str(request.META.get(proxy.meta_key(site.current().header), "")).strip()
    return "" if name == "(null)" else name  # Apache's word for no one
