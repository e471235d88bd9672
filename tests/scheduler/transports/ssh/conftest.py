import subprocess
from pathlib import Path

import pytest

from scheduler.transports.ssh import PersonalLogin
from tests.support.servers.ssh_client import ssh_command
from tests.support.servers.sshd import make_key
from tests.support.session.requirements import need_program
from tests.support.waiting import wait_for


class ClientMachine:
    """A researcher's ~/.ssh, with one key that has no passphrase.

    With an `authority`, it logs in as a site does instead, and so uses the other SSH client.
    """

    def __init__(self, directory, start_sshd, ssh_transport, authority=None):
        self.authority = authority
        directory.mkdir()
        self.directory = directory
        self.ssh = ssh_command(directory)
        self.key = directory / "id_ed25519"
        self.public_key = make_key(self.key)
        self.known_hosts = directory / "known_hosts"
        self.config = directory / "config"
        self._start_sshd = start_sshd
        self._ssh_transport = ssh_transport

    def cluster(self, *, known=True, **options):
        """Give a server that accepts the laptop's key."""
        usual = {"authorized_keys": [self.public_key], "authority": self.authority}
        server = self._start_sshd(**usual | options)
        if known:
            with self.known_hosts.open("a") as file:
                file.write(server.known_hosts.read_text())
        return server

    def to(self, server, **options):
        login = PersonalLogin(f"ada@{server.host}", server.port, self.ssh)
        if self.authority:
            login = server.certificate_login("ada", known_hosts=self.known_hosts)
        return self._ssh_transport(login, **options)

    def to_alias(self, alias, **options):
        return self._ssh_transport(PersonalLogin(alias, ssh=self.ssh), **options)


@pytest.fixture
def client():
    return "openssh"


@pytest.fixture
def client_machine(client, tmp_path, start_sshd, ssh_transport, authority, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    authority = authority if client == "paramiko" else None
    return ClientMachine(tmp_path / "ssh", start_sshd, ssh_transport, authority)


@pytest.fixture
def add_to_agent(client_machine, tmp_path, monkeypatch):
    socket = tmp_path / "agent"
    command = [need_program("ssh-agent"), "-D", "-a", socket]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent:
        wait_for(Path(socket).exists)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        yield lambda key: subprocess.run(["ssh-add", "-q", key], check=True)
        agent.terminate()
