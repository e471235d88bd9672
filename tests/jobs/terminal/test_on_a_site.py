"""A site's terminal is its owner's alone, and the audit log has its opening but no keys."""

import pytest
from websockets.exceptions import InvalidStatus

from jobs.terminal import websocket
from jobs.terminal.models import Terminal
from portal.accounts.models import AuditEvent
from portal.server import socket_connections
from tests.support.pages.terminal_client import TerminalClient
from tests.support.portals.site import site_cluster
from tests.support.waiting import has_ended


@pytest.fixture
def site(jobdeck_site, monkeypatch):
    monkeypatch.setattr(socket_connections, "IDENTIFY_EVERY_SECONDS", 0.2)
    monkeypatch.setattr(websocket, "CHECK_ACCESS_SECONDS", 0.2)
    return jobdeck_site


def test_terminal_runs_as_its_owner_and_nobody_else_reaches_it(site, attach, web_server):
    site.set_environment(JOBDECK_ADMINS="ben")
    ada, ben = site.member("ada"), site.member("ben")
    terminal = ada.call("POST", "terminals", {"cluster": "oakley"})
    path, page = terminal["socket"], web_server.as_page(ada)

    client = TerminalClient(web_server.socket(path, page))
    assert client.ask("$(id -un) $(sinfo -h -o %a | uniq)") == "ada up"

    strangers = [
        (404, web_server.as_script(ben)),
        (404, web_server.as_page(ben)),
        (403, page | {"Origin": "https://sibling.example.edu"}),
        (401, {"Cookie": page["Cookie"]}),
        (401, {}),
    ]
    for status, headers in strangers:
        with pytest.raises(InvalidStatus, match=str(status)):
            web_server.socket(path, headers)
    assert ben.call("GET", "terminals")["count"] == 0
    assert ben.request("DELETE", f"terminals/{terminal['id']}").status_code == 404


def test_signing_out_or_losing_access_closes_the_socket_and_not_the_shell(site, attach, web_server):
    ada = site.member("ada")
    terminal = ada.call("POST", "terminals", {"cluster": "oakley"})
    page = TerminalClient(web_server.socket(terminal["socket"], web_server.as_page(ada)))
    script = attach(ada, terminal)
    shell = page.ask("$$")

    ada.browser.post("/sign-out/")
    assert page.wait_for_close()[0] == 4401
    assert script.ask("$$") == shell

    site.configure_cluster('denied_groups = ["chem"]')
    assert script.wait_for_close()[0] != 1000
    assert not has_ended(shell)
    site.configure_cluster()


def test_access_that_ends_on_one_cluster_of_two_closes_its_terminal(site, attach):
    ruby = site_cluster(site.sshd, site.slurm, "ruby", "trust_names = true")
    site.configure_cluster(ruby)
    ada = site.member("ada")
    client = attach(ada, ada.call("POST", "terminals", {"cluster": "oakley"}))
    client.ask("$$")

    site.configure_cluster(f'denied_groups = ["chem"]\n{ruby}')

    assert client.wait_for_close()[0] == 4404
    site.configure_cluster(ruby)


def test_audit_log_has_each_opening_and_closing_and_no_keys(site, attach):
    site.configure_cluster("max_terminals = 2")
    ada = site.member("ada")
    closed, left = (ada.call("POST", "terminals", {"cluster": "oakley"}) for _ in range(2))
    ada.request("POST", "terminals", {"cluster": "oakley"})
    ada.call("DELETE", f"terminals/{closed['id']}")
    client = attach(ada, left)
    client.type("echo xyzzy; exit\r")
    client.wait_for_close()

    events = AuditEvent.objects.filter(action__contains="terminal").order_by("pk")
    assert [(each.action, each.outcome, each.detail.split(" on ")[0]) for each in events] == [
        ("Open terminal", "done", f"Terminal {closed['id']}"),
        ("Open terminal", "done", f"Terminal {left['id']}"),
        ("Open terminal", "refused", ""),
        ("Close terminal", "done", f"Terminal {closed['id']}"),
        ("Attach to terminal", "done", f"Terminal {left['id']}"),
        ("Close terminal", "done", f"Terminal {left['id']}"),
    ]
    assert "xyzzy" not in str([*AuditEvent.objects.values(), *Terminal.objects.values()])
