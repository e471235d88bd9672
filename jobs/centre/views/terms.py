"""The page on which users accept or decline the terms, and the admins' list of who has accepted."""

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import get_script_prefix, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.centre import config, terms
from jobs.centre.centre_file import Terms
from jobs.centre.models import Acceptance, TermsVersion
from jobs.clusters.users import access
from jobs.pages.responses import UserRequest, page_or_fragment

PAGE_SIZE = 50


@require_http_methods(["GET", "HEAD", "POST"])
@auditing.action("Accept terms")
def page(request: UserRequest) -> HttpResponse:
    centre = config.current()
    if request.method == "POST":
        _accept(request)
    if centre.is_closed:
        context = {"awaits_terms": True, "message": terms.CLOSED}
        return render(request, "centre/closed.html", context, status=503)
    if centre.terms is None:
        return redirect(_destination(request) or "home")
    return _show(request, centre.terms)


def _accept(request: UserRequest) -> None:
    """Accept the text that the user's page showed, which may no longer be the current one."""
    shown = TermsVersion.objects.filter(pk=_posted_version(request)).first()
    if shown is None:
        auditing.refused(auditing.INVALID)
    elif terms.accept(request.user, shown):
        auditing.done(detail=f"Version {shown.pk}")
    else:
        auditing.skip()


def _show(request: UserRequest, current: Terms) -> HttpResponse:
    acceptance = terms.acceptance_of(request.user, current)
    if acceptance and (destination := _destination(request)):
        return redirect(destination)
    if acceptance and request.method == "POST":
        return redirect("centre:terms")
    terms.keep_text(current)
    context = {
        "terms": current,
        "acceptance": acceptance,
        "awaits_terms": not acceptance,
        "changed_meanwhile": request.method == "POST",
        "has_accepted_others": Acceptance.objects.filter(user=request.user).exists(),
        "next": _destination(request),
    }
    return render(request, "centre/terms.html", context)


def _destination(request: UserRequest) -> str:
    address = request.GET.get("next", "")
    is_ours = address.startswith(get_script_prefix()) and address.isprintable()
    return address if is_ours and url_has_allowed_host_and_scheme(address, None) else ""


def _posted_version(request: UserRequest) -> str:
    version = request.POST.get("version", "")
    return version[:16] if version.isascii() and version.isalnum() else ""


@require_POST
@auditing.action("Decline terms")
def decline(request: UserRequest) -> HttpResponse:
    auditing.done(detail=f"Version {_posted_version(request)}")
    return redirect(reverse("sign-out"), preserve_request=True)


def acceptances(request: UserRequest) -> HttpResponse:
    if not access.is_admin(request.user):
        raise PermissionDenied("Only a site's administrators can see who has accepted the terms.")
    if version := request.GET.get("version"):
        if not version.isalnum():
            raise Http404
        context = {"version": get_object_or_404(TermsVersion, pk=version)}
        return render(request, "centre/terms_version.html", context)
    name = request.GET.get("q", "").replace("\0", "").strip()
    rows = Acceptance.objects.filter(user__username__icontains=name).select_related("user")
    pages = Paginator(rows.order_by("-accepted_at"), PAGE_SIZE)
    listing = {"page": pages.get_page(request.GET.get("page")), "q": name}
    return page_or_fragment(request, "centre/acceptances", listing)
