"""A Unix account of a test's own, which it may change, delete and make again."""

import pwd
import secrets
import subprocess

import pytest

from tests.support.servers.sshd import GROUP


class Account:
    def __init__(self, homes):
        self.name = f"first.last{secrets.token_hex(3)}"
        self.home = homes / self.name
        # Far from the uids that useradd hands to other tests.
        self.uid = 100_000 + 2 * secrets.randbelow(10**6)

    def add(self, *options):
        """Make the account, with an empty home unless that is still there."""
        usual = ["-l", "-p*", "-gguests", f"-G{GROUP}", f"-u{self.uid}", f"-d{self.home}"]
        self._run("useradd", *usual, "-m", "-s/bin/bash", *options)
        return self

    def change(self, *options):
        self._run("usermod", *options)

    def delete(self, *options):
        self._run("userdel", "--force", *options)

    def _run(self, *argv):
        done = subprocess.run([*argv, self.name], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.fixture
def account(site_sshd):
    made = Account(site_sshd.directory / "home")
    yield made.add()
    if made.name in (each.pw_name for each in pwd.getpwall()):
        made.delete()
