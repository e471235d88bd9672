"""One account, reached through each transport in turn."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from scheduler.transports.base import Transport
from scheduler.transports.local import LocalTransport
from scheduler.transports.ssh import Authority, PersonalLogin
from tests.support.servers.ssh_client import ssh_command
from tests.support.servers.sshd import Sshd, make_key
from tests.support.session.requirements import lacks, need_program, need_root, need_test_users
from tests.support.system.permissions import acting_as

SHELL_USERS = {"bash": "ada", "zsh": "zed", "tcsh": "tess", "fish": "fay"}
BANNER = "echo Welcome to Oakley; sh -c 'echo Maintenance on Monday >&2'\n"
PROFILE = BANNER + "umask 007\nexport SITE=oakley PATH=$HOME/bin:$PATH\n"
PROFILES = {
    ".bashrc": BANNER,
    ".bash_profile": PROFILE + 'module() { echo "loaded $2"; }\nexport -f module\n',
    ".zshenv": BANNER,
    ".zprofile": PROFILE,
    ".tcshrc": BANNER,
    ".login": BANNER + "umask 007\nsetenv SITE oakley\nsetenv PATH ${HOME}/bin:${PATH}\n",
    ".config/fish/config.fish": BANNER
    + "if status is-login; umask 007; set -x SITE oakley; set -x PATH ~/bin $PATH; end\n",
}


@dataclass
class Account:
    transport: Transport
    home: Path
    user: pwd.struct_passwd

    def give(self, path):
        """Make what the test has put at `path` the account's own."""
        if self.user.pw_uid != os.getuid():
            owner = f"{self.user.pw_uid}:{self.user.pw_gid}"
            subprocess.run(["chown", "-hR", owner, path], check=True)
        return path

    @contextmanager
    def unprivileged(self):
        """Make the local transport stop being root, who may read and write anything."""
        if self.user.pw_uid != 0:
            yield
            return
        nobody = pwd.getpwnam("nobody").pw_uid
        subprocess.run(["chown", "-hR", str(nobody), self.home], check=True)
        os.setresuid(nobody, nobody, 0)
        try:
            yield
        finally:
            os.setresuid(0, 0, 0)


@pytest.fixture(scope="session")
def shared_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "id_ed25519"
    make_key(path)
    return path


@pytest.fixture(scope="module")
def shared_sshd(shared_key):
    with Sshd(authorized_keys=[Path(f"{shared_key}.pub").read_text()]) as server:
        yield server


@pytest.fixture(scope="module")
def shared_logins(shared_sshd, shared_key, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ssh")
    shutil.copy(shared_sshd.known_hosts, directory)
    (directory / "config").write_text(f"IdentityFile {shared_key}\nIdentityAgent none\n")
    ssh = ssh_command(directory)
    return lambda user: PersonalLogin(f"{user}@{shared_sshd.host}", shared_sshd.port, ssh)


@pytest.fixture
def shell():
    return "bash"


@pytest.fixture(params=["local", "ssh"])
def account(request, shell, monkeypatch, ssh_transport):
    """Give an account whose profiles print banners, set umask 007 and $SITE, and use ~/bin."""
    program = need_program(shell)
    if request.param == "local":
        home = Path(tempfile.mkdtemp(prefix="jobdeck-home-"))
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("SHELL", program)
        account = Account(LocalTransport(), home, pwd.getpwuid(os.getuid()))
    else:
        user = SHELL_USERS[shell]
        home = request.getfixturevalue("shared_sshd").home(user)
        home.mkdir(exist_ok=True)
        login = request.getfixturevalue("shared_logins")(user)
        account = Account(ssh_transport(login), home, pwd.getpwnam(user))
    for name, text in PROFILES.items():
        if shell == "fish" or "fish" not in name:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
    if shell == "fish":  # It would otherwise read every manual page, in the background.
        (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    account.give(home)
    # Local files are made under the portal's own umask, which came from the user's login.
    umask = os.umask(0o007 if request.param == "local" else 0o022)
    yield account
    os.umask(umask)
    subprocess.run(["chmod", "-R", "u+rwX", home], check=True)  # only root can do without
    shutil.rmtree(home)


@pytest.fixture
def small_disk(account):
    """Give a directory that has room for 1 MiB."""
    path = account.home / "disk"
    path.mkdir()
    need_root()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", path])
    if mount.returncode:
        lacks("mounts", "use a virtual machine or a privileged container")
    yield account.give(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def authority(tmp_path):
    return Authority.create(tmp_path / "authority")


@pytest.fixture
def as_ada(account):
    """Give a context in which the transport acts as ada, who owns the account's home."""
    need_test_users()
    subprocess.run(["chown", "-hR", "ada:chem", account.home], check=True)
    account.home.chmod(0o755)
    return partial(acting_as, "ada") if account.user.pw_uid == 0 else nullcontext
