"""A laptop that is not Linux, and a login node that wants a code and allows one session."""

import re

from websockets.sync.client import connect

from tests.support.apps import echo_app
from tests.support.apps.sessions import Session
from tests.support.pages.http_clients import signed_in_to_portal
from tests.support.pages.terminal_client import TerminalClient
from tests.support.servers.sshd import PASSWORDS
from tests.support.waiting import wait_for

CONVERSATION = "/logins/oakley/conversation/"


def sign_in(browser, *answers):
    browser.post("/logins/oakley/connect/")
    for answer in answers:
        asked = wait_for(
            lambda: re.search(r'"question" value="(\w+)"', browser.get(CONVERSATION).text)
        )
        browser.post(CONVERSATION, data={"question": asked[1], "answer": answer})
    outcome = wait_for(
        lambda: re.search(r"(?s)oakley is (not )?ready.*", browser.get(CONVERSATION).text)
    )
    assert not outcome[1], outcome[0]


def test_one_sign_in_covers_polls_files_terminals_and_apps(client_machine):
    sshd = client_machine.login_node(
        "oakley", takes_key=False, asks="password+code", config="MaxSessions 1"
    )
    echo_app.install_for_ada(sshd.home("ada"))
    (sshd.home("ada") / "big").write_bytes(bytes(50_000_000))
    config = '[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"\nusage = { seconds = 20 }'
    portal = client_machine.serve(config=config, is_linux=False)
    api = portal.api
    with signed_in_to_portal(portal) as browser:
        sign_in(browser, PASSWORDS["ada"], sshd.next_code("ada"))

    terminal = api.call("POST", "terminals", json={"cluster": "oakley"})
    address = portal.address.replace("http", "ws") + terminal["socket"]
    with (
        connect(address, additional_headers={"Authorization": api.headers["Authorization"]}) as ws,
        api.stream("GET", "clusters/oakley/file", params={"path": "~/big"}) as download,
    ):
        session = Session.launch(api, "oakley:echo", "oakley").ready()
        with session.client() as app:
            assert app.get("a").json()["path"] == "/a"
        assert TerminalClient(ws).ask("$USER") == "ada"
        job = api.run(api.new_job("id -un"))
        assert (job["state"], api.output(job)) == ("completed", "ada\n")
        assert len(download.read()) == 50_000_000
    session.stop()

    assert sshd.log.count("Accepted keyboard-interactive") == sshd.log.count("Accepted") == 1
