"""Core and GPU hours and History's dates on a site. ada coordinates chem, and cy is an admin."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from jobs.pages.date_ranges import DAY, month_of, start_of, today
from tests.support.browser.page_checks import PageChecker
from tests.support.portals.site import site_cluster
from tests.support.schedulers.slurm_accounting import coordinator_of_chem, past_jobs
from tests.support.servers.sshd import PASSWORDS

FIRST = month_of(today(), -1)


@pytest.fixture(scope="module")
def portal(start_site, slurm):
    def clusters(sshd):
        table = site_cluster(sshd, slurm, extra="usage = { seconds = 60 }")
        return table.replace("poll_seconds = 1\n", "poll_seconds = 30\n")

    with past_jobs(slurm, "test", start_of(FIRST)) as jobs, coordinator_of_chem(slurm, "ada"):
        jobs.submit("ada", "of-ada", "-c2")
        jobs.submit("ben", "of-ben", "--gres=gpu:1", "-c4")
        jobs.submit("cy", "of-cy")
        jobs.move("of-ada", (-3, 2))
        jobs.move("of-ben", (1, 11))
        jobs.move("of-cy", (0, 7))
        yield start_site(clusters=clusters, asks="password", workers=1)


@pytest.fixture
def sign_in(portal, open_page):
    def signed_in(name):
        page = open_page(f"{portal.address}/sign-in/?next=/history/", ignore_https_errors=True)
        page.locator("[name=name]").fill(name)
        page.locator("[name=password]").fill(PASSWORDS[name])
        page.keyboard.press("Enter")
        expect(page.locator("#user-menu")).to_be_visible()
        return page

    return signed_in


def choose_dates(page, first, last):
    page.locator("#date-menu summary").click()
    page.locator("[name=from]").fill(str(first))
    page.locator("[name=to]").fill(str(last))
    page.get_by_role("button", name="Show these dates").click()


def has_rows(table, *rows):
    expect(table.locator("tbody tr")).to_have_text(
        [re.compile(r"^\s*" + r"\s*".join(row.split()) + r"\s*$") for row in rows]
    )


def test_leader_and_admin_add_up_hours(portal, sign_in):
    page = sign_in("ada")
    checker, table = PageChecker(page), page.locator("#table")
    page.goto(f"{portal.address}/history/?scope=all")
    choose_dates(page, FIRST, FIRST - DAY)
    assert "before the first" in page.locator("[name=to]").evaluate("to => to.validationMessage")
    page.locator("[name=to]").fill(str(FIRST))
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(rf"\?scope=all&from={FIRST}&to={FIRST}$"))
    checker.inspect("#date-menu .strong")

    page.get_by_role("link", name="Hours", exact=True).click()
    choose_dates(page, FIRST - 9 * DAY, FIRST - 8 * DAY)
    expect(page.locator("#no-hours")).to_contain_text("No hours were found")
    page.locator("#date-menu summary").click()
    checker.inspect("#date-menu form")
    page.keyboard.press("Escape")
    choose_dates(page, FIRST - DAY, FIRST)
    has_rows(table, "ben 1 40.0 10.0", "ada 1 10.0 0.0")
    expect(page.locator("#hours .warning")).to_have_count(0)
    expect(page.locator("#chart rect")).to_have_count(3)
    page.get_by_role("link", name="User and month").click()
    has_rows(table, "ben 40.0 – 40.0", "ada 10.0 6.0 4.0")
    checker.inspect(".hours-grid")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert f"ben,{FIRST:%Y-%m},1,40.0,10.0" in Path(download.value.path()).read_text()
    page.close()

    page = sign_in("cy")
    page.goto(f"{portal.address}/clusters/oakley/report/")
    page.locator("#date-menu summary").click()
    page.get_by_role("link", name="Last month").click()
    has_rows(page.locator("#use"), "ben 1 40.0 – 10.0", "cy 1 7.0 – 0.0", "ada 1 4.0 – 0.0")
    page.get_by_role("link", name="Hours by month").click()
    page.get_by_role("link", name="Account", exact=True).click()
    has_rows(page.locator("#table"), "chem 2 44.0 10.0", "bio 1 7.0 0.0")
    page.get_by_role("button", name="Read again").click()
    expect(page.locator("#toasts")).to_contain_text("being read again")
    assert checker.faults == []
