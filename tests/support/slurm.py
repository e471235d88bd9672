"""A pytest plugin whose `slurm` fixture is a real cluster on this machine.

It has nodes node01 to node04 (8 CPUs each, and two GPUs on node04), the partitions batch and
debug, the QOS short, and the accounts chem (ada and ben) and bio (cy).
"""

import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.needs import need_program, need_test_users
from tests.support.waiting import wait_for

SCRIPT = Path(__file__).with_name("slurm.sh")
PROGRAMS = ("sbatch", "slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd")
PORT_COUNT = 6
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


class SlurmCluster:
    def __init__(self, directory):
        self.directory = directory
        self.env = {"SLURM_CONF": str(directory / "slurm.conf")}

    def process_settings(self, user):
        """Keywords for `subprocess.run` that start a program as `user`, at home."""
        account = pwd.getpwnam(user)
        variables = {"HOME": account.pw_dir, "USER": user, "LOGNAME": user, "SHELL": "/bin/bash"}
        return {
            "user": account.pw_uid,
            "group": account.pw_gid,
            "extra_groups": os.getgrouplist(user, account.pw_gid),
            "cwd": account.pw_dir,
            "env": {"PATH": PATH, "LANG": "C.UTF-8", **variables, **self.env},
        }

    def run(self, user, *argv):
        """The output of a command that must succeed."""
        return _output(argv, **self.process_settings(user))

    def sbatch(self, user, *arguments):
        """The new job's id. The output of `--wrap` is dropped unless `--output` is given."""
        quiet = ["env", "SBATCH_OUTPUT=/dev/null"] if _is_wrapped(arguments) else []
        return self.run(user, *quiet, "sbatch", "--parsable", *arguments).strip()

    def cancel_all(self):
        self.run("root", "scancel", "--quiet", "--partition=batch")
        self.run("root", "scancel", "--quiet", "--partition=debug")
        wait_for(lambda: not self.run("root", "squeue", "--noheader", "--all"))

    def client_env(self, **settings):
        """As `env`, for programs that should see other slurm.conf settings than the daemons do."""
        path = self.directory / f"client-{secrets.token_hex(4)}.conf"
        path.write_text(self._configuration_with(settings))
        path.chmod(0o644)
        return {"SLURM_CONF": str(path)}

    @contextmanager
    def configured(self, **settings):
        """Change slurm.conf for a while."""
        path = Path(self.env["SLURM_CONF"])
        original = path.read_text()
        path.write_text(self._configuration_with(settings))
        try:
            self.run("root", "scontrol", "reconfigure")
            yield
        finally:
            path.write_text(original)
            self.run("root", "scontrol", "reconfigure")

    def controller_stopped(self):
        """Shut slurmctld down for a while. Clients give up after some seconds."""
        return self._stopped("slurmctld", ready=("squeue",))

    def accounting_stopped(self):
        return self._stopped("slurmdbd", ready=("sacctmgr", "show", "cluster"))

    @contextmanager
    def controller_frozen(self):
        """slurmctld takes requests, but handles them only after the block."""
        process = self._daemon("slurmctld")
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    @contextmanager
    def _stopped(self, daemon, ready):
        process = self._daemon(daemon)
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: _has_ended(process))
        try:
            yield
        finally:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            settings = self.process_settings("root") | quiet
            settings["env"]["MYSQL_UNIX_PORT"] = str(self.directory / "run/mysql.sock")
            subprocess.run([daemon], check=True, **settings)
            wait_for(lambda: subprocess.run(ready, **settings).returncode == 0)

    def _configuration_with(self, settings):
        lines = Path(self.env["SLURM_CONF"]).read_text().splitlines()
        kept = [line for line in lines if line.partition("=")[0] not in settings]
        added = [f"{name}={value}" for name, value in settings.items() if value is not None]
        return "\n".join([*kept, *added, ""])

    def _daemon(self, name):
        return psutil.Process(int((self.directory / f"run/{name}.pid").read_text()))


@pytest.fixture(scope="session")
def slurm():
    for program in PROGRAMS:
        need_program(program)
    need_test_users()
    # pytest's own directories are private, and too long for the cluster's Unix sockets.
    directory = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    directory.chmod(0o755)
    env = {"PATH": f"{os.environ['PATH']}:{PATH}", "SLURM_BASE_PORT": str(_free_ports())}
    try:
        _output(["bash", SCRIPT, "up", directory], env=env)
        yield SlurmCluster(directory)
    finally:
        _output(["bash", SCRIPT, "down", directory], env=env)
        shutil.rmtree(directory)


def _output(argv, **settings):
    done = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=300, **settings
    )
    assert done.returncode == 0, f"{argv}: {done.stderr.decode(errors='replace')}"
    return done.stdout.decode(errors="replace")


def _is_wrapped(arguments):
    return any(os.fsdecode(argument).startswith("--wrap") for argument in arguments)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _free_ports():
    """The first of several in a row, below those that the kernel hands to clients."""

    def attempt():
        first = random.SystemRandom().randrange(20_000, 32_000)
        with ExitStack() as probes:
            try:
                for port in range(first, first + PORT_COUNT):
                    probes.enter_context(socket.socket()).bind(("127.0.0.1", port))
            except OSError:
                return None
        return first

    return wait_for(attempt)
