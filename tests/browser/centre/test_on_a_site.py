"""A centre makes a running site its own. ada is a user, and cy is an admin."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.portals.site import site_cluster
from tests.support.servers.sshd import PASSWORDS

LOGO = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 40">
<text y="32" font-size="36" font-family="sans-serif">LAKESIDE</text></svg>"""
LINKS = ["Status", "Allocations and billing", "Training calendar", "Acknowledging us " * 6]
SETTINGS = """
name = "Lakeside University Research Computing"
logo = "logo.svg"
colour = "#ffcc00"
terms = "terms.md"
motd = "/etc/os-release"
help_links = [{ title = "User guide", url = "https://example.edu/guide" }]
""" + "".join(f'[[links]]\ntitle = "{each}"\nurl = "https://example.edu/"\n' for each in LINKS)


@pytest.fixture(scope="module")
def portal(start_site, slurm):
    def clusters(sshd):
        return site_cluster(sshd, slurm).replace("poll_seconds = 1\n", "poll_seconds = 60\n")

    site = start_site(clusters=clusters, asks="password", prefix="/hpc", workers=1)
    (site.root / "logo.svg").write_text(LOGO)
    (site.root / "terms.md").write_text("## Fair use\n\n- Mine no coins.\n- Share no password.")
    (site.root / "centre.toml").write_text(SETTINGS)
    return site


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, name):
    page.locator("[name=name]").fill(name)
    page.locator("[name=password]").fill(PASSWORDS[name])
    button(page, "Sign in").click()


def test_look_links_motd_terms_and_announcements(portal, open_page):
    ada = open_page(f"{portal.address}/tokens/", ignore_https_errors=True)
    checker = PageChecker(ada)
    expect(ada).to_have_title("Sign in · Lakeside University Research Computing")
    assert ada.locator("main .logo").evaluate("(logo) => logo.naturalWidth")
    checker.inspect()
    sign_in(ada, "ada")
    checker.inspect("text=Mine no coins.")
    button(ada, "Accept").click()
    expect(ada).to_have_url(f"{portal.address}/tokens/")

    for width in (1150, 1200, 1240, 1280):
        ada.set_viewport_size({"width": width, "height": 860})
        assert ada.locator("#user-menu").bounding_box()["y"] < 20, width
    assert ada.locator(".navbar").bounding_box()["height"] < 60
    ada.locator(".centre-links summary").click()
    expect(ada.locator(".centre-links").get_by_role("link")).to_have_text(LINKS)
    checker.inspect()

    zone = {"timezone_id": "Asia/Kolkata", "ignore_https_errors": True}
    cy = open_page(f"{portal.address}/announcements/", **zone)
    admins_checker = PageChecker(cy)
    sign_in(cy, "cy")
    button(cy, "Accept").click()
    button(cy, "New announcement").click()
    cy.get_by_label("Text").fill("Oakley is **down** on Tuesday.")
    cy.get_by_label("Level").select_option("Warning")
    cy.get_by_label("End", exact=True).fill("2090-07-01T12:00")
    admins_checker.inspect("#announcement-preview .level-warning strong")
    button(cy, "Post").click()
    expect(cy.locator("#all-announcements time").last).to_have_attribute(
        "datetime", "2090-07-01T06:30:00.000+00:00"
    )
    admins_checker.inspect("#announcements .announcement")

    ada.goto(f"{portal.address}/terminal/")
    banner = ada.locator("#announcements")
    expect(banner).to_contain_text("down on Tuesday")
    assert ada.locator("html").evaluate("(html) => html.scrollHeight - html.clientHeight") == 0
    button(ada, "Dismiss").click()
    expect(banner).to_be_hidden()
    button(cy, "Edit").click()
    expect(cy.get_by_label("End", exact=True)).to_have_value("2090-07-01T12:00")
    cy.get_by_label("Text").fill("Oakley is down on Friday.")
    button(cy, "Save").click()
    expect(banner).to_contain_text("down on Friday")
    button(cy, "End now").click()
    expect(banner).to_be_hidden()
    admins_checker.visit(f"{portal.address}/terms/accepted/", "text=ada")
    cy.close()

    checker.visit(f"{portal.address}/", "#motd pre:has-text('PRETTY_NAME=')")
    assert not checker.faults + admins_checker.faults

    ada.goto(f"{portal.address}/tokens/")
    button(ada, "New token").click()
    ada.get_by_label("Name").fill("typed before")
    (portal.root / "terms.md").write_text("Mine nothing at all.")
    button(ada, "Make token").click()
    with ada.context.expect_page() as opened:
        ada.locator("dialog").get_by_role("link", name="Read the terms").click()
    button(opened.value, "Accept").click()
    expect(opened.value.locator("main")).to_contain_text("You accepted these terms")
    opened.value.close()
    button(ada, "Make token").click()
    expect(ada.locator("#tokens")).to_contain_text("typed before")
    expect(ada.locator("#connection")).to_be_empty()
