"""A cluster whose one name stands for several login nodes."""

import shutil
from contextlib import ExitStack

from scheduler.transports.ssh import CertificateLogin
from tests.support.servers.sshd import HOST, Sshd, make_key
from tests.support.servers.tcp_proxy import TcpProxy
from tests.support.session.requirements import need_program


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
