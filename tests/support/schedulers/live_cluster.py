"""What the real schedulers that the tests start have in common."""

import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support.waiting import wait_for

PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


class LiveCluster(ABC):
    scheduler: str  # as in the configuration, and the name of its fixture
    env: dict  # by which its programs find it
    user = "ada"  # as whom the contract is tried
    bin = None  # where they are, if not on PATH

    def __init__(self, directory):
        self.directory = directory

    @abstractmethod
    def cancel_all(self):
        """Returns once the queue is empty."""

    def controller(self):
        """The `psutil.Process` that answers questions about jobs."""
        raise NotImplementedError

    @abstractmethod
    def controller_stopped(self):
        """A context in which that process is gone. Afterwards the cluster works again."""

    def impatient_env(self):
        """As `env`, for programs that should soon give up on a controller that is gone."""
        return self.env

    @contextmanager
    def controller_frozen(self):
        """It takes requests, but handles them only after the block."""
        process = self.controller()
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def process_settings(self, user):
        """Keywords for `subprocess.run` that start a program as `user`, at home."""
        account = pwd.getpwnam(user)
        variables = {"HOME": account.pw_dir, "USER": user, "LOGNAME": user, "SHELL": "/bin/bash"}
        path = f"{self.bin}:{PATH}" if self.bin else PATH
        groups = os.getgrouplist(user, account.pw_gid)
        identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
        return {
            **(identity if account.pw_uid != os.getuid() else {}),
            "cwd": account.pw_dir,
            "env": {"PATH": path, "LANG": "C.UTF-8", **variables, **self.env},
        }

    def run(self, user, *argv):
        """The output of a command that must succeed."""
        return output_of(argv, **self.process_settings(user))

    def config(self, cluster_id, title, env=None, poll_seconds=1):
        """Its table in a portal's configuration."""
        env = ", ".join(f'{name} = "{value}"' for name, value in (env or self.env).items())
        lines = [
            f"[clusters.{cluster_id}]",
            f'title = "{title}"',
            f'scheduler = "{self.scheduler}"',
            f"poll_seconds = {poll_seconds}",
            f"env = {{ {env} }}",
            f'bin = "{self.bin}"' if self.bin else "",
        ]
        return "\n".join(["", *lines, ""])


@contextmanager
def started(script, **variables):
    """A new directory in which `script up` has started a cluster."""
    # pytest's own directories are private, and too long for a cluster's Unix sockets.
    directory = Path(tempfile.mkdtemp(prefix=f"{script.stem}-", dir="/tmp"))
    directory.chmod(0o755)
    env = {"PATH": f"{os.environ['PATH']}:{PATH}", **variables}
    try:
        output_of(["bash", script, "up", directory], env=env)
        yield directory
    finally:
        output_of(["bash", script, "down", directory], env=env)
        shutil.rmtree(directory)


def start_process(argv, *, user=None, group=None, extra_groups=(), **settings):
    """Return a `subprocess.Popen`, which runs as `user` if one is given.

    To change user itself, Python would fork the whole test process, at four times the cost.
    """
    if user is not None:
        groups = ",".join(map(str, extra_groups))
        argv = ["setpriv", f"--reuid={user}", f"--regid={group}", f"--groups={groups}", "--", *argv]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings)


def output_of(argv, **settings):
    with start_process(argv, stdin=subprocess.DEVNULL, **settings) as process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, f"{argv}: {errors.decode(errors='replace')}"
    return output.decode(errors="replace")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_ports(count):
    """The first of several in a row, below those that the kernel hands to clients."""

    def attempt():
        first = random.SystemRandom().randrange(20_000, 32_000)
        with ExitStack() as probes:
            try:
                for port in range(first, first + count):
                    probes.enter_context(socket.socket()).bind(("127.0.0.1", port))
            except OSError:
                return None
        return first

    return wait_for(attempt)
