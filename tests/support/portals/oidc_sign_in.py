"""Signing in to a `InProcessSite` by the real OpenID Connect provider."""

import json
import secrets

import httpx
import pytest
from django.test import Client

from tests.support.servers.oidc_provider import oidc_provider
from tests.support.waiting import free_port

RETURN_ADDRESS = "https://127.0.0.1/sign-in/oidc/"


class Provider:
    def __init__(self, directory):
        self.directory, self.port, self.secret = directory, free_port(), secrets.token_hex(16)

    def rule(self, **rules):
        """Replace the rules that oidc_provider.mjs reads at each request."""
        (self.directory / "oidc-rules.json").write_text(json.dumps(rules))

    def sign_in(self, name):
        """Return a browser, and the portal's answer when the provider sent it back."""
        browser = Client()
        address = browser.post("/sign-in/").url
        forms = [{"prompt": "login", "login": name, "password": "any"}, {"prompt": "consent"}]
        with httpx.Client(trust_env=False) as visitor:
            while not address.startswith(RETURN_ADDRESS):
                answer = visitor.get(address)
                if not answer.is_redirect:
                    answer = visitor.post(address, data=forms.pop(0))
                address = str(answer.next_request.url)
        return browser, browser.get(address.removeprefix("https://127.0.0.1"))


@pytest.fixture(scope="session")
def running_provider(tmp_path_factory):
    provider = Provider(tmp_path_factory.mktemp("provider"))
    with oidc_provider(provider.directory, provider.port, RETURN_ADDRESS, provider.secret):
        yield provider


@pytest.fixture
def provider(running_provider, jobdeck_site):
    running_provider.rule()
    running_provider.variables = {
        "JOBDECK_SIGN_IN": "oidc",
        "JOBDECK_OIDC_ISSUER": f"http://127.0.0.1:{running_provider.port}",
        "JOBDECK_OIDC_CLIENT_ID": "jobdeck",
        "JOBDECK_OIDC_CLIENT_SECRET": running_provider.secret,
        "JOBDECK_OIDC_CLAIM": "email",
        "JOBDECK_ACCOUNT_RULE": r"(.+)@example\.edu",
    }
    jobdeck_site.set_environment(**running_provider.variables)
    return running_provider
