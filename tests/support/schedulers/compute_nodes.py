"""A pytest plugin whose `compute_nodes` fixture lets users `ssh` to the test cluster's nodes.

One real sshd on loopback stands for all of them. Whatever name is asked for leads there.
"""

import shutil
import time

import pytest

from tests.support.servers.sshd import HOST, USERS, Sshd, make_key
from tests.support.session.requirements import need_program

WRAPPER = """#!/bin/sh
for node; do :; done
echo "$(id -un) $node" >>{directory}/attempts
[ ! -e "{directory}/hung/$node" ] || exec sleep 600
exec {ssh} -F {directory}/ssh_config "$@"
"""
CONFIG = """
HostName {host}
Port {port}
IdentityFile {directory}/keys/%u
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {directory}/known_hosts
GlobalKnownHostsFile /dev/null
"""


class ComputeNodes:
    """Put `profile` in a user's login profile, or `env` in a cluster's configuration."""

    def __init__(self, sshd):
        self.sshd = sshd
        self._directory = directory = sshd.directory
        for name in ("bin", "keys", "hung"):
            (directory / name).mkdir()
        sshd.authorized_keys.write_text(make_key(directory / "key") + "\n")
        values = {"directory": directory, "host": HOST, "port": sshd.port}
        (directory / "ssh_config").write_text(CONFIG.format(**values))
        (directory / "bin/ssh").write_text(WRAPPER.format(ssh=need_program("ssh"), **values))
        (directory / "bin/ssh").chmod(0o755)
        (directory / "attempts").touch()
        (directory / "attempts").chmod(0o666)
        self.profile = f'PATH={directory}/bin:"$PATH"\n'
        self.env = {"PATH": f"{directory}/bin:/usr/local/bin:/usr/bin:/bin"}
        self.admit("root", *USERS)

    def admit(self, *users):
        """From now on, only these."""
        for key in (self._directory / "keys").iterdir():
            key.unlink()
        for user in users:
            shutil.chown(
                shutil.copy(self._directory / "key", self._directory / "keys" / user), user
            )

    def hang(self, node):
        (self._directory / "hung" / node).touch()

    @property
    def attempts(self):
        """Every (user, node) so far."""
        lines = (self._directory / "attempts").read_text().splitlines()
        return [tuple(line.split()) for line in lines]


def use_own_job_ids(slurm):
    """On a node a job is known by its id alone, and other test clusters may share this machine."""
    with slurm.configured(FirstJobId=1000 + int(time.time() * 50) % 60_000_000):
        slurm.run("root", "scancel", slurm.sbatch("ada", "--hold", "--wrap=true"))


@pytest.fixture(scope="session")
def slurm_with_own_ids(slurm):
    use_own_job_ids(slurm)
    return slurm


@pytest.fixture
def compute_nodes():
    with Sshd() as sshd:
        yield ComputeNodes(sshd)
