from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.accounts import link


@login_not_required
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return redirect("composer:list")
    secret = request.GET.get("token", "")
    if link.is_current(secret):
        auth.login(request, link.personal_user())
        return redirect("composer:list")
    return render(
        request, "accounts/link.html", {"is_stale": bool(secret)}, status=403 if secret else 200
    )


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")
