"""A site's requests as its reverse proxy passes them on. No one else's word counts."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from portal.middleware import View
from portal.site import Site


def behind_proxy(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        if site := settings.SITE:
            _remove_prefix(request, site.prefix)
            if problem := _read_forwarding(request, site):
                return HttpResponse(problem, content_type="text/plain; charset=utf-8", status=400)
        return get_response(request)

    return respond


def _remove_prefix(request: HttpRequest, prefix: str) -> None:
    """Health checks that go straight to the process may leave it out."""
    if f"{request.path_info}/".startswith(f"{prefix}/"):
        request.path_info = request.path_info.removeprefix(prefix) or "/"
    request.path = prefix + request.path_info


def _read_forwarding(request: HttpRequest, site: Site) -> str:
    """Returns what is wrong with the set-up, which would otherwise be an endless redirect."""
    peer, meta = request.META.get("REMOTE_ADDR", ""), request.META
    if not site.trusts(peer):
        meta.pop(meta_key(site.header), None)
        if "HTTP_X_FORWARDED_PROTO" in meta:
            return f"This request came through {peer}, which is not in JOBDECK_TRUSTED_PROXIES."
        return ""
    if "HTTP_X_FORWARDED_FOR" in meta:
        if site.is_secure and "HTTP_X_FORWARDED_PROTO" not in meta:
            return "The proxy must send the header X-Forwarded-Proto."
        # Each proxy adds its peer at the end. What stands before an untrusted one may be made up.
        for address in reversed(meta["HTTP_X_FORWARDED_FOR"].split(",")):
            meta["REMOTE_ADDR"] = address.strip()
            if not site.trusts(address.strip()):
                break
    return ""


def meta_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")
