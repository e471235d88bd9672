"""Terminals on a site, through nginx with TLS, and what its admins can set and see.

Oakley has terminals turned off. Ruby has two login nodes, and cy may not use it.
"""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser.terminal_page import TerminalPage
from tests.support.portals.site import site_cluster
from tests.support.servers.login_nodes import LoginNodes
from tests.support.servers.sshd import HOST, PASSWORDS
from tests.support.waiting import has_ended, wait_for

RUBY = """
trust_names = true
denied_groups = ["bio"]
max_terminals = 2
terminal_idle_hours = 0.0006
"""
# While this program runs, a terminal is not idle, however long its page takes to load.
PROFILE = "[[ $- == *i* ]] && { sleep 600 & }\n"


@pytest.fixture(scope="module")
def setting(start_site, slurm, tmp_path_factory):
    setting = SimpleNamespace()
    with ExitStack() as servers:

        def clusters(sshd):
            ruby = LoginNodes(sshd.authority, tmp_path_factory.mktemp("ruby"))
            setting.ruby = servers.enter_context(ruby)
            ruby.allow_ssh_between_nodes()
            for node in ruby.nodes:
                (node.home("ada") / ".bash_profile").write_text(PROFILE)
            host_key = ruby.nodes[0].host_key.with_suffix(".pub").read_text()
            with sshd.known_hosts.open("a") as known_hosts:
                known_hosts.write(f"[{HOST}]:{ruby.address.port} {host_key}")
            tables = site_cluster(sshd, slurm, extra="terminals = false")
            tables += site_cluster(ruby.address, slurm, "ruby", RUBY)
            return tables.replace("poll_seconds = 1\n", "poll_seconds = 60\n")

        setting.portal = start_site(clusters=clusters, asks="password", workers=1)
        yield setting


@pytest.fixture(scope="module")
def sessions(portal, chromium):
    """The cookies of ada, and of cy, who is an admin."""

    def sign_in(name):
        with chromium.new_context(ignore_https_errors=True) as context:
            form = context.request.get(f"{portal.address}/sign-in/")
            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text())[1]
            typed = {"csrfmiddlewaretoken": token, "name": name, "password": PASSWORDS[name]}
            answer = context.request.post(
                form.url, form=typed, headers={"Origin": portal.address}, max_redirects=0
            )
            assert answer.status == 302
            return context.storage_state()

    return {name: sign_in(name) for name in ("ada", "cy")}


@pytest.fixture
def visit(portal, sessions, open_page):
    def signed_in_at(path, name="ada"):
        options = {"storage_state": sessions[name], "ignore_https_errors": True}
        return open_page(f"{portal.address}/{path}", **options)

    return signed_in_at


@pytest.fixture(autouse=True)
def close_terminals():
    """Each test closes its own through the page, which spares making an API token."""


@pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.long)], indirect=True
)
def test_terminals_stay_on_their_nodes_and_are_capped_closed_when_idle_and_audited(setting, visit):
    setting.ruby.reconnect_to(1)
    terminal = TerminalPage(visit("terminal/")).wait_for()
    page, first = terminal.page, terminal.ask("$(id -un) $(hostname) $$")
    first_id = page.url.rpartition("=")[2]
    assert first.startswith("ada login1 ")

    setting.ruby.reconnect_to(2)
    assert terminal.ask("$(id -un) $(hostname) $$") == first
    terminal.choose("Shell on Ruby")
    expect(terminal.tabs).to_have_text([re.compile("login1"), re.compile("login2")])
    node, pty_host = terminal.ask("$(hostname) $PPID").split()
    second_id = page.url.rpartition("=")[2]
    assert node == "login2"

    expect(page.locator("#terminal-menu button", has_text="Shell on")).to_have_count(1)
    terminal.choose("Shell on Ruby")
    expect(page.locator("#toasts")).to_contain_text("as it allows, which is 2. Close one first.")
    expect(terminal.tabs).to_have_count(2)

    # Both are left, but a program still runs in the first.
    terminal.run("kill %1; wait; echo xyzzy$((6 * 7))")
    terminal.shows("xyzzy42")
    address = page.url
    page.goto("about:blank")
    wait_for(lambda: has_ended(pty_host))
    page.goto(address)
    expect(page.locator("#terminal-ended")).to_contain_text("left idle for 2s.")
    page.get_by_role("button", name="Close this tab").click()
    expect(terminal.tabs).to_have_count(1)
    assert terminal.ask("$(id -un) $(hostname) $$") == first
    terminal.close()
    wait_for(lambda: has_ended(first.split()[-1]))
    page.close()

    admin = visit("terminal/", "cy")
    expect(admin.locator("#no-terminals")).to_contain_text("Terminals are turned off")
    expect(admin.locator("#no-terminals button")).to_have_count(0)

    admin.goto(f"{setting.portal.address}/audit/")
    rows = admin.locator("#events tbody tr")
    for action, detail in (
        ("Open terminal", f"Terminal {first_id} on login1"),
        ("Open terminal", f"Terminal {second_id} on login2"),
        ("Refused", "as many terminals as max_terminals allows"),
        ("Close terminal", f"Terminal {second_id} on login2: It was closed after"),
        ("Close terminal", f"Terminal {first_id} on login1"),
    ):
        row = rows.filter(has_text=action).filter(has_text=detail).first
        expect(row.locator(".user")).to_have_text("ada")
    expect(admin.locator("#events")).not_to_contain_text(re.compile("xyzzy|hostname"))
