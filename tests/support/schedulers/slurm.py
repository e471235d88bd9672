"""A pytest plugin whose `slurm` fixture is a real cluster on this machine.

It has nodes node01 to node04 (8 CPUs each, and two GPUs on node04), the partitions batch and
debug, the QOS short, and the accounts chem (ada and ben) and bio (cy).
"""

import os
import re
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.schedulers.live_cluster import LiveCluster, free_ports, has_ended, started
from tests.support.session.requirements import need_program, need_test_users
from tests.support.waiting import wait_for

SCRIPT = Path(__file__).with_name("slurm.sh")
PROGRAMS = ("sbatch", "slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd")
PORT_COUNT = 6


class SlurmCluster(LiveCluster):
    scheduler = "slurm"
    sreport = ("sreport",)

    def __init__(self, directory):
        super().__init__(directory)
        self.env = {"SLURM_CONF": str(directory / "slurm.conf")}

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
            self.reconfigure()
            yield
        finally:
            path.write_text(original)
            self.reconfigure()

    def reconfigure(self):
        """Have slurmctld read its file again, once it has no message for the nodes under way.

        In Slurm 22.05, a thread that sends one meanwhile can spin for ever, and take a whole core.
        """

        def has_no_agents():
            return not re.search(r"Agent (count|queue size): +[1-9]", self.run("root", "sdiag"))

        with suppress(AssertionError):  # A test may have stopped a node on purpose.
            wait_for(has_no_agents, timeout=10)
        self.run("root", "scontrol", "reconfigure")

    @contextmanager
    def accounting_configured(self, line):
        """Add a line to slurmdbd.conf for a while."""
        path = self.directory / "slurmdbd.conf"
        original = path.read_text()
        path.write_text(f"{original}{line}\n")
        try:
            self.run("root", "sacctmgr", "--immediate", "reconfigure")
            yield
        finally:
            path.write_text(original)
            self.run("root", "sacctmgr", "--immediate", "reconfigure")

    def controller_stopped(self):
        """Shut slurmctld down for a while. Clients give up after some seconds."""
        return self._stopped("slurmctld", ready=("squeue",))

    @contextmanager
    def state_lost(self, next_id):
        """Restart slurmctld without its jobs, so that it gives out ids from `next_id` again.

        Afterwards the queue is empty, and ids go on from one that accounting has never seen.
        """
        unused = int(self.sbatch("ada", "--hold", "--wrap=true")) + 1000
        running = self.run("root", "squeue", "--noheader", "--states=running", "--format=%A")
        assert not running, "nothing would end these jobs' processes"
        # Accounting knows a job by its id and the second of its submission.
        last_second = int(time.time())
        path = Path(self.env["SLURM_CONF"])
        original = path.read_text()
        with self.controller_stopped():
            for saved in (self.directory / "state").glob("job_state*"):
                saved.unlink()
            path.write_text(self._configuration_with({"FirstJobId": next_id}))
            wait_for(lambda: time.time() >= last_second + 1.05)
        try:
            yield
        finally:
            path.write_text(original)
            with self.configured(FirstJobId=unused):
                self.sbatch("ada", "--hold", "--wrap=true")
            self.cancel_all()

    def accounting_stopped(self):
        return self._stopped("slurmdbd", ready=("sacctmgr", "show", "cluster"))

    def controller(self):
        return self._daemon("slurmctld")

    def impatient_env(self):
        return self.client_env(MessageTimeout=1)

    @contextmanager
    def _stopped(self, daemon, ready):
        process = self._daemon(daemon)
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: has_ended(process))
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
    with started(SCRIPT, SLURM_BASE_PORT=str(free_ports(PORT_COUNT))) as directory:
        yield SlurmCluster(directory)


def _is_wrapped(arguments):
    return any(os.fsdecode(argument).startswith("--wrap") for argument in arguments)
