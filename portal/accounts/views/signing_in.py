"""The views that sign a user in, by link, header, OpenID Connect or password, and out again."""

import logging
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import AnonymousUser, User
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.pages import changes
from portal.accounts import old_tabs
from portal.accounts.audit import audit_log
from portal.accounts.sessions import USER_BACKEND, SessionStore
from portal.accounts.sign_in import (
    admission,
    header,
    known_browsers,
    link,
    next_address,
    oidc,
    password,
    throttling,
)
from portal.logins import login_nodes
from portal.settings import site
from portal.settings.site import SignIn
from scheduler.model.errors import ClusterError, Refused, Unreachable

logger = logging.getLogger(__name__)

# Under this key, the session holds the destination of each tab that is at the provider.
NEXT_BY_STATE = "next_by_state"
MAX_TABS_AT_PROVIDER = 10


@login_not_required
@old_tabs.accept_same_origin
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
@auditing.exempt("It records its own event, since the user changes meanwhile.")
def sign_in(request: HttpRequest) -> HttpResponse:
    if not settings.SITE:
        return _by_link(request)
    if request.user.is_authenticated and not _names_another_user(request):
        return redirect(next_address.from_request(request))
    methods = {SignIn.HEADER: _by_header, SignIn.OIDC: _by_oidc, SignIn.PASSWORD: _by_password}
    try:
        return methods[settings.SITE.sign_in](request)
    except ClusterError as problem:
        return _page(request, problem)


def _names_another_user(request: HttpRequest) -> bool:
    """Return whether the posted name is not the signed-in user's.

    Someone who types their own name into an older sign-in page must not continue as another user.
    """
    is_by_password = site.current().sign_in is SignIn.PASSWORD
    name = request.POST.get("name", "").replace("\0", "").strip()
    return is_by_password and bool(name) and password.user_named(name) != request.user


def _by_link(request: HttpRequest) -> HttpResponse:
    secret = request.GET.get("token", "")
    if link.is_current(secret):
        auth.login(request, link.personal_user(), USER_BACKEND)
    if not request.user.is_authenticated:
        context = {"is_stale": bool(secret)}
        return render(request, "accounts/link.html", context, status=403 if secret else 200)
    if "next" not in request.GET and (waiting := login_nodes.waiting_for_sign_in()):
        return redirect(reverse("clusters:list", query={"connect": waiting[0].id}))
    return redirect(next_address.from_request(request))


def _by_header(request: HttpRequest) -> HttpResponse:
    if not (name := header.proved_name(request)):
        raise Refused("The portal's proxy did not say who you are. Tell the administrators.")
    admission.sign_in(request, name)
    return _finish(request, next_address.from_request(request))


def _by_oidc(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    response = oidc.send_to_provider(request)
    state = parse_qs(urlsplit(response["Location"]).query)["state"][0]
    destinations = [
        *request.session.get(NEXT_BY_STATE, []),
        (state, next_address.from_request(request)),
    ]
    request.session[NEXT_BY_STATE] = destinations[-MAX_TABS_AT_PROVIDER:]
    return response


@login_not_required
def oidc_return(request: HttpRequest) -> HttpResponse:
    if not (settings.SITE and settings.SITE.provider):
        raise Http404
    destinations = dict(request.session.get(NEXT_BY_STATE, []))
    address = destinations.pop(request.GET.get("state"), "")
    if not address and request.user.is_authenticated:
        # The provider's response was used before, or belongs to an earlier session.
        return redirect("home")
    if address:
        request.session[NEXT_BY_STATE] = list(destinations.items())
    try:
        proof = oidc.proof(request)
        admission.sign_in(request, proof.name, proof)
    except ClusterError as problem:
        return _page(request, problem, address)
    return _finish(request, address or reverse("home"))


def _by_password(request: HttpRequest) -> HttpResponse:
    form = password.PasswordForm(request.POST)
    if request.method != "POST" or not form.is_valid():
        return _page(request)
    password.sign_in(request, **form.cleaned_data)
    assert isinstance(request.user, User)
    response = _finish(request, next_address.from_request(request))
    throttling.remember_address(request, request.user)
    known_browsers.remember(request, response, request.user)
    return response


def _finish(request: HttpRequest, address: str) -> HttpResponse:
    """Finish a sign-in to a site by fixing the session's expiry and redirecting to the address."""
    # Otherwise Django would restart the session's age at each change, such as a new message.
    request.session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))
    return redirect(address)


def _page(
    request: HttpRequest, problem: ClusterError | None = None, address: str = ""
) -> HttpResponse:
    form = password.PasswordForm(request.POST if "name" in request.POST else None)
    form.fields["password" if form["name"].value() else "name"].widget.attrs["autofocus"] = True
    context = {
        "sign_in_method": settings.SITE and settings.SITE.sign_in,
        "form": form,
        "next": address or next_address.from_request(request),
        "problem": problem,
    }
    status = 503 if isinstance(problem, Unreachable) else 403 if problem else 200
    response = render(request, "accounts/sign_in.html", context, status=status)
    if isinstance(problem, throttling.MustWait):
        response.status_code, response["Retry-After"] = 429, problem.seconds
    return response


@login_not_required
@old_tabs.accept_same_origin
@require_http_methods(["GET", "HEAD", "POST"])
@auditing.exempt("It records its own event, since the user changes meanwhile.")
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        # If the proxy's own session has ended, it signs the user in and sends them back here with
        # GET.
        is_signed_in = request.user.is_authenticated
        return render(request, "accounts/sign_out.html") if is_signed_in else redirect("sign-in")
    try:
        name, user_id = request.user.get_username(), request.user.pk
        auth.logout(request)
        if name:
            changes.announce(changes.SIGN_IN, user=user_id)
            audit_log.record(request, name, "Sign out")
    except OperationalError as problem:
        logger.error("A sign-out could not be stored: %s", problem)
        # An empty session makes the browser delete its cookie even so.
        request.session, request.user = SessionStore(), AnonymousUser()
    return redirect((settings.SITE and settings.SITE.sign_out_url) or "sign-in")
