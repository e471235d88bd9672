"""The page on which users list, create, revoke and resume their API tokens."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.pages import changes
from jobs.pages.responses import UserRequest, cleaned, go_to, page_or_fragment
from portal.accounts import tokens
from portal.accounts.models import ApiToken
from portal.accounts.sign_in import confirmations
from scheduler.model.errors import NotFound

LIFETIMES = [(7, "A week"), (30, "30 days"), (90, "90 days"), (365, "A year")]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What it is for, such as “nightly sweep”")
    days = forms.TypedChoiceField(
        label="Expires after", choices=LIFETIMES, coerce=int, initial=tokens.DEFAULT_DAYS
    )


def token_list(request: UserRequest) -> HttpResponse:
    own = request.user.api_tokens.order_by("-created_at")
    confirmation = confirmations.of(request.user)
    context = {
        "tokens": [(each, "" if each.has_expired else tokens.why_paused(each)) for each in own],
        "pause_days": settings.SITE and settings.SITE.token_pause_days,
        "is_confirmed_by_provider": confirmation and confirmation.refresh_token,
    }
    return page_or_fragment(request, "accounts/tokens", context)


@require_http_methods(["GET", "POST"])
@auditing.action("Make token")
def new_token(request: UserRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "accounts/new_token.html", {"form": TokenForm()})
    typed = cleaned(TokenForm(request.POST))
    origin = settings.SITE.origin if settings.SITE else f"http://{request.get_host()}"
    context = {
        "secret": tokens.create(request.user, **typed),
        "example_url": origin + reverse("api:list_jobs"),
    }
    auditing.done(detail=typed["name"])
    return render(request, "accounts/token_made.html", context)


@require_http_methods(["GET", "POST"])
@auditing.action("Revoke token")
def revoke_token(request: UserRequest, token_id: int) -> HttpResponse:
    token = _own_token(request, token_id)
    if request.method == "GET":
        return render(request, "accounts/revoke_token.html", {"token": token})
    token.delete()
    changes.announce(changes.SIGN_IN, user=request.user.pk)
    auditing.done(detail=token.name)
    messages.info(request, f"The token “{token.name}” no longer works.")
    return go_to(request, reverse("tokens"))


@require_POST
@auditing.action("Resume token")
def resume_token(request: UserRequest, token_id: int) -> HttpResponse:
    token = _own_token(request, token_id)
    ApiToken.objects.filter(pk=token.pk).update(is_restored=False)
    auditing.done(detail=token.name)
    messages.info(request, f"The token “{token.name}” is resumed.")
    return go_to(request, reverse("tokens"))


def _own_token(request: UserRequest, token_id: int) -> ApiToken:
    token = request.user.api_tokens.filter(pk=token_id).first()
    if token is None:
        raise NotFound("You have no such token.")
    return token
