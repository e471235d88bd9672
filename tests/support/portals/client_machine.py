"""A researcher's own machine, from which `jobdeck serve --ssh` reaches Slurm behind real sshd."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.servers.ssh_client import path_with_ssh
from tests.support.servers.sshd import USERS, Sshd, make_key

WITHOUT_LINUX = Path(__file__).with_name("without_linux")


class ClientMachine(ExitStack):
    def __init__(self, root, slurm):
        super().__init__()
        self.root, self.slurm = root, slurm
        self.ssh = root / "home/.ssh"
        self.ssh.mkdir(mode=0o700, parents=True)
        self.public_key = make_key(self.ssh / "id_ed25519")
        self._hidden = []

    def login_node(self, alias, user="ada", *, known=True, takes_key=True, more="", **options):
        """A server that ~/.ssh/config calls `alias`, whose profiles print and lead to Slurm."""
        keys = [self.public_key] if takes_key else []
        sshd = self.enter_context(Sshd(authorized_keys=keys, **options))
        conf = self.slurm.env["SLURM_CONF"]
        bourne = f"echo Welcome; export SLURM_CONF={conf}\n"
        profiles = {".bash_profile": bourne, ".zprofile": bourne, ".zshenv": "echo Hello\n"}
        profiles[".tcshrc"] = f"echo Welcome; setenv SLURM_CONF {conf}\n"
        fish = sshd.home("fay") / ".config/fish/config.fish"
        fish.parent.mkdir(parents=True)
        fish.write_text(bourne)
        for name in USERS:
            for file, text in profiles.items():
                (sshd.home(name) / file).write_text(text)
                shutil.chown(sshd.home(name) / file, name)
        with (self.ssh / "config").open("a") as config:
            config.write(f"Host {alias}\n HostName {sshd.host}\n Port {sshd.port}\n")
            config.write(f" User {user}\n {more}\n")
        if known:
            with (self.ssh / "known_hosts").open("a") as known_hosts:
                known_hosts.write(sshd.known_hosts.read_text())
        self._hidden.append(sshd.directory / "home")
        return sshd

    def portal(self, *arguments, config=LOCAL_CONFIG, is_linux=True):
        """Not yet started. It cannot see the files of any login node."""
        options = {"config": config, "arguments": arguments, "hidden": self._hidden}
        if not is_linux:  # It has no /proc, no program but ssh, and only what Python has on a Mac.
            only_ssh = path_with_ssh(self.ssh.parent).partition(":")[0]
            options["wrapper"] = ["env", f"PATH={only_ssh}", f"PYTHONPATH={WITHOUT_LINUX}"]
            options["hidden"] = [*self._hidden, "/sys", "/proc"]
        return Portal(self.root, **options)

    def serve(self, *arguments, **options):
        portal = self.portal(*arguments, **options).start()
        self.callback(portal.close)
        return portal


@pytest.fixture
def client_machine(tmp_path, slurm):
    with ClientMachine(tmp_path, slurm) as machine:
        machine.callback(slurm.cancel_all)
        yield machine
