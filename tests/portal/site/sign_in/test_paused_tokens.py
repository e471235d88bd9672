"""A token works only while its owner is known to be able to sign in."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from portal import restores
from portal.accounts import tokens
from portal.accounts.models import AuditEvent, Confirmation
from tests.support.portals.clock import time_passes
from tests.support.portals.in_process import words
from tests.support.servers.sshd import PASSWORDS

pytestmark = pytest.mark.also_on_postgresql


def token_from(browser):
    made = browser.post("/tokens/new/", {"name": "nightly", "days": 365})
    return re.search(r"jobdeck_[\w-]+", made.text)[0]


def use(token):
    return Client(headers={"Authorization": f"Bearer {token}"}).get("/api/v1/jobs")


def by_password(name):
    browser = Client()
    assert browser.post("/sign-in/", {"name": name, "password": PASSWORDS[name]}).status_code == 302
    return browser


@pytest.mark.parametrize(("setting", "days"), [("", 7), ("30", 30)])
def test_token_is_paused_until_its_owner_signs_in_again(jobdeck_site, setting, days):
    jobdeck_site.set_environment(JOBDECK_TOKEN_PAUSE_DAYS=setting)
    browser = by_password("ada")
    token = token_from(browser)
    time_passes(days=days, hours=-1)
    assert use(token).status_code == 200

    time_passes(hours=2)
    refusal = use(token)
    assert refusal.status_code == 401
    reason = f"Its owner has not signed in for {days} days. Sign in at https://127.0.0.1/"
    assert reason in refusal.json()["detail"]
    assert f"Paused. {reason}" in words(browser.get("/tokens/"))

    assert "Paused" not in words(by_password("ada").get("/tokens/"))
    assert use(token).status_code == 200


def test_token_from_the_command_line_counts_from_when_it_was_made(jobdeck_site):
    older = token_from(by_password("ada"))
    time_passes(days=8)
    token = tokens.create_from_command_line("ada")
    assert (use(token).status_code, use(older).status_code) == (200, 401)
    time_passes(days=8)
    assert use(token).status_code == 401


def test_personal_portal_pauses_no_token(jobdeck):
    time_passes(days=30)
    assert jobdeck.request("GET", "jobs").status_code == 200


@pytest.mark.parametrize("change", [{"disabled": ["ada"]}, {"renamed": {"ada": "ada.old"}}])
def test_providers_refusal_pauses_tokens_and_ends_sessions(provider, change):
    (first, _), (second, _) = provider.sign_in("ada"), provider.sign_in("ada")
    token = token_from(first)
    provider.rule(**change)
    time_passes(minutes=6)

    refusal = use(token)
    assert refusal.status_code == 401
    assert "The sign-in service no longer confirms" in refusal.json()["detail"]
    assert first.get("/jobs/").url.startswith("/sign-in/")
    assert AuditEvent.objects.filter(user="ada", action="Pause tokens").count() == 1

    provider.rule()
    assert use(token).status_code == 401
    provider.sign_in("ada")
    assert use(token).status_code == 200
    assert second.get("/jobs/").url.startswith("/sign-in/")


def test_session_alone_is_confirmed_too(provider):
    browser, _ = provider.sign_in("ada")
    provider.rule(disabled=["ada"])
    time_passes(minutes=6)
    assert browser.get("/jobs/").url.startswith("/sign-in/")


def test_token_that_the_provider_confirms_needs_no_sign_in(provider):
    token = token_from(provider.sign_in("ada")[0])

    def status(_):
        try:
            return use(token).status_code
        finally:
            connection.close()

    for _ in range(2):
        time_passes(days=8)
        # The provider would revoke a refresh token that two of these used.
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(status, range(4))) == {200}


@pytest.mark.parametrize("fault", ["down", "client secret", "secret key", "lapsed", "no token"])
def test_provider_that_cannot_be_asked_leaves_seven_days(provider, jobdeck_site, settings, fault):
    if fault == "no token":
        jobdeck_site.set_environment(**provider.variables, JOBDECK_OIDC_SCOPES="openid email")
    provider.rule(refresh_seconds=1800 if fault == "lapsed" else 0)
    token = token_from(provider.sign_in("ada")[0])
    provider.rule(disabled=["ada"], is_down=fault == "down")
    if fault == "client secret":
        jobdeck_site.set_environment(**provider.variables | {"JOBDECK_OIDC_CLIENT_SECRET": "wrong"})
    elif fault == "secret key":
        settings.SECRET_KEY = "another"

    time_passes(days=6)
    assert use(token).status_code == 200
    time_passes(days=2)
    assert "has not signed in for 7 days" in use(token).json()["detail"]


def test_token_from_the_command_line_works_after_a_restore_with_a_spent_refresh_token(provider):
    token = token_from(provider.sign_in("ada")[0])
    time_passes(minutes=6)
    backup = Confirmation.objects.get()
    assert use(token).status_code == 200
    backup.save()

    restores.declare()

    assert use(tokens.create_from_command_line("ada")).status_code == 200
    assert "restored from a backup" in use(token).json()["detail"]


def test_refresh_token_is_stored_encrypted(provider):
    from portal.accounts.sign_in import oidc
    from scheduler.model.errors import Refused

    provider.sign_in("ada")
    stored = Confirmation.objects.get().refresh_token
    assert stored
    with pytest.raises(Refused):
        oidc.refresh(stored)
