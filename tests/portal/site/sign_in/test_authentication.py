"""Who is asking, for a connection that passes no middleware, as a WebSocket's does not."""

from io import BytesIO

from django.contrib.auth.models import User
from django.core.handlers.asgi import ASGIRequest

from portal.accounts import tokens
from portal.accounts.authentication import Credential, identify
from portal.accounts.sign_in import admission

EITHER = Credential.SESSION | Credential.TOKEN


def handshake(peer="127.0.0.1", **headers):
    listed = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "websocket", "path": "/", "client": (peer, 1234), "headers": listed}
    return ASGIRequest(scope | {"method": "GET"}, BytesIO())


def cookie_of(client):
    return "; ".join(f"{each.key}={each.value}" for each in client.cookies.values())


def test_each_credential_counts_only_where_it_is_taken_and_until_access_ends(jobdeck_site):
    ada = jobdeck_site.member("ada")
    cookie, bearer = cookie_of(ada.browser), f"Bearer {tokens.create(ada.user, name='script')}"

    assert identify(handshake(cookie=cookie), EITHER) == ada.user
    assert identify(handshake(authorization=bearer), EITHER) == ada.user
    assert identify(handshake(), EITHER) is None
    assert identify(handshake(cookie=cookie, authorization="Bearer wrong"), EITHER) is None
    assert identify(handshake(cookie=cookie), Credential.TOKEN) is None
    assert identify(handshake(authorization=bearer), Credential.SESSION) is None

    User.objects.update(is_active=False)
    assert identify(handshake(cookie=cookie), EITHER) is None
    assert identify(handshake(authorization=bearer), EITHER) is None


def test_proxys_header_is_believed_only_from_the_proxy(jobdeck_site):
    jobdeck_site.set_environment(
        JOBDECK_SIGN_IN="header",
        JOBDECK_SIGN_IN_HEADER="X-Who",
        JOBDECK_TRUSTED_PROXIES="127.0.0.2",
    )
    ada = jobdeck_site.member("ada")
    session = ada.browser.session
    session[admission.PROVED_NAME] = "ada"
    session.save()
    headers = {"cookie": cookie_of(ada.browser), "x_who": "ada"}

    assert identify(handshake("127.0.0.2", **headers), EITHER) == ada.user
    assert identify(handshake("127.0.0.3", **headers), EITHER) is None
    assert identify(handshake("127.0.0.2", **headers), EITHER) is None  # it was signed out
