"""A pytest plugin whose `htcondor` fixture is a real pool on this machine.

It has one machine, localhost, with 8 CPUs and 16 GiB, which shares its file system with the
access point and holds jobs that exceed their memory.
"""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.schedulers.live_cluster import LiveCluster, free_ports, has_ended, started
from tests.support.session.requirements import lacks, need_test_users
from tests.support.waiting import wait_for

SCRIPT = Path(__file__).with_name("htcondor.sh")
PREFIX = Path("/opt/jobdeck-htcondor")


class HTCondorPool(LiveCluster):
    scheduler = "htcondor"
    bin = str(PREFIX / "tools")

    def __init__(self, directory):
        super().__init__(directory)
        self.env = {"CONDOR_CONFIG": str(directory / "condor_config")}

    def cancel_all(self):
        def is_empty():
            self._succeeds("condor_rm", "-all")  # which fails if there is no job
            return not self.run("root", "condor_q", "-allusers", "-af", "ClusterId").strip()

        wait_for(is_empty)

    def controller(self):
        master = psutil.Process(int((self.directory / "log/master.pid").read_text()))
        (schedd,) = [each for each in master.children() if each.name() == "condor_schedd"]
        return schedd

    @contextmanager
    def controller_stopped(self):
        schedd = self.controller()
        self.run("root", "condor_off", "-fast", "-daemon", "schedd")
        wait_for(lambda: has_ended(schedd))
        try:
            yield
        finally:
            self.run("root", "condor_on", "-daemon", "schedd")
            wait_for(lambda: self._succeeds("condor_q"))

    @contextmanager
    def configured(self, lines):
        """A context in which the schedd and the programs also have these settings."""
        path = Path(self.env["CONDOR_CONFIG"])
        original = path.read_text()

        def reconfigure(text, mark):
            path.write_text(f"{text}\nTEST_SETTINGS = {mark}\n")
            self.run("root", "condor_reconfig", "-schedd")
            ask = ("root", "condor_config_val", "-schedd", "TEST_SETTINGS")
            wait_for(lambda: self.run(*ask).strip() == mark)

        try:
            reconfigure(original + lines, "changed")
            yield
        finally:
            reconfigure(original, "original")

    def _succeeds(self, *argv):
        done = subprocess.run(argv, capture_output=True, **self.process_settings("root"))
        return done.returncode == 0


@pytest.fixture(scope="module")
def htcondor():
    if not (PREFIX / "tools").is_dir():
        lacks("HTCondor", f"bash tests/support/schedulers/htcondor.sh install {PREFIX}")
    need_test_users()
    with started(SCRIPT, HTCONDOR_PREFIX=str(PREFIX), CONDOR_PORT=str(free_ports(1))) as directory:
        yield HTCondorPool(directory)
