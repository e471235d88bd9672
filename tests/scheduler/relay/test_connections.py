"""A terminal outlives connections, and is found again on its own login node."""

import shutil
from contextlib import ExitStack

import psutil
import pytest

from scheduler.model.commands import Command
from scheduler.model.errors import Unreachable
from scheduler.relay import relays, terminals
from scheduler.transports.ssh import CertificateLogin
from tests.support.servers.sshd import HOST, Sshd, make_key
from tests.support.servers.tcp_proxy import TcpProxy
from tests.support.session.requirements import need_program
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


@pytest.mark.parametrize(("sessions", "connections"), [(2, 1), (1, 2)])
def test_terminals_share_one_channel_and_leave_one_for_commands(
    sessions, connections, authority, start_sshd, ssh_transport, open_terminal
):
    sshd = start_sshd(authority=authority, config=f"MaxSessions {sessions}")
    transport = ssh_transport(sshd.certificate_login("ada"))

    viewers = [open_terminal(transport).attach() for _ in range(3)]

    assert len({viewer.ask("$$") for viewer in viewers}) == 3
    assert transport.run(Command(("id", "-un"))).text == "ada\n"
    assert b"".join(transport.files.read("/etc/hostname"))
    assert sshd.connections_made == connections


class LoginNodes(ExitStack):
    """Two login nodes with one host key, behind one address that leads to login1 at first."""

    def __init__(self, authority, root):
        super().__init__()
        key = make_key(root / "key")
        self.nodes = [
            Sshd(authority=authority, authorized_keys=[key], node=name)
            for name in ("login1", "login2")
        ]
        first, second = self.nodes
        for suffix in ("", ".pub"):
            shutil.copy(f"{first.host_key}{suffix}", f"{second.host_key}{suffix}")
        for node in self.nodes:
            self.enter_context(node)
        self.address = self.enter_context(TcpProxy(first.port))
        known_hosts = root / "known_hosts"
        known_hosts.write_text(f"* {first.host_key.with_suffix('.pub').read_text()}")
        self.login = CertificateLogin(
            HOST, self.address.port, "ada", authority, known_hosts, [HOST], "ada"
        )

        # On login2, ssh has this configuration, and so looks up no name.
        home = second.home("ada")
        self.ssh_config = home / "config"
        self.ssh_config.write_text("ProxyCommand false\n")
        (home / "ssh").write_text(f'#!/bin/sh\nexec {need_program("ssh")} -F ~/config "$@"\n')
        (home / "ssh").chmod(0o755)
        (home / ".bashrc").write_text("PATH=~:$PATH\n")
        for file in (root / "key", known_hosts):
            shutil.chown(shutil.copy(file, home), "ada")

    def allow_ssh_between_nodes(self):
        home = self.nodes[1].home("ada")
        self.ssh_config.write_text(
            f"HostName {HOST}\nPort {self.nodes[0].port}\nIdentityFile {home}/key\n"
            f"UserKnownHostsFile {home}/known_hosts\n"
        )

    def reconnect_to(self, *numbers):
        self.address.ports = [self.nodes[number - 1].port for number in numbers]
        self.address.cut()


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
