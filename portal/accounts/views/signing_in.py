from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.pages.responses import UserRequest
from portal.accounts import admission, audit, header, link, oidc, password
from portal.logins import saved
from portal.site import SignIn
from scheduler.errors import ClusterError, Refused, Unreachable


@login_not_required
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
@auditing.exempt("It records its own event, since the user changes meanwhile.")
def sign_in(request: HttpRequest) -> HttpResponse:
    if not settings.SITE:
        return _by_link(request)
    if request.user.is_authenticated:
        return redirect(_next_address(request))
    ways = {SignIn.HEADER: _by_header, SignIn.OIDC: _by_oidc, SignIn.PASSWORD: _by_password}
    try:
        return ways[settings.SITE.sign_in](request)
    except ClusterError as problem:
        return _page(request, problem)


def _by_link(request: HttpRequest) -> HttpResponse:
    secret = request.GET.get("token", "")
    if link.is_current(secret):
        auth.login(request, link.personal_user())
    if not request.user.is_authenticated:
        context = {"is_stale": bool(secret)}
        return render(request, "accounts/link.html", context, status=403 if secret else 200)
    if waiting := saved.waiting_for_sign_in():
        return redirect(reverse("clusters:list", query={"connect": waiting[0].id}))
    return redirect("composer:list")


def _by_header(request: HttpRequest) -> HttpResponse:
    if not (name := header.proved_name(request)):
        raise Refused("The portal's proxy did not say who you are. Tell the administrators.")
    admission.sign_in(request, name)
    return redirect(_next_address(request))


def _by_oidc(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    request.session["next"] = _next_address(request)
    return oidc.send_to_provider(request)


@login_not_required
def oidc_return(request: HttpRequest) -> HttpResponse:
    if not (settings.SITE and settings.SITE.provider):
        raise Http404
    address = request.session.pop("next", reverse("composer:list"))
    try:
        proof = oidc.proof(request)
        admission.sign_in(request, proof.name, proof)
    except ClusterError as problem:
        return _page(request, problem)
    return redirect(address)


def _by_password(request: HttpRequest) -> HttpResponse:
    form = password.PasswordForm(request.POST)
    if request.method != "POST" or not form.is_valid():
        return _page(request)
    password.sign_in(request, **form.cleaned_data)
    return redirect(_next_address(request))


def _page(request: HttpRequest, problem: ClusterError | None = None) -> HttpResponse:
    form = password.PasswordForm(request.POST if "name" in request.POST else None)
    form.fields["password" if form["name"].value() else "name"].widget.attrs["autofocus"] = True
    context = {
        "way": settings.SITE and settings.SITE.sign_in,
        "form": form,
        "next": _next_address(request),
        "problem": problem,
    }
    status = 503 if isinstance(problem, Unreachable) else 403 if problem else 200
    return render(request, "accounts/sign_in.html", context, status=status)


def _next_address(request: HttpRequest) -> str:
    address = request.GET.get("next", "")
    is_ours = address.startswith("/") and url_has_allowed_host_and_scheme(address, None)
    return address if is_ours and address.isprintable() else reverse("composer:list")


@require_POST
@auditing.exempt("It records its own event, since the user changes meanwhile.")
def sign_out(request: UserRequest) -> HttpResponse:
    audit.record(request, request.user.username, "Sign out")
    auth.logout(request)
    return redirect((settings.SITE and settings.SITE.sign_out_url) or "sign-in")
