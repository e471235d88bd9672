"""What the server makes of requests from old tabs.

tests/support/browser/tabs.py has them in Chromium.
"""

import re
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import OperationalError
from django.test import Client

from portal.accounts.sign_in import next_address
from tests.portal.site.test_privacy import routes
from tests.support.servers.sshd import PASSWORDS

ORIGIN = "https://127.0.0.1"
OWN_PAGE = {"Sec-Fetch-Site": "same-origin", "Origin": ORIGIN}


def sign_in(browser, name, query=""):
    form = {"name": name, "password": PASSWORDS[name]}
    return browser.post(f"/sign-in/{query}", form, headers=OWN_PAGE)


@pytest.fixture
def browser(jobdeck_site):
    browser = Client(enforce_csrf_checks=True)
    assert sign_in(browser, "ada").status_code == 302
    return browser


def test_only_the_portals_own_origin_signs_in_or_out(browser):
    for headers in (
        {"Sec-Fetch-Site": "same-site", "Origin": "https://127.0.0.1:8443"},
        {"Sec-Fetch-Site": "cross-site", "Origin": "null"},
        {"Origin": "https://wiki.example.edu"},
        {"Origin": "null"},
        {},
    ):
        assert browser.post("/sign-out/", headers=headers).status_code == 403
        form = {"name": "ben", "password": PASSWORDS["ben"]}
        assert browser.post("/sign-in/", form, headers=headers).status_code == 403
    assert "still signed in as ada" in browser.get("/sign-out/").text

    assert browser.post("/sign-out/", headers={"Origin": ORIGIN}).url == "/sign-in/"
    assert not Session.objects.exists()
    assert browser.get("/sign-out/").url == "/sign-in/"


def test_browser_is_signed_out_though_the_database_fails(browser, monkeypatch):
    def refuse(*_):
        raise OperationalError

    with monkeypatch.context() as outage:
        outage.setattr(SessionStore, "load", refuse)
        assert browser.post("/sign-out/", headers=OWN_PAGE).url == "/sign-in/"
    assert browser.get("/jobs/").url.startswith("/sign-in/")


def test_sign_in_never_leads_to_an_address_that_takes_no_get(browser):
    assert Client().post("/tokens/new/").url == "/sign-in/"
    for asked in ("/sign-out/", "/sign-out", "/sign%2Dout/?a", "/jobs/endings/", "/sign-in/oidc/"):
        assert browser.get("/sign-in/", {"next": asked}).url == "/"
    assert browser.get("/sign-in/", {"next": "/active?scope=all"}).url == "/active?scope=all"

    addresses = {re.sub("<.+?>", "1", route) for route in routes() if "/api/" not in route}
    refusing = {each for each in addresses if browser.get(each).status_code == 405}
    assert len(refusing) > 10
    assert not list(filter(next_address.is_page, refusing))


def test_another_users_page_gets_nothing_from_any_address(jobdeck_site, browser):
    ada = re.search(r'name="page-user" content="(\w+)"', browser.get("/jobs/").text)[1]
    ben = jobdeck_site.member("ben")
    addresses = {re.sub("<.+?>", "1", route) for route in routes() if "/api/" not in route}
    for address in addresses - {"/healthz", "/metrics", "/sign-out/"}:
        for send in (ben.htmx.get, ben.htmx.post, ben.htmx.put):
            assert send(address, headers={"Page-User": ada}).status_code in (404, 412), address
    assert ben.htmx.get("/jobs/", headers={"Page-User": ada}).status_code == 412
    assert ben.browser.post(f"/files/oakley/zip/?page-user={ada}").status_code == 412


def test_only_signing_in_and_out_are_plain_forms():
    """Any other would not say whose page it is on, and would fail in an older tab."""
    templates = Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html")
    forms = [form for each in templates for form in re.findall("<form[^>]+>", each.read_text())]
    posted = [form for form in forms if 'method="post"' in form and "hx-post" not in form]
    plain = [form for form in posted if "page-user=" not in form]
    assert {re.search("url '(.+?)'", form)[1] for form in plain} == {"sign-in", "sign-out"}


def test_late_answer_to_an_old_tab_leaves_the_new_sessions_cookie(browser):
    Session.objects.all().delete()
    answer = browser.get("/jobs/", headers={"HX-Request": "true"})
    assert answer.status_code == 401
    assert settings.SESSION_COOKIE_NAME not in answer.cookies


def test_using_a_session_does_not_lengthen_it(browser):
    ends_at, session = Session.objects.get().expire_date, browser.session
    session["changed"] = True
    session.save()
    assert Session.objects.get().expire_date == ends_at
