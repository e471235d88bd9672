"""On a real site, ada asks for help, and the admin cy ends her idle app."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.apps import echo_app
from tests.support.apps.sessions import Session
from tests.support.browser.page_checks import PageChecker
from tests.support.portals.site import site_cluster
from tests.support.servers.smtp import mail_server
from tests.support.servers.sshd import PASSWORDS


@pytest.fixture(scope="module")
def desk():
    with mail_server() as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def portal(start_site, slurm, desk):
    cluster = "idle_after_minutes = 0.002\nusage = { seconds = 60 }"
    site = start_site(
        clusters=lambda sshd: site_cluster(sshd, slurm, extra=cluster),
        env={
            "JOBDECK_SMTP_URL": f"smtp://127.0.0.1:{desk.port}",
            "JOBDECK_MAIL_DOMAIN": "example.edu",
        },
        apps_host="apps.localhost",
        asks="password",
        workers=1,
    )
    (site.root / "centre.toml").write_text('help_desk = "desk@example.edu"')
    return site


@pytest.fixture
def sign_in(portal, open_page):
    def signed_in_at(path, name):
        page = open_page(f"{portal.address}/{path}", ignore_https_errors=True)
        page.locator("[name=name]").fill(name)
        page.locator("[name=password]").fill(PASSWORDS[name])
        page.keyboard.press("Enter")
        expect(page.locator("#user-menu")).to_be_visible()
        return page

    return signed_in_at


def test_user_trims_the_facts_and_the_desk_gets_them_once(portal, sign_in, desk):
    ada = portal.api("ada")
    job = ada.new_job("export KEY=hunter2; echo 'No basis set' >&2; exit 3", name="benzene")
    ada.call("POST", f"jobs/{job['id']}/submit")
    page = sign_in(f"jobs/{job['id']}/", "ada")
    expect(page.locator("#job-state")).to_contain_text("Failed")
    checker = PageChecker(page)

    page.get_by_role("link", name="Ask for help").click()
    page.get_by_label("Your question").fill("Which basis sets are there?")
    script = page.get_by_label("The text of Script")
    script.fill(script.input_value().replace("hunter2", "…"))
    page.get_by_role("checkbox", name="Options").uncheck()
    desk.answer = "451 Try later"
    expect(page.locator("#text-logs-1")).to_be_visible()
    page.get_by_role("button", name="Send").click()
    checker.inspect("#help-outcome :text('451 Try later')")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as a file").click()

    desk.answer = ""
    page.get_by_role("button", name="Send").dblclick()
    checker.inspect("#help-sent")
    [mail] = desk
    text = mail.get_content().replace("\r\n", "\n")
    assert Path(download.value.path()).read_text() == f"Subject: {mail['Subject']}\n\n{text}"
    assert mail["Reply-To"] == "ada@example.edu"
    assert text.startswith("Which basis sets are there?\n\n== Job ==\nName: benzene\n")
    assert "KEY=…" in text
    assert "\n\nNo basis set\n" in text
    assert "== Options ==" not in text
    assert checker.faults == []


def test_admin_ends_an_idle_app_and_its_owner_is_told(portal, sign_in, slurm):
    echo_app.install_for_ada(portal.sshd.home("ada"))
    session = Session.launch(portal.api("ada"), "oakley:echo", "oakley").ready()
    page = sign_in("audit/", "cy")
    checker = PageChecker(page)
    level = ("sacctmgr", "-i", "modify", "user", "cy", "set")
    slurm.run("root", *level, "adminlevel=operator")
    try:
        page.locator("#user-menu summary").click()
        page.get_by_role("link", name="Apps and terminals in use").click()
        checker.inspect("tr:has-text('ada'):has-text('Idle for')")
        page.get_by_role("button", name="End…").click()
        checker.inspect('dialog h2:text("End ada\'s Echo?")')
        page.get_by_role("button", name="End it").click()
        checker.inspect(":text('Nobody has an app or a terminal open')")
    finally:
        slurm.run("root", *level, "adminlevel=none")
    assert checker.faults == []
    page.close()

    card = sign_in(f"apps/sessions/{session.id}/", "ada").locator(".session")
    expect(card).to_contain_text("The admin cy ended it, because it was idle.")
