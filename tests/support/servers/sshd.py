"""Real OpenSSH servers on loopback ports, for the users that `.ci/test-accounts` adds."""

import grp
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.hotp import HOTP
from filelock import FileLock

from scheduler.transports.ssh import CertificateLogin, SshTransport
from tests.support.session.requirements import ADD_ACCOUNTS, lacks, need_program, need_test_users
from tests.support.waiting import free_port, wait_for

HOST = "127.0.0.1"
GROUP = "jobdeck-users"
# zed has zsh, tess has tcsh, and fay has fish.
USERS = ("ada", "ben", "cy", "deckpoll", "zed", "tess", "fay")
PASSWORDS = {name: f"{name}-password" for name in ("ada", "ben", "cy")}
TOKENS = Path("/var/lib/jobdeck-test/tokens")

# The values of `asks`: the PAM service, and sshd's methods. An authorised key or a certificate is
# enough by itself, except with "key, code".
ASKS = {
    "password": ("sshd-jobdeck-password", "publickey password"),
    "prompted password": ("sshd-jobdeck-password", "publickey keyboard-interactive"),
    "password+code": ("sshd-jobdeck-code", "publickey keyboard-interactive"),
    "password, code": ("sshd-jobdeck-steps", "publickey password,keyboard-interactive"),
    "key, code": ("sshd-jobdeck-steps", "publickey,keyboard-interactive"),
    "nothing": ("sshd-jobdeck-nothing", "publickey keyboard-interactive"),
}


def make_key(path, key_type="ed25519", passphrase="", *options):
    """Write a key pair and return its public line."""
    keygen = [need_program("ssh-keygen"), "-q", "-t", key_type, "-N", passphrase, "-f", path]
    subprocess.run([*keygen, *options], check=True)
    return Path(f"{path}.pub").read_text().strip()


class Sshd:
    """Use it in a `with` block, or through the `start_sshd` fixture.

    `authority` is trusted through its own `sshd_lines`, for GROUP and `addresses`.
    `authorized_keys` are public key lines, good for every user. `config` overrides the defaults.
    Each user's $HOME is an empty scratch directory, `home(user)`. With `node`, the server has that
    host name and a /tmp of its own, as another machine would.
    """

    host = HOST

    def __init__(
        self,
        *,
        authority=None,
        addresses=(HOST,),
        authorized_keys=(),
        config="",
        asks="",
        node="",
        env=None,
    ):
        self._program = need_program("sshd")
        need_test_users()
        try:
            grp.getgrnam(GROUP)
        except KeyError:
            lacks("the test users", ADD_ACCOUNTS)
        if asks and not Path("/etc/pam.d", ASKS[asks][0]).exists():
            lacks("the test users", ADD_ACCOUNTS)

        self.port = free_port()
        self.authority, self._node, self._env = authority, node, env or {}
        self.directory = Path(tempfile.mkdtemp(prefix="jobdeck-sshd-"))
        self.directory.chmod(0o755)
        self.known_hosts = self.directory / "known_hosts"
        self.authorized_keys = self.directory / "authorized_keys"
        self.trusted_authorities = self.directory / "authorities.pub"
        self.host_key = self.directory / "host_key"
        self._process = None
        self._token = secrets.token_bytes(20) if "code" in asks else None
        self._codes_used = dict.fromkeys(PASSWORDS, 0)

        self.authorized_keys.write_text("".join(f"{line}\n" for line in authorized_keys))
        self.known_hosts.write_text(f"[{HOST}]:{self.port} {make_key(self.host_key)}\n")
        (self.directory / "log").touch()
        for user in USERS:
            self.home(user).mkdir(mode=0o750, parents=True)
            shutil.chown(self.home(user), user, pwd.getpwnam(user).pw_gid)
        self._configure(addresses, config, asks)

    def __enter__(self):
        if self._token:
            with FileLock(f"{TOKENS}.tests"), TOKENS.open("a") as tokens:
                tokens.writelines(f"HOTP {user} - {self._token.hex()}\n" for user in PASSWORDS)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        if self._token:
            with FileLock(f"{TOKENS}.tests"):
                lines = TOKENS.read_text().splitlines(keepends=True)
                TOKENS.write_text("".join(line for line in lines if self._token.hex() not in line))
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    @property
    def connections_made(self):
        return self.log.count("Connection from ")

    def home(self, user):
        return self.directory / "home" / user

    def next_code(self, user):
        """What the user's token would show. Each code works once."""
        self._codes_used[user] += 1
        return HOTP(self._token, 6, SHA1()).generate(self._codes_used[user]).decode()

    def certificate_login(self, user, **options):
        defaults = {
            "authority": self.authority,
            "known_hosts": self.known_hosts,
            "source_addresses": [HOST],
            "actor": user,
        }
        return CertificateLogin(HOST, self.port, user, **defaults | options)

    def start(self):
        os.makedirs("/run/sshd", exist_ok=True)
        starts = self.log.count("Server listening")
        sshd = [self._program, "-D", "-f", self.directory / "config", "-E", self.directory / "log"]
        self._process = subprocess.Popen(
            [*self._as_another_machine(), *sshd],
            stdin=subprocess.DEVNULL,
            env=self._env,
        )
        wait_for(lambda: self.log.count("Server listening") > starts or self._process.poll())
        assert self._process.poll() is None, self.log

    def stop(self):
        """Also drops every connection. Commands that are running are left to notice."""
        if self._process:
            if self._process.poll() is None:
                psutil.Process(self._process.pid).suspend()
                self.drop_connections()
                self._process.kill()
                self._process.wait()
            self._process = None

    def drop_connections(self):
        for process in self.connection_processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def freeze_connections(self):
        """The open connections go silent, as after a laptop's sleep. New ones work."""
        for process in self.connection_processes():
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def connection_processes(self):
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.name().startswith("sshd"):
                    found.append(process)
        return found

    def connection_titles(self):
        """What `ps` shows of the connections, such as “sshd: ada@notty”."""
        titles = []
        for process in self.connection_processes():
            with suppress(psutil.NoSuchProcess):
                titles.append(" ".join(process.cmdline()))
        return titles

    def _as_another_machine(self):
        """Return the start of a command line. Only the server's directory is kept from /tmp."""
        if not self._node:
            return []
        script = """
            hostname "$0" && exec 3<"$1" && mount -t tmpfs none /tmp && mkdir -p "$1" &&
            mount --no-canonicalize --bind /proc/self/fd/3 "$1" && shift && exec "$@" 3<&-
        """
        unshare = [need_program("unshare"), "--uts", "--mount"]
        return [*unshare, "sh", "-c", script, self._node, self.directory]

    def _configure(self, addresses, config, asks):
        (self.directory / "overrides").write_text(config + "\n")
        lines = [
            f"Include {self.directory}/overrides",
            f"ListenAddress {HOST}:{self.port}",
            f"HostKey {self.host_key}",
            f"AuthorizedKeysFile {self.authorized_keys}",
            "PidFile none",
            "StrictModes no",
            "LogLevel VERBOSE",
            "MaxStartups 100",
            # The exchange of keys that ssh prefers takes ten times the CPU.
            "KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org",
        ]
        if self._accepts("PerSourcePenalties no"):  # every test comes from one address
            lines.append("PerSourcePenalties no")
        if asks:
            service, methods = ASKS[asks]
            lines += ["UsePAM yes", f"AuthenticationMethods {methods}"]
            if self._accepts(f"PAMServiceName {service}"):
                lines.append(f"PAMServiceName {service}")
            else:  # before OpenSSH 9.8, the service is named after the program
                (self.directory / service).symlink_to(self._program)
                self._program = self.directory / service
        else:
            lines += ["PasswordAuthentication no", "KbdInteractiveAuthentication no"]
        lines += [f"Match User {user}\n    SetEnv HOME={self.home(user)}" for user in USERS]
        if self.authority:
            self.trusted_authorities.write_text(self.authority.public_key + "\n")
            lines.append(self.authority.sshd_lines(self.trusted_authorities, GROUP, addresses))
        (self.directory / "config").write_text("\n".join(lines) + "\n")

    def _accepts(self, option):
        check = [self._program, "-t", "-f", os.devnull, "-h", self.host_key, "-o", option]
        return b"Bad configuration" not in subprocess.run(check, capture_output=True).stderr


@pytest.fixture
def start_sshd():
    """Takes the options of `Sshd`, and returns a server that runs until the test ends."""
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(Sshd(**options))


@pytest.fixture
def ssh_transport():
    """Takes the arguments of `SshTransport`, and closes the transport when the test ends."""
    with ExitStack() as transports:

        def make(login, **options):
            transport = SshTransport(login, **options)
            transports.callback(transport.close)
            return transport

        yield make
