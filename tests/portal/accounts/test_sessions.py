"""Which stored sessions sign a browser in."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

pytestmark = pytest.mark.also_on_postgresql


def is_signed_in(browser):
    return browser.get("/active/").status_code == 200


@pytest.mark.parametrize(
    "end",
    [
        lambda: Session.objects.all().delete(),
        lambda: Session.objects.update(expire_date=timezone.now() - timedelta(seconds=1)),
        lambda: User.objects.update(is_active=False),
        lambda: User.objects.update(password="another"),
    ],
    ids=["deleted", "expired", "user deactivated", "password changed"],
)
def test_session_ends_with_the_next_request(jobdeck, end):
    assert is_signed_in(jobdeck.browser)
    end()
    assert not is_signed_in(jobdeck.browser)


def test_session_that_django_stored_by_itself_still_signs_in(jobdeck, settings):
    engine, browser = settings.SESSION_ENGINE, Client()
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.db"
    browser.force_login(jobdeck.user, "django.contrib.auth.backends.ModelBackend")
    settings.SESSION_ENGINE = engine

    assert is_signed_in(browser)


def test_unknown_key_is_not_given_to_a_new_session(jobdeck):
    browser = Client()
    browser.cookies[settings.SESSION_COOKIE_NAME] = chosen = "a" * 32
    session = browser.session
    session["anything"] = 1
    session.save()

    assert session.session_key != chosen
