"""Handles the path prefix and forwarding headers of a site's reverse proxy.

These headers are accepted only from the addresses in JOBDECK_TRUSTED_PROXIES.
"""

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse

from portal.settings.site import Site
from portal.web.errors import plain_text
from portal.web.middleware import View

MONITORING_PATHS = ("/healthz", "/metrics")


def behind_proxy(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        if site := settings.SITE:
            remove_prefix(request, site.prefix)
            if request.path_info in MONITORING_PATHS:
                # Load balancers and Prometheus reach the process directly, under another host name.
                request.META["HTTP_HOST"] = site.url.netloc
            elif problem := configuration_problem(request, site):
                return plain_text(problem, 400)
            read_forwarding(request, site)
        return get_response(request)

    return respond


def remove_prefix(request: HttpRequest, prefix: str) -> None:
    """Remove the site's path prefix, which a health check sent straight to the process may lack."""
    if f"{request.path_info}/".startswith(f"{prefix}/"):
        request.path_info = request.path_info.removeprefix(prefix) or "/"
    request.path = prefix + request.path_info


def configuration_problem(request: HttpRequest, site: Site) -> str:
    """Return what is wrong with the proxy's set-up, or an empty string if nothing is.

    Each of these mistakes would otherwise cause an endless redirect, an unexplained 400, or the
    same client address for everyone.
    """
    peer = request.META.get("REMOTE_ADDR", "")
    is_behind_tls = settings.SECURE_SSL_REDIRECT
    if not site.trusts(peer):
        if is_behind_tls or "HTTP_X_FORWARDED_PROTO" in request.META:
            return (
                f"The portal is at {site.url.geturl()}. "
                f"This request came from {peer}, which is not in JOBDECK_TRUSTED_PROXIES."
            )
    elif is_behind_tls:
        needed = ("X-Forwarded-For", "X-Forwarded-Proto")
        if missing := [name for name in needed if meta_key(name) not in request.META]:
            return (
                f"The portal is at {site.url.geturl()}. "
                f"The proxy there must send {' and '.join(missing)}, which this request lacks."
            )
    try:
        request.get_host()
    except DisallowedHost:
        return f"This request's Host header is not the host in JOBDECK_URL, {site.url.geturl()}."
    return ""


def read_forwarding(request: HttpRequest, site: Site) -> None:
    """Take the client's address from a trusted proxy, and drop anyone else's proxy headers."""
    meta = request.META
    if not site.trusts(meta.get("REMOTE_ADDR", "")):
        meta.pop(meta_key(site.header), None)
        meta.pop("HTTP_X_FORWARDED_PROTO", None)
    elif "HTTP_X_FORWARDED_FOR" in meta:
        # Each proxy appends its peer's address. Anything before an untrusted address may be forged.
        for address in reversed(meta["HTTP_X_FORWARDED_FOR"].split(",")):
            meta["REMOTE_ADDR"] = address.strip()
            if not site.trusts(address.strip()):
                break


def meta_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")
