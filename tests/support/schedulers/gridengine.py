"""A pytest plugin whose `gridengine` fixture is a real cluster on this machine.

It has the one host localhost (8 slots, 32 GiB, two GPUs and the feature fast), the queues all.q
and short.q (30 minutes), the parallel environments smp and mpi, and the projects chem and bio.
"""

from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.schedulers.live_cluster import PATH, LiveCluster, free_ports, output_of, started
from tests.support.session.requirements import need_program, need_test_users
from tests.support.waiting import wait_for

SCRIPT = Path(__file__).with_name("gridengine.sh")
PROGRAMS = ("qconf", "sge_qmaster", "sge_execd", "csh")


class GridEngineCluster(LiveCluster):
    scheduler = "gridengine"
    bin = "/usr/lib/gridengine"  # Debian's wrappers on PATH cost more than the programs themselves

    def __init__(self, directory, ports):
        super().__init__(directory)
        self.env = {"SGE_ROOT": str(directory), "SGE_CELL": "default", **ports}

    def qsub(self, user, command, *options):
        """The id of a new job that runs a line of bash. Its output is dropped."""
        quiet = ("-j", "y", "-o", "/dev/null")
        argv = ("qsub", "-terse", "-S", "/bin/bash", *quiet, *options)
        answer = self.run(user, "bash", "-c", '"$@" <<<"$0"', command, *argv)
        return answer.strip().partition(".")[0]

    def admit_root(self):
        """Let root submit jobs, as the `jobdeck` fixture does."""
        edit = 'qconf -sconf | sed -E "s/^(min_.id).*/\\1 0/" >global && qconf -Mconf global'
        self.run("root", "bash", "-c", f'cd "$0" && {edit}', str(self.directory))

    def cancel_all(self):
        def is_empty():
            if listed := self.run("root", "qstat", "-u", "*"):
                # qdel fails if the last job has just gone.
                self.run("root", "bash", "-c", "qdel -f -u '*' || true")
            return not listed

        wait_for(is_empty)

    def controller(self):
        return psutil.Process(int((self.directory / "qmaster/qmaster.pid").read_text()))

    @contextmanager
    def controller_stopped(self):
        self._script("stop_master")
        try:
            yield
        finally:
            self._script("start_master")

    def _script(self, action):
        output_of(["bash", SCRIPT, action, self.directory], env={"PATH": PATH})


@pytest.fixture(scope="module")
def gridengine():
    for program in PROGRAMS:
        need_program(program)
    need_test_users()
    first = free_ports(2)
    ports = {"SGE_QMASTER_PORT": str(first), "SGE_EXECD_PORT": str(first + 1)}
    with started(SCRIPT, **ports) as directory:
        yield GridEngineCluster(directory, ports)
