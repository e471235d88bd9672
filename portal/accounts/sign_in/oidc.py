"""Signs users in to a site by OpenID Connect, using the authorization code flow with PKCE."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from requests import RequestException

from portal.settings import site
from portal.settings.site import Provider
from scheduler.model.errors import Refused, Unreachable

USUAL_SCOPES = "openid profile email"
OFFLINE_ACCESS = "offline_access"  # This scope requests a refresh token.


@dataclass(frozen=True)
class Grant:
    """A refresh token, with which the portal can ask the provider about a user again."""

    refresh_token: str = field(repr=False)
    lapses_at: datetime | None  # It is None if the provider does not say when the token expires.


@dataclass(frozen=True)
class Proof:
    """The person whom the provider has authenticated.

    Their name may later pass to another person, but their subject may not.
    """

    name: str
    issuer: str
    subject: str
    grant: Grant | None


def send_to_provider(request: HttpRequest) -> HttpResponse:
    return_address = site.current().origin + reverse("oidc-return")
    with _translating_errors():
        parameters = {"scope": _scopes()}
        if OFFLINE_ACCESS in parameters["scope"].split() and _provider().asks_consent:
            parameters["prompt"] = "consent"
        client = _client(_provider())
        response: HttpResponse = client.authorize_redirect(request, return_address, **parameters)
    return response


def proof(request: HttpRequest) -> Proof:
    """Exchange the code in the provider's redirect for the identity of the person who signed in."""
    client, claim = _client(_provider()), _provider().claim
    with _translating_errors():
        token = client.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise Refused("The sign-in service sent no ID token. Its scopes must include openid.")
        subject = str(claims["sub"])
        if claim not in claims:
            claims = client.userinfo(token=token)
    if not isinstance(name := claims.get(claim), str):
        raise Refused(f"The sign-in service did not send your {claim}. Tell the administrators.")
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        raise Refused(f"The sign-in service has not verified that {name} is your address.")
    return Proof(name, issuer(), subject, _grant_in(token) if token.get("refresh_token") else None)


def refresh(refresh_token: str) -> tuple[Grant, str | None]:
    """Return the grant to use next, and the person's present name if the provider reports it.

    Only the provider's refusal of this grant raises `Refused`. Any other failure, such as a wrong
    client secret, says nothing about the person, and raises `Unreachable`.
    """
    client = _client(_provider())
    try:
        token = client.fetch_access_token(grant_type="refresh_token", refresh_token=refresh_token)
    except (RequestException, AuthlibBaseError, ValueError) as problem:
        if getattr(problem, "error", "") in ("invalid_grant", "access_denied"):
            raise Refused(f"The sign-in service refused this user ({problem}).") from None
        raise Unreachable(f"The sign-in service gave no usable answer: {problem}") from None
    if not token.get("access_token"):
        raise Unreachable("The sign-in service answered without an access token.")
    name = None
    # The old refresh token may be used up by now, so the new one is returned even if this fails.
    with suppress(RequestException, AuthlibBaseError, ValueError, KeyError):
        name = client.userinfo(token=token).get(_provider().claim)
    grant = _grant_in({"refresh_token": refresh_token, **token})
    return grant, name if isinstance(name, str) else None


def issuer() -> str:
    return _provider().issuer.rstrip("/")


def describe_provider() -> str:
    with _translating_errors():
        named = _client(_provider()).load_server_metadata().get("issuer")
        return f"OpenID Connect at {named}, with the scopes {_scopes()}"


def _scopes() -> str:
    if chosen := _provider().scopes:
        return chosen
    offered = _client(_provider()).load_server_metadata().get("scopes_supported") or ()
    return f"{USUAL_SCOPES} {OFFLINE_ACCESS}" if OFFLINE_ACCESS in offered else USUAL_SCOPES


def _grant_in(token: dict[str, Any]) -> Grant:
    # No standard field has a refresh token's lifetime. Keycloak sends `refresh_expires_in`, with 0
    # for a token that does not expire.
    stated = str(token.get("refresh_expires_in") or token.get("refresh_token_expires_in") or "")
    seconds = int(stated) if stated.isdecimal() else 0
    lapses_at = timezone.now() + timedelta(seconds=seconds) if seconds else None
    return Grant(token["refresh_token"], lapses_at)


def _provider() -> Provider:
    provider = site.current().provider
    assert provider
    return provider


@cache
def _client(provider: Provider) -> Any:
    # This import is slow, and only a site that signs in this way needs it.
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "code_challenge_method": "S256",
            "default_timeout": 15,
        },
    )


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except RequestException as problem:
        raise Unreachable(f"The sign-in service does not answer: {problem}") from None
    except AuthlibBaseError as problem:
        raise Refused(f"The sign-in was not completed ({problem}). Try again.") from None
