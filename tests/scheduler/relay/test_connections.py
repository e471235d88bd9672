"""A terminal outlives connections, and is found again on its own login node."""

import psutil
import pytest

from scheduler import terminals
from scheduler.model.commands import Command
from scheduler.model.errors import Unreachable
from scheduler.transports import relays
from tests.support.servers.login_nodes import LoginNodes
from tests.support.waiting import wait_for


def attach_again(terminal):
    def attempt():
        try:
            return terminal.attach()
        except Unreachable:
            return None

    return wait_for(attempt)


def test_shell_goes_on_through_a_cut_with_a_certificate_that_grants_no_pty(
    authority, start_sshd, ssh_transport, open_terminal
):
    sshd = start_sshd(authority=authority, config="PermitTTY no\nDisableForwarding yes")
    terminal = open_terminal(ssh_transport(sshd.certificate_login("ada")))
    viewer = terminal.attach()
    shell = viewer.ask("$$")
    viewer.type("until [ -e go ]; do sleep 0.05; done; echo meanwhile $((6 * 7)); rm -f go\r")
    viewer.expect("rm -f go")

    sshd.drop_connections()
    with pytest.raises(EOFError):
        viewer.expect("never")
    (go := sshd.home("ada") / "go").touch()
    wait_for(lambda: not go.exists())

    viewer = attach_again(terminal)
    viewer.expect("meanwhile 42")
    assert viewer.ask("$$") == shell


def test_new_terminal_gets_a_new_login_while_an_old_one_keeps_its_connection(
    authority, start_sshd, ssh_transport, open_terminal
):
    sshd = start_sshd(authority=authority)
    transport = ssh_transport(login := sshd.certificate_login("ada"))
    old = open_terminal(transport).attach()
    first = old.ask("$SSH_CONNECTION")

    transport._pool._current.opened -= login.max_age_seconds
    relays.on_any_node(transport).started_at -= login.max_age_seconds

    assert open_terminal(transport).attach().ask("$SSH_CONNECTION") != first
    assert old.ask("$SSH_CONNECTION") == first


@pytest.mark.parametrize("sessions", [4, 1])
def test_terminals_share_one_channel_and_leave_one_for_commands(
    sessions, authority, start_sshd, ssh_transport, open_terminal
):
    sshd = start_sshd(authority=authority, config=f"MaxSessions {sessions}")
    transport = ssh_transport(sshd.certificate_login("ada"))

    viewers = [open_terminal(transport).attach() for _ in range(3)]

    assert len({viewer.ask("$$") for viewer in viewers}) == 3
    assert transport.run(Command(("id", "-un"))).text == "ada\n"
    assert b"".join(transport.files.read("/etc/hostname"))
    assert sshd.connections_made == 1


@pytest.fixture
def cluster(authority, tmp_path):
    with LoginNodes(authority, tmp_path) as nodes:
        yield nodes


@pytest.mark.parametrize("way", ["ssh between the nodes", "connecting again"])
def test_terminal_is_found_on_its_node_of_several(way, cluster, ssh_transport, open_terminal):
    terminal = open_terminal(ssh_transport(cluster.login))
    before = terminal.attach().ask("$(hostname) $$")
    assert before.startswith("login1 ")

    if way == "connecting again":
        cluster.reconnect_to(2, 2, 1)
    else:
        cluster.allow_ssh_between_nodes()
        cluster.reconnect_to(2)

    assert attach_again(terminal).ask("$(hostname) $$") == before
    assert open_terminal(terminal.transport).attach().ask("$(hostname)") == "login2"


def test_terminal_is_called_gone_only_once_its_node_says_so(cluster, ssh_transport, open_terminal):
    cluster.allow_ssh_between_nodes()
    terminal = open_terminal(ssh_transport(cluster.login))
    host = psutil.Process(int(terminal.attach().ask("$PPID")))

    cluster.nodes[0].stop()
    host.kill()
    cluster.reconnect_to(2)
    terminal.transport = ssh_transport(cluster.login)
    with pytest.raises(Unreachable, match=r"login1 cannot be reached from login2: ssh.*refused"):
        terminal.status()

    cluster.nodes[0].start()
    terminal.transport = ssh_transport(cluster.login)
    with pytest.raises(terminals.Gone):
        terminal.status()
