"""The admin cy sees ada's apps and terminals on real Slurm, and ends them as far as cy may."""

import os
import re
import signal
import sys
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.in_use.models import ActivityCheck
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking
from jobs.terminal.models import Terminal
from scheduler import terminals
from tests.support.apps import echo_app
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import words
from tests.support.waiting import has_ended, wait_for

SOON_IDLE = "idle_after_minutes = 0.002"
# The tests leave the machine's own sudoers alone.
SUDO = """#!/bin/sh
echo "$(id -un) $*" >~/sudo-called
[ -e ~/sudo-allowed ] || { echo "sudo: a password is required" >&2; exit 1; }
"""


class Admin:
    def __init__(self, site):
        self.site, self.cy = site, site.member("cy")

    def row(self, address):
        """The words of an item's row, after a new check."""
        ActivityCheck.objects.update(requested_at=None)
        self.cy.htmx.get("/in-use/")
        self.site.work()
        return self.shown(address)

    def shown(self, address):
        row_id = address.replace("s/", "-")
        found = re.search(rf'<tr id="{row_id}">(.*?)</tr>', self.cy.htmx.get("/in-use/").text, re.S)
        return " ".join(re.sub("<[^>]*>", " ", found[1]).split()) if found else ""

    def wait_for(self, address, text):
        return wait_for(lambda: text in (row := self.row(address)) and row)

    def dialog(self, address):
        return self.cy.htmx.get(f"/in-use/{address}/end/")

    def end(self, address, dialog=None):
        fields = OpenForm(dialog or self.dialog(address)).fields
        return self.cy.htmx.post(f"/in-use/{address}/end/", fields)


@pytest.fixture
def admin(jobdeck_site):
    jobdeck_site.set_environment(JOBDECK_ADMINS="cy", JOBDECK_APPS_URL="https://apps.localhost")
    jobdeck_site.configure_cluster(SOON_IDLE)
    return Admin(jobdeck_site)


@contextmanager
def cy_as_operator(slurm):
    level = ("sacctmgr", "-i", "modify", "user", "cy", "set")
    slurm.run("root", *level, "adminlevel=operator")
    try:
        yield
    finally:
        slurm.run("root", *level, "adminlevel=none")


def test_terminal_on_a_login_node_is_ended_only_when_idle_and_by_sudo(admin, attach, mailbox):
    ada, home = admin.site.member("ada"), admin.cy.home
    (home / "sudo").write_text(SUDO)
    (home / "sudo").chmod(0o755)
    (home / ".bash_profile").write_text("echo Welcome; PATH=~:$PATH\n")
    terminal = ada.call("POST", "terminals", {"cluster": "oakley"})
    Terminal.objects.update(name="xyzzy")
    address, client = f"terminals/{terminal['id']}", attach(ada, terminal)
    pty_host = client.ask("$PPID")

    assert "Unknown It has not answered yet" in admin.shown(address)
    assert " Connected Idle for" in admin.wait_for(address, "Idle")
    page = admin.cy.browser.get("/in-use/").text
    assert "xyzzy" not in page
    assert Terminal.objects.get().key not in page
    for method in (ada.htmx.get, ada.htmx.post):
        assert method(f"/in-use/{address}/end/").status_code == 403
    assert ada.browser.get("/in-use/").status_code == 403

    old_tab = admin.dialog(address)
    client.type("sleep 600 &\r")
    client.ask("$!")
    assert words(admin.end(address, old_tab)) == "It was not ended. Something runs in it."
    assert "Busy" in admin.shown(address)
    client.type("kill %1; wait\r")
    client.ask("$$")
    client.socket.close()
    admin.wait_for(address, "Not connected Idle")
    assert "used since you were asked" in words(admin.end(address, old_tab))
    assert not (home / "sudo-called").exists()

    assert words(admin.end(address)).endswith("sudo: a password is required")
    assert (home / "sudo-called").read_text() == f"cy -n -u ada -- kill -s TERM {pty_host}\n"
    assert not Terminal.objects.get().ended_at

    (home / "sudo-allowed").touch()
    dialog = admin.dialog(address)
    assert admin.end(address, dialog).status_code == 204
    os.kill(int(pty_host), signal.SIGTERM)
    assert words(admin.end(address, dialog)) == "It has already ended."
    assert "The admin cy ended it, because it was idle." in ada.read("/terminal/")
    [mail] = mailbox
    assert (mail["To"], "The admin cy" in mail.get_content()) == ("ada@example.edu", True)
    log = admin.cy.read("/audit/?q=cy+idle")
    assert "End idle terminal Done ada's “Terminal” on oakley" in log
    assert "sudo: a password is required" in log


def test_what_is_not_known_is_not_idle_and_own_terminal_needs_no_sudo(admin, attach, monkeypatch):
    terminal = admin.cy.call("POST", "terminals", {"cluster": "oakley"})
    address, shell = f"terminals/{terminal['id']}", attach(admin.cy, terminal).ask("$$")
    admin.wait_for(address, "Idle")

    ActivityCheck.objects.update(checked_at=timezone.now() - timedelta(minutes=4))
    assert "Unknown Unknown" in admin.shown(address)
    for answer in ({"type": "status"}, {"pid": -1, "idle_seconds": 99, "quiet_seconds": 99}):
        with monkeypatch.context() as patch:
            patch.setattr(terminals, "_ask", lambda *_, answer=answer: answer)
            assert "It does not report its use" in admin.row(address)
            assert "not known to be idle" in words(admin.end(address))
    admin.site.configure_cluster()
    assert "Active" in admin.row(address)
    assert "used lately" in words(admin.end(address))
    admin.site.configure_cluster('denied_groups = ["bio"]')
    assert admin.shown(address) == ""

    admin.site.configure_cluster(SOON_IDLE)
    assert admin.end(address).status_code == 204
    wait_for(lambda: has_ended(shell))


def test_interactive_job_is_busy_while_its_node_runs_anything(admin, attach, slurm):
    ada = admin.site.member("ada")
    ada.htmx.post("/terminal/interactive-job/?cluster=oakley", {"memory": "100M"})
    terminal = ada.call("GET", "terminals")["items"][0]
    address, client = f"terminals/{terminal['id']}", attach(ada, terminal)
    ada.poll_until(lambda: "Idle" in admin.row(address))
    assert "1 core" in admin.shown(address)

    client.type("(sleep 600 & echo $! >~/pid)\r")
    client.ask("$$")
    admin.wait_for(address, "Busy")
    client.type("kill $(<~/pid)\r")
    client.ask("$$")
    admin.wait_for(address, "Idle")
    with cy_as_operator(slurm):
        wait_for(lambda: admin.end(address).status_code == 204)
    assert not slurm.run("root", "squeue", "--noheader", "--states=running")
    assert "The admin cy ended it" in ada.read("/terminal/")


def test_app_is_ended_by_the_admins_rights_at_the_scheduler(admin, attach, slurm):
    ada = admin.site.member("ada")
    (ada.home / "state").write_text("")
    script = f'cd ~; exec {sys.executable} -m http.server -b 127.0.0.1 "$port"'
    echo_app.install_for_ada(
        ada.home, script=script, app="{listen: port, busy_path: /state, busy_text: computing}"
    )
    new = {"app": "oakley:echo", "cluster": "oakley", "values": {"idle_minutes": 0}}
    session_id = ada.call("POST", "app-sessions", new)["id"]
    address = f"apps/{session_id}"
    ada.poll_until(lambda: checking.request_due() or AppSession.objects.get().was_ready)

    assert "1 core Not connected Idle" in ada.poll_until(
        lambda: "Idle" in (row := admin.row(address)) and row
    )
    assert AppSession.objects.get().key not in admin.cy.browser.get("/in-use/").text
    refusal = words(admin.end(address))
    assert "could not stop its job" in refusal
    assert "Access/permission denied" in refusal
    assert not AppSession.objects.get().ended_by

    in_job = ada.call("POST", "terminals", {"entry": AppSession.objects.get().run.entry_key})
    client = attach(ada, in_job)
    client.ask("$$")
    client.type("sleep 600\r")
    admin.wait_for(f"terminals/{in_job['id']}", "Busy")
    assert "A terminal in its job" in words(admin.end(address))
    client.type("\x03")
    admin.wait_for(f"terminals/{in_job['id']}", "Idle")

    with cy_as_operator(slurm):
        (ada.home / "state").write_text("computing")
        assert "Something runs in it" in words(admin.end(address))
        (ada.home / "state").write_text("")
        wait_for(lambda: admin.end(address).status_code == 204)
    ada.poll_until(lambda: checking.request_due() or AppSession.objects.get().outcome)
    assert "The admin cy ended it, because it was idle." in ada.read("/apps/")
    told = [each["title"] for each in ada.htmx.post("/apps/notices/").json()["ended"]]
    assert told == ["Echo was ended"]
    assert "End idle app Done ada's “Echo” on oakley" in admin.cy.read("/audit/?q=cy+idle")
