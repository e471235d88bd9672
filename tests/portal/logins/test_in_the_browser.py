"""Adding, signing in to, testing and removing login nodes in Chromium."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.servers.sshd import PASSWORDS, make_key
from tests.support.waiting import free_port


def answer(page, label, text):
    page.get_by_role("dialog").get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def stored_and_logged(portal):
    files = [path for path in portal.data.parent.rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def test_new_host_password_and_code_then_a_new_code_after_a_break(client_machine, open_page):
    sshd = client_machine.login_node("oakley", known=False, takes_key=False, asks="password+code")
    portal = client_machine.serve("--ssh", "oakley")
    page = open_page(portal.link)
    dialog = page.get_by_role("dialog")

    listing = subprocess.run(["ssh-keygen", "-lf", sshd.host_key], capture_output=True, text=True)
    expect(dialog).to_contain_text(listing.stdout.split()[1])
    inspector = PageChecker(page)
    inspector.inspect()
    dialog.get_by_role("button", name="Trust this key").click()
    answer(page, "Password", "a wrong guess")
    expect(dialog).to_contain_text("was not accepted")
    inspector.inspect("dialog [type=password]")
    answer(page, "Password", PASSWORDS["ada"])
    answer(page, "One-time password", sshd.next_code("ada"))
    expect(dialog).to_contain_text("oakley is ready")
    inspector.inspect()
    assert not inspector.faults, "\n".join(inspector.faults)
    dialog.get_by_role("button", name="Done").click()
    expect(page.locator("#cluster-oakley")).to_contain_text("4 nodes")
    assert str(sshd.port) in (client_machine.ssh / "known_hosts").read_text()

    job = portal.api.new_job("true", cluster="oakley")
    page.goto(f"{portal.address}/jobs/{job['id']}/files/")
    page.locator("#editor.ace_editor").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text("echo typed before the break")
    sshd.drop_connections()
    page.keyboard.press("Control+s")
    expect(page.get_by_text("The file was not saved")).to_be_visible()
    expect(page.locator("#waiting")).to_contain_text("oakley needs you to sign in")
    attempts = sshd.connections_made
    for _ in range(5):
        assert portal.api.get(f"jobs/{job['id']}/files/job.sh").status_code == 503
    assert sshd.connections_made == attempts

    page.locator("#waiting").get_by_role("button", name="Sign in").click()
    answer(page, "Password", PASSWORDS["ada"])
    answer(page, "One-time password", sshd.next_code("ada"))
    dialog.get_by_role("button", name="Done").click()
    expect(page.locator("#waiting .notice")).to_have_count(0)
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")
    assert portal.api.get(f"jobs/{job['id']}/files/job.sh").text == "echo typed before the break"
    for secret in (PASSWORDS["ada"], "a wrong guess"):
        assert secret.encode() not in stored_and_logged(portal)


@pytest.mark.long
def test_add_with_a_passphrase_test_remove_and_add_again(client_machine, open_page):
    client_machine.public_key = make_key(client_machine.ssh / "locked", "ed25519", "open sesame")
    client_machine.login_node("oakley", more=f"IdentityFile {client_machine.ssh}/locked")
    portal = client_machine.serve()
    page = open_page(portal.link)
    dialog = page.get_by_role("dialog")

    def add(host):
        page.get_by_role("button", name="Add a cluster").click()
        dialog.get_by_label("Login node").fill(host)
        dialog.get_by_label("Name").fill("Big <Iron>")
        dialog.get_by_role("button", name="Connect").click()

    page.get_by_role("link", name="Clusters").click()
    add("ssh oakley ")
    expect(dialog.get_by_label("Passphrase")).to_be_focused()
    dialog.get_by_role("button", name="Cancel").click()
    page.locator("#waiting").get_by_role("button", name="Connect").click()
    answer(page, "Passphrase", "open sesame")
    dialog.get_by_role("button", name="Done").click()
    page.get_by_role("button", name="Test Big <Iron>").click()
    expect(dialog).to_contain_text("Big <Iron> is ready")
    expect(dialog).to_contain_text("as ada")
    dialog.get_by_role("button", name="Done").click()

    job = portal.api.new_job("sleep 1000", cluster="oakley")
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    portal.api.wait_for_state(job, "running")
    page.get_by_role("button", name="Remove Big <Iron>").click()
    dialog.get_by_role("button", name="Remove cluster").click()
    expect(dialog).to_contain_text("Stop them first")
    portal.api.call("POST", f"jobs/{job['id']}/stop")
    portal.api.wait_for_state(job, "cancelled")
    dialog.get_by_role("button", name="Remove cluster").click()
    expect(page.get_by_text("Big <Iron> was removed.")).to_be_visible()
    expect(page.locator("#cluster-oakley")).to_have_count(0)
    assert portal.api.get(f"jobs/{job['id']}/files/job.sh").status_code == 404

    add("oakley")
    answer(page, "Passphrase", "open sesame")
    expect(dialog).to_contain_text("is ready")
    assert "sleep 1000" in portal.api.get(f"jobs/{job['id']}/files/job.sh").text
    assert b"open sesame" not in stored_and_logged(portal)


@pytest.mark.long
def test_mistakes_are_corrected_and_leave_nothing_behind(client_machine, open_page):
    sshd = client_machine.login_node("oakley")
    portal = client_machine.serve()
    page = open_page(portal.link)
    page.get_by_role("link", name="Clusters").click()
    dialog = page.get_by_role("dialog")

    page.get_by_role("button", name="Add a cluster").click()
    answer(page, "Login node", f"oakley:{free_port()}")
    expect(dialog).to_contain_text("Connection refused")
    expect(page.locator("#waiting")).to_contain_text("oakley is not set up yet")
    dialog.get_by_role("button", name="Change").click()
    answer(page, "Login node", f"ssh -p {sshd.port} ada@oakley")
    expect(dialog).to_contain_text("oakley is ready")
    expect(page.locator("#waiting .notice")).to_have_count(0)
    dialog.get_by_role("button", name="Done").click()

    page.get_by_role("button", name="Add a cluster").click()
    dialog.get_by_label("Login node").fill(f"ada@oakley -p{sshd.port}")
    dialog.get_by_text("More options").click()
    answer(page, "scheduler's commands", "/opt/none")
    expect(dialog).to_contain_text("Commands failed")
    dialog.get_by_role("button", name="Change").click()
    answer(page, "scheduler's commands", "")
    expect(dialog).to_contain_text("oakley is ready")
    listed = portal.api.call("GET", "clusters")["items"]
    assert [each["id"] for each in listed] == ["local", "oakley"]
