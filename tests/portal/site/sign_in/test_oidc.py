"""Signing in by a real OpenID Connect provider, to a site at its host's root."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import tabs


@pytest.fixture(scope="module")
def site(start_site):
    return start_site(sign_in="oidc")


@pytest.fixture
def at_provider(site, open_page):
    page = open_page(f"{site.address}/active/?scope=all", ignore_https_errors=True)
    page.get_by_role("button", name="Sign in with your institution").click()
    return page


def sign_in(page, name):
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("anything")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


@pytest.fixture
def way(site):
    def by_provider(tab, name):
        tab.context.clear_cookies(name=re.compile("^_session"))  # the provider's
        tab.get_by_role("button", name="Sign in with your institution").click()
        sign_in(tab, name)

    return tabs.Way(site.address, by_provider)


@pytest.mark.long
def test_old_tabs_work_and_sign_out(way, blank_tab):
    tabs.check_old_tabs_work_and_sign_out(way, blank_tab)


@pytest.mark.long
def test_tab_stops_when_another_user_signs_in(way, blank_tab):
    tabs.check_tab_stops_for_another_user(way, blank_tab, "cy")


def test_older_sign_in_pages_each_go_where_they_were_heading(way, blank_tab):
    first, second, unused = (
        way.open(blank_tab, path) for path in ("/tokens/", "/history/", "/active/")
    )
    for tab in (first, second):
        tab.get_by_role("button", name="Sign in with your institution").click()
        expect(tab.locator("[name=login]")).to_be_visible()
    with first.expect_request("**/sign-in/oidc/?*") as answer:
        sign_in(first, "ada")
    expect(first).to_have_url(f"{way.address}/tokens/")
    second.context.clear_cookies(name=re.compile("^_session"))
    sign_in(second, "ada")
    expect(second).to_have_url(f"{way.address}/history/")
    unused.get_by_role("button", name="Sign in with your institution").click()
    expect(unused).to_have_url(f"{way.address}/active/")
    first.goto(answer.value.url)
    expect(first).to_have_url(f"{way.address}/")


def test_sign_in_returns_to_the_page_that_was_asked_for(site, at_provider):
    page, returns = at_provider, []
    page.on("request", lambda sent: "/sign-in/oidc/?" in sent.url and returns.append(sent.url))
    sign_in(page, "ada")
    expect(page).to_have_url(f"{site.address}/active/?scope=all")
    page.get_by_role("banner").get_by_text("ada").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(returns[0])  # the provider's answer works once
    expect(page.locator("main [role=alert]")).to_contain_text("was not completed")
    assert page.reload().status == 200


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("root", "root is not an account that may use this portal"),
        ("zed", "zed is not an account that may use this portal"),
        ("ada@elsewhere.org", "belongs to no account"),
        ("ben", "has not verified that ben@example.edu is your address"),
        ("deckpoll", "has not verified that deckpoll@example.edu"),  # the provider does not say
    ],
)
def test_refusal_says_why(site, at_provider, name, reason):
    sign_in(at_provider, name)
    expect(at_provider.locator("main [role=alert]")).to_contain_text(reason)
    at_provider.goto(f"{site.address}/jobs/")
    expect(at_provider.get_by_role("heading", name="Sign in")).to_be_visible()


def test_cancelling_at_the_provider_comes_back_signed_out(at_provider):
    at_provider.get_by_role("link", name="Cancel").click()
    expect(at_provider.locator("main [role=alert]")).to_contain_text("access_denied")


@pytest.mark.long
def test_check_tries_the_provider(site):
    assert "ok   sign-in: OpenID Connect at http://127.0.0.1" in site.command("check").stdout
    wrong = site.command("check", JOBDECK_OIDC_ISSUER=f"{site.env['JOBDECK_OIDC_ISSUER']}/nosuch")
    assert wrong.returncode == 1
    assert "Check JOBDECK_OIDC_ISSUER" in wrong.stdout
