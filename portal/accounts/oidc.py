"""Signing in to a site by OpenID Connect: the code flow, with PKCE."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from requests import RequestException

from portal import site
from portal.site import Provider
from scheduler.errors import Refused, Unreachable


def send_to_provider(request: HttpRequest) -> HttpResponse:
    return_address = site.current().origin + reverse("oidc-return")
    with _explained():
        response: HttpResponse = _client(_provider()).authorize_redirect(request, return_address)
    return response


def proved_name(request: HttpRequest) -> str:
    """Of the person whom the provider has just sent back."""
    client, claim = _client(_provider()), _provider().claim
    with _explained():
        token = client.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise Refused("The sign-in service sent no ID token. Its scopes must include openid.")
        if claim not in claims:
            claims = client.userinfo(token=token)
    if not isinstance(name := claims.get(claim), str):
        raise Refused(f"The sign-in service did not send your {claim}. Tell the administrators.")
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        raise Refused(f"The sign-in service has not verified that {name} is your address.")
    return name


def describe_provider() -> str:
    with _explained():
        issuer = _client(_provider()).load_server_metadata().get("issuer")
    return f"OpenID Connect at {issuer}"


def _provider() -> Provider:
    provider = site.current().provider
    assert provider
    return provider


@cache
def _client(provider: Provider) -> Any:
    # Slow to load, and only a site that signs in this way needs it.
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": provider.scopes,
            "code_challenge_method": "S256",
            "default_timeout": 15,
        },
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RequestException as problem:
        raise Unreachable(f"The sign-in service does not answer: {problem}") from None
    except AuthlibBaseError as problem:
        raise Refused(f"The sign-in was not completed ({problem}). Try again.") from None
